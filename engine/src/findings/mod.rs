//! What ops notice on their way that is probably a bug in the user's code.
//!
//! [`Findings`] is the state. The path of an op calls it through a [`Watcher`], and each kind of
//! finding has a file.

mod finding;
mod lossy;
mod nonfinite;
mod overlap;
mod precision;
mod resized;
mod terms;
mod uninit;
mod watcher;
mod words;

use std::collections::HashSet;
use std::rc::Weak;

pub use finding::{Finding, FindingKind, UserWarning};
pub(crate) use overlap::WriteToCopy;
pub(crate) use watcher::Watcher;

use crate::tensor::Taint;
use crate::{Origin, Place, Tensor};

/// A program that never takes its findings must not fill its memory with them.
const MAX_PENDING: usize = 1000;

/// What ops have found, and what they need not report again.
#[derive(Default)]
pub struct Findings {
    pending: Vec<Finding>,
    warnings: Vec<UserWarning>,
    reported: HashSet<(FindingKind, Place)>,
    /// The lines whose backward pass has been reported, which may have a finding of their own too.
    reported_backward: HashSet<Place>,
    /// The allocations whose unwritten elements have been reported, while those live.
    blamed: Vec<Weak<Origin>>,
    garbage_reads: usize,
    propagations: nonfinite::Propagations,
    suspicions: watcher::Suspicions,
}

impl Findings {
    /// Gives what ops have found since the last call, once for each place and kind. Until it is
    /// taken, a `nonfinite` finding follows its elements.
    pub fn take(&mut self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut self.pending);
        self.propagations.conclude(&mut findings);
        findings
    }

    /// Gives the warnings that PyTorch itself would have given since the last call.
    pub fn take_warnings(&mut self) -> Vec<UserWarning> {
        std::mem::take(&mut self.warnings)
    }

    /// How many findings wait to be taken.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// How often garbage has become a number or a shape, where no mark can follow it. It counts in
    /// the columns of a comparison too, and with findings off.
    pub fn garbage_reads(&self) -> usize {
        self.garbage_reads
    }

    /// Lets the lines of a source be reported again, as when a file is run anew.
    pub fn forget(&mut self, source: &str) {
        self.reported_backward.retain(|place| &*place.source != source);
        self.reported.retain(|(_, place)| &*place.source != source);
    }

    pub(crate) fn is_full(&self) -> bool {
        self.pending.len() >= MAX_PENDING
    }

    /// Whether `place` has yet to report a finding of this kind.
    pub(crate) fn is_new(&self, kind: FindingKind, place: Option<&Place>) -> bool {
        self.reported.is_empty()
            || place.is_none_or(|place| !self.reported.contains(&(kind, place.clone())))
    }

    /// Passes on a warning that PyTorch gives too.
    pub(crate) fn warn(&mut self, warning: UserWarning) {
        if self.warnings.len() < MAX_PENDING {
            self.warnings.push(warning);
        }
    }

    /// Reports a finding of the backward pass. Its place is the line of the forward pass.
    pub(crate) fn report_backward(&mut self, finding: Finding) {
        if finding.place.iter().all(|place| self.reported_backward.insert(place.clone())) {
            self.pending.push(finding);
        }
    }

    /// Keeps whatever comes of the NaN or inf in `tensor` from being reported.
    pub(crate) fn count_as_explained(&mut self, tensor: &Tensor) {
        *tensor.storage().taint() = Some(Taint::new(self.propagations.next_number(), tensor));
    }

    /// Drops what was suspected of an op that has ended, in whatever way.
    pub(crate) fn clear_suspicions(&mut self) {
        self.suspicions = watcher::Suspicions::default();
    }
}
