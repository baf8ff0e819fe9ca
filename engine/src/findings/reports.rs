//! The findings that wait to be taken, and what need not be reported again.

use std::collections::HashSet;
use std::rc::{Rc, Weak};

use super::{Finding, FindingKind};
use crate::place::Location;
use crate::{Origin, Place};

#[derive(Default)]
pub(super) struct Reports {
    pub(super) pending: Vec<Finding>,
    /// The flag is for the backward pass of a line, which may have a finding of its own.
    reported: HashSet<(FindingKind, Place, bool)>,
    /// The allocations whose unwritten elements have been reported, while those live.
    blamed: Vec<Weak<Origin>>,
}

impl Reports {
    pub(super) fn is_new(&self, kind: FindingKind, location: &Location) -> bool {
        let is_reported =
            |place: &Place| self.reported.contains(&(kind, place.clone(), location.is_backward));
        self.reported.is_empty() || !location.place.as_ref().is_some_and(is_reported)
    }

    pub(super) fn is_blamed(&self, origin: &Rc<Origin>) -> bool {
        self.blamed.iter().any(|known| known.as_ptr() == Rc::as_ptr(origin))
    }

    /// One allocation gives one finding, however often its elements are read.
    pub(super) fn blame(&mut self, origin: &Rc<Origin>) {
        self.blamed.retain(|known| known.strong_count() > 0);
        self.blamed.push(Rc::downgrade(origin));
    }

    /// Drops a finding whose line or allocation has had one.
    pub(super) fn add(&mut self, finding: Finding) {
        if let Some(origin) = &finding.origin {
            if self.is_blamed(origin) {
                return;
            }
            self.blame(origin);
        }
        let key = |place| (finding.kind, place, finding.is_backward);
        if finding.place.clone().is_none_or(|place| self.reported.insert(key(place))) {
            self.pending.push(finding);
        }
    }

    pub(super) fn forget(&mut self, source: &str) {
        self.reported.retain(|(_, place, _)| &*place.source != source);
    }
}
