//! What the user's code called: an op of the table, or a function that someone else computes.

use std::fmt;
use std::rc::Rc;

use super::Entry;

/// An op, or a function outside the engine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callee {
    /// An op of the engine's table.
    Op(Entry),
    /// A function that someone else computes, by its name.
    External(Rc<str>),
}

impl Callee {
    /// What a recording calls it, which is the same for every form of an op.
    pub(crate) fn recorded_name(&self) -> &str {
        match self {
            Self::Op(entry) => entry.recorded_name(),
            Self::External(name) => name,
        }
    }

    /// The op, unless the function is external.
    pub fn entry(&self) -> Option<Entry> {
        match self {
            Self::Op(entry) => Some(*entry),
            Self::External(_) => None,
        }
    }
}

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Op(entry) => entry.fmt(f),
            Self::External(name) => name.fmt(f),
        }
    }
}
