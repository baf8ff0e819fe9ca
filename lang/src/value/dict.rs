//! Dicts, and what makes two keys the same.

use std::hash::Hash;
use std::ops::Range;

use indexmap::{Equivalent, IndexMap};
use tsr_engine::{DType, Device, Entry, MemoryFormat};

use super::{Contents, Text, Trace, Tracer, Value, discard};
use crate::error::{Error, Result, raise};

/// How deep the tuples of a key may nest, since hashing one recurses.
const MAX_DEPTH: usize = 10_000;

/// Keeps its keys in the order of insertion.
#[derive(Clone, Default)]
pub(crate) struct Dict {
    /// A removed entry leaves a gap, so that the others need not move. The last is never a gap.
    map: IndexMap<Key, Option<(Value, Value)>, foldhash::fast::RandomState>,
    gaps: usize,
    /// The position of the first entry.
    first: usize,
    pub kind: DictKind,
}

impl Drop for Dict {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.map));
    }
}

impl Contents for Dict {}

impl Trace for Dict {
    fn trace(&self, tracer: &mut Tracer) {
        self.entries().for_each(|entry| entry.trace(tracer));
        if let DictKind::Defaulting(factory) = &self.kind {
            factory.trace(tracer);
        }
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
enum Key<S = Text> {
    Int(i128),
    Bits(u64, u64),
    Str(S),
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
    /// No value is this key. It holds its own position, which no other gap has.
    Gap(usize),
}

/// An attribute is looked up by its name, without a copy of that.
impl Equivalent<Key> for Key<&str> {
    fn equivalent(&self, key: &Key) -> bool {
        matches!((self, key), (Self::Str(name), Key::Str(text)) if **name == **text)
    }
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
                    .instance_method("__eq__")
                    .or(value.instance_method("__hash__"))
                    .is_some() =>
            {
                return Err(Error::unsupported("keys that define `__eq__` or `__hash__`"));
            }
            // These do not ask for their class, which borrows a dict that may be the one being
            // changed.
            Value::Dict(_) => raise!(TypeError, "a dict cannot be a key"),
            Value::View(_, Part::Values) => return Err(Error::unsupported("`values()` as a key")),
            Value::View(..) => raise!(TypeError, "a view of a dict cannot be a key"),
            Value::List(_) | Value::Set(_) | Value::Slice(_) => {
                raise!(TypeError, "a {} cannot be a key", value.class())
            }
            Value::Str(text) => Self::Str(text.clone()),
            Value::Tuple(_) if depth == MAX_DEPTH => {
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
        self.map.len() - self.gaps
    }

    pub(crate) fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.value_at(&Key::of(key)?))
    }

    fn value_at(&self, key: &(impl Equivalent<Key> + Hash)) -> Option<Value> {
        self.map.get(key)?.as_ref().map(|(_, value)| value.clone())
    }

    pub(crate) fn insert(&mut self, key: Value, value: Value) -> Result<()> {
        self.map.entry(Key::of(&key)?).or_default().get_or_insert((key, Value::None)).1 = value;
        Ok(())
    }

    /// Looks up a name in a dict of attributes.
    pub(crate) fn named(&self, name: &str) -> Option<Value> {
        self.value_at(&Key::Str(name))
    }

    pub(crate) fn set_named(&mut self, name: &str, value: Value) {
        let name = Text::from(name);
        self.map.insert(Key::Str(name.clone()), Some((Value::Str(name), value)));
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        self.entries().filter_map(|(key, _)| Some(key.str().ok()?.to_owned()))
    }

    pub(crate) fn remove(&mut self, key: &Value) -> Result<Option<Value>> {
        let Some((at, _, entry)) = self.map.get_full_mut(&Key::of(key)?) else { return Ok(None) };
        let removed = entry.take();
        let replaced = self.map.replace_index(at, Key::Gap(at));
        debug_assert!(replaced.is_ok());
        self.gaps += 1;
        self.trim_gaps();
        Ok(removed.map(|(_, value)| value))
    }

    fn trim_gaps(&mut self) {
        while let Some((_, None)) = self.map.last() {
            self.map.pop();
            self.gaps -= 1;
        }
        if self.gaps >= self.len() {
            self.map.retain(|_, entry| entry.is_some());
            self.map.shrink_to(2 * self.map.len());
            (self.gaps, self.first) = (0, 0);
        }
        while let Some((_, None)) = self.map.get_index(self.first) {
            self.first += 1;
        }
    }

    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &(Value, Value)> {
        self.map[self.first..].values().flatten()
    }

    /// Where the entries lie, among gaps. They stay there until one is removed.
    pub(crate) fn positions(&self) -> Range<usize> {
        self.first..self.map.len()
    }

    /// A part of the entry at `position`, unless that is a gap.
    pub(crate) fn part(&self, part: Part, position: usize) -> Option<Value> {
        let (key, value) = self.map.get_index(position)?.1.as_ref()?;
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
