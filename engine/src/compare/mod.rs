//! Running the same code on several devices, and saying where the results differ.

mod alignment;
mod closeness;
mod columns;
mod diagnosis;
mod difference;
mod drift;
mod effects;
mod estimate;
mod log;
mod outcome;
mod precision;
mod prints;
mod recording;
mod replay;
mod run;
mod sandbox;
mod seeds;
pub(crate) mod variation;

pub use columns::{ColumnMode, Columns};
pub use diagnosis::{Cause, Diagnosis};
pub use difference::{Difference, Mismatch};
pub use drift::{Drift, DriftStep, LayerDrift};
pub use effects::{SideEffect, SideEffectKind};
pub use estimate::Estimate;
pub use outcome::{Aspect, Outcome};
pub use recording::Recording;
pub(crate) use replay::Replay;
pub use run::{Run, Step};
pub(crate) use sandbox::Site;
pub use variation::{Arrangement, Variation};

use crate::{ResultSource, Tolerance};

/// The first step at which a column leaves the reference column.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Divergence<'a> {
    /// The column that leaves the reference.
    pub run: &'a Run,
    /// How many of its steps came before.
    pub after: usize,
    /// `None` if the reference had ended by then.
    pub reference_step: Option<&'a Step>,
    /// This column's step; `None` if it had ended by then.
    pub step: Option<&'a Step>,
    /// `None` if the two called different ops.
    pub aspect: Option<Aspect>,
}

/// Runs of the same code, side by side.
#[derive(Clone, Debug)]
pub struct Comparison {
    runs: Vec<Run>,
    tolerance: Tolerance,
    /// For each run, how its outcome differs from the reference's, gravest first.
    differences: Vec<Vec<Aspect>>,
    diagnoses: Vec<Option<Diagnosis>>,
}

impl Comparison {
    /// Holds each run against the reference. [`Self::estimated`] also weighs their uncertainties, and
    /// [`Context::diagnose`](crate::Context::diagnose) adds the causes.
    pub fn new(runs: Vec<Run>, tolerance: Tolerance) -> Self {
        let mut comparison =
            Self { runs, tolerance, differences: Vec::new(), diagnoses: Vec::new() };
        let differences = |run: &Run| match comparison.reference() {
            Some(reference)
                if run.source() != ResultSource::Unknown && !std::ptr::eq(run, reference) =>
            {
                reference.differences(run, tolerance)
            }
            _ => Vec::new(),
        };
        comparison.differences = comparison.runs.iter().map(differences).collect();
        comparison
    }

    /// One for each column, in their order.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Within which values counted as the same.
    pub fn tolerance(&self) -> Tolerance {
        self.tolerance
    }

    /// The column that the others are held against: the first whose outcome is known.
    pub fn reference(&self) -> Option<&Run> {
        self.runs.iter().find(|run| run.source() != ResultSource::Unknown)
    }

    /// How the outcome of the `nth` column differs from the reference's, gravest first.
    pub fn differences(&self, nth: usize) -> &[Aspect] {
        &self.differences[nth]
    }

    /// Why the `nth` column differs from the reference, once [`Context::diagnose`](crate::Context::diagnose) has looked.
    pub fn diagnosis(&self, nth: usize) -> Option<&Diagnosis> {
        self.diagnoses.get(nth)?.as_ref()
    }

    pub(crate) fn set_diagnoses(&mut self, diagnoses: Vec<Option<Diagnosis>>) {
        self.diagnoses = diagnoses;
    }

    /// Whether the columns agree on everything that the code did. `None` if none differs, but a
    /// column is not conclusive or is in doubt, or the code failed in all. A column that parts from
    /// the reference by an open choice is in doubt.
    pub fn agree(&self) -> Option<bool> {
        let differing = || (0..self.runs.len()).filter(|&nth| !self.differences[nth].is_empty());
        if differing().next().is_some() {
            return (!differing().all(|nth| self.has_made_other_choice(nth))).then_some(false);
        }
        let is_sure = |(nth, run): (usize, &Run)| {
            run.is_conclusive() && !run.has_raised() && !self.is_in_doubt(nth)
        };
        self.runs.iter().enumerate().all(is_sure).then_some(true)
    }

    /// Whether the `nth` column leaves the reference by a choice that PyTorch leaves open, after
    /// which other values prove nothing.
    pub fn has_made_other_choice(&self, nth: usize) -> bool {
        let follows_from_it = |aspect: &Aspect| *aspect >= Aspect::Values;
        self.diagnosis(nth).is_some_and(|diagnosis| diagnosis.cause == Cause::OpenChoice)
            && self.differences[nth].iter().all(follows_from_it)
    }

    /// Where the `nth` column first leaves the reference.
    pub fn divergence(&self, nth: usize) -> Option<Divergence<'_>> {
        let (reference, run) = (self.reference()?, &self.runs[nth]);
        if std::ptr::eq(reference, run) {
            return None;
        }
        let ([ours, after], aspect) = reference.divergence(run, self.tolerance)?;
        let (reference_step, step) = (reference.steps.get(ours), run.steps.get(after));
        Some(Divergence { run, after, reference_step, step, aspect })
    }
}
