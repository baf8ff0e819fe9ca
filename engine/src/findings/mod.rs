//! What ops notice on their way that is probably a bug in the user's code.

mod lossy;
mod nonfinite;
mod overlap;
mod precision;
mod resized;
mod terms;
mod uninit;
mod watch;
mod words;

use std::collections::HashSet;
use std::fmt;
use std::rc::Weak;
use std::str::FromStr;

pub(crate) use nonfinite::Taint;
pub(crate) use precision::{MAX_ULPS, spacing};
pub(crate) use watch::Suspicions;

use crate::error::error;
use crate::{Context, Entry, Error, Origin, Place, Result, Tensor};

/// A kind of probable bug. It displays as its [name](Self::name), and is parsed from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// A result is computed from an element that nobody wrote.
    UninitRead,
    /// A write changes elements that it did not select, or an operand that it may still read.
    Overlap,
    /// An `out=` that had elements was given another shape.
    ResizedOut,
    /// An op makes NaN or inf from finite inputs, or NaN from inf.
    NonFinite,
    /// A total stalled or cancelled, beyond what ordinary rounding explains.
    Precision,
    /// A value becomes an integer that cannot hold it.
    LossyCast,
}

impl FindingKind {
    /// Every kind. Later versions may add some.
    pub const ALL: &[Self] = &[
        Self::UninitRead,
        Self::Overlap,
        Self::ResizedOut,
        Self::NonFinite,
        Self::Precision,
        Self::LossyCast,
    ];

    /// As warnings write it, such as `uninit-read`.
    pub fn name(self) -> &'static str {
        match self {
            Self::UninitRead => "uninit-read",
            Self::Overlap => "overlap",
            Self::ResizedOut => "resized-out",
            Self::NonFinite => "nonfinite",
            Self::Precision => "precision",
            Self::LossyCast => "lossy-cast",
        }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for FindingKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            error!(Value, "there is no finding `{name}`; tsr has {}", names.join(", "))
        })
    }
}

/// A probable bug in the user's code. It changes no result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Each place reports a kind once, and its backward pass may report once more.
    pub kind: FindingKind,
    /// `None` unless [`Context::set_place`] had named one.
    pub place: Option<Place>,
    /// One line that names the op and what it did.
    pub message: String,
    /// Labelled details: the elements, their values, where they came from.
    pub story: Vec<(&'static str, String)>,
    /// What to change, where that is known.
    pub remedy: Option<String>,
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, message: String) -> Self {
        Self { kind, place: None, message, story: Vec::new(), remedy: None }
    }

    pub(crate) fn telling(mut self, label: &'static str, text: impl Into<Option<String>>) -> Self {
        self.story.extend(text.into().map(|text| (label, text)));
        self
    }

    pub(crate) fn mended_by(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

#[derive(Default)]
pub(crate) struct Findings {
    pending: Vec<Finding>,
    warnings: Vec<String>,
    reported: HashSet<(FindingKind, Place)>,
    /// The lines whose backward pass has been reported, which may have a finding of their own too.
    reported_backward: HashSet<Place>,
    /// The allocations whose unwritten elements have been reported, while those live.
    blamed: Vec<Weak<Origin>>,
    garbage_reads: usize,
    fates: nonfinite::Fates,
    /// How many comparisons are under way while findings count. It is 0, except in a probe.
    depth: usize,
}

/// A program that never takes its findings must not fill its memory with them.
const MAX_PENDING: usize = 1000;

impl Context {
    /// What ops have found since the last call, once for each place and kind. The columns of a
    /// comparison find nothing, unless [watched](Self::watch_column). Until it is taken, a
    /// `nonfinite` finding follows its elements.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut self.findings.pending);
        self.findings.fates.conclude(&mut findings);
        findings
    }

    /// The warnings that PyTorch itself would have given since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.findings.warnings)
    }

    /// How many findings wait to be taken.
    pub fn pending_findings(&self) -> usize {
        self.findings.pending.len()
    }

    /// How often garbage has become a number or a shape, where no mark can follow it. It counts in
    /// the columns of a comparison too, and with findings off.
    pub fn garbage_reads(&self) -> usize {
        self.findings.garbage_reads
    }

    /// Lets the lines of a source be reported again, as when a file is run anew.
    pub fn forget_findings(&mut self, source: &str) {
        self.findings.reported_backward.retain(|place| &*place.source != source);
        self.findings.reported.retain(|(_, place)| &*place.source != source);
    }

    /// Lets the column under way report findings. A trial does not, since its values are made up.
    pub fn watch_column(&mut self) {
        let is_watched = !self.is_in_trial();
        if let Some(entered) = self.sandboxes.last_mut() {
            entered.is_watched = is_watched;
        }
    }

    /// The kinds that `run` finds in a column that it enters. The user hears of none.
    pub(crate) fn probe<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Vec<FindingKind>) {
        let probe = Findings { depth: self.sandboxes.len() + 1, ..Findings::default() };
        let own = std::mem::replace(&mut self.findings, probe);
        let result = run(self);
        let found = std::mem::replace(&mut self.findings, own).pending;
        (result, found.iter().map(|finding| finding.kind).collect())
    }

    pub(crate) fn is_watching(&self) -> bool {
        let is_watched = self.sandboxes.last().is_some_and(|sandbox| sandbox.is_watched);
        self.globals.settings.findings
            && (is_watched || self.sandboxes.len() == self.findings.depth)
            && self.findings.pending.len() < MAX_PENDING
    }

    /// Whether a finding of this kind would be news here.
    fn wants(&self, kind: FindingKind) -> bool {
        let is_reported = |place: &Place| self.findings.reported.contains(&(kind, place.clone()));
        self.is_watching()
            && (self.findings.reported.is_empty() || !self.place.iter().any(is_reported))
    }

    fn report(&mut self, finding: Finding) {
        if self.wants(finding.kind) {
            let place = self.place.clone();
            self.findings.reported.extend(place.clone().map(|place| (finding.kind, place)));
            self.findings.pending.push(Finding { place, ..finding });
        }
    }

    /// For a finding that has its place, at the line of the forward pass.
    pub(crate) fn report_backward(&mut self, finding: Finding) {
        if finding.place.iter().all(|place| self.findings.reported_backward.insert(place.clone())) {
            self.findings.pending.push(finding);
        }
    }

    /// What comes of the NaN or inf in `tensor` is no news.
    pub(crate) fn count_as_explained(&mut self, tensor: &Tensor) {
        let taint = Taint::new(self.findings.fates.next_number(), tensor);
        tensor.storage().provenance().nonfinite = Some(taint);
    }

    /// The op that the user's code called, and the layer that it is part of.
    fn culprit(&self) -> String {
        self.outermost.as_ref().map(|outer| self.name_of(outer.call.entry)).unwrap_or_default()
    }

    fn name_of(&self, op: Entry) -> String {
        match &self.module {
            Some(module) => format!("{op} in {module}"),
            None => op.to_string(),
        }
    }
}
