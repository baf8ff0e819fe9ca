//! What a kernel was given when it made its first NaN or infinity.

use tsr_kernels::{Combine, Convolution, Domain, Executor, Kernel};

use super::levels::INFINITE;
use super::name_of;
use crate::findings::terms::Terms;
use crate::findings::watcher::Before;
use crate::findings::{Finding, FindingKind, Watcher, words};
use crate::op::Launched;
use crate::tensor::Array;
use crate::{DType, Layout, Result};

impl Watcher<'_> {
    /// The `nth` result has `level`, and what it depends on has at most the level `from`.
    pub(super) fn describe_first(
        &self,
        launched: &Launched,
        before: &Before,
        (results, nth): (&Array, usize),
        (level, from): (u8, u8),
    ) -> Result<Finding> {
        let Launched { kernel, inputs, output, dtype: accumulator, .. } = *launched;
        let (made, dtype) = (name_of(results.nth(nth)), output.dtype());
        let terms = Terms::of(launched, before, nth)?;
        let is_empty = terms.as_ref().is_some_and(|terms| terms.len() == 0);
        let source = match from {
            _ if is_empty => "no elements",
            INFINITE => infinity_among(launched, before, terms.as_ref(), nth),
            _ => "finite numbers",
        };
        let operands = match (kernel, &terms) {
            (Kernel::Map { .. } | Kernel::Copy(_), _) => {
                let value = |input: &Option<Array>| match input {
                    Some(input) => words::number(input.nth(nth), input.dtype()),
                    None => "(overwritten)".to_owned(),
                };
                Some(before.inputs.iter().map(value).collect::<Vec<_>>().join(", "))
            }
            (_, Some(terms)) if !is_empty => {
                let values =
                    terms.values().map(|value| words::number(value.into(), inputs[0].dtype()));
                let count = words::count(terms.values().count(), "term");
                Some(format!("{count}: {}", words::some(values, ", ")))
            }
            _ => None,
        };
        let emptied = self.op.tensors.iter().find(|(_, tensor)| tensor.numel() == 0);
        let message = format!("{} makes {made} from {source}", self.op_name());
        let finding = Finding::new(FindingKind::NonFinite, message)
            .telling("step", self.op.inner_op().map(|step| step.to_string()))
            .telling("operands", operands)
            .telling("empty since", emptied.and_then(|(_, tensor)| tensor.emptied_by()));

        let is_zero = |input: &Array| !input.nth(nth).is_nonzero();
        if matches!(kernel, Kernel::Map { .. })
            && before.inputs.iter().flatten().any(is_zero)
            && let Some(underflow) = self.recent_underflow()
        {
            return Ok(blaming(finding, underflow));
        }
        let Some(exact) = in_float64(launched, before, nth)?.filter(|exact| exact.is_finite())
        else {
            return Ok(finding);
        };
        let is_too_large =
            level == INFINITE && dtype.float_max().is_some_and(|it| exact.abs() > it);
        let (what, narrow) = match kernel {
            _ if is_too_large => ("that is too large for", dtype),
            Kernel::Convolve(Convolution { carry: Some(carry), .. }) => {
                ("each partial sum is rounded to", *carry)
            }
            Kernel::Scatter { .. } => ("a partial sum is too large for", dtype),
            _ if kernel.accumulates() => ("a partial sum is too large for", accumulator),
            _ => ("a value on the way is too large for", accumulator),
        };
        let limit = words::number(narrow.float_max().unwrap_or_default().into(), narrow);
        let wider = if narrow == DType::Float16 { "float32" } else { "float64" };
        Ok(finding
            .telling(
                "cause",
                format!("the result is {exact:?}, but {what} {narrow}, which ends at {limit}"),
            )
            .mended_by(format!("compute in {wider}, or scale the values down")))
    }
}

/// Gives as the cause a number that became zero.
pub(super) fn blaming(finding: Finding, underflow: String) -> Finding {
    let remedy = "compute this in float32, or use a larger epsilon or scale";
    finding.telling("cause", underflow).mended_by(remedy)
}

/// The first infinity that the `nth` result is made of, with its sign.
fn infinity_among(
    launched: &Launched,
    before: &Before,
    terms: Option<&Terms>,
    nth: usize,
) -> &'static str {
    let first = match (launched.kernel, terms) {
        (Kernel::Map { .. }, _) => before
            .inputs
            .iter()
            .flatten()
            .map(|input| input.nth(nth).to_f64())
            .find(|it| it.is_infinite()),
        (_, Some(terms)) => terms.values().find(|term| term.is_infinite()),
        _ => None,
    };
    first.map_or("inf", |infinity| name_of(infinity.into()))
}

/// What the `nth` result would be if the kernel worked in float64.
fn in_float64(launched: &Launched, before: &Before, nth: usize) -> Result<Option<f64>> {
    let (mut kernel, output) = (launched.kernel.clone(), launched.output);
    let inputs: Option<Vec<Array>> = before.inputs.iter().cloned().collect();
    let is_real = launched.inputs.iter().chain([output]).all(|array| !array.dtype().is_complex());
    let Some(inputs) = inputs.filter(|_| is_real) else { return Ok(None) };
    match &mut kernel {
        Kernel::Scatter { combine: Combine::Add, .. } => {
            return Ok(Terms::of(launched, before, nth)?.map(|terms| terms.values().sum()));
        }
        Kernel::Scatter { .. } => return Ok(None),
        Kernel::Convolve(convolution) => convolution.carry = None,
        // A harmless infinity is described each time, so this must not cost a second kernel.
        Kernel::Map { .. } | Kernel::Copy(_) => {
            let element = |Array { storage, layout }: &Array| {
                let offset = layout.position(&layout.index_of(nth));
                Array { storage: storage.clone(), layout: Layout { offset, ..Layout::default() } }
            };
            let job = (Executor::Cpu, launched.kernel, Domain::Numbers(DType::Float64));
            let inputs = Vec::from_iter(inputs.iter().map(element));
            let wide = Array::computed(job, &inputs, (DType::Float64, &[]), launched.interrupt);
            return Ok(wide.ok().map(|wide| wide.nth(0).to_f64()));
        }
        _ => {}
    }
    let wide = launched.recompute((&kernel, DType::Float64), &inputs, DType::Float64);
    Ok(wide.ok().map(|wide| wide.get(DType::Float64, nth).to_f64()))
}
