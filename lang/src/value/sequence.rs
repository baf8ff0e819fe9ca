//! Lists, tuples and ranges.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

use super::{Contents, Trace, Tracer, Value, discard};

/// What a list holds. Both of its ends are cheap to change, so it can serve as a queue.
#[derive(Clone, Default)]
pub(crate) struct Items(VecDeque<Value>);

impl From<Vec<Value>> for Items {
    fn from(items: Vec<Value>) -> Self {
        Self(items.into())
    }
}

impl Deref for Items {
    type Target = VecDeque<Value>;

    fn deref(&self) -> &VecDeque<Value> {
        &self.0
    }
}

impl DerefMut for Items {
    fn deref_mut(&mut self) -> &mut VecDeque<Value> {
        &mut self.0
    }
}

impl Items {
    /// Replaces a stretch, and moves only the items between it and the nearer end.
    pub(crate) fn splice(&mut self, stretch: std::ops::Range<usize>, items: Vec<Value>) {
        if stretch.len() == items.len() {
            for (old, new) in self.range_mut(stretch).zip(items) {
                *old = new;
            }
            return;
        }
        let start = stretch.start;
        self.drain(stretch);
        self.rotate_left(start);
        for item in items.into_iter().rev() {
            self.push_front(item);
        }
        self.rotate_right(start);
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.0));
    }
}

impl Contents for Items {}

impl Trace for Items {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(&self.0);
    }
}

pub(crate) struct Tuple {
    pub items: Vec<Value>,
    pub kind: TupleKind,
}

impl Drop for Tuple {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.items));
    }
}

impl Trace for Tuple {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(&self.items);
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
    /// The step is never zero.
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

    /// The range must hold valid indices, and its step must be 1.
    pub(crate) fn span(self) -> std::ops::Range<usize> {
        self.start as usize..self.stop.max(self.start) as usize
    }

    /// The range must hold valid indices.
    pub(crate) fn indices(self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter_map(move |nth| self.get(nth)).map(|index| index as usize)
    }
}
