//! How much a column's uncertainties can change what its code does, measured by trials.

use super::alignment::Alignment;
use super::{Aspect, Comparison, Outcome, Run, SideEffectKind};
use crate::Tolerance;
use crate::{ResultSource, Trial, Uncertainty, UncertaintyKind};

/// Up to this many uncertainties are tried one by one, to find the one that matters.
const MAX_SINGLED_OUT: usize = 16;

/// What the trials of a column showed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Estimate {
    /// The greatest distance between a number that the code gave and the same number in a trial.
    /// It is infinite if a trial ended in another way.
    pub spread: f64,
    /// Whether a trial differed from the other columns by more than the tolerance.
    pub exceeds_tolerance: bool,
    /// An uncertainty without a bound that reaches the results.
    pub decisive: Option<Uncertainty>,
}

impl Run {
    fn uncertain(&self, select: impl Fn(UncertaintyKind) -> bool) -> Vec<Uncertainty> {
        self.uncertainties.iter().filter(|it| select(it.kind)).cloned().collect()
    }

    /// All but prints that two runs gave in the end. Without a result, that includes each step that
    /// no later op took, and so none could discard. `None` if such code took other paths.
    pub(super) fn final_outcomes(&self, other: &Self) -> Option<Vec<[Outcome; 2]>> {
        if self.has_unpaired_effects(other) {
            return None;
        }
        let mut pairs = vec![[self.outcome.clone(), other.outcome.clone()]];
        // A script's variables hold its intermediate results, which its steps speak for.
        let counts = |kind| !self.has_no_result() || kind != SideEffectKind::Kept;
        let effects = self.paired_effects(other).into_iter().filter(|[it, _]| counts(it.kind));
        pairs.extend(effects.map(|pair| pair.map(|it| it.outcome())));
        if self.has_no_result() {
            let Alignment { pairs: steps, fork: None } = self.align(other) else { return None };
            let steps =
                steps.into_iter().map(|[ours, theirs]| [&self.steps[ours], &other.steps[theirs]]);
            let unused = steps
                .filter(|both| both.iter().any(|step| !step.is_used) && !both[0].is_in_backward);
            pairs.extend(unused.map(|both| both.map(|step| step.outcome.clone())));
        }
        Some(pairs)
    }

    fn distance_to(&self, trial: &Self) -> f64 {
        let Some(pairs) = self.final_outcomes(trial) else { return f64::INFINITY };
        let distances = pairs.iter().map(|[ours, theirs]| ours.distance(theirs));
        distances.fold(self.print_distance(trial, Tolerance::EXACT), f64::max)
    }

    /// Whether a trial, of this run or of another, ends otherwise in more than its strides.
    fn differs_from_trial(&self, trial: &Self, tolerance: Tolerance) -> bool {
        let differ = |[ours, theirs]: &[Outcome; 2]| {
            let aspects = ours.differences_between([self, trial], theirs, tolerance);
            aspects.iter().any(|&aspect| aspect != Aspect::Layout)
        };
        self.print_distance(trial, tolerance) > 0.0
            || self.final_outcomes(trial).is_none_or(|pairs| pairs.iter().any(differ))
    }

    fn is_changed_by(&self, trial: &Self, tolerance: Tolerance) -> bool {
        let has_other_zeros = || {
            self.final_outcomes(trial)
                .iter()
                .flatten()
                .any(|[ours, theirs]| ours.has_other_zeros(theirs))
        };
        self.differs_from_trial(trial, tolerance)
            || (tolerance == Tolerance::EXACT && has_other_zeros())
    }

    /// The first uncertainty of this kind that changes the results, if any does.
    fn decisive<E>(
        &self,
        kind: UncertaintyKind,
        tolerance: Tolerance,
        rerun: &mut impl FnMut(&Trial) -> Result<Self, E>,
    ) -> Result<Option<Uncertainty>, E> {
        let suspects = self.uncertain(|own| own == kind);
        for trial in Trial::all(suspects.clone(), self.op_count) {
            if !self.is_changed_by(&rerun(&trial)?, tolerance) {
                continue;
            }
            let others = &suspects[..suspects.len() - 1];
            for suspect in others.iter().take(MAX_SINGLED_OUT) {
                if self.is_changed_by(&rerun(&trial.only(suspect))?, tolerance) {
                    return Ok(Some(suspect.clone()));
                }
            }
            return Ok(suspects.last().cloned());
        }
        Ok(None)
    }

