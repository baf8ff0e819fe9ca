//! Running the same code on several devices, and saying where the results part.

mod case;
mod diagnosis;
mod difference;
mod outcome;
mod recording;
mod replay;
mod sandbox;
mod variation;

use std::fmt;
use std::rc::Rc;

pub use case::Case;
pub use diagnosis::{Cause, Diagnosis};
pub use difference::{Difference, Mismatch, Tolerance};
pub use outcome::{Aspect, Outcome};
pub use recording::Recording;
pub(crate) use replay::Replay;
pub(crate) use sandbox::{Sandbox, Site};
pub use variation::{Arrangement, Variation};

use crate::{
    Column, Context, DType, Device, Entry, ErrorKind, Place, Remarks, Result, Settings, Source,
    Value, limits,
};

/// What a step called.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callee {
    /// An op of the engine's table.
    Op(Entry),
    /// A function outside the engine, by its name. See [`Context::record_foreign`].
    Foreign(Rc<str>),
}

impl Callee {
    /// The same for every form of an op.
    fn name(&self) -> &str {
        match self {
            Self::Op(entry) => entry.op.name,
            Self::Foreign(name) => name,
        }
    }
}

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Op(entry) => entry.fmt(f),
            Self::Foreign(name) => name.fmt(f),
        }
    }
}

/// One op that the user's code called.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// The op or the foreign function.
    pub op: Callee,
    /// `None` unless [`Context::set_place`] had named one.
    pub place: Option<Place>,
    /// Its result as it was then, or its error.
    pub outcome: Outcome,
    /// The accumulators and the rules that this step used.
    pub remarks: Remarks,
    replay: Option<Replay>,
}

impl Step {
    /// Whether the two called one op, from one line. A recorded file may have had another name.
    pub fn is_same_call(&self, other: &Self) -> bool {
        let line = |step: &Self| step.place.as_ref().map(|place| place.line);
        self.op.name() == other.op.name() && line(self) == line(other)
    }
}

/// What happened in one column.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The device, and its changes to the settings.
    pub column: Column,
    /// The settings that it started with.
    pub settings: Settings,
    /// How the code as a whole ended.
    pub outcome: Outcome,
    /// The ops that the code called, in order, without those that they are made of.
    pub steps: Vec<Step>,
    /// Whether later steps were dropped to save memory.
    pub truncated: bool,
    /// Those of all its ops, merged.
    pub remarks: Remarks,
    /// Whether anything was on the column's device.
    pub used_device: bool,
    /// The first op that the code made compute on another device, and that device.
    pub strayed: Option<(Entry, Device)>,
    /// How many inputs a [`Variation`] met, and how many of them it changed.
    pub inputs: (usize, usize),
    /// The float dtypes that those inputs had.
    pub input_floats: Vec<DType>,
    /// Where its results came from, if they were recorded.
    recorded: Option<(Source, String)>,
}

impl Run {
    fn new(column: Column, settings: Settings) -> Self {
        Self {
            column,
            settings,
            outcome: Outcome::Value(Value::None),
            steps: Vec::new(),
            truncated: false,
            remarks: Remarks::default(),
            used_device: false,
            strayed: None,
            inputs: (0, 0),
            input_floats: Vec::new(),
            recorded: None,
        }
    }

    /// Where its outcome came from; for a recording, where it did at the time.
    pub fn source(&self) -> Source {
        match self.outcome {
            Outcome::Unknown(_) => Source::Unknown,
            _ if let Some((source, _)) = self.recorded => source,
            _ => self.column.device().source(self.settings),
        }
    }

    /// See [`Device::hardware`]. For a recording, it also names the device.
    pub fn hardware(&self) -> Option<&str> {
        let recorded = self.recorded.as_ref().map(|(_, hardware)| hardware.as_str());
        recorded.or_else(|| self.column.device().hardware(self.settings))
    }

    /// The dtype of the last accumulation.
    pub fn accumulate(&self) -> Option<DType> {
        self.remarks.accumulations.last().map(|accumulation| accumulation.dtype)
    }

    /// Whether this column says anything about its device.
    pub fn is_conclusive(&self) -> bool {
        let is_lost = self.truncated && self.has_no_result();
        self.used_device
            && self.strayed.is_none()
            && self.source() != Source::Unknown
            && !is_lost
            && !self.is_garbage()
    }

    /// Whether there are elements, and all were computed from ones that nobody wrote.
    pub fn is_garbage(&self) -> bool {
        let tensors = self.outcome.tensors();
        let inherited = tensors
            .iter()
            .flat_map(|tensor| tensor.mark_counts())
            .filter(|(mark, _)| mark.inherited);
        let marked: usize = inherited.map(|(_, count)| count).sum();
        let all: usize = tensors.iter().map(|tensor| tensor.numel()).sum();
        all > 0 && marked == all
    }

