//! Limiting the norm of each slice.

use crate::autograd::Backward;
use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::layout::shape::wrap_dim;
use crate::op::Form::{Function, InPlace, Method, Out};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::ops::derivatives::reductions::{Folded, norm_gradient};
use crate::{Context, DType, Dims, Layout, Result, Scalar, Value, args, op};

/// What PyTorch adds to a norm before it divides.
const MARGIN: f64 = 1e-7;

pub(super) static OPS: &[Op] =
    &[Op::composite("renorm", &["input: Tensor, p: number, dim: int, maxnorm: number"], renorm)
        .forms(&[Function, Method, InPlace, Out])
        .dtypes(DTypes::INEXACT)
        .grad_fn("RenormBackward0")
        .complex_derivative(derivative)
        .autocast_cuda(Cast::Float32)
        .aten("renorm renorm.out renorm_")
        .help("Scales down each slice along a dim whose p-norm exceeds maxnorm.")];

/// The dims of a slice.
fn other_dims(dim: usize, rank: usize) -> Dims {
    (0..rank).filter(|&other| other != dim).collect()
}

/// Those of 16-bit floats are taken in 32.
fn norms(call: &Call, input: &Term, dims: Dims, dtype: DType) -> Term {
    input.with(op!(vector_norm), args![call.value("p"), dims, true; dtype = dtypes::opmath(dtype)])
}

fn renorm(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, dtype) = (call.input(), call.input().dtype());
    let is_complex = |name| matches!(call.get(name), Scalar::Complex(_));
    ensure!(!is_complex("p") && call.get::<f64>("p") > 0.0, Runtime, "`p` must be positive");
    let limit: f64 = call.get("maxnorm");
    ensure!(!is_complex("maxnorm") && limit >= 0.0, Runtime, "`maxnorm` must be at least 0");
    ensure!(input.rank() > 1, Runtime, "renorm needs at least 2 dims, not {}", input.rank());
    call.check_out_is(dtype)?;
    let dims = other_dims(wrap_dim(call.get("dim"), input.rank())?, input.rank());
    call.check_dtype(dtype)?;

    let norms = norms(call, &input.into(), dims, dtype);
    let ratios = norms.and(op!(full_like), limit) / (&norms + MARGIN);
    let factors = norms.and(op!(gt), limit).select(ratios, 1.0).to(dtype.to_real());
    (Term::of(input) * factors).finish(cx, call, dtype, Layout::contiguous(&input.shape()))
}

fn derivative(d: &Backward) -> Term {
    let (input, limit) = (d.input(), d.call().get::<f64>("maxnorm"));
    let dims = other_dims(d.dim(), d.layout.rank());
    let norms = norms(d.call(), &input, dims.clone(), d.dtype());
    let folded = Folded::over(dims, &d.layout.shape);
    let of_factors = folded.reduce(op!(sum), &d.wide((input.conj() * d.grad()).then(op!(real))));
    let through_norms =
        norm_gradient(&folded, d.call().get("p"), [input, norms.clone(), of_factors]);
    let inverses = (&norms + MARGIN).then(op!(reciprocal));
    let scaled = &inverses * limit * (d.grad() - &inverses * through_norms);
    norms.and(op!(gt), limit).select(scaled.to(d.dtype()), d.grad())
}
