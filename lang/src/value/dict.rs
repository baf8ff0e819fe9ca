//! Dicts, and what makes two keys the same.

use std::rc::Rc;

use indexmap::IndexMap;
use tsr_engine::{DType, Device, Entry, MemoryFormat};

use super::{Value, discard};
use crate::error::{Error, Result, raise};

/// How deep the tuples of a key may nest, since hashing one recurses.
const DEEPEST: usize = 10_000;

/// Keeps its keys in the order of insertion.
#[derive(Clone, Default)]
pub(crate) struct Dict {
    map: IndexMap<Key, (Value, Value)>,
    pub kind: DictKind,
}

impl Drop for Dict {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.map));
    }
}

#[derive(Clone, Default)]
pub(crate) enum DictKind {
    #[default]
    Plain,
    Ordered,
    /// A `defaultdict`, with what it calls for a missing key.
    Defaulting(Value),
}

/// Equal for values that Python takes as one key, such as `1`, `1.0` and `True`.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Int(i128),
    Bits(u64, u64),
    Str(Rc<str>),
    Tuple(Vec<Key>),
    /// The length, and the first two items.
    Range(Vec<i128>),
    Class(&'static str),
    Singleton(&'static str),
    Op(Entry),
    DType(DType),
    Device(Device),
    MemoryFormat(MemoryFormat),
    Identity(usize),
}

impl Key {
    fn of(value: &Value) -> Result<Self> {
        Self::within(value, 0)
    }

    fn within(value: &Value, depth: usize) -> Result<Self> {
        if let Some(int) = value.as_int() {
            return Ok(Self::Int(int));
        }
        if let Some(number) = value.as_complex() {
            let is_int = number.im == 0.0 && number.re == number.re as i128 as f64;
            return Ok(if is_int {
                Self::Int(number.re as i128)
            } else {
                Self::Bits(number.re.to_bits(), number.im.to_bits())
            });
        }
        Ok(match value {
            Value::Instance(_)
                if value
                    .special_method("__eq__")
                    .or(value.special_method("__hash__"))
                    .is_some() =>
            {
                return Err(Error::unsupported("keys that define `__eq__` or `__hash__`"));
            }
            // These do not ask for their class, which borrows a dict that may be the one being changed.
            Value::Dict(_) => raise!(TypeError, "a dict cannot be a key"),
            Value::View(_, Part::Values) => return Err(Error::unsupported("`values()` as a key")),
            Value::View(..) => raise!(TypeError, "a view of a dict cannot be a key"),
            Value::List(_) | Value::Set(_) | Value::Slice(_) => {
                raise!(TypeError, "a {} cannot be a key", value.class())
            }
            Value::Str(text) => Self::Str(Rc::clone(text)),
            Value::Tuple(_) if depth == DEEPEST => {
                raise!(RecursionError, "this key nests too deeply")
            }
            Value::Tuple(tuple) => {
                let items = tuple.items.iter().map(|item| Self::within(item, depth + 1));
                Self::Tuple(items.collect::<Result<_>>()?)
            }
            Value::Range(range) => {
                let parts = [Some(range.len() as i128), range.get(0), range.get(1)];
                Self::Range(parts.into_iter().flatten().collect())
            }
            Value::Class(class) => Self::Class(class),
            Value::Op(entry) => Self::Op(*entry),
            Value::DType(dtype) => Self::DType(*dtype),
            Value::Device(device) => Self::Device(*device),
            Value::MemoryFormat(format) => Self::MemoryFormat(*format),
            _ => value.identity().map_or(Self::Singleton(value.class()), Self::Identity),
        })
    }
}

impl Dict {
    pub(crate) fn from_entries(entries: impl IntoIterator<Item = (Value, Value)>) -> Result<Self> {
        let mut dict = Self::default();
        dict.extend(entries)?;
        Ok(dict)
    }

    pub(crate) fn extend(
        &mut self,
        entries: impl IntoIterator<Item = (Value, Value)>,
    ) -> Result<()> {
        entries.into_iter().try_for_each(|(key, value)| self.insert(key, value))
    }

    pub(crate) fn len(&self) -> usize {
        self.map.len()
    }

    pub(crate) fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.map.get(&Key::of(key)?).map(|(_, value)| value.clone()))
    }

    pub(crate) fn insert(&mut self, key: Value, value: Value) -> Result<()> {
        self.map.entry(Key::of(&key)?).or_insert((key, Value::None)).1 = value;
        Ok(())
    }

    /// For a dict of attributes.
    pub(crate) fn named(&self, name: &str) -> Option<Value> {
        self.map.get(&Key::Str(name.into())).map(|(_, value)| value.clone())
    }

    pub(crate) fn set_named(&mut self, name: &str, value: Value) {
        self.map.insert(Key::Str(name.into()), (name.into(), value));
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        self.entries().filter_map(|(key, _)| Some(key.str().ok()?.to_owned()))
    }

    pub(crate) fn remove(&mut self, key: &Value) -> Result<Option<Value>> {
        Ok(self.map.shift_remove(&Key::of(key)?).map(|(_, value)| value))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &(Value, Value)> {
        self.map.values()
    }

    /// A part of the `nth` entry.
    pub(crate) fn part(&self, part: Part, nth: usize) -> Option<Value> {
        let (_, (key, value)) = self.map.get_index(nth)?;
        Some(match part {
            Part::Keys => key.clone(),
            Part::Values => value.clone(),
            Part::Items => Value::tuple(vec![key.clone(), value.clone()]),
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Keys,
    Values,
    Items,
}
