//! Writes what `torch.load` reads, also with `weights_only=True`.

use std::collections::HashMap;
use std::io::{Seek, Write};

use tsr_engine::{Device, ErrorKind, Scalar, Storage, Tensor, Value};

use super::STORAGE_CLASSES;
use super::opcode::*;
use crate::{DictClass, Error, Item, Result, archive};

pub(crate) fn write(item: &Item, file: impl Write + Seek) -> Result<()> {
    let mut pickler = Pickler { bytes: vec![PROTO, 2], ..Pickler::default() };
    pickler.item(item)?;
    pickler.bytes.push(STOP);
    let records =
        [("data.pkl", pickler.bytes), ("byteorder", b"little".into()), ("version", b"3\n".into())];
    let records = records.map(|(name, bytes)| Ok((format!("archive/{name}"), bytes)));
    let storage = |(key, storage): (usize, &Storage)| {
        Ok((format!("archive/data/{key}"), storage.to_bytes()?))
    };
    archive::write(
        file,
        records.into_iter().chain(pickler.storages.iter().enumerate().map(storage)),
    )
}

#[derive(Default)]
struct Pickler {
    bytes: Vec<u8>,
    storages: Vec<Storage>,
    /// The number under which each tensor is remembered, by its identity.
    tensors: HashMap<usize, u32>,
}

/// What PyTorch calls a device. One that has no storages there is saved from the CPU.
fn location(device: Device) -> String {
    match device.index() {
        _ if device.hides_strides() => "cpu".to_owned(),
        Some(index) if device.is_cuda() => format!("cuda:{index}"),
        _ => device.to_string().replace("rocm", "cuda"),
    }
}

fn counts(numbers: &[usize]) -> Item {
    Item::Tuple(numbers.iter().map(|&number| number.into()).collect())
}

impl Pickler {
    fn item(&mut self, item: &Item) -> Result<()> {
        match item {
            Item::Leaf(value) => self.leaf(value)?,
            Item::Tuple(items) => self.sequence(&[MARK], items, &[TUPLE])?,
            Item::List(items) => self.sequence(&[EMPTY_LIST, MARK], items, &[APPENDS])?,
            Item::Dict(entries, class) => {
                match class {
                    DictClass::Plain => self.bytes.push(EMPTY_DICT),
                    DictClass::Ordered => self.call("collections", "OrderedDict", &[])?,
                }
                self.sequence(
                    &[MARK],
                    entries.iter().flat_map(|(key, value)| [key, value]),
                    &[SETITEMS],
                )?;
            }
            Item::WithExtra(item, _) => self.item(item)?,
            Item::Bytes(_) => return Err(Error::Unsupported("saving bytes".to_owned())),
            Item::Placeholder { name, .. } => {
                return Err(Error::Unsupported(format!("saving a {name}")));
            }
        }
        Ok(())
    }

