//! The factorization of symmetric matrices that need not be definite.

use tsr_kernels::{Factors, Routine};

use super::batch::{Matrices, result, tensors};
use super::linalg;
use super::lu::check_pivots;
use super::solving::System;
use crate::autograd::NO_DERIVATIVE;
use crate::error::bail;
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::{Context, DType, Result, Value, args, op};

pub(super) static OPS: &[Op] = &[
    linalg(
        "ldl_factor_ex",
        &["input: Tensor, *, hermitian: bool = False, check_errors: bool = False, \
            out: Tensors = None"],
        ldl_factor_ex,
    )
    .opinfo("linalg.ldl_factor_ex")
    .grad_fn(NO_DERIVATIVE)
    .aten("linalg_ldl_factor_ex linalg_ldl_factor_ex.out")
    .help("ldl_factor, and which pivot is zero in place of an error."),
    linalg(
        "ldl_factor",
        &["input: Tensor, *, hermitian: bool = False, out: Tensors = None"],
        |cx, call| {
            let hermitian = call.value("hermitian");
            let options = args![call.input(); hermitian = hermitian, check_errors = true];
            let [factors, pivots] = tensors(&cx.invoke(op!(ldl_factor_ex), options)?);
            cx.deliver_fields(call, [("LD", factors), ("pivots", pivots)])
        },
    )
    .opinfo("linalg.ldl_factor")
    .aten("linalg_ldl_factor linalg_ldl_factor.out")
    .help("L and D of a symmetric matrix in one triangle, and the rows that were swapped."),
    linalg(
        "ldl_solve",
        &["input: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False"],
        ldl_solve,
    )
    .opinfo("linalg.ldl_solve")
    .grad_fn(NO_DERIVATIVE)
    .aten("linalg_ldl_solve linalg_ldl_solve.out")
    .help("Solves A X = B, with the results of ldl_factor."),
];

fn ldl_factor_ex(cx: &mut Context, call: &Call) -> Result<Value> {
    let a = Matrices::square(call, call.input())?;
    let lower = Term::of(call.input()).lower(0).tensor(cx)?;
    let routine = Routine::Ldl { hermitian: call.get("hermitian") };
    let slots = [a.alike(), a.vector(DType::Int32), a.info()];
    let [factors, pivots, info] = a.run((cx, call), routine, vec![(&lower).into()], slots)?;
    if call.get("check_errors")
        && let Some((matrix, step)) = a.failure(cx, &info)?
    {
        bail!(Runtime, "{matrix} is singular: pivot {step} is zero; ldl_factor_ex goes on");
    }
    cx.deliver_fields(call, [("LD", factors), ("pivots", pivots), ("info", info)])
}

fn ldl_solve(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, pivots) = (call.input(), call.get("pivots"));
    let system = System::new(call, input, call.get("B"), true)?;
    check_pivots(cx, &Matrices::of(call, input)?, pivots, true)?;
    let lower = Term::of(input).lower(0).tensor(cx)?;
    let factors = Factors::Ldl { hermitian: call.get("hermitian") };
    result(call, system.solve(cx, (factors, false), &[&lower, pivots])?.tensor(cx)?)
}
