//! The QR factorization, and products of Householder reflections.

use tsr_kernels::Routine;

use super::batch::{Matrices, result, stored};
use super::{INPUT_AND_OUTS, linalg, older};
use crate::autograd::Backward;
use crate::error::{bail, ensure};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    linalg("qr", &["input: Tensor, mode: str = 'reduced', *, out: Tensors = None"], qr)
        .opinfo("linalg.qr")
        .invariants(|results| {
            let (q, r) = (Term::of(&results[0]), Term::of(&results[1]));
            if results[0].rank() < 2 {
                return vec![r.h().mm(&r)];
            }
            vec![q.mm(&r), q.h().mm(&q), r.then(op!(abs))]
        })
        .grad_fn("LinalgQrBackward0")
        .joint_derivative(qr_gradient)
        .autocast_cpu(Cast::Float32)
        .aten("linalg_qr linalg_qr.out")
        .help("Orthonormal columns and an upper triangle, whose product is the input."),
    older("geqrf", INPUT_AND_OUTS, |cx, call| {
        let a = Matrices::of(call, call.input())?;
        let (inputs, slots) = (vec![call.input().into()], [a.alike(), a.vector(a.dtype)]);
        let [vectors, factors] = a.run((cx, call), Routine::Reflectors, inputs, slots)?;
        cx.deliver_fields(call, [("a", vectors), ("tau", factors)])
    })
    .grad_fn("GeqrfBackward0")
    .derivative(|d| d.not_in_pytorch())
    .autocast_cpu(Cast::Float32)
    .aten("geqrf geqrf.a")
    .help("QR as LAPACK packs it: R with Householder vectors below it, and their factors."),
    linalg("householder_product", &["input: Tensor, tau: Tensor"], householder_product)
        .opinfo("linalg.householder_product")
        .grad_fn("LinalgHouseholderProductBackward0")
        .saves(|_, _| &["input", "tau", "result"])
        .autocast_cpu(Cast::Float32)
        .aten("linalg_householder_product linalg_householder_product.out")
        .help("The first columns of Q, from the results of geqrf."),
    older("orgqr", &["input: Tensor, input2: Tensor"], |cx, call| {
        let operands = args![call.input(), call.value("input2")];
        result(call, cx.invoke_tensor(op!(householder_product), operands)?)
    })
    .opinfo("linalg.householder_product")
    .autocast_cpu(Cast::Float32)
    .aten("orgqr orgqr.out")
    .help("The same as linalg.householder_product."),
    older(
        "ormqr",
        &["input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, \
            transpose: bool = False"],
        ormqr,
    )
    .grad_fn("OrmqrBackward0")
    .saves(|_, _| &["input", "input2", "input3", "result"])
    .autocast_cpu(Cast::Float32)
    .aten("ormqr ormqr.out")
    .help("Multiplies a matrix by Q, which is given as the results of geqrf."),
];

fn qr(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, mode) = (Matrices::of(call, call.input())?, call.get::<&str>("mode"));
    let complete = match mode {
        "reduced" | "r" => false,
        "complete" => true,
        _ => bail!(Runtime, "`mode` is 'reduced', 'complete' or 'r', not '{mode}'"),
    };
    let inner = if complete { a.rows } else { a.shorter() };
    let slots = [a.matrix(a.rows, inner), a.matrix(inner, a.columns)];
    let [mut q, r] =
        a.run((cx, call), Routine::Qr { complete }, vec![call.input().into()], slots)?;
    if mode == "r" {
        q = cx.invoke_tensor(op!(new_zeros), args![call.input(), vec![0]])?;
    }
    cx.deliver_fields(call, [("Q", q), ("R", r)])
}

