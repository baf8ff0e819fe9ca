//! The steps of the column under way, and which of their results later ops have taken.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Step;
use crate::Tensor;

/// A column remembers its ops' results until it has this many of them, or they take this much.
const MAX_STEPS: usize = 200_000;
const MAX_BYTES: usize = 2 << 30;

#[derive(Default)]
pub(crate) struct Log {
    pub(super) steps: Vec<Step>,
    /// Whether it has stopped taking steps, to save memory.
    pub(super) is_full: bool,
    /// The addresses of the buffers that the steps keep alive.
    retained: HashSet<usize>,
    retained_bytes: usize,
    /// The step that gave each tensor, by its serial, until a later one uses it.
    unused: HashMap<u64, usize>,
}

impl Log {
    /// `results` are the tensors of which the step has snapshots.
    pub(super) fn push(&mut self, step: Step, results: &[&Tensor]) {
        let snapshots = step.outcome.tensors();
        self.is_full |= self.steps.len() == MAX_STEPS
            || self.retained_bytes > MAX_BYTES
            || snapshots.iter().any(|tensor| tensor.check_comparable().is_err());
        if self.is_full {
            return;
        }
        for data in snapshots.iter().map(|tensor| tensor.storage().contents().data) {
            if self.retained.insert(Rc::as_ptr(&data).addr()) {
                self.retained_bytes += data.byte_len();
            }
        }
        self.unused.extend(results.iter().map(|tensor| (tensor.serial(), self.steps.len())));
        self.steps.push(step);
    }

    /// For any op that is given `tensor`.
    pub(super) fn note_taken(&mut self, tensor: &Tensor) {
        if let Some(&step) = self.unused.get(&tensor.serial()) {
            self.steps[step].is_taken = true;
        }
    }

    /// For an op that computes from the elements of `tensor`, or reads them as numbers.
    pub(super) fn note_used(&mut self, tensor: &Tensor) {
        self.note_taken(tensor);
        if let Some(step) = self.unused.remove(&tensor.serial()) {
            self.steps[step].is_used = true;
        }
    }
}
