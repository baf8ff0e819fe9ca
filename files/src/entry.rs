//! What a file holds, as a flat list of names.

use std::collections::HashSet;

use tsr_engine::{Scalar, Tuple, Value};

use crate::Item;
use crate::item::printable;

/// One of the things that an [`Item`] is made of.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The keys that lead to it, as `model.layers.0.weight`. It is safe to print.
    pub name: String,
    /// The same way with the kinds of containers and keys, as `dict["layers"] list[0]`.
    pub path: String,
    /// A leaf, bytes, an empty container, or a placeholder whose state has entries of its own.
    pub item: Item,
    pub is_within_placeholder: bool,
    /// The label of the bookkeeping that it belongs to. See [`Extra`](crate::Extra).
    pub bookkeeping: Option<&'static str>,
}

/// Where the walk through an item stands.
#[derive(Clone, Default)]
struct Position {
    name: String,
    path: String,
    is_within_placeholder: bool,
    bookkeeping: Option<&'static str>,
}

impl Position {
    fn child(&self, key: &str, step: &str) -> Self {
        let join = |start: &str, separator, end: &str| {
            if start.is_empty() { end.to_owned() } else { format!("{start}{separator}{end}") }
        };
        Self { name: join(&self.name, '.', key), path: join(&self.path, ' ', step), ..*self }
    }

    /// Makes the path of a part that has no key.
    fn beside(&self, label: &str) -> Self {
        let label = format!("({label})");
        self.child(&label, &label)
    }

    fn entry(self, item: Item) -> Entry {
        let Self { name, path, is_within_placeholder, bookkeeping } = self;
        Entry { name, path, item, is_within_placeholder, bookkeeping }
    }
}

impl Item {
    /// Everything that it stores, under distinct names. The item itself has the empty name.
    pub fn flatten(&self) -> Vec<Entry> {
        let (mut found, mut taken) = (Vec::new(), HashSet::new());
        self.collect(Position::default(), &mut found);
        for (nth, Entry { name, .. }) in found.iter_mut().enumerate() {
            while !taken.insert(name.clone()) {
                name.push_str(&format!("#{nth}"));
            }
        }
        found
    }

    fn collect(&self, at: Position, found: &mut Vec<Entry>) {
        match self {
            _ if self.is_empty() => found.push(at.entry(self.clone())),
            Self::Leaf(_) | Self::Bytes(_) => found.push(at.entry(self.clone())),
            Self::Tuple(items) | Self::List(items) => {
                let class = if matches!(self, Self::List(_)) { "list" } else { "tuple" };
                for (nth, item) in items.iter().enumerate() {
                    item.collect(at.child(&nth.to_string(), &format!("{class}[{nth}]")), found);
                }
            }
            Self::Dict(entries, _) => {
                for (nth, (key, item)) in entries.iter().enumerate() {
                    if let Some(literal) = key.literal() {
                        item.collect(at.child(&key.as_name(), &format!("dict[{literal}]")), found);
                    } else {
                        let at = at.child(&nth.to_string(), &format!("dict[key {nth}]"));
                        key.collect(at.beside("key"), found);
                        item.collect(at, found);
                    }
                }
            }
            Self::Placeholder { name, state } => {
                found.push(at.clone().entry(Self::bare(name)));
                let at = Position { is_within_placeholder: true, ..at };
                match &**state {
                    Self::Tuple(items) if items.is_empty() => {}
                    Self::Tuple(_) | Self::List(_) | Self::Dict(..) if !state.is_empty() => {
                        state.collect(at, found);
                    }
                    _ => state.collect(at.child("data", "data"), found),
                }
            }
            Self::WithExtra(item, extra) => {
                let mut beside = at.beside(extra.label);
                if extra.is_bookkeeping {
                    beside.bookkeeping = Some(extra.label);
                }
                item.collect(at, found);
                extra.item.collect(beside, found);
            }
        }
    }

    /// The text of a plain value, which no other value has.
    pub(crate) fn literal(&self) -> Option<String> {
        Some(match self {
            Self::Leaf(Value::None) => "None".to_owned(),
            Self::Leaf(Value::Str(text)) => format!("{text:?}"),
            Self::Leaf(Value::Scalar(Scalar::Bool(true))) => "True".to_owned(),
            Self::Leaf(Value::Scalar(Scalar::Bool(false))) => "False".to_owned(),
            Self::Leaf(Value::Scalar(Scalar::Int(number))) => number.to_string(),
            Self::Leaf(Value::Scalar(Scalar::UInt(number))) => number.to_string(),
            Self::Leaf(Value::Scalar(Scalar::Float(number))) => format!("{number:?}"),
            Self::Leaf(Value::DType(dtype)) => dtype.to_string(),
            Self::Leaf(Value::Device(device)) => device.to_string(),
            Self::Leaf(Value::Size(sizes)) => format!("Size{}", Tuple(sizes)),
            Self::Tuple(items) => {
                let items: Option<Vec<_>> = items.iter().map(Self::literal).collect();
                format!("({})", items?.join(", "))
            }
            _ => return None,
        })
    }

    fn as_name(&self) -> String {
        match self {
            Self::Leaf(Value::Str(text)) => printable(text),
            Self::Tuple(items) => items.iter().map(Self::as_name).collect::<Vec<_>>().join(","),
            _ => self.literal().unwrap_or_default(),
        }
    }
}