fn qr_gradient(d: &Backward) -> Term {
    let [.., rows, columns] = d.layout.shape[..] else { unreachable!("it was checked") };
    let (q, r, of_q, of_r) = (d.result_at(0), d.result_at(1), d.grad_at(0), d.grad_at(1));
    let mode: &str = d.call().get("mode");
    if mode == "r" || (mode == "complete" && rows > columns) {
        let mode = mode.to_owned();
        return Term::deferred(move |_| {
            bail!(Runtime, "qr has no derivative with mode='{mode}' here; use 'reduced'")
        });
    }
    let of_r_term = of_r.as_ref().map(|grad| grad.mm(r.h()));
    let inner = Term::sum_of([of_r_term, of_q.as_ref().map(|grad| -q.h().mm(grad))]);
    let real_diagonal = inner.diagonals().then(op!(real)).as_diagonals();
    if rows >= columns {
        let hermitian = inner.upper(1) + inner.upper(1).h() + real_diagonal;
        return r.h().solve_right(q.mm(hermitian).plus(of_q), false);
    }
    let skew = (inner.h().lower(-1) - inner.lower(0)) + real_diagonal;
    let square = r.columns(0..rows).h().solve_right(q.mm(skew), false);
    let padded = square.with(op!(constant_pad_nd), args![vec![0, columns - rows]]);
    padded.plus(of_r.map(|grad| q.mm(grad)))
}

/// The reflections that `geqrf` has packed.
struct Reflections {
    matrices: Matrices,
    /// One in each column.
    vectors: Term,
    factors: Term,
    count: usize,
}

impl Reflections {
    fn of(call: &Call, factors: &Tensor) -> Result<Self> {
        let (a, packed) = (Matrices::of(call, call.input())?, Term::of(call.input()));
        let shape = factors.shape();
        let count = match shape.split_last() {
            Some((&count, batch)) if *batch == *a.batch && count <= a.shorter() => count,
            _ => bail!(Runtime, "each matrix needs a vector of at most {} factors", a.shorter()),
        };
        let dtype = factors.dtype();
        ensure!(dtype == a.dtype, Runtime, "the factors are {dtype}, and the input is {}", a.dtype);
        let vectors = packed.lower(-1) + packed.identity(a.rows, a.columns);
        Ok(Self { matrices: a, vectors, factors: Term::of(factors).as_rows(), count })
    }

    /// `Q target`, or `Qᴴ target`.
    fn apply(&self, cx: &mut Context, target: Term, adjoint: bool) -> Result<Term> {
        // The product of no reflections still depends on the operands, for autograd.
        let none = (self.vectors.columns(0..0) * self.factors.columns(0..0)).mm(target.rows(0..0));
        let mut product = if self.count == 0 { target + none } else { target };
        for step in 0..self.count {
            let nth = if adjoint { step } else { self.count - 1 - step };
            let (vector, factor) =
                (self.vectors.columns(nth..nth + 1), self.factors.columns(nth..nth + 1));
            let factor = if adjoint { factor.conj() } else { factor };
            product =
                Term::of((&product - (&vector * factor) * vector.h().mm(&product)).value(cx)?);
        }
        Ok(product)
    }
}

fn householder_product(cx: &mut Context, call: &Call) -> Result<Value> {
    let reflections = Reflections::of(call, call.get("tau"))?;
    let a = &reflections.matrices;
    ensure!(a.rows >= a.columns, Runtime, "the input needs at least as many rows as columns");
    let q = reflections.apply(cx, reflections.vectors.identity(a.rows, a.columns), false)?;
    result(call, stored(cx, call, &q, a.alike())?)
}

fn ormqr(cx: &mut Context, call: &Call) -> Result<Value> {
    let (factors, other) = (call.get::<&Tensor>("input2"), call.get::<&Tensor>("input3"));
    let (reflections, c) = (Reflections::of(call, factors)?, Matrices::of(call, other)?);
    let (a, left, adjoint): (_, bool, bool) =
        (&reflections.matrices, call.get("left"), call.get("transpose"));
    let size = if left { c.rows } else { c.columns };
    ensure!(reflections.count == a.shorter(), Runtime, "Q needs {} factors", a.shorter());
    ensure!(size == a.rows && c.batch == a.batch, Runtime, "Q and the other matrix do not fit");
    ensure!(c.dtype == a.dtype, Runtime, "Q is {}, and the other matrix is {}", a.dtype, c.dtype);
    let product = if left {
        reflections.apply(cx, other.into(), adjoint)?
    } else {
        reflections.apply(cx, Term::of(other).h(), !adjoint)?.h()
    };
    result(call, stored(cx, call, &product, c.alike())?)
}
