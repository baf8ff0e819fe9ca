//! Why two columns differ: the op is run again on equal inputs, and once more in float64.

use super::choices::are_both_valid;
use super::contiguous;
use crate::Tolerance;
use crate::compare::{
    Aspect, Cause, Comparison, Diagnosis, Divergence, Outcome, Replay, Run, Step,
};
use crate::op::Reads;
use crate::tolerance::{MAX_ULPS, spacing};
use crate::{
    Context, DType, Device, Evidence, FindingKind, Result, RuleId, Scalar, Tensor, Value, args, op,
};

impl Context {
    /// Finds the cause of each column's first difference.
    pub fn diagnose(&mut self, mut comparison: Comparison) -> Result<Comparison> {
        let mut diagnose = |nth: usize| match (comparison.reference(), comparison.divergence(nth)) {
            (Some(reference), Some(divergence)) => {
                self.diagnose_divergence(&comparison, reference, divergence)
            }
            _ => Ok(None),
        };
        let diagnoses = (0..comparison.runs().len()).map(&mut diagnose).collect::<Result<_>>()?;
        comparison.set_diagnoses(diagnoses);
        Ok(comparison)
    }

    fn diagnose_divergence(
        &mut self,
        comparison: &Comparison,
        reference: &Run,
        divergence: Divergence,
    ) -> Result<Option<Diagnosis>> {
        let Divergence {
            run,
            reference_step: Some(ours),
            step: Some(theirs),
            aspect: Some(aspect),
            ..
        } = divergence
        else {
            return Ok(None);
        };
        let plain = |cause| Ok(Some(Diagnosis { cause, results: None }));
        if ours.outcome.is_crash() || theirs.outcome.is_crash() {
            return plain(Cause::Crash);
        }
        let (Some(call), Some(their_call)) = (&ours.replay, &theirs.replay) else {
            return Ok(None);
        };
        let differ = |a: &Outcome, b: &Outcome| {
            a.differences_between([reference, run], b, comparison.tolerance())
                .iter()
                .any(|&aspect| aspect != Aspect::Layout)
        };
        if aspect == Aspect::Layout {
            return plain(Cause::Layout);
        }
        if aspect == Aspect::Values && are_both_valid(call.entry, [&ours.outcome, &theirs.outcome])
        {
            return plain(Cause::OpenChoice);
        }

        // Both run again, so that they also draw the same random numbers.
        let (from, there) = (reference.column.device(), &call.with_settings_of(their_call));
        let (here, mut found) = self.probe(call, from, &reference.column)?;
        let (again, also) = self.probe(there, from, &run.column)?;
        let (here, again) = (here.outcome, again.outcome);
        found.extend(also);
        let strides =
            |call: &Replay| Vec::from_iter(call.tensors().iter().map(|it| it.layout().strides));
        if !differ(&here, &again) {
            return plain(if strides(call) == strides(their_call) {
                Cause::Inherited
            } else {
                Cause::Layout
            });
        }
        if aspect == Aspect::Outcome {
            return plain(Cause::Validation);
        }
        let is_undefined = |kind: &FindingKind| {
            matches!(kind, FindingKind::UninitRead | FindingKind::Overlap | FindingKind::LossyCast)
        };
        if found.iter().any(is_undefined) || divides_integers_by_zero(ours, call) {
            return plain(Cause::UndefinedBehaviour);
        }

        let exact = self.replay(&call.widened(), from, &Device::CPU.into(), in_float64)?.outcome;
        let results = float_results(&here, &again, &exact, comparison);
        let mut diagnosis = Diagnosis { cause: Cause::Unexplained, results };
        let accumulator = |step: &Step| step.remarks.accumulations.last().map(|used| used.dtype);
        let accumulators = accumulator(ours).zip(accumulator(theirs));
        diagnosis.cause = if accumulators.is_some_and(|(ours, theirs)| ours != theirs) {
            Cause::Accumulator
        } else if is_rounding(&diagnosis, call, [ours, theirs]) {
            Cause::Rounding
        } else if found.contains(&FindingKind::Precision) {
            Cause::Accumulator
        } else if call.tensors().iter().any(|operand| !operand.layout().is_contiguous())
            && !differ(
                &self.replay(call, from, &reference.column, contiguous)?.outcome,
                &self.replay(there, from, &run.column, contiguous)?.outcome,
            )
        {
            Cause::Layout
        } else if follow_different_rules(ours, theirs) {
            Cause::Rule
        } else {
            Cause::Unexplained
        };
        // Where two rules differ, the CPU's in float64 is no truth to hold the other to.
        let is_arithmetic = matches!(diagnosis.cause, Cause::Rounding | Cause::Accumulator);
        diagnosis.results.take_if(|_| !is_arithmetic && !run.column.device().is_measured());
        Ok(Some(diagnosis))
    }
}

