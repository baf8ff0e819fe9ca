//! The record of one column: how its code ended, and each op that it called.

use std::rc::Rc;

use super::{Aspect, Estimate, Outcome, Replay, SideEffect};
use crate::Tolerance;
use crate::{
    Callee, Calls, Column, DType, Device, Entry, Place, Remarks, ResultSource, Settings,
    Uncertainty, Value,
};

/// One op that the user's code called.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// The op or the external function.
    pub op: Callee,
    /// `None` unless [`Context::set_place`](crate::Context::set_place) had named one.
    pub place: Option<Place>,
    /// The layer that it ran in. A recording does not keep it.
    pub module: Option<Rc<str>>,
    /// The calls that led to it. A recording does not keep them.
    pub calls: Calls,
    /// Its result as it was then, or its error.
    pub outcome: Outcome,
    /// The accumulators and the rules that this step used.
    pub remarks: Remarks,
    pub(crate) replay: Option<Replay>,
    pub(super) is_in_backward: bool,
    /// Whether a later op computed from its result, or read it.
    pub(super) is_used: bool,
    /// Whether a later op took its result, even if only for its shape or dtype.
    pub(super) is_taken: bool,
    /// Whether the model had no value for some element, here or before.
    pub(super) met_unknown: bool,
}

impl Step {
    pub(super) fn new(op: Callee, place: Option<Place>, outcome: Outcome) -> Self {
        let remarks = Remarks::default();
        Self {
            op,
            place,
            module: None,
            calls: Calls::default(),
            outcome,
            remarks,
            replay: None,
            is_in_backward: false,
            is_used: false,
            is_taken: false,
            met_unknown: false,
        }
    }

    /// Whether the two called one op, from one line. A recorded file may have had another name.
    pub fn is_same_call(&self, other: &Self) -> bool {
        let line = |step: &Self| step.place.as_ref().map(|place| place.line);
        self.op.recorded_name() == other.op.recorded_name() && line(self) == line(other)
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
    /// Whether the code put a tensor on an accelerator of another kind than the column's.
    pub names_accelerator: bool,
    /// Whether an op was refused for tensors on different devices.
    pub mixes_devices: bool,
    /// Whether the code seeded the generator alike for draws on the CPU and on an accelerator.
    /// A real one has a generator of its own, and draws other numbers.
    pub reuses_seed: bool,
    /// Whether garbage became a number or a shape, which is then equal in all columns by chance.
    pub read_garbage: bool,
    /// What the code printed, if whoever ran it has said so.
    pub printed: Option<String>,
    /// The tensors that outlast the code.
    pub effects: Vec<SideEffect>,
    /// What is not known of the real device's results, op by op.
    pub uncertainties: Vec<Uncertainty>,
    /// How much that can matter, once [`Comparison::estimated`](super::Comparison::estimated) has
    /// tried.
    pub estimate: Option<Estimate>,
    /// How many ops it called, whether or not their steps were kept.
    pub(super) op_count: usize,
    /// A hash of the layouts that its uncertain kernels met.
    pub(super) layouts: u64,
    /// Where its results came from, if they were recorded.
    pub(super) recorded: Option<(ResultSource, String)>,
}

impl Run {
    pub(super) fn new(column: Column, settings: Settings) -> Self {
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
            names_accelerator: false,
            mixes_devices: false,
            reuses_seed: false,
            read_garbage: false,
            printed: None,
            effects: Vec::new(),
            uncertainties: Vec::new(),
            estimate: None,
            op_count: 0,
            layouts: 0,
            recorded: None,
        }
    }

    /// Where its outcome came from; for a recording, where it did at the time.
    pub fn source(&self) -> ResultSource {
        match self.outcome {
            Outcome::Unknown(_) => ResultSource::Unknown,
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
            && self.source() != ResultSource::Unknown
            && !is_lost
            && !self.is_garbage()
            && !self.read_garbage
            && !self.reuses_seed
            && self.fallback().is_none()
    }

    /// What PyTorch's CPU computed in place of the column's device, by the setting `fallback`.
    pub fn fallback(&self) -> Option<&str> {
        let fact = self.remarks.facts.iter().find(|(label, _)| *label == Remarks::FALLBACK);
        fact.filter(|_| !self.column.device().is_host()).map(|(_, text)| text.as_str())
    }

    /// Whether the code ended in an exception.
    pub fn has_raised(&self) -> bool {
        matches!(self.outcome, Outcome::Raised { .. })
    }

    /// Whether all elements of the result were computed from ones that nobody wrote. For code
    /// without a result, that is any result that no later op took.
    pub fn is_garbage(&self) -> bool {
        let mut unused = self.steps.iter().filter(|step| !step.is_taken);
        self.outcome.is_garbage()
            || (self.has_no_result() && unused.any(|step| step.outcome.is_garbage()))
    }

    /// Code without a result, such as a script, is judged by what each of its ops gave.
    pub fn has_no_result(&self) -> bool {
        matches!(self.outcome, Outcome::Value(Value::None))
    }
}

impl Run {
    /// How `other` differs from this run, gravest first.
    pub(super) fn differences(&self, other: &Self, tolerance: Tolerance) -> Vec<Aspect> {
        let mut aspects = if self.has_no_result() && other.has_no_result() {
            let divergence = self.divergence(other, tolerance);
            Vec::from_iter(divergence.map(|(_, aspect)| aspect.unwrap_or(Aspect::Outcome)))
        } else {
            self.outcome.differences_between([self, other], &other.outcome, tolerance)
        };
        // Code that has failed in one column has left undone whatever came after.
        if !aspects.contains(&Aspect::Outcome) {
            if self.has_unpaired_effects(other)
                || !self.differing_effects(other, tolerance).is_empty()
            {
                aspects.push(Aspect::SideEffects);
            }
            if self.print_distance(other, tolerance) > 0.0 {
                aspects.push(Aspect::Prints);
            }
        }
        aspects.sort();
        aspects
    }

    /// The side effects of this run and of `other` that differ in more than their strides.
    pub fn differing_effects(&self, other: &Self, tolerance: Tolerance) -> Vec<[SideEffect; 2]> {
        let mut pairs = self.paired_effects(other);
        pairs.retain(|[ours, theirs]| {
            let aspects = ours.outcome().differences(&theirs.outcome(), tolerance);
            aspects.iter().any(|&aspect| aspect != Aspect::Layout)
        });
        pairs
    }
}
