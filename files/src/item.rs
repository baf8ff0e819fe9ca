//! What a file holds.

use tsr_engine::{Context, Device, Layout, Storage, Tensor, Value, args, op};

use crate::{Result, invalid};

/// A Python value, as far as a file can describe it.
#[derive(Clone, Debug)]
pub enum Item {
    /// A tensor, a number, a str, a dtype, a device, a size or `None`.
    Leaf(Value),
    /// Data that tsr does not interpret, in a tensor of uint8.
    Bytes(Tensor),
    Tuple(Vec<Item>),
    List(Vec<Item>),
    Dict(Vec<(Item, Item)>, DictClass),
    /// An object that tsr does not build, by its class's name, and the data that it was saved with.
    Placeholder {
        name: String,
        state: Box<Item>,
    },
    /// A value, and something that the file stores with it but that loading leaves out.
    WithExtra(Box<Item>, Box<Extra>),
}

/// A comparison of files takes both classes alike, as Python's `==` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DictClass {
    Plain,
    Ordered,
}

/// Such as a file's metadata, or a tensor's attributes.
#[derive(Clone, Debug)]
pub struct Extra {
    pub label: &'static str,
    pub item: Item,
    /// Whether a library adds it unasked, so that a faithful copy of the file may lack it.
    pub is_bookkeeping: bool,
}

impl<T: Into<Value>> From<T> for Item {
    fn from(value: T) -> Self {
        Self::Leaf(value.into())
    }
}

impl Item {
    pub(crate) fn dict(entries: Vec<(Self, Self)>) -> Self {
        Self::Dict(entries, DictClass::Plain)
    }

    pub(crate) fn placeholder(name: &str, state: Self) -> Self {
        Self::Placeholder { name: printable(name), state: Box::new(state) }
    }

    /// A placeholder without data.
    pub(crate) fn bare(name: &str) -> Self {
        Self::placeholder(name, Self::Tuple(Vec::new()))
    }

    pub(crate) fn bytes(storage: Storage) -> Result<Self> {
        flat(storage).map(Self::Bytes)
    }

    /// Adds an [`Extra`], unless that would be an empty container.
    pub(crate) fn with(self, label: &'static str, item: Self) -> Self {
        if item.is_empty() {
            return self;
        }
        Self::WithExtra(Box::new(self), Box::new(Extra { label, item, is_bookkeeping: false }))
    }

    pub(crate) fn with_bookkeeping(self, label: &'static str, item: Self) -> Self {
        Self::WithExtra(Box::new(self), Box::new(Extra { label, item, is_bookkeeping: true }))
    }

    /// Whether it is a container without items.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Tuple(items) | Self::List(items) => items.is_empty(),
            Self::Dict(entries, _) => entries.is_empty(),
            _ => false,
        }
    }

    /// `None` also for a container of tensors.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Leaf(value) => value.as_tensor(),
            Self::WithExtra(item, _) => item.as_tensor(),
            _ => None,
        }
    }

    /// Every tensor in it, with those that hold [`Self::Bytes`].
    pub fn tensors(&self) -> Vec<&Tensor> {
        let (mut found, mut waiting) = (Vec::new(), vec![self]);
        while let Some(item) = waiting.pop() {
            match item {
                Self::Leaf(value) => found.extend(value.as_tensor()),
                Self::Bytes(tensor) => found.push(tensor),
                Self::Tuple(items) | Self::List(items) => waiting.extend(items),
                Self::Dict(entries, _) => {
                    waiting.extend(entries.iter().flat_map(|(key, value)| [key, value]));
                }
                Self::Placeholder { state, .. } => waiting.push(state),
                Self::WithExtra(item, extra) => waiting.extend([&**item, &extra.item]),
            }
        }
        found
    }

    /// Reads the elements of every tensor in it from their file, unless that has been done.
    pub fn fetch(&self) -> tsr_engine::Result<()> {
        self.tensors().into_iter().try_for_each(|tensor| tensor.storage().fetch())
    }

    /// Flattens the item, for the formats that hold nothing but named tensors.
    pub(crate) fn named_tensors(&self, format: &str) -> Result<Vec<(String, Tensor)>> {
        if !matches!(self, Self::Dict(..)) {
            return Err(invalid(format!("a {format} file holds a dict of tensors")));
        }
        let mut tensors = Vec::new();
        for entry in self.flatten().into_iter().filter(|entry| !entry.item.is_empty()) {
            let Self::Leaf(Value::Tensor(tensor)) = entry.item else {
                let name = entry.name;
                return Err(invalid(format!(
                    "a {format} file holds only tensors, and `{name}` is not a tensor"
                )));
            };
            tensors.push((entry.name, tensor));
        }
        Ok(tensors)
    }
}

/// Views a whole storage as a tensor on the CPU.
pub(crate) fn flat(storage: Storage) -> Result<Tensor> {
    let layout = Layout::contiguous(&[storage.numel()]);
    Ok(Tensor::from_storage(storage, layout, Device::CPU)?)
}

/// Replaces control characters with escapes.
pub(crate) fn printable(text: &str) -> String {
    let shown = |character: char| {
        if character.is_control() {
            character.escape_default().to_string()
        } else {
            character.to_string()
        }
    };
    text.chars().map(shown).collect()
}

/// The elements in row-major order.
pub(crate) fn row_major_bytes(cx: &mut Context, tensor: &Tensor) -> Result<Vec<u8>> {
    let on_host =
        Tensor::from_storage(tensor.snapshot().storage(), tensor.storage_layout(), Device::CPU)?;
    let dense = cx.invoke_tensor(op!(contiguous), args![on_host])?;
    let (mut bytes, size) = (dense.storage().to_bytes()?, tensor.dtype().size());
    bytes.drain(..bytes.len().min(dense.layout().offset * size));
    bytes.truncate(dense.numel() * size);
    Ok(bytes)
}