    /// Code without a result, such as a script, is judged by what each of its ops gave.
    pub fn has_no_result(&self) -> bool {
        matches!(self.outcome, Outcome::Value(Value::None))
    }
}

/// The first step at which a column leaves the reference column.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Parting<'a> {
    /// The column that leaves the reference.
    pub run: &'a Run,
    /// How many steps came before.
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
    /// Holds each run against the reference. [`Context::diagnose`] adds the causes.
    pub fn new(runs: Vec<Run>, tolerance: Tolerance) -> Self {
        let mut comparison =
            Self { runs, tolerance, differences: Vec::new(), diagnoses: Vec::new() };
        let differences = |(nth, run): (usize, &Run)| match comparison.reference() {
            Some(reference) if reference.has_no_result() && run.has_no_result() => Vec::from_iter(
                comparison.parting(nth).map(|parting| parting.aspect.unwrap_or(Aspect::Outcome)),
            ),
            Some(reference) if run.source() != Source::Unknown && !std::ptr::eq(run, reference) => {
                reference.outcome.differences_between([reference, run], &run.outcome, tolerance)
            }
            _ => Vec::new(),
        };
        comparison.differences = comparison.runs.iter().enumerate().map(differences).collect();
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
        self.runs.iter().find(|run| run.source() != Source::Unknown)
    }

    /// How the outcome of the `nth` column differs from the reference's, gravest first.
    pub fn differences(&self, nth: usize) -> &[Aspect] {
        &self.differences[nth]
    }

    /// Why the `nth` column parts from the reference, once [`Context::diagnose`] has looked.
    pub fn diagnosis(&self, nth: usize) -> Option<&Diagnosis> {
        self.diagnoses.get(nth)?.as_ref()
    }

    /// Whether the outcomes agree. `None` if none differs, but a column is not conclusive.
    pub fn agree(&self) -> Option<bool> {
        if self.differences.iter().any(|aspects| !aspects.is_empty()) {
            return Some(false);
        }
        self.runs.iter().all(Run::is_conclusive).then_some(true)
    }

    /// Where the `nth` column first leaves the reference. Strides that differ without
    /// consequence must not hide a wrong value, so they count only if nothing graver follows.
    pub fn parting(&self, nth: usize) -> Option<Parting<'_>> {
        let (reference, run) = (self.reference()?, &self.runs[nth]);
        if std::ptr::eq(reference, run) {
            return None;
        }
        let mut in_layout = None;
        for after in 0..reference.steps.len().max(run.steps.len()) {
            let (reference_step, step) = (reference.steps.get(after), run.steps.get(after));
            let parting = |aspect| Some(Parting { run, after, reference_step, step, aspect });
            match (reference_step, step) {
                (_, Some(Step { outcome: Outcome::Unknown(_), .. })) => break,
                (None, _) | (_, None) if reference.truncated || run.truncated => break,
                (Some(ours), Some(theirs)) if ours.is_same_call(theirs) => {
                    let runs = [reference, run];
                    let aspects =
                        ours.outcome.differences_between(runs, &theirs.outcome, self.tolerance);
                    match aspects.first() {
                        // What a query answers follows from an earlier layout, if one differed.
                        Some(Aspect::Values)
                            if !theirs.outcome.has_tensor() && in_layout.is_some() => {}
                        Some(Aspect::Layout) => {
                            in_layout = in_layout.or(parting(Some(Aspect::Layout)))
                        }
                        Some(&aspect) => return parting(Some(aspect)),
                        None => {}
                    }
                }
                _ => return in_layout.or(parting(None)),
            }
        }
        in_layout
    }
}

impl Context {
    /// Calls `body` once for each column, as between [`Self::enter`] and [`Self::leave`].
    pub fn compare(
        &mut self,
        columns: &[Column],
        tolerance: Tolerance,
        mut body: impl FnMut(&mut Self) -> Result<Value>,
    ) -> Result<Comparison> {
        let mut runs = Vec::new();
        for column in columns {
            self.enter(column);
            let result = body(self).and_then(|value| {
                for tensor in value.tensors() {
                    self.touch(tensor)?;
                    limits::check_comparable(tensor)?;
                }
                Ok(value)
            });
            runs.extend(self.leave(Outcome::of(&result)));
            if let Err(error) = result
                && matches!(
                    error.kind(),
                    ErrorKind::Unsupported | ErrorKind::Interrupted | ErrorKind::Unavailable
                )
            {
                return Err(error);
            }
        }
        self.diagnose(Comparison::new(runs, tolerance))
    }
}
