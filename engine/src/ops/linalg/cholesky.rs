//! The Cholesky factorization, and solving with it.

use tsr_kernels::{Factors, Routine};

use super::batch::{Matrices, copied_result, known_elements, result, stored, tensors};
use super::solving::System;
use super::{linalg, older};
use crate::autograd::Backward;
use crate::error::{bail, error};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    linalg(
        "cholesky_ex",
        &["input: Tensor, *, upper: bool = False, check_errors: bool = False, out: Tensors = None"],
        cholesky_ex,
    )
    .opinfo("linalg.cholesky_ex")
    .grad_fn("LinalgCholeskyExBackward0")
    .complex_derivative(factor_gradient)
    .autocast_cpu(Cast::Float32)
    .aten("linalg_cholesky_ex linalg_cholesky_ex.L")
    .help("cholesky, and which pivot is not positive in place of an error."),
    linalg("cholesky", &["input: Tensor, *, upper: bool = False"], |cx, call| {
        Matrices::square(call, call.input())?;
        let options = args![call.input(); upper = call.value("upper"), check_errors = true];
        let [factor] = tensors(&cx.invoke(op!(cholesky_ex), options)?);
        result(call, factor)
    })
    .opinfo("linalg.cholesky")
    .autocast_cpu(Cast::Float32)
    .aten("linalg_cholesky linalg_cholesky.out")
    .help("The lower triangle L for which L @ L.mH is the input. It reads one triangle."),
    older("cholesky_solve", &["input: Tensor, input2: Tensor, upper: bool = False"], |cx, call| {
        let solution = solve(cx, call, call.get("input2"), call.input())?;
        copied_result(cx, call, solution)
    })
    .grad_fn("CholeskySolveBackward0")
    .complex_derivative(|d| {
        let of_sides = d.again([("input", d.grad())]);
        if d.wrt == "input" {
            return of_sides;
        }
        let read = |all: Term| all.triangle(d.call().get("upper"), false);
        read(through_product(d, read(d.arg("input2")), &of_sides.mm(d.result().h())))
    })
    .saves(|_, _| &["input", "result"])
    .autocast_cpu(Cast::Float32)
    .aten("cholesky_solve cholesky_solve.out")
    .help("Solves A X = input, with the Cholesky factor of A."),
    older("cholesky_inverse", &["input: Tensor, upper: bool = False"], cholesky_inverse)
        .grad_fn("CholeskyInverseBackward0")
        .complex_derivative(|d| {
            through_product(d, d.input(), &d.result().mm(d.grad().mm(d.result())))
        })
        .autocast_cpu(Cast::Float32)
        .aten("cholesky_inverse cholesky_inverse.out")
        .help("The inverse of a matrix, from its Cholesky factor."),
];

/// Turns an upper triangle into a lower one, and back.
fn turned(call: &Call, matrices: Term) -> Term {
    if call.get("upper") { matrices.h() } else { matrices }
}

fn cholesky_ex(cx: &mut Context, call: &Call) -> Result<Value> {
    let a = Matrices::square(call, call.input())?;
    let lower = turned(call, call.input().into()).lower(0).tensor(cx)?;
    let slots = [a.alike(), a.info()];
    let [factor, info] = a.run((cx, call), Routine::Cholesky, vec![(&lower).into()], slots)?;
    if call.get("check_errors")
        && let Some((matrix, step)) = a.failure(cx, &info)?
    {
        let error =
            error!(LinAlg, "{matrix} is not positive-definite: pivot {step} is not above 0");
        return Err(error.with_hint("if rounding is to blame, add a little to the diagonal"));
    }
    let factor = stored(cx, call, &turned(call, Term::of(factor)), a.alike())?;
    cx.deliver_fields(call, [("L", factor), ("info", info)])
}

fn factor_gradient(d: &Backward) -> Term {
    let [factor, grad] = [d.result(), d.grad()].map(|term| turned(d.call(), term));
    let lower = factor.h().mm(grad).lower(0);
    let inner = (&lower + lower.lower(-1).h()) * 0.5;
    factor.solve_right(factor.h().solve_left(inner, true, false), false)
}

fn solve(cx: &mut Context, call: &Call, factor: &Tensor, sides: &Tensor) -> Result<Tensor> {
    let system = System::new(call, factor, sides, true)?;
    let lower = turned(call, factor.into()).lower(0).tensor(cx)?;
    system.solve(cx, (Factors::Cholesky, false), &[&lower])?.tensor(cx)
}

fn cholesky_inverse(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, factor) = (Matrices::square(call, call.input())?, Term::of(call.input()));
    let diagonals = factor.diagonals().tensor(cx)?;
    if let Some((nth, _)) = known_elements(cx, &diagonals)?.iter().find(|it| !it.1.is_nonzero()) {
        let (matrix, step) = (a.name_of(nth / a.rows), nth % a.rows + 1);
        bail!(LinAlg, "{matrix} is singular: pivot {step} is exactly zero");
    }
    let identity = factor.identity(a.rows, a.rows).tensor(cx)?;
    // LAPACK works out one triangle, so the result is Hermitian to the bit.
    let inverse = Term::of(solve(cx, call, call.input(), &identity)?);
    let below = inverse.lower(-1);
    let inverse = &below + below.h() + inverse.diagonals().then(op!(real)).as_diagonals();
    result(call, stored(cx, call, &inverse, a.alike())?)
}

/// The gradient of `factor`, given the negated gradient of its product with itself.
fn through_product(d: &Backward, factor: Term, negated: &Term) -> Term {
    let both = negated + negated.h();
    -if d.call().get("upper") { factor.mm(both) } else { both.mm(factor) }
}
