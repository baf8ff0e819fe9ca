//! A finding that waits to see what becomes of its elements.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use crate::findings::reports::Reports;
use crate::findings::{Finding, FindingKind, words};
use crate::{Callee, Origin, Place};

pub(crate) struct TaintSource {
    /// `None` once it has been reported.
    finding: RefCell<Option<Finding>>,
    identity: Option<Identity>,
    /// The allocation, if the elements were computed from unwritten ones.
    pub(in crate::findings) origin: Option<Rc<Origin>>,
    /// How many [`Unused`] it has.
    unused: Cell<usize>,
    /// Where the latest of them was made, and how the elements came there.
    latest_unused: RefCell<(Option<Place>, Route)>,
    /// How many leaves have a gradient with its elements.
    leaves: Cell<usize>,
    reports: Rc<RefCell<Reports>>,
}

/// What the sources that one op makes in the rounds of a loop have in common.
#[derive(PartialEq, Eq)]
struct Identity {
    kind: FindingKind,
    place: Option<Place>,
    is_backward: bool,
    makes_nan: bool,
    /// A file that runs again has the same places, in another text.
    text: Option<usize>,
}

impl TaintSource {
    pub(in crate::findings) fn new(
        finding: Option<Finding>,
        reports: Rc<RefCell<Reports>>,
    ) -> Self {
        let identity = finding.as_ref().map(|finding| Identity {
            kind: finding.kind,
            place: finding.place.clone(),
            is_backward: finding.is_backward,
            makes_nan: finding.makes_nan,
            text: finding.anchor.as_ref().map(|anchor| Rc::as_ptr(&anchor.text).addr()),
        });
        Self {
            origin: finding.as_ref().and_then(|finding| finding.origin.clone()),
            finding: RefCell::new(finding),
            identity,
            unused: Cell::new(0),
            latest_unused: RefCell::default(),
            leaves: Cell::new(0),
            reports,
        }
    }

    pub(crate) fn kind(&self) -> FindingKind {
        self.identity.as_ref().map_or(FindingKind::NonFinite, |identity| identity.kind)
    }

    pub(crate) fn place(&self) -> Option<&Place> {
        self.identity.as_ref()?.place.as_ref()
    }

    /// Whether its finding has yet to be reported.
    pub(crate) fn is_open(&self) -> bool {
        self.finding.borrow().is_some()
    }

    /// Whether at most one of the two would be reported. Where such sources meet, one stands for
    /// both, so that a loop cannot pile them up on a tensor.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.identity == other.identity
    }

    /// Changes its finding, unless that has been reported.
    pub(crate) fn amend(&self, change: impl FnOnce(&mut Finding)) {
        if let Some(finding) = self.finding.borrow_mut().as_mut() {
            change(finding);
        }
    }

    /// Drops the finding of a backward pass, whose elements then need no other.
    pub(crate) fn dismiss_if_backward(&self) {
        self.finding.borrow_mut().take_if(|finding| finding.is_backward);
    }

    pub(crate) fn note_leaf(&self) {
        self.leaves.update(|count| count + 1);
    }

    /// Its elements have come to count at `place`, in the way that `fate` tells.
    pub(in crate::findings) fn report(&self, fate: &str, place: Option<&Place>, route: &Route) {
        let Some(finding) = self.finding.take() else { return };
        let mut fate = fate.to_owned();
        if let Some(place) = place.filter(|&place| Some(place) != self.place()) {
            fate += &format!(" at {place}");
        }
        if !route.0.is_empty() {
            fate += &format!(", through {}", words::some(route.0.iter().cloned(), ", "));
        }
        self.reports.borrow_mut().add(finding.telling("fate", fate));
    }

    /// Reports it if a result with its elements has not been used.
    pub(in crate::findings) fn settle(&self) {
        if self.unused.get() == 0 {
            return;
        }
        let (place, route) = self.latest_unused.take();
        let fate = match self.leaves.get() {
            0 => "reaches the result".to_owned(),
            1 => "reaches the gradient of 1 leaf".to_owned(),
            count => format!("reaches the gradients of {count} leaves"),
        };
        self.report(&fate, place.as_ref(), &route);
    }
}

impl fmt::Debug for TaintSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.finding.fmt(f)
    }
}

/// The first ops that have computed with some bad elements, on their way to one tensor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Route(Vec<String>);

impl Route {
    pub(super) fn extend(&mut self, op: &Callee) {
        if self.0.len() <= words::MAX_LISTED {
            self.0.push(op.to_string());
        }
    }
}

/// A result with bad elements that no op has read. If it dies so, nothing has masked them.
#[derive(Debug)]
pub(super) struct Unused(Option<Rc<TaintSource>>);

impl Unused {
    pub(super) const NONE: Self = Self(None);

    pub(super) fn new(source: &Rc<TaintSource>, place: Option<&Place>, route: Route) -> Self {
        source.unused.update(|count| count + 1);
        source.latest_unused.replace((place.cloned(), route));
        Self(Some(Rc::clone(source)))
    }

    /// An op has read the result, or has overwritten its bad elements.
    pub(super) fn release(&mut self) {
        if let Some(source) = self.0.take() {
            source.unused.update(|count| count - 1);
        }
    }
}

/// A snapshot of a storage is no result of the user's.
impl Clone for Unused {
    fn clone(&self) -> Self {
        Self::NONE
    }
}

impl Drop for Unused {
    fn drop(&mut self) {
        if let Some(source) = &self.0 {
            source.settle();
        }
        self.release();
    }
}
