//! Tuples and ranges.

use super::{Value, discard};

pub(crate) struct Tuple {
    pub items: Vec<Value>,
    pub kind: TupleKind,
}

impl Drop for Tuple {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.items));
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum TupleKind {
    Plain,
    Size,
    /// One of `torch.return_types`: its name, and those of its fields.
    Fields(&'static str, Vec<&'static str>),
}

#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub start: i64,
    pub stop: i64,
    /// Never zero.
    pub step: i64,
}

impl Range {
    pub(crate) fn len(self) -> usize {
        let reaches = if self.step > 0 { self.start < self.stop } else { self.start > self.stop };
        if reaches {
            self.start.abs_diff(self.stop).div_ceil(self.step.unsigned_abs()) as usize
        } else {
            0
        }
    }

    pub(crate) fn get(self, nth: usize) -> Option<i128> {
        (nth < self.len()).then(|| i128::from(self.start) + nth as i128 * i128::from(self.step))
    }

    pub(crate) fn contains(self, value: i128) -> bool {
        let nth = value.saturating_sub(self.start.into()) / i128::from(self.step);
        usize::try_from(nth).ok().and_then(|nth| self.get(nth)) == Some(value)
    }

    /// For a range of valid indices.
    pub(crate) fn indices(self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter_map(move |nth| self.get(nth)).map(|index| index as usize)
    }
}
