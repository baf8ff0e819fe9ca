//! The ops of a trace at which bad elements start. Findings are off there, so it looks itself.

use tsr_kernels::Executor;

use super::Effect;
use crate::op::ActiveOp;
use crate::tensor::Array;
use crate::{Scalar, Tensor};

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
    let is_nonfinite = |value: Scalar| !value.to_f64().is_finite();
    // The peak is quick to find, but counts what nobody wrote.
    tensor.dtype().is_float()
        && Array::from(tensor).peak(Executor::Cpu).is_ok_and(|peak| !peak.is_finite())
        && tensor.initialized_values().flatten().any(is_nonfinite)
}
