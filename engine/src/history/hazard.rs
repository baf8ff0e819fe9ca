//! The ops of a trace at which bad elements start. Findings are off there, so it looks itself.

use super::Effect;
use crate::op::ActiveOp;
use crate::{Statistics, Tensor};

pub(super) fn of(op: &ActiveOp, result: &Tensor, effect: Effect) -> Option<&'static str> {
    if op.finding.is_some() {
        return op.finding;
    }
    let tensors = || op.tensors.iter().map(|(_, tensor)| tensor);
    let has_data = tensors().chain([result]).all(|tensor| tensor.storage().has_data());
    if !has_data || !matches!(effect, Effect::Computed | Effect::Copied | Effect::Wrote) {
        return None;
    }
    // An operand that has been overwritten no longer tells what it held.
    let mut operands = tensors().filter(|tensor| !tensor.storage().is(&result.storage()));
    if op.has_computed && !result.mark_counts().is_empty() {
        return Some("computes from uninitialized elements");
    }
    (has_nonfinite(result) && !operands.any(has_nonfinite)).then_some("gives NaN or inf")
}

fn has_nonfinite(tensor: &Tensor) -> bool {
    tensor.dtype().is_float()
        && Statistics::of(tensor).is_some_and(|it| it.nan_count() + it.infinite_count() > 0)
}
