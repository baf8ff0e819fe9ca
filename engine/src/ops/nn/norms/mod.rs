//! Normalization layers. Each works in the accumulator's dtype, and rounds once.

pub(super) mod channels;
pub(super) mod groups;
pub(super) mod layers;

use crate::error::ensure;
use crate::op::Call;
use crate::op::term::Term;
use crate::{DType, Dims, Result, args, op};

/// The mean and the biased variance over some dims, which stay with size 1.
struct Moments {
    mean: Term,
    variance: Term,
}

impl Moments {
    fn around(mean: Term, values: &Term, dims: Dims) -> Self {
        let variance = (values - &mean).squared().with(op!(mean), args![dims, true]);
        Self { mean, variance }
    }

    /// Only the sums are taken in `wide`. The squares, and their sum in the end, are rounded to the
    /// dtype of `values`, and may overflow there.
    fn with_wide_sums(values: &Term, dims: Dims, count: f64, [own, wide]: [DType; 2]) -> Self {
        let mean = values.with(op!(mean), args![dims.clone(), true; dtype = wide]).to(own);
        let squares = (values - &mean).squared().with(op!(sum), args![dims, true; dtype = wide]);
        Self { mean, variance: squares.to(own).to(wide) / count }
    }

    fn inverse_deviation(&self, eps: f64) -> Term {
        (&self.variance + eps).then(op!(rsqrt))
    }
}

/// The dtype of the parameters: the input's, or float32 beside a 16-bit input.
fn parameter_dtype(call: &Call) -> Result<DType> {
    let (own, operands) = (call.input().dtype(), call.operands());
    let shared = operands.get(1).map_or(own, |(_, first)| first.dtype());
    for (name, parameter) in &operands[1..] {
        let dtype = parameter.dtype();
        let fits = dtype == shared && (dtype == own || (own.is_half() && dtype == DType::Float32));
        ensure!(fits, Runtime, "`{name}` is {dtype}, which does not go with the other tensors");
    }
    Ok(shared)
}

/// The argument `eps`, as the device takes it.
fn eps(call: &Call) -> f64 {
    let eps: f64 = call.get("eps");
    let is_double = call.input().dtype() == DType::Float64;
    if is_double && call.consult(|rules| &rules.float32_eps) == Some(true) {
        f64::from(eps as f32)
    } else {
        eps
    }
}

/// Checks the dtypes, and gives the one to work in.
fn working_dtype(call: &Call) -> Result<DType> {
    parameter_dtype(call)?;
    call.check_dtype(call.input().dtype())?;
    call.accumulator(call.input().dtype(), |rules| &rules.norm)
}
