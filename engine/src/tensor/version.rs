//! `_version`: how often ops have written to a tensor or to its views.

use std::cell::Cell;
use std::rc::Rc;

/// Counts that views share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Version(Rc<Counts>);

#[derive(Clone, Debug, Default)]
struct Counts {
    shown: Cell<usize>,
    /// Every step of every op counts here, so it never goes back.
    writes: Cell<u64>,
    /// Whether the tensors were made in inference mode, where PyTorch gives them no version.
    is_inference: Cell<bool>,
}

impl Version {
    pub(crate) fn get(&self) -> usize {
        self.0.shown.get()
    }

    /// Changes what `_version` shows, but not the stamp.
    pub(crate) fn set(&self, count: usize) {
        self.0.shown.set(count);
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn identity(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// It changes with each write.
    pub(crate) fn stamp(&self) -> u64 {
        self.0.writes.get()
    }

    pub(crate) fn is_inference(&self) -> bool {
        self.0.is_inference.get()
    }

    pub(crate) fn make_inference(&self) {
        self.0.is_inference.set(true);
    }

    /// Counts from zero, for an alias whose writes autograd must not notice.
    pub(crate) fn restarted(&self) -> Self {
        Self(Rc::new(Counts { is_inference: self.0.is_inference.clone(), ..Counts::default() }))
    }

    pub(crate) fn count_write(&self) {
        self.0.shown.update(|count| count + 1);
        self.0.writes.update(|count| count + 1);
    }

    /// The same counts, which no longer follow these.
    pub(crate) fn forked(&self) -> Self {
        Self(Rc::new(Counts::clone(&self.0)))
    }
}
