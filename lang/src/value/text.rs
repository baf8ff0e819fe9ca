//! Strings. A long one knows where its characters are, and grows in place where nothing can tell.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;

/// A string of fewer bytes is scanned and copied as needed.
const LONG: usize = 256;
/// How many characters lie between two whose offsets are kept.
const STRIDE: usize = 32;

#[derive(Clone)]
pub(crate) struct Text(Repr);

#[derive(Clone)]
enum Repr {
    Short(Rc<str>),
    Long(Rc<Long>),
}

struct Long {
    char_count: usize,
    buffer: OnceCell<Buffer>,
    /// The operands of a `+`, until the sum is first read. By then `s += x` has let go of the old
    /// `s`, whose buffer can be taken over.
    halves: Cell<Option<(Text, Text)>>,
}

#[derive(Default)]
struct Buffer {
    text: String,
    /// The offset of every `STRIDE`th character, as far as it has been asked for.
    offsets: RefCell<Vec<usize>>,
}

impl Long {
    fn buffer(&self) -> &Buffer {
        self.buffer.get_or_init(|| {
            let (mut left, right) = self.halves.take().expect("it has halves or a buffer");
            let mut buffer = left
                .take_buffer()
                .unwrap_or_else(|| Buffer { text: String::from(&*left), ..Buffer::default() });
            buffer.text.push_str(&right);
            buffer
        })
    }
}

impl Buffer {
    /// The character must exist.
    fn offset(&self, nth: usize) -> usize {
        let skip = |start: usize, count| start + scanned_offset(&self.text[start..], count);
        let mut offsets = self.offsets.borrow_mut();
        while offsets.len() <= nth / STRIDE {
            let next = offsets.last().map_or(0, |&last| skip(last, STRIDE));
            offsets.push(next);
        }
        skip(offsets[nth / STRIDE], nth % STRIDE)
    }
}

fn scanned_offset(text: &str, nth: usize) -> usize {
    text.char_indices().nth(nth).map_or(text.len(), |(offset, _)| offset)
}

impl Text {
    pub(crate) fn char_count(&self) -> usize {
        match &self.0 {
            Repr::Short(text) => text.chars().count(),
            Repr::Long(long) => long.char_count,
        }
    }

    /// The characters with these numbers.
    pub(crate) fn slice(&self, chars: Range<usize>) -> &str {
        &self[self.offset(chars.start)..self.offset(chars.end)]
    }

    fn offset(&self, nth: usize) -> usize {
        match &self.0 {
            Repr::Short(text) => scanned_offset(text, nth),
            Repr::Long(long) if nth >= long.char_count => self.len(),
            Repr::Long(long) if long.char_count == self.len() => nth,
            Repr::Long(long) => long.buffer().offset(nth),
        }
    }

    pub(crate) fn concat(&self, other: &Self) -> Self {
        // Taking the lengths reads both, so halves never nest.
        if self.len() + other.len() < LONG {
            return format!("{self}{other}").into();
        }
        Self(Repr::Long(Rc::new(Long {
            char_count: self.char_count() + other.char_count(),
            buffer: OnceCell::new(),
            halves: Cell::new(Some((self.clone(), other.clone()))),
        })))
    }

    /// Gives the buffer, unless another value shares it.
    fn take_buffer(&mut self) -> Option<Buffer> {
        let Repr::Long(long) = &mut self.0 else { return None };
        Rc::get_mut(long)?.buffer.take()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Repr::Short(text) => text,
            Repr::Long(long) => &long.buffer().text,
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        if text.len() < LONG { Self(Repr::Short(text.into())) } else { text.to_owned().into() }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        if text.len() < LONG {
            return Self(Repr::Short(text.into()));
        }
        Self(Repr::Long(Rc::new(Long {
            char_count: text.chars().count(),
            buffer: Buffer { text, ..Buffer::default() }.into(),
            halves: Cell::new(None),
        })))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appending_moves_the_buffer_only_as_it_doubles() {
        let (mut text, piece) = (Text::from("x".repeat(LONG)), Text::from("é"));
        let mut capacities = Vec::new();
        for _ in 0..10_000 {
            text = text.concat(&piece);
            let Repr::Long(long) = &text.0 else { panic!("it is long") };
            capacities.push(long.buffer().text.capacity());
        }
        capacities.dedup();
        assert!(capacities.len() <= 8, "{capacities:?}");
    }
}