    /// Makes the outcome unknown if it depends on elements for which the model has no value.
    /// `rerun` runs the column's code again, as [`Columns::start_trial`](crate::Columns::start_trial)
    /// describes.
    pub fn settle_unknowns<E>(
        &mut self,
        mut rerun: impl FnMut(&Trial) -> Result<Self, E>,
    ) -> Result<(), E> {
        if let Some(unknown) =
            self.decisive(UncertaintyKind::Unknown, Tolerance::EXACT, &mut rerun)?
        {
            let reason = self.column.device().unknown(&unknown.what).to_string();
            // No step from there on says anything of the device.
            let first = self.steps.iter().position(|step| step.met_unknown);
            self.steps.truncate(first.map_or(self.steps.len(), |first| first + 1));
            if let (Some(_), Some(step)) = (first, self.steps.last_mut()) {
                step.outcome = Outcome::Unknown(reason.clone());
            }
            self.outcome = Outcome::Unknown(reason);
        }
        self.uncertainties.retain(|uncertainty| uncertainty.kind != UncertaintyKind::Unknown);
        Ok(())
    }

    /// Whether what is not known of the two columns is the same, and so cannot set them apart.
    fn shares_kernels_with(&self, other: &Self) -> bool {
        let varies =
            |run: &Self| run.uncertainties.iter().any(|it| it.kind == UncertaintyKind::RunToRun);
        // Beside the real thing or the kernels that it stands for, a model is itself on trial.
        // So is a column beside a recording of its own backend.
        let is_on_trial =
            self.source() != other.source() || self.recorded.is_some() || other.recorded.is_some();
        self.column.device().kind() == other.column.device().kind()
            && (is_on_trial || (self.layouts == other.layouts && !varies(self) && !varies(other)))
    }
}

impl Comparison {
    /// As [`Self::new`], with an [`Estimate`] for each column whose uncertainties count. `rerun`
    /// gets the number of a column, and runs its code again as that trial.
    pub fn estimated<E>(
        mut runs: Vec<Run>,
        tolerance: Tolerance,
        mut rerun: impl FnMut(usize, &Trial) -> Result<Run, E>,
    ) -> Result<Self, E> {
        for (nth, run) in runs.iter_mut().enumerate() {
            run.settle_unknowns(|trial| rerun(nth, trial))?;
        }
        let mut comparison = Self::new(runs, tolerance);
        for nth in 0..comparison.runs.len() {
            let run = &comparison.runs[nth];
            if comparison.uncertainties(nth).is_empty() || run.recorded.is_some() {
                continue;
            }
            let rerun = &mut |trial: &Trial| rerun(nth, trial);
            let decisive = run.decisive(UncertaintyKind::Unspecified, tolerance, rerun)?;
            let mut estimate = Estimate { decisive, ..Estimate::default() };
            for trial in Trial::all(run.uncertain(UncertaintyKind::is_bounded), run.op_count) {
                let trial = rerun(&trial)?;
                estimate.spread = estimate.spread.max(run.distance_to(&trial));
                let differs = |other: &Run| other.differs_from_trial(&trial, tolerance);
                estimate.exceeds_tolerance =
                    estimate.exceeds_tolerance || comparison.counterparts(nth).any(differs);
            }
            comparison.runs[nth].estimate = Some(estimate);
        }
        Ok(comparison)
    }

    /// The runs that the `nth` is held against, unless they share its kernels. A run that stands
    /// alone is held against the real device, for which it has only its own results.
    fn counterparts(&self, nth: usize) -> impl Iterator<Item = &Run> {
        let run = &self.runs[nth];
        let is_reference = |run: &Run| self.reference().is_some_and(|it| std::ptr::eq(it, run));
        self.runs.iter().filter(move |&other| {
            let is_paired =
                is_reference(run) != is_reference(other) && !run.shares_kernels_with(other);
            other.source() != ResultSource::Unknown && (is_paired || self.runs.len() == 1)
        })
    }

    /// Those of the `nth` column that could set it apart from the others.
    pub fn uncertainties(&self, nth: usize) -> &[Uncertainty] {
        let run = &self.runs[nth];
        let counts =
            run.source() != ResultSource::Unknown && self.counterparts(nth).next().is_some();
        if counts { &run.uncertainties } else { &[] }
    }

    /// How far the real device's numbers may lie from those of the `nth` column; `None` if that
    /// has no bound.
    pub fn spread(&self, nth: usize) -> Option<f64> {
        let run = &self.runs[nth];
        match &run.estimate {
            Some(estimate) => estimate.decisive.is_none().then_some(estimate.spread),
            None => (run.source() != ResultSource::Unknown && run.uncertainties.is_empty())
                .then_some(0.0),
        }
    }

    /// Whether the real device may give results that the tolerance does not accept, although the
    /// `nth` column did not.
    pub fn is_in_doubt(&self, nth: usize) -> bool {
        let is_ruled_out =
            |estimate: &Estimate| !estimate.exceeds_tolerance && estimate.decisive.is_none();
        !self.uncertainties(nth).is_empty()
            && !self.runs[nth].estimate.as_ref().is_some_and(is_ruled_out)
    }
}
