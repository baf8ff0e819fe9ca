//! Results that differ only where PyTorch leaves a choice, as in the signs of singular vectors.

use tsr_kernels::Executor;

use crate::op::Invariants;
use crate::tensor::Array;
use crate::tolerance::{MAX_ULPS, spacing};
use crate::{Context, Device, Entry, Outcome, Result, Tensor};

/// Whether two outcomes of `entry` share all that the op promises, and still lie further apart
/// than rounding explains.
pub(super) fn are_both_valid(entry: Entry, outcomes: [&Outcome; 2]) -> bool {
    // Results that the invariants cannot be taken of, such as NaN, are not known to be valid.
    entry.op.invariants.is_some_and(|invariants| compare(invariants, outcomes).unwrap_or(false))
}

fn compare(invariants: Invariants, outcomes: [&Outcome; 2]) -> Result<bool> {
    let on_cpu = |it: &Tensor| Tensor::new(it.storage(), it.storage_layout(), Device::CPU);
    let results = |it: &Outcome| it.tensors().into_iter().map(on_cpu).collect::<Result<Vec<_>>>();
    let (ours, theirs) = (results(outcomes[0])?, results(outcomes[1])?);
    if ours.is_empty() || ours.len() != theirs.len() {
        return Ok(false);
    }
    let cx = &mut Context::new();
    cx.settings_mut().findings = false;
    for (a, b) in invariants(&ours).iter().zip(invariants(&theirs)) {
        if !are_close(&a.tensor(cx)?, &b.tensor(cx)?)? {
            return Ok(false);
        }
    }
    ours.iter().zip(&theirs).try_fold(false, |differ, (a, b)| Ok(differ || !are_close(a, b)?))
}

/// A decomposition is accurate relative to its greatest element, and less so the larger it is.
fn are_close(a: &Tensor, b: &Tensor) -> Result<bool> {
    let size = a.shape().last().map_or(1.0, |&len| len as f64);
    let peak = Array::from(a).peak(Executor::Cpu)?;
    let rounding = MAX_ULPS * size.sqrt() * spacing(peak, a.dtype().to_real());
    let mut pairs = a.values().zip(b.values());
    Ok(a.shape() == b.shape()
        && pairs.all(|(a, b)| (a.to_complex() - b.to_complex()).norm() <= rounding))
}