    fn sequence<'a>(
        &mut self,
        start: &[u8],
        items: impl IntoIterator<Item = &'a Item>,
        end: &[u8],
    ) -> Result<()> {
        self.bytes.extend(start);
        items.into_iter().try_for_each(|item| self.item(item))?;
        self.bytes.extend(end);
        Ok(())
    }

    fn global(&mut self, module: &str, name: &str) {
        self.bytes.push(GLOBAL);
        self.bytes.extend(format!("{module}\n{name}\n").bytes());
    }

    fn call(&mut self, module: &str, name: &str, arguments: &[Item]) -> Result<()> {
        self.global(module, name);
        self.sequence(&[MARK], arguments, &[TUPLE, REDUCE])
    }

    fn counted(&mut self, opcode: u8, len: &[u8], bytes: &[u8]) {
        self.bytes.extend([&[opcode], len, bytes].concat());
    }

    fn leaf(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::None => self.bytes.push(NONE),
            Value::Scalar(Scalar::Bool(flag)) => {
                self.bytes.push(if *flag { NEWTRUE } else { NEWFALSE })
            }
            Value::Scalar(Scalar::Int(number)) => self.counted(LONG1, &[8], &number.to_le_bytes()),
            Value::Scalar(Scalar::UInt(number)) => {
                self.counted(LONG1, &[16], &u128::from(*number).to_le_bytes())
            }
            Value::Scalar(Scalar::Float(number)) => {
                self.counted(BINFLOAT, &[], &number.to_be_bytes())
            }
            Value::Scalar(Scalar::Complex(number)) => {
                self.call("__builtin__", "complex", &[number.re.into(), number.im.into()])?;
            }
            Value::Str(text) => {
                self.counted(BINUNICODE, &(text.len() as u32).to_le_bytes(), text.as_bytes())
            }
            Value::DType(dtype) => self.global("torch", dtype.name()),
            Value::Device(device) => {
                self.call("torch", "device", &[location(*device).as_str().into()])?
            }
            Value::Size(sizes) => self.call("torch", "Size", &[counts(sizes)])?,
            Value::Tensor(tensor) => self.shared_tensor(tensor)?,
            Value::Other(class) => return Err(Error::Unsupported(format!("saving a {class}"))),
            _ => return Err(Error::Unsupported("saving this kind of value".to_owned())),
        }
        Ok(())
    }

    fn shared_tensor(&mut self, tensor: &Tensor) -> Result<()> {
        if let Some(&number) = self.tensors.get(&tensor.identity()) {
            self.counted(LONG_BINGET, &[], &number.to_le_bytes());
            return Ok(());
        }
        if tensor.is_parameter() {
            self.global("torch._utils", "_rebuild_parameter");
            self.bytes.push(MARK);
            self.tensor(tensor, false)?;
            self.autograd(tensor.requires_grad())?;
            self.bytes.extend([TUPLE, REDUCE]);
        } else {
            self.tensor(tensor, tensor.requires_grad())?;
        }
        let number = self.tensors.len() as u32;
        self.tensors.insert(tensor.identity(), number);
        self.counted(LONG_BINPUT, &[], &number.to_le_bytes());
        Ok(())
    }

    /// The flag, and an empty set of hooks.
    fn autograd(&mut self, requires_grad: bool) -> Result<()> {
        self.leaf(&requires_grad.into())?;
        self.call("collections", "OrderedDict", &[])
    }

    fn tensor(&mut self, tensor: &Tensor, requires_grad: bool) -> Result<()> {
        let (storage, layout) = (tensor.storage(), tensor.storage_layout());
        let key = self.key_of(&storage)?;
        let class = STORAGE_CLASSES.iter().find(|(_, dtype)| *dtype == tensor.dtype());
        let (function, module, name, len) = match class {
            Some((name, _)) => ("_rebuild_tensor_v2", "torch", *name, storage.numel()),
            None => ("_rebuild_tensor_v3", "torch.storage", "UntypedStorage", storage.nbytes()),
        };
        self.global("torch._utils", function);
        self.sequence(&[MARK, MARK], &["storage".into()], &[])?;
        self.global(module, name);
        let (key, location) = (key.to_string(), location(tensor.device()));
        self.sequence(
            &[],
            &[key.as_str().into(), location.as_str().into(), len.into()],
            &[TUPLE, BINPERSID],
        )?;
        self.sequence(
            &[],
            &[layout.offset.into(), counts(&layout.shape), counts(&layout.strides)],
            &[],
        )?;
        self.autograd(requires_grad)?;
        self.sequence(&[], &class.is_none().then(|| tensor.dtype().into()), &[])?;
        let flag = if tensor.dtype().is_complex() { "conj" } else { "neg" };
        let flags = storage.is_flipped().then(|| Item::dict(vec![(flag.into(), true.into())]));
        self.sequence(&[], &flags, &[TUPLE, REDUCE])
    }

    /// The number under which the bytes of `storage` are written.
    fn key_of(&mut self, storage: &Storage) -> Result<usize> {
        let Some(key) = self.storages.iter().position(|known| known.is(storage)) else {
            self.storages.push(if storage.is_flipped() {
                storage.flipped()
            } else {
                storage.clone()
            });
            return Ok(self.storages.len() - 1);
        };
        let (first, second) = (self.storages[key].dtype(), storage.dtype());
        if first != second {
            let message = format!("one storage cannot be saved both as {first} and as {second}");
            return Err(tsr_engine::Error::new(ErrorKind::Runtime, message).into());
        }
        Ok(key)
    }
}
