//! Determinants, from the pivots of LU.

use super::batch::{Matrices, known_elements, result, tensors};
use super::{INPUT, INPUT_AND_OUTS, core, linalg, lu, older};
use crate::autograd::Backward;
use crate::error::ensure;
use crate::op::Form::{Function, Method};
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::{Context, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    core(("_linalg_det", "det"), INPUT, |cx, call| {
        let Pivots { diagonals, parity, factors } = Pivots::of(cx, call)?;
        let determinant = (parity * diagonals.with(op!(prod), args![-1])).tensor(cx)?;
        Ok(Value::Tuple([determinant].into_iter().chain(factors).map(Value::from).collect()))
    })
    .grad_fn("LinalgDetBackward0")
    .joint_derivative(det_gradient)
    .saves(|_, _| &["input", "result"]),
    core(("_linalg_slogdet", "slogdet"), INPUT, |cx, call| {
        let Pivots { diagonals, parity, factors } = Pivots::of(cx, call)?;
        let sign = (diagonals.then(op!(sgn)).with(op!(prod), args![-1]) * parity).tensor(cx)?;
        let size = diagonals.then(op!(abs)).then(op!(log)).with(op!(sum), args![-1]).tensor(cx)?;
        Ok(Value::Tuple([sign, size].into_iter().chain(factors).map(Value::from).collect()))
    })
    .grad_fn("LinalgSlogdetBackward0")
    .joint_derivative(slogdet_gradient),
    linalg("det", INPUT, det)
        .key("linalg_det")
        .opinfo("linalg.det")
        .aten("linalg_det linalg_det.out")
        .help("The determinant."),
    older("det", INPUT, det)
        .forms(&[Function, Method])
        .opinfo("linalg.det")
        .aten("det")
        .help("The determinant."),
    linalg("slogdet", INPUT_AND_OUTS, slogdet)
        .key("linalg_slogdet")
        .opinfo("linalg.slogdet")
        .aten("linalg_slogdet linalg_slogdet.out")
        .help("The sign of the determinant, and the logarithm of its size."),
    older("slogdet", INPUT_AND_OUTS, slogdet)
        .opinfo("linalg.slogdet")
        .aten("slogdet slogdet.out")
        .help("The sign of the determinant, and the logarithm of its size."),
    older("logdet", INPUT, |cx, call| {
        let both = Term::of(call.input()).then(op!(_linalg_slogdet));
        let (sign, size) = (both.part(0), both.part(1));
        if call.input().dtype().is_complex() {
            return (sign.then(op!(log)) + size).value(cx);
        }
        sign.and(op!(eq), -1.0).select(f64::NAN, size).value(cx)
    })
    .forms(&[Function, Method])
    .aten("logdet")
    .help("The logarithm of the determinant, and NaN if that is negative."),
];

struct Pivots {
    diagonals: Term,
    /// -1 after an odd number of swaps, and else 1.
    parity: Term,
    factors: [Tensor; 2],
}

impl Pivots {
    fn of(cx: &mut Context, call: &Call) -> Result<Self> {
        let input = call.input();
        let a = Matrices::square(call, input)?;
        // PyTorch factors the transpose if that saves a copy, and so it rounds otherwise.
        let transposes = input.layout().is_contiguous() && !a.dtype.is_complex();
        let matrices = if transposes { &cx.invoke_tensor(op!(mT), args![input])? } else { input };
        let [triangles, pivots, _] = lu::factor(cx, call, matrices)?;

        let rows = cx.invoke(op!(arange), args![1, a.rows + 1; device = call.device])?;
        let swaps = Term::of(&pivots).and(op!(ne), Term::of(rows)).with(op!(sum), args![-1]);
        let parity = swaps.and(op!(remainder), 2) * -2 + 1;
        Ok(Self {
            diagonals: Term::of(&triangles).diagonals(),
            parity,
            factors: [triangles, pivots],
        })
    }
}

fn det(cx: &mut Context, call: &Call) -> Result<Value> {
    result(call, Term::of(call.input()).then(op!(_linalg_det)).part(0).tensor(cx)?)
}

fn slogdet(cx: &mut Context, call: &Call) -> Result<Value> {
    let [sign, size] = tensors(&cx.invoke(op!(_linalg_slogdet), args![call.input()])?);
    cx.deliver_fields(call, [("sign", sign), ("logabsdet", size)])
}

/// `factors * matrices⁻ᴴ`, with one factor for each matrix.
fn scaled_inverse(matrices: &Term, factors: &Term) -> Term {
    matrices.h().then(op!(inv_ex)).part(0) * factors.as_columns().as_columns()
}

fn det_gradient(d: &Backward) -> Term {
    let Some(grad) = d.grad_at(0) else { return Term::of(Value::None) };
    let (size, input, determinant) =
        (d.layout.shape[d.layout.rank() - 1], d.input(), d.result_at(0));
    if size == 1 {
        return grad.as_columns().as_columns();
    }
    // At a singular matrix PyTorch gives zeros, unless the gradient is to have a graph.
    let is_singular = determinant.and(op!(eq), 0).as_columns().as_columns();
    let regular = is_singular.select(input.identity(size, size), &input);
    let gradient = scaled_inverse(&regular, &(grad * determinant.conj()));
    Term::deferred(move |cx| {
        if cx.is_grad_enabled() {
            let is_singular = is_singular.tensor(cx)?;
            let is_regular = known_elements(cx, &is_singular)?.iter().all(|it| !it.1.is_nonzero());
            ensure!(is_regular, Unsupported, "create_graph through a determinant of zero");
        }
        gradient.value(cx)
    })
}

fn slogdet_gradient(d: &Backward) -> Term {
    let (input, sign) = (d.input(), d.result_at(0));
    // A real sign changes only in steps.
    let of_sign = d.grad_at(0).filter(|_| d.call().input().dtype().is_complex()).map(|grad| {
        let turn = (grad * sign.conj()).then(op!(imag));
        turn.then(op!(zeros_like)).and(op!(complex), turn)
    });
    match [d.grad_at(1), of_sign] {
        [None, None] => Term::of(Value::None),
        factors => scaled_inverse(&input, &Term::sum_of(factors)),
    }
}
