//! What a file holds.

use std::collections::HashSet;

use tsr_engine::{Context, Device, Scalar, Tensor, Value, args};

use crate::{Result, invalid};

/// A Python value, as far as a file can describe it.
#[derive(Clone, Debug)]
pub enum Item {
    /// A tensor, a number, a str, a dtype, a device, a size or `None`.
    Leaf(Value),
    Tuple(Vec<Item>),
    List(Vec<Item>),
    Dict(Vec<(Item, Item)>),
    /// An object that tsr does not build, by its class's name, and the data that it was saved with.
    Placeholder {
        name: String,
        state: Box<Item>,
    },
}

impl<T: Into<Value>> From<T> for Item {
    fn from(value: T) -> Self {
        Self::Leaf(value.into())
    }
}

impl Item {
    pub(crate) fn placeholder(name: &str, state: Self) -> Self {
        Self::Placeholder { name: printable(name), state: Box::new(state) }
    }

    /// A placeholder without data.
    pub(crate) fn bare(name: &str) -> Self {
        Self::placeholder(name, Self::Tuple(Vec::new()))
    }

    /// `None` also for a container of tensors.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Leaf(value) = self { value.as_tensor() } else { None }
    }

    /// Each leaf and placeholder, named by the keys that lead to it, as `model.layers.0.weight`.
    /// The names are distinct, and safe to print. The item itself has the empty name.
    pub fn flatten(&self) -> Vec<(String, &Self)> {
        let (mut found, mut taken) = (Vec::new(), HashSet::new());
        self.collect(String::new(), &mut found);
        for (nth, (name, _)) in found.iter_mut().enumerate() {
            while !taken.insert(name.clone()) {
                name.push_str(&format!("#{nth}"));
            }
        }
        found
    }

    fn collect<'a>(&'a self, name: String, found: &mut Vec<(String, &'a Self)>) {
        let within = |key: String| if name.is_empty() { key } else { format!("{name}.{key}") };
        match self {
            Self::Leaf(_) => found.push((name, self)),
            Self::Tuple(items) | Self::List(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(nth, item)| item.collect(within(nth.to_string()), found));
            }
            Self::Dict(entries) => {
                entries.iter().for_each(|(key, item)| item.collect(within(key.as_key()), found));
            }
            Self::Placeholder { state, .. } => {
                found.push((name.clone(), self));
                let mut inner = Vec::new();
                state.collect(name, &mut inner);
                found.extend(inner.into_iter().filter(|(_, item)| item.as_tensor().is_some()));
            }
        }
    }

    fn as_key(&self) -> String {
        match self {
            Self::Leaf(Value::Str(text)) | Self::Placeholder { name: text, .. } => printable(text),
            Self::Leaf(Value::Scalar(Scalar::Int(number))) => number.to_string(),
            Self::Leaf(Value::Scalar(number)) => number.to_f64().to_string(),
            Self::Tuple(items) => items.iter().map(Self::as_key).collect::<Vec<_>>().join(","),
            _ => "?".to_owned(),
        }
    }

    /// For the formats that hold nothing but named tensors.
    pub(crate) fn named_tensors(&self, format: &str) -> Result<Vec<(String, &Tensor)>> {
        if !matches!(self, Self::Dict(_)) {
            return Err(invalid(format!("a {format} file holds a dict of tensors")));
        }
        let mut tensors = Vec::new();
        for (name, item) in self.flatten() {
            let refusal =
                || invalid(format!("a {format} file holds only tensors, and `{name}` is none"));
            tensors.push((name.clone(), item.as_tensor().ok_or_else(refusal)?));
        }
        Ok(tensors)
    }
}

/// With escapes in place of control characters.
pub(crate) fn printable(text: &str) -> String {
    let shown = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(shown).collect()
}

/// The elements in row-major order.
pub(crate) fn row_major_bytes(cx: &mut Context, tensor: &Tensor) -> Result<Vec<u8>> {
    let on_host =
        Tensor::from_storage(tensor.snapshot().storage(), tensor.storage_layout(), Device::CPU)?;
    let dense = cx.tensor("contiguous", args![on_host])?;
    let (mut bytes, size) = (dense.storage().to_bytes()?, tensor.dtype().size());
    bytes.drain(..bytes.len().min(dense.layout().offset * size));
    bytes.truncate(dense.numel() * size);
    Ok(bytes)
}