fn in_float64(cx: &mut Context, value: &Value) -> Result<Option<Value>> {
    match value {
        Value::DType(dtype) if dtype.is_float() => Ok(Some(DType::Float64.into())),
        Value::Tensor(tensor) if tensor.dtype().is_float() => {
            cx.invoke(op!(double), args![tensor]).map(Some)
        }
        _ => Ok(None),
    }
}

/// The first float results that differ, if the third outcome has them in float64.
fn float_results(
    ours: &Outcome,
    theirs: &Outcome,
    exact: &Outcome,
    comparison: &Comparison,
) -> Option<[Tensor; 3]> {
    let all = ours.tensors().into_iter().zip(theirs.tensors()).zip(exact.tensors());
    let mut triples = all.map(|((a, b), exact)| [a, b, exact].map(Tensor::clone));
    triples.find(|[a, b, exact]| {
        let difference = crate::Difference::between(a, b, comparison.tolerance());
        let is_wide = exact.dtype() == DType::Float64 && exact.shape() == a.shape();
        is_wide && difference.is_some_and(|found| found.differing > 0 && found.one_sided == 0)
    })
}

fn is_rounding(diagnosis: &Diagnosis, call: &Replay, steps: [&Step; 2]) -> bool {
    let Some([ours, theirs, exact]) = &diagnosis.results else { return false };
    let size = |value: Option<Scalar>| {
        value.map(|value| value.to_f64().abs()).filter(|size| size.is_finite())
    };
    // A total is rounded at the size of its terms, however small it ends up. Garbage is no term.
    let accumulates = steps.iter().any(|step| !step.remarks.accumulations.is_empty());
    let terms =
        call.tensors().into_iter().chain([exact]).filter(|it| accumulates && it.dtype().is_float());
    let of_terms = terms.flat_map(Tensor::initialized_values).filter_map(size).fold(0.0, f64::max);
    // So is an elementwise result, at the size of the operands' elements that it comes from.
    let aligned = call
        .tensors()
        .into_iter()
        .filter(|it| it.dtype().is_float() && it.shape() == exact.shape());
    let mut operands = Vec::from_iter(
        aligned.filter(|_| call.entry.op.reads == Reads::Aligned).map(Tensor::initialized_values),
    );

    let uses_tf32 = steps.iter().any(|step| step.remarks.cites(RuleId::Tf32Rounding));
    let dtype = if uses_tf32 { DType::Float16 } else { ours.dtype() };
    let results = ours.initialized_values().zip(theirs.initialized_values());
    results.zip(exact.initialized_values()).all(|((ours, theirs), exact)| {
        let sizes = operands.iter_mut().filter_map(|operand| size(operand.next().flatten()));
        let size = sizes.chain(size(exact)).fold(of_terms, f64::max);
        let rounding = Tolerance { rtol: 0.0, atol: MAX_ULPS * spacing(size, dtype) };
        [ours, theirs]
            .into_iter()
            .flatten()
            .all(|result| exact.is_none_or(|exact| rounding.accepts(result, exact)))
    })
}

/// Whether one step cites a rule on record that the other does not.
fn follow_different_rules(ours: &Step, theirs: &Step) -> bool {
    let has_own_rule = |step: &Step, other: &Step| {
        step.remarks.citations.iter().any(|&(device, rule)| {
            rule.evidence != Evidence::Assumed && !other.remarks.shares_rule(device, rule.id)
        })
    };
    // Real PyTorch cites nothing, and a difference from it is no rule of tsr's.
    let both_cite = [ours, theirs].iter().all(|step| !step.remarks.citations.is_empty());
    both_cite && (has_own_rule(ours, theirs) || has_own_rule(theirs, ours))
}

fn divides_integers_by_zero(step: &Step, call: &Replay) -> bool {
    let on_zero = [RuleId::QuotientByZero, RuleId::RemainderByZero];
    on_zero.into_iter().any(|id| step.remarks.cites(id)) && call.has_zero_as_second_argument()
}
