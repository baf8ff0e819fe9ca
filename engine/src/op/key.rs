//! Finding an op by its key or its name, in tables that are made while the crate compiles.

use std::fmt;

use super::{Entry, Form, Name, Op, Visibility};
use crate::ops;

/// The [`Entry`] of an op by its key: `op!(add)`, or `op!(add_)` for its in-place form. A key that
/// no record has fails the build.
#[doc(hidden)]
#[macro_export]
macro_rules! op {
    ($key:ident) => {{
        const ENTRY: $crate::Entry = $crate::Entry::by_key(stringify!($key)).expect(concat!(
            "no op has the key `",
            stringify!($key),
            "`"
        ));
        ENTRY
    }};
}

/// What tells an op from all others. It is the op's name, unless two ops share that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub(super) &'static str);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// The table stays sparse, so that probes are short.
const SLOTS: usize = 4096;

type Table = [Option<&'static Op>; SLOTS];

/// A hash table with linear probing, as the standard one cannot be built at compile time. Each op
/// is in it once, so its slot also serves as its number.
static TABLE: Table = {
    let mut table: Table = [None; SLOTS];
    let mut groups = ops::GROUPS;
    while let [group, later @ ..] = groups {
        let mut families = *group;
        while let [family, later @ ..] = families {
            insert(&mut table, family);
            families = later;
        }
        groups = later;
    }
    table
};

const fn insert(table: &mut Table, mut family: &'static [Op]) {
    while let [op, later @ ..] = family {
        let slot = probe(table, op.key.0.as_bytes());
        // The message is the key that two records have.
        assert!(table[slot].is_none(), "{}", op.key.0);
        table[slot] = Some(op);
        family = later;
    }
}

/// A table of the same kind for the names and aliases of the public ops, which may repeat. It has
/// the op's number, and 0 for its name or 1 for its first alias.
static NAMES: [Option<(u16, u8)>; SLOTS] = {
    let (mut names, mut number) = ([None; SLOTS], 0);
    while number < SLOTS {
        let mut nth = 0;
        while let Some(op @ Op { visibility: Visibility::Public, .. }) = TABLE[number]
            && nth <= op.aliases.len()
        {
            let mut slot = hash(nth_name(op, nth).as_bytes());
            while names[slot].is_some() {
                slot = (slot + 1) % SLOTS;
            }
            names[slot] = Some((number as u16, nth as u8));
            nth += 1;
        }
        number += 1;
    }
    names
};

const fn nth_name(op: &Op, nth: usize) -> &'static str {
    if nth == 0 { op.name.0 } else { op.aliases[nth - 1] }
}

/// The public ops that have this name or alias, each with its number.
pub(super) fn named(name: &str) -> impl Iterator<Item = (&'static Op, usize)> {
    let probed = (hash(name.as_bytes())..).map_while(|slot| NAMES[slot % SLOTS]);
    probed.filter_map(move |(number, nth)| {
        let op = TABLE[usize::from(number)]?;
        (nth_name(op, nth.into()) == name).then_some((op, number.into()))
    })
}

const fn hash(mut text: &[u8]) -> usize {
    let mut hash = 0usize;
    while let [byte, later @ ..] = text {
        hash = hash.wrapping_mul(31).wrapping_add(*byte as usize);
        text = later;
    }
    hash % SLOTS
}

/// The slot that holds `key`, or else the free one where it belongs.
const fn probe(table: &Table, key: &[u8]) -> usize {
    let mut slot = hash(key);
    while let Some(op) = table[slot] {
        if are_equal(op.key.0.as_bytes(), key) {
            break;
        }
        slot = (slot + 1) % SLOTS;
    }
    slot
}

const fn are_equal(mut a: &[u8], mut b: &[u8]) -> bool {
    while let ([first, later @ ..], [other, others @ ..]) = (a, b) {
        if *first != *other {
            return false;
        }
        (a, b) = (later, others);
    }
    a.is_empty() && b.is_empty()
}

/// The number that [`Entry`] keeps for `op`. It is below [`NUMBERS`].
pub(super) fn number_of(op: &Op) -> usize {
    probe(&TABLE, op.key.0.as_bytes())
}

pub(super) const NUMBERS: usize = SLOTS;

impl Op {
    /// A second record of the op that has `key` among `families`, as a function under another
    /// name. It still needs a key of its own.
    pub(crate) const fn renamed(mut families: &[&[Self]], key: &str, name: &'static str) -> Self {
        while let [family, later @ ..] = families {
            let mut ops = *family;
            while let [op, others @ ..] = ops {
                if are_equal(op.key.0.as_bytes(), key.as_bytes()) {
                    let forms: &[Form] = if op.has(Form::Out) {
                        &[Form::Function, Form::Out]
                    } else {
                        &[Form::Function]
                    };
                    let name = Name(name);
                    return Self { name, shown: name, forms, aliases: &[], aten: "", ..*op };
                }
                ops = others;
            }
            families = later;
        }
        // The message is the key that no record has.
        panic!("{}", key)
    }
}

impl Entry {
    /// What [`op!`] gives: the op as a method, if it is one.
    #[doc(hidden)]
    pub const fn by_key(key: &str) -> Option<Self> {
        let key = key.as_bytes();
        let (stem, is_in_place) = match key {
            [.., b'_', b'_'] => (key, false),
            [stem @ .., b'_'] => (stem, true),
            _ => (key, false),
        };
        // An op that exists only in place may have the underscore in its key.
        let mut slot = probe(&TABLE, key);
        if TABLE[slot].is_none() {
            slot = probe(&TABLE, stem);
        }
        match TABLE[slot] {
            Some(op) => Self::preferred(op, slot, is_in_place),
            None => None,
        }
    }
}
