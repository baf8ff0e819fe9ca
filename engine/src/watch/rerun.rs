//! A watched call, made again by the engine alone: for `--audit` to hold a real kernel to it, and
//! for `--devices` to hold it to the models.

use std::collections::HashSet;

use serde::Deserialize;

use super::seen::SeenCall;
use super::{Specimen, equivalents, mirrors};
use crate::names::intern;
use crate::numerals::element;
use crate::tensor::Array;
use crate::tolerance::spacing;
use crate::{
    Args, Column, ColumnMode, Context, Device, Difference, Finding, FindingKind, MemoryFormat,
    Outcome, Result, Run, Tensor, Tolerance, args, op,
};

/// A difference within this share of a tensor's size is put down to rounding. TF32 needs so much.
const ROUNDING: f64 = 1.0 / 256.0;

/// What an audit has found.
#[derive(Deserialize)]
pub struct WrongResult {
    message: String,
    story: Vec<(String, String)>,
    remedy: String,
}

impl From<WrongResult> for Finding {
    fn from(WrongResult { message, story, remedy }: WrongResult) -> Self {
        let story = story.into_iter().map(|(label, text)| (intern(&label), text)).collect();
        Self { story, ..Self::new(FindingKind::WrongResult, message).mended_by(remedy) }
    }
}

/// What the models make of a call.
#[derive(Default)]
pub struct Ported {
    /// On some devices it would raise, or give another result.
    pub finding: Option<Finding>,
    /// Whether the engine lacks the op, or a model does not know its outcome.
    pub is_unknown: bool,
}

impl Ported {
    const UNKNOWN: Self = Self { finding: None, is_unknown: true };
}

/// It keeps nothing of a call but its refusals.
pub struct Rerunner {
    cx: Context,
    refusals: HashSet<String>,
}

impl Default for Rerunner {
    fn default() -> Self {
        let mut cx = super::context();
        cx.settings_mut().findings = false;
        Self { cx, refusals: HashSet::new() }
    }
}

impl Rerunner {
    /// The contiguous elements of each result on the CPU; `None` if the engine lacks the op.
    pub fn compute(&mut self, call: &SeenCall, blobs: &[Vec<u8>]) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(args) = args_of(call, blobs) else { return Ok(None) };
        let Ok(value) = equivalents::invoke(&mut self.cx, &call.op, &args) else { return Ok(None) };
        let mut results = Vec::new();
        for (own, seen) in value.tensors().into_iter().zip(&call.results) {
            if !seen.is_shaped_as(own) {
                return Ok(None);
            }
            let copy = args![own; memory_format = MemoryFormat::Contiguous];
            results.push(self.cx.invoke_tensor(op!(clone), copy)?.storage().to_bytes()?);
        }
        Ok(Some(results))
    }

    /// Holds the call on each of `columns` to the same on the CPU. `name` is the op and its layer.
    pub fn port(
        &mut self,
        (call, blobs): (&SeenCall, &[Vec<u8>]),
        name: &str,
        columns: &[Column],
    ) -> Result<Ported> {
        match args_of(call, blobs) {
            Some(args) => self.port_args((&call.op, &args), name, columns),
            None => Ok(Ported::UNKNOWN),
        }
    }

    pub(super) fn port_args(
        &mut self,
        (op, args): (&str, &Args),
        name: &str,
        columns: &[Column],
    ) -> Result<Ported> {
        let (reference, _) = self.run(op, args, &Device::CPU.into());
        if !matches!(reference.outcome, Outcome::Value(_)) {
            return Ok(Ported::UNKNOWN);
        }
        let mut ported = Ported::default();
        for column in columns {
            let (run, has_operands) = self.run(op, args, column);
            let (verb, text) = match &run.outcome {
                Outcome::Raised { class, message } => {
                    // A tensor that cannot be there was refused when it was made.
                    if !self.refusals.insert(message.clone()) && !has_operands {
                        continue;
                    }
                    (format!("raises {class}"), message.clone())
                }
                Outcome::Value(_) => match beyond_rounding(&reference, &run, args)? {
                    Some(text) => ("gives another result".to_owned(), text),
                    None => continue,
                },
                _ => {
                    ported.is_unknown = true;
                    continue;
                }
            };
            let message = format!("{name} {verb} on {column} (model)");
            let mut finding =
                ported.finding.take().unwrap_or_else(|| Finding::new(FindingKind::Device, message));
            finding.story.push((intern(&column.to_string()), text));
            let rules = run.remarks.citations.iter().filter(|_| !run.has_raised());
            finding.story.extend(rules.map(|(_, citation)| ("rule", citation.says.to_owned())));
            ported.finding = Some(finding);
        }
        Ok(ported)
    }

    /// Also says whether the device could hold the operands.
    fn run(&mut self, op: &str, args: &Args, column: &Column) -> (Run, bool) {
        Context::in_column(&mut self.cx, column, ColumnMode::Moved, |cx| {
            let placed = args.tensors().into_iter().try_for_each(|tensor| cx.touch(tensor));
            let has_operands = placed.is_ok();
            let result = placed.and_then(|()| equivalents::invoke(cx, op, args));
            (Outcome::of(&result), has_operands)
        })
    }
}

impl Specimen {
    /// Of a call that came with all of its elements.
    pub fn of_call(call: &SeenCall, blobs: &[Vec<u8>]) -> Option<Self> {
        Some(Self { op: call.op.clone(), args: args_of(call, blobs)? })
    }
}

fn args_of(call: &SeenCall, blobs: &[Vec<u8>]) -> Option<Args> {
    let operands = call.operands.iter().map(|it| mirrors::apart(&it.tensor, blobs, Device::CPU));
    call.args(&operands.collect::<Result<Vec<_>>>().ok()?).ok()
}

/// The worst element of the first result, if rounding does not explain it. Further results are
/// indices or statistics, which follow from the first or are free among equals.
fn beyond_rounding(reference: &Run, run: &Run, args: &Args) -> Result<Option<String>> {
    let (ours, theirs) = (reference.outcome.tensors(), run.outcome.tensors());
    let (Some(&ours), Some(&theirs)) = (ours.first(), theirs.first()) else { return Ok(None) };
    if (ours.shape(), ours.dtype()) != (theirs.shape(), theirs.dtype()) {
        return Ok(Some(format!("{}, where the CPU has {}", theirs.summary(), ours.summary())));
    }
    let dtype = ours.dtype();
    // A sum that cancels is as uncertain as its terms are large.
    let mut size = finite_peak(ours);
    if !run.remarks.accumulations.is_empty() {
        size = args.tensors().into_iter().map(finite_peak).fold(size, f64::max);
    }
    let share = if dtype.is_integral() { 0.0 } else { ROUNDING.max(4.0 * spacing(1.0, dtype)) };
    let difference =
        Difference::try_between(ours, theirs, Tolerance { rtol: 0.0, atol: share * size })?;
    Ok(difference.and_then(|difference| {
        let worst = difference.worst?;
        let [expected, got] = worst.values.map(|value| element(value, dtype));
        Some(format!(
            "{got} at {:?}, where the CPU has {expected}; {} of {} elements differ",
            worst.index, difference.differing, difference.compared
        ))
    }))
}

fn finite_peak(tensor: &Tensor) -> f64 {
    let elements = Array::from(tensor);
    let sizes = elements.values().map(|value| value.to_complex().norm());
    sizes.filter(|size| size.is_finite() && !tensor.dtype().is_integral()).fold(0.0, f64::max)
}
