//! Undoing what a column of a comparison did to Python's values.

use std::rc::Rc;

use super::Scope;
use crate::value::{Journal, Value};

/// Puts back the variables, lists, dicts and iterators that a column has changed, and costs
/// nothing for the others. The engine does the same for tensors.
pub(crate) struct Checkpoint(Journal);

impl Checkpoint {
    /// It covers every value there is, whether or not the scope and the roots lead to it.
    pub(crate) fn take(_scope: &Rc<Scope>, _roots: Vec<Value>) -> Self {
        Self(Journal::open())
    }

    pub(crate) fn restore(&self) {
        self.0.undo();
    }
}
