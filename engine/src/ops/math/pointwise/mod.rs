//! Ops whose every output element comes from the operands' elements at the same index.

pub(super) mod activations;
mod arithmetic;
pub(super) mod binary;
pub(super) mod operators;
pub(super) mod selection;
pub(super) mod ternary;
pub(super) mod unary;

use tsr_kernels::Function;

use crate::op::Form::{self, FunctionInPlace, InPlace, Method, Out};
use crate::op::plan::Plan;
use crate::op::pointwise::{Pointwise, Yields};
use crate::op::{Body, Call, HostOperands, Op, Reads};
use crate::{Context, Result, Value};

const USUAL_FORMS: &[Form] = &[Form::Function, Method, InPlace, Out];
const EVERY_FORM: &[Form] = &[Form::Function, Method, InPlace, FunctionInPlace, Out];
const NOT_IN_PLACE: &[Form] = &[Form::Function, Method, Out];
const ALWAYS_NEW: &[Form] = &[Form::Function, Method];

const TENSOR: &[&str] = &["input: Tensor"];
const TENSORS: &[&str] = &["input: Tensor, other: Tensor"];
const TENSOR_FIRST: &[&str] = &["input: Tensor, other: Tensor|number"];
const EITHER_TENSOR: &[&str] =
    &["input: Tensor, other: Tensor|number", "input: number, other: Tensor"];

const fn unary(name: &'static str, function: Function, yields: Yields) -> Op {
    with_body(name, TENSOR, Body::Pointwise(Pointwise { function, yields })).forms(EVERY_FORM)
}

const fn binary(name: &'static str, function: Function, yields: Yields) -> Op {
    with_body(name, TENSORS, Body::Pointwise(Pointwise { function, yields }))
}

/// For an op with rules of its own.
const fn special(
    name: &'static str,
    overloads: &'static [&'static str],
    plan: fn(&Call) -> Result<Plan>,
) -> Op {
    with_body(name, overloads, Body::Plan(plan))
}

/// For an op that is made of others, each of which rounds.
const fn derived(
    name: &'static str,
    overloads: &'static [&'static str],
    run: fn(&mut Context, &Call) -> Result<Value>,
) -> Op {
    with_body(name, overloads, Body::Composite(run))
}

const fn with_body(name: &'static str, overloads: &'static [&'static str], body: Body) -> Op {
    Op::new(name, overloads, body)
        .forms(USUAL_FORMS)
        .host_operands(HostOperands::Scalars)
        .reads(Reads::Aligned)
}
