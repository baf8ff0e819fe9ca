//! The columns that are under way. Comparisons nest, so they form a stack.

use super::sandbox::Sandbox;
use super::{Outcome, Run, Variation};
use crate::globals::Globals;
use crate::uncertainty::Uncertainties;
use crate::{Column, Result, Tensor, Trial};

/// Where a column's tensors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnMode {
    /// All are on the column's device, which is also the default device.
    Moved,
    /// They are where the code puts them, and the default device is the CPU. Every accelerator
    /// keeps its name, but follows the rules of the column's device.
    AsWritten,
    /// They stay where they were, and no ops are kept. The code runs only to be looked at.
    InPlace,
    /// As [`Self::Moved`], but the inputs of the code get another layout or dtype.
    Varied(Variation),
}

/// The columns of comparisons that are under way. Outside a comparison, its methods do nothing.
#[derive(Default)]
pub struct Columns {
    /// The innermost comes last.
    stack: Vec<Sandbox>,
}

impl Columns {
    /// Makes the column that has just been entered one of the trials of its first run.
    pub fn start_trial(&mut self, trial: &Trial) {
        if let Some(uncertainties) = self.uncertainties() {
            uncertainties.start_trial(trial);
        }
    }

    /// Lets the innermost column report findings. A trial does not, since its values are made up.
    pub fn report_findings(&mut self) {
        if let Some(column) = self.innermost() {
            column.reports_findings = !column.uncertainties.iter().any(Uncertainties::is_trial);
        }
    }

    /// Counts a tensor that the innermost column saves in a file among its side effects.
    pub(crate) fn note_saved(&mut self, tensor: &Tensor) {
        if let Some(column) = self.innermost() {
            column.effects.note_saved(tensor);
        }
    }

    /// Says that the column's code has changed a variable or a container that outlasts it. The
    /// elements that it has read as numbers then count among its side effects.
    pub fn note_stored_values(&mut self) {
        if let Some(column) = self.innermost() {
            column.effects.stores_values = true;
        }
    }

    pub(crate) fn note_gradient(&mut self, tensor: &Tensor) {
        if let Some(column) = self.innermost() {
            column.effects.note_gradient(tensor);
        }
    }

    pub(crate) fn innermost(&mut self) -> Option<&mut Sandbox> {
        self.stack.last_mut()
    }

    /// `None` outside a comparison, and where code runs only to be looked at.
    pub(crate) fn uncertainties(&mut self) -> Option<&mut Uncertainties> {
        self.innermost()?.uncertainties.as_mut()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stack.is_empty()
    }

    /// Whether results are being compared, and not only looked at.
    pub(crate) fn is_comparing(&self) -> bool {
        self.stack.last().is_some_and(|column| column.mode != ColumnMode::InPlace)
    }

    pub(crate) fn allows_findings(&self) -> bool {
        self.stack.last().is_none_or(|column| column.reports_findings)
    }

    /// Whether what has this serial is older than the innermost column, which must not change it.
    pub(crate) fn is_borrowed(&self, serial: u64) -> bool {
        self.stack.last().is_some_and(|column| serial < column.first_serial)
    }

    /// Gives each column its private copy of `tensor`.
    pub(crate) fn touch(&mut self, tensor: &Tensor) -> Result<()> {
        self.stack.iter_mut().try_for_each(|column| column.borrow(tensor))
    }

    pub(crate) fn enter(
        &mut self,
        column: &Column,
        mode: ColumnMode,
        globals: &mut Globals,
        garbage_reads: usize,
    ) {
        if let Some(outer) = self.innermost() {
            outer.inner_devices.insert(column.device().resolved());
        }
        self.stack.push(Sandbox::open(column, mode, globals, garbage_reads));
    }

    pub(crate) fn leave(
        &mut self,
        outcome: &Outcome,
        globals: &mut Globals,
        garbage_reads: usize,
    ) -> Run {
        self.stack.pop().expect("a column was entered").close(outcome, globals, garbage_reads)
    }

    /// Ends the innermost column without a record, as after a panic.
    pub(crate) fn abandon(&mut self, globals: &mut Globals) {
        if let Some(column) = self.stack.pop() {
            column.restore(globals);
        }
    }
}
