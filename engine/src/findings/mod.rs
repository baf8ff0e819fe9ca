//! What ops notice on their way that is probably a bug in the user's code.
//!
//! [`Findings`] is the state. The path of an op calls it through a [`Watcher`], and each kind of
//! finding has a file. Those that are about bad elements wait in `taint/` until the elements count.

mod conditioning;
mod finding;
mod lossy;
mod nonfinite;
mod overlap;
mod precision;
mod reports;
mod resized;
mod rounding;
mod screening;
mod spread;
pub(crate) mod taint;
mod terms;
mod uninit;
mod updates;
mod watcher;
mod words;

use std::cell::RefCell;
use std::rc::{Rc, Weak};

pub(crate) use conditioning::condition_in_words;
pub use finding::{Finding, FindingKind, UserWarning};
pub(crate) use nonfinite::{GivenLevel, name_of};
pub(crate) use overlap::WriteToCopy;
use reports::Reports;
use taint::{Taint, TaintSource};
pub(crate) use updates::presume_lost_updates;
pub(crate) use watcher::Watcher;

use crate::place::Location;
use crate::tensor::marks::Marks;

/// A program that never takes its findings must not fill its memory with them.
const MAX_PENDING: usize = 1000;

/// What ops have found, and what they need not report again.
#[derive(Default)]
pub struct Findings {
    /// A [`TaintSource`] reports here too, when a tensor dies.
    reports: Rc<RefCell<Reports>>,
    /// The findings that wait to see what becomes of their elements.
    open: Vec<Weak<TaintSource>>,
    warnings: Vec<UserWarning>,
    garbage_reads: usize,
    /// How many have been held back so far.
    opened: usize,
    suspicions: watcher::Suspicions,
}

/// What the findings keep with a storage.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tracking {
    taints: Vec<Taint>,
    /// The clean flags of a taint that has ended, so that the next costs only what it writes.
    spare_flags: Option<Marks>,
    stalls: Vec<updates::Stall>,
}

impl Findings {
    /// Gives what has been reported since the last call, once for each place and kind.
    pub fn take(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.reports.borrow_mut().pending)
    }

    /// Reports the bad elements that no op has used yet, as at the end of an input. Those that
    /// every use has masked are still followed.
    pub fn settle(&mut self) {
        for source in self.open.iter().filter_map(Weak::upgrade) {
            source.settle();
        }
    }

    /// Gives the warnings that PyTorch itself would have given since the last call.
    pub fn take_warnings(&mut self) -> Vec<UserWarning> {
        std::mem::take(&mut self.warnings)
    }

    /// How many findings wait to be taken.
    pub fn pending(&self) -> usize {
        self.reports.borrow().pending.len()
    }

    /// How often garbage has become a number or a shape, where no mark can follow it. It counts in
    /// the columns of a comparison too, and with findings off.
    pub fn garbage_reads(&self) -> usize {
        self.garbage_reads
    }

    /// Lets the lines of a source be reported again, as when a file is run anew.
    pub fn forget(&mut self, source: &str) {
        self.reports.borrow_mut().forget(source);
    }

    /// A number that grows when an op holds a finding back.
    pub(crate) fn opened(&self) -> usize {
        self.opened
    }

    pub(crate) fn is_full(&self) -> bool {
        self.pending() >= MAX_PENDING
    }

    /// Whether the place of `location` has yet to report a finding of this kind.
    pub(crate) fn is_new(&self, kind: FindingKind, location: &Location) -> bool {
        self.reports.borrow().is_new(kind, location)
    }

    /// Reports a finding that no op of the engine's has made.
    pub(crate) fn report(&mut self, finding: Finding) {
        self.reports.borrow_mut().add(finding);
    }

    /// Passes on a warning that PyTorch gives too.
    pub(crate) fn warn(&mut self, warning: UserWarning) {
        if self.warnings.len() < MAX_PENDING {
            self.warnings.push(warning);
        }
    }

    /// Holds `finding` back until its elements count. Without one, the source only tells that its
    /// NaN or infinite elements need no further finding.
    pub(crate) fn open(&mut self, finding: Option<Finding>) -> Rc<TaintSource> {
        // Most end at once, and a long loop must not fill the memory with their handles.
        if self.open.len() == self.open.capacity() {
            self.open.retain(|source| source.upgrade().is_some_and(|source| source.is_open()));
            self.open.reserve(self.open.len());
        }
        self.opened += usize::from(finding.is_some());
        let source = Rc::new(TaintSource::new(finding, Rc::clone(&self.reports)));
        self.open.push(Rc::downgrade(&source));
        source
    }

    /// Drops what was suspected of an op that has ended, in whatever way.
    pub(crate) fn clear_suspicions(&mut self) {
        self.suspicions = watcher::Suspicions::default();
    }
}
