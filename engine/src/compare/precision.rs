//! The [`Drift`] of a column in another precision.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use super::{Comparison, Drift, DriftStep, Step};
use crate::Tensor;

/// A number beyond this stands for a mask, as the least float32 does.
const MASK: f64 = 1e30;

impl Comparison {
    /// The drift of the `nth` column and its origin, if that column has `dtype` or `autocast`.
    pub fn drift(&self, nth: usize) -> Option<(Drift, Option<usize>)> {
        let (reference, run) = (self.reference()?, &self.runs[nth]);
        if !run.column.changes_precision() || std::ptr::eq(reference, run) {
            return None;
        }
        // Autocast adds conversions, so the steps are paired by their op, line and layer.
        let key = |step: &Step| {
            let shape = step.outcome.tensors().first().map(|result| result.shape());
            (step.op.to_string(), step.place.clone(), step.module.clone(), shape)
        };
        let mut counterparts: HashMap<_, VecDeque<&Step>> = HashMap::new();
        for step in &reference.steps {
            counterparts.entry(key(step)).or_default().push_back(step);
        }

        let (mut drift, mut makers) = (Drift::default(), HashMap::new());
        for step in &run.steps {
            let results = step.outcome.tensors();
            let Some(&result) = results.first() else { continue };
            let counterpart = counterparts.get_mut(&key(step)).and_then(VecDeque::pop_front);
            let operands = step.replay.iter().flat_map(|replay| replay.tensors());
            let nth = drift.push(DriftStep {
                op: step.op.to_string().into(),
                place: step.place.clone(),
                module: step.module.clone(),
                error: counterpart.and_then(|it| error(it.outcome.tensors().first()?, result)),
                operands: operands.filter_map(|it| makers.get(&buffer(it)).copied()).collect(),
            });
            makers.extend(results.iter().map(|result| (buffer(result), nth)));
        }
        let results = run.outcome.tensors().into_iter();
        let mut results = Vec::from_iter(results.filter_map(|it| makers.get(&buffer(it)).copied()));
        if results.is_empty() {
            results.extend(drift.steps().len().checked_sub(1));
        }
        let origin = drift.origin(&results);
        Some((drift, origin))
    }
}

/// A snapshot shares it with the tensor, for as long as nothing writes to that.
fn buffer(tensor: &Tensor) -> usize {
    Rc::as_ptr(&tensor.storage().contents().data).addr()
}

fn error(expected: &Tensor, got: &Tensor) -> Option<f64> {
    [expected, got].iter().try_for_each(|tensor| tensor.storage().fetch()).ok()?;
    let (mut difference, mut size) = (0.0, 0.0);
    for pair in expected.initialized_values().zip(got.initialized_values()) {
        let (Some(expected), Some(got)) = pair else { continue };
        let (expected, got) = (expected.to_complex(), got.to_complex());
        if expected.norm() < MASK {
            difference += (got - expected).norm_sqr();
            size += expected.norm_sqr();
        }
    }
    Some(match difference {
        0.0 => 0.0,
        _ if !difference.is_finite() => f64::INFINITY,
        _ if size == 0.0 => 1.0,
        _ => (difference / size).sqrt(),
    })
}
