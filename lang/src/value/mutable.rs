//! The cell in which every list, dict, iterator and variable lives. Each change passes through
//! here, so the journal can undo it and the collector knows where a cycle may have closed.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

use super::collector::{self, Trace, Tracer};
use super::journal::{self, Epoch};

pub(crate) type Shared<T> = Rc<Mutable<T>>;

pub(crate) fn shared<T: Contents>(contents: T) -> Shared<T> {
    Rc::new(Mutable::new(contents))
}

/// What a [`Mutable`] can hold. The default holds nothing.
pub(crate) trait Contents: Trace + Clone + Default + 'static {
    /// Whether a change to it can close a cycle that the collector would not otherwise know of.
    fn can_close_cycle(&self) -> bool {
        true
    }

    /// Nothing can reach it any more. It says whether it has handed over code that must still run.
    fn abandon(&mut self, _: Epoch) -> bool {
        false
    }
}

pub(crate) struct Mutable<T: Contents> {
    contents: RefCell<T>,
    /// When it was made, or else when the journal saved it.
    epoch: Cell<Epoch>,
    is_candidate: Cell<bool>,
}

impl<T: Contents> Mutable<T> {
    fn new(contents: T) -> Self {
        let epoch = Cell::new(Epoch::current());
        Self { contents: RefCell::new(contents), epoch, is_candidate: Cell::new(false) }
    }

    pub(crate) fn borrow(&self) -> Ref<'_, T> {
        self.contents.borrow()
    }

    pub(crate) fn borrow_mut<'a>(self: &'a Rc<Self>) -> RefMut<'a, T> {
        if self.epoch.get() < Epoch::current() {
            self.save();
        }
        let contents = self.contents.borrow_mut();
        if !self.is_candidate.get() && contents.can_close_cycle() {
            self.suspect_cycle();
        }
        contents
    }

    pub(crate) fn replace(self: &Rc<Self>, contents: T) -> T {
        std::mem::replace(&mut self.borrow_mut(), contents)
    }

    pub(crate) fn take(self: &Rc<Self>) -> T {
        self.replace(T::default())
    }

    /// Has the collector look at it from now on.
    pub(crate) fn suspect_cycle(self: &Rc<Self>) {
        if !self.is_candidate.replace(true) {
            collector::add_candidate(Rc::<Self>::downgrade(self));
        }
    }

    #[cold]
    fn save(self: &Rc<Self>) {
        let (cell, saved) = (Rc::clone(self), self.borrow().clone());
        let epoch = self.epoch.replace(Epoch::current());
        journal::record(move || {
            cell.contents.replace(saved);
            cell.epoch.set(epoch);
        });
    }
}

impl<T: Contents> Default for Mutable<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Contents> Drop for Mutable<T> {
    fn drop(&mut self) {
        self.contents.get_mut().abandon(self.epoch.get());
    }
}

impl<T: Contents> Trace for Mutable<T> {
    /// A cell that is being changed is in use. Its silence keeps alive all that it holds.
    fn trace(&self, tracer: &mut Tracer) {
        if let Ok(contents) = self.contents.try_borrow() {
            contents.trace(tracer);
        }
    }

    fn finalize(&self) -> bool {
        self.contents.borrow_mut().abandon(self.epoch.get())
    }

    fn clear(&self) {
        self.contents.take();
    }
}
