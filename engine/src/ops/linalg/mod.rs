//! Linear algebra. As in PyTorch, the `_ex` forms and ATen's own ops do the work and have the
//! derivatives, and the others call them.

mod batch;
mod cholesky;
mod determinants;
mod eigen;
mod formulas;
mod functions;
mod ldl;
mod least_squares;
mod lu;
mod products;
mod qr;
mod solving;
mod svd;

use crate::dtypes::DTypes;
use crate::op::Form::{Function, Out};
use crate::op::{Call, Namespace, Op, OverlapCheck};
use crate::{Context, Result, Value};

pub(super) static FAMILIES: &[&[Op]] = &[
    cholesky::OPS,
    determinants::OPS,
    eigen::OPS,
    functions::OPS,
    ldl::OPS,
    least_squares::OPS,
    lu::OPS,
    products::OPS,
    qr::OPS,
    solving::OPS,
    svd::OPS,
];

type Run = fn(&mut Context, &Call) -> Result<Value>;

const INPUT: &[&str] = &["input: Tensor"];
const INPUT_AND_OUTS: &[&str] = &["input: Tensor, *, out: Tensors = None"];

/// A function of `torch.linalg`.
const fn linalg(name: &'static str, overloads: &'static [&'static str], run: Run) -> Op {
    older(name, overloads, run).forms(&[Function, Out]).namespaces(&[Namespace::LINALG])
}

/// A function of `torch` and a method, from before `torch.linalg`.
const fn older(name: &'static str, overloads: &'static [&'static str], run: Run) -> Op {
    Op::composite(name, overloads, run)
        .forms(&[Function, crate::op::Form::Method, Out])
        .dtypes(DTypes::INEXACT)
        .overlap_check(OverlapCheck::Target)
}

/// An op that only ATen has, and that does the work of the op `shown`.
const fn core(
    (name, shown): (&'static str, &'static str),
    overloads: &'static [&'static str],
    run: Run,
) -> Op {
    linalg(name, overloads, run).forms(&[Function]).only_in_aten().shown_as(shown).aten(name)
}
