//! Whether two runs differ by no more than another order of additions would explain.

use super::{Aspect, Comparison, Outcome, Run};
use crate::Tolerance;
use crate::{DType, Scalar, Tensor, Value};

/// The share of the largest element by which rounding may move the others: 64 ULPs, or 2 in 16 bits.
fn share(dtype: DType) -> f64 {
    match dtype.to_real() {
        DType::Float16 => 2.0 * 2f64.powi(-10),
        DType::BFloat16 => 2.0 * 2f64.powi(-7),
        DType::Float32 => 64.0 * f64::from(f32::EPSILON),
        DType::Float64 => 64.0 * f64::EPSILON,
        _ => 0.0,
    }
}

/// How far rounding may move an element of `tensor`. The ends of the range are masks, not data.
fn slack(tensor: &Tensor) -> f64 {
    let (storage, dtype) = (tensor.storage(), tensor.dtype());
    let mask = dtype.to_real().float_max().unwrap_or(0.0) / 2.0;
    let cells = tensor.storage_layout().without_repeats().positions();
    let sizes = cells
        .filter(|&cell| storage.mark(cell).is_none())
        .map(|cell| storage.get(cell).to_complex().norm());
    share(dtype) * sizes.filter(|&size| size < mask).fold(0.0, f64::max)
}

/// Each tensor has its own slack, and at least `least`.
fn is_close(ours: &Value, theirs: &Value, tolerance: Tolerance, least: f64) -> bool {
    let (own, rtol) = match ours {
        Value::Tensor(tensor) if !tensor.dtype().is_integral() => (slack(tensor).max(least), 0.0),
        Value::Scalar(Scalar::Float(_) | Scalar::Complex(_)) => (least, share(DType::Float32)),
        _ if let Some((ours, theirs)) = ours.items().zip(theirs.items()) => {
            let mut pairs = ours.iter().zip(&theirs);
            return ours.len() == theirs.len()
                && pairs.all(|(a, b)| is_close(a, b, tolerance, least));
        }
        _ => (0.0, 0.0),
    };
    let loose = Tolerance { atol: tolerance.atol.max(own), rtol: tolerance.rtol.max(rtol) };
    let [ours, theirs] = [ours, theirs].map(|value| Outcome::Value(value.clone()));
    ours.differences(&theirs, loose).iter().all(|&aspect| aspect == Aspect::Layout)
}

impl Comparison {
    /// Whether the `nth` column differs from the reference by more than strides and rounding.
    pub fn differs_beyond_rounding(&self, nth: usize) -> bool {
        let differs = self.differences(nth).iter().any(|&aspect| aspect != Aspect::Layout);
        differs
            && self.reference().is_some_and(|it| !it.is_close_to(&self.runs[nth], self.tolerance))
    }
}

impl Run {
    /// A large element elsewhere must not excuse a wrong one. So the first op that differs has to
    /// be close by its own size too, or by that of the terms which it adds.
    fn is_close_to(&self, other: &Self, tolerance: Tolerance) -> bool {
        let Some(mut pairs) = self.final_outcomes(other) else { return false };
        let first = self.align(other).pairs.into_iter().find(|&[ours, theirs]| {
            let (ours, theirs) = (&self.steps[ours].outcome, &other.steps[theirs].outcome);
            let aspects = ours.differences(theirs, tolerance);
            ours.has_tensor() && aspects.iter().any(|&aspect| aspect != Aspect::Layout)
        });
        let mut least = 0.0;
        if let Some([ours, theirs]) = first {
            let step = &self.steps[ours];
            let terms = step.replay.iter().filter(|_| !step.remarks.accumulations.is_empty());
            let tensors = terms.flat_map(|call| call.tensors()).chain(step.outcome.tensors());
            least = tensors.filter(|it| it.check_visit().is_ok()).map(slack).fold(0.0, f64::max);
            pairs.push([step.outcome.clone(), other.steps[theirs].outcome.clone()]);
        }
        let printing = Tolerance { atol: tolerance.atol.max(least), ..tolerance };
        self.print_distance(other, printing) == 0.0
            && pairs.iter().all(|pair| match pair {
                [Outcome::Value(ours), Outcome::Value(theirs)] => {
                    is_close(ours, theirs, tolerance, least)
                }
                _ => false,
            })
    }
}
