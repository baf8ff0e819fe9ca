//! One call, and its slope by each method.

use super::exceptions::{PREPARED, WITH_PHASES, is_among, without_phases};
use crate::backward::Pass;
use crate::op::term::Term;
use crate::{Args, Context, DType, Dims, Entry, Result, Tensor, Value, args, dtypes, op};

#[derive(Debug)]
pub(super) struct Trial {
    pub entry: Entry,
    pub arguments: Vec<(&'static str, Value)>,
}

impl Trial {
    /// Its float and complex tensors, with their parameters.
    pub(super) fn operands(&self) -> Vec<(&'static str, &Tensor)> {
        let mut operands = Vec::new();
        for (name, value) in &self.arguments {
            value.each_tensor(&mut |tensor| operands.push((*name, tensor)));
        }
        operands.retain(|(_, tensor)| !tensor.dtype().is_integral());
        operands
    }

    pub(super) fn shape(&self, parameter: &str) -> Option<Dims> {
        let (_, value) = self.arguments.iter().find(|(name, _)| *name == parameter)?;
        value.as_tensor().map(Tensor::shape)
    }

    /// A weighted sum of the float results, with a copy of `new` in place of `old`.
    pub(super) fn total(
        &self,
        cx: &mut Context,
        (old, new): (&Tensor, &Tensor),
    ) -> Result<Option<(Tensor, DType)>> {
        let mut args = Args::default();
        for (name, value) in &self.arguments {
            let mut copy = |tensor: &Tensor| {
                cx.call("clone", args![if tensor.is(old) { new } else { tensor }]).ok()
            };
            let mut value = value.map(&mut |value| copy(value.as_tensor()?));
            for (keys, operand, prepare) in PREPARED {
                if operand == name && is_among(self.entry.op, keys) {
                    value = prepare(&Term::of(value)).value(cx)?;
                }
            }
            args.keywords.push(((*name).to_owned(), value));
        }
        let outer = cx.generator().clone();
        cx.manual_seed(1);
        let mut result = cx.invoke(self.entry, args);
        if is_among(self.entry.op, WITH_PHASES) {
            result = result.and_then(|results| without_phases(cx, &results));
        }
        let total = result.and_then(|result| weighted_sum(cx, &result));
        cx.set_generator(outer);
        total
    }

    /// The slope in a random direction: by the backward pass, and by a central difference.
    pub(super) fn slopes(&self, cx: &mut Context, operand: &Tensor) -> Result<Option<Slopes>> {
        let leaf = cx.tensor("detach", args![operand])?;
        leaf.require_grad()?;
        let Ok(Some((total, dtype))) = self.total(cx, (operand, &leaf)) else { return Ok(None) };
        let (step, tolerance) =
            if dtype.to_real() == DType::Float64 { (1e-6, 1e-5) } else { (4.0, 0.1) };
        let direction = cx.call("randn_like", args![operand])?;
        let mut at = |step: f64| {
            let moved = cx.tensor("add", args![operand, &direction; alpha = step])?;
            Ok::<_, crate::Error>(
                self.total(cx, (operand, &moved))?.map_or(f64::NAN, |(it, _)| number(&it)),
            )
        };
        let (Ok(above), Ok(below)) = (at(step), at(-step)) else { return Ok(None) };
        let numerical = (above - below) / (2.0 * step);

        let mut found = None;
        if total.requires_grad() {
            let pass =
                Pass { roots: vec![(total, None)], inputs: Some(vec![leaf]), ..Pass::default() };
            found = pass.run(cx)?.remove(0);
        }
        let analytical = match found {
            Some(grad) => number(&inner_product(&grad, direction).tensor(cx)?),
            None => 0.0,
        };
        Ok(numerical.is_finite().then_some(Slopes { analytical, numerical, tolerance }))
    }
}

#[derive(Debug)]
pub(super) struct Slopes {
    pub analytical: f64,
    pub numerical: f64,
    pub tolerance: f64,
}

fn number(tensor: &Tensor) -> f64 {
    tensor.values().next().unwrap().to_f64()
}

/// Complex numbers count as pairs of real ones.
fn inner_product(a: &Tensor, b: Value) -> Term {
    (Term::of(a) * Term::of(b).conj()).then(op!(real)).then(op!(sum))
}

fn weighted_sum(cx: &mut Context, result: &Value) -> Result<Option<(Tensor, DType)>> {
    let mut results = result.tensors();
    results.retain(|tensor| {
        !tensor.dtype().is_integral() && tensor.numel() > 0 && !tensor.storage().has_marks()
    });
    let mut total = cx.tensor("scalar_tensor", args![0; dtype = DType::Float64])?;
    for &tensor in &results {
        let dtype = dtypes::promote(tensor.dtype(), DType::Float64);
        let weights = cx.call("randn", args![tensor.shape(); dtype = dtype])?;
        total = (inner_product(tensor, weights) + &total).tensor(cx)?;
    }
    Ok(results.first().map(|first| (total, first.dtype())))
}
