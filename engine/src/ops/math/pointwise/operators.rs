//! The ops behind Python's binary operators.

use tsr_kernels::{Function as F, Rounding};

use super::{EITHER_TENSOR, TENSOR_FIRST, arithmetic, binary, derived, special};
use crate::autograd::NO_DERIVATIVE;
use crate::dtypes::DTypes;
use crate::op::Form::{Function, Method};
use crate::op::pointwise::Yields::{Bool, Common};
use crate::op::{Call, Notation, Op};
use crate::ops::derivatives::{pointwise, zero};
use crate::{Context, Result, Scalar, Value, args, op};

const BINARY: &[&str] = &["input: Tensor|number, other: Tensor|number"];
const SCALED: &[&str] = &[
    "input: Tensor|number, other: Tensor|number, *, alpha: number = 1",
    "input: Tensor, alpha: number, other: Tensor",
];

/// Only the in-place form gives floats, and so has a node.
const fn comparison(name: &'static str, function: F, grad_fn: &'static str) -> Op {
    binary(name, function, Bool).overloads(TENSOR_FIRST).grad_fn(grad_fn).derivative(zero)
}

/// The special method behind `number OPERATOR tensor`.
const fn reflected(
    name: &'static str,
    operator: &'static str,
    run: fn(&mut Context, &Call) -> Result<Value>,
) -> Op {
    derived(name, TENSOR_FIRST, run)
        .forms(&[Method])
        .notation(Notation::Reflected(operator))
        .help("The operator, with the tensor on its right.")
}

pub(in crate::ops::math) static OPS: &[Op] = &[
    special("add", SCALED, arithmetic::add)
        .aliases(&["__add__", "__radd__"])
        .grad_fn("AddBackward0")
        .derivative(pointwise::add)
        .notation(Notation::Infix("+"))
        .help("input + alpha * other."),
    special("sub", SCALED, arithmetic::sub)
        .aliases(&["subtract", "__sub__"])
        .grad_fn("SubBackward0")
        .derivative(pointwise::sub)
        .notation(Notation::Infix("-"))
        .help("input - alpha * other."),
    special("mul", BINARY, arithmetic::mul)
        .aliases(&["multiply", "__mul__", "__rmul__"])
        .grad_fn("MulBackward0")
        .derivative(pointwise::mul)
        .notation(Notation::Infix("*"))
        .help("input * other."),
    special(
        "div",
        &["input: Tensor|number, other: Tensor|number, *, rounding_mode: str = None"],
        arithmetic::div,
    )
    .aliases(&["divide", "__truediv__"])
    .grad_fn("DivBackward0")
    .derivative(pointwise::div)
    .notation(Notation::Infix("/"))
    .help("input / other, rounded if rounding_mode is 'floor' or 'trunc'."),
    special("true_divide", BINARY, arithmetic::div)
        .grad_fn("DivBackward0")
        .derivative(pointwise::div)
        .help("input / other."),
    special("floor_divide", BINARY, |call| arithmetic::quotient(call, Rounding::Floor))
        .aliases(&["__floordiv__"])
        .grad_fn(NO_DERIVATIVE)
        .help("input / other, rounded down."),
    special("remainder", EITHER_TENSOR, |call| arithmetic::remainder(call, Rounding::Floor))
        .aliases(&["__mod__"])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("RemainderBackward0")
        .derivative(|d| pointwise::remainder(d, "floor"))
        .help("The remainder, with the sign of other."),
    special("fmod", TENSOR_FIRST, |call| arithmetic::remainder(call, Rounding::Trunc))
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("FmodBackward0")
        .derivative(|d| pointwise::remainder(d, "trunc"))
        .help("The remainder, with the sign of input."),
    special(
        "pow",
        &["input: Tensor, exponent: Tensor|number", "input: number, exponent: Tensor"],
        arithmetic::pow,
    )
    .aliases(&["__pow__"])
    .grad_fn("PowBackward0")
    .derivative(pointwise::pow)
    .notation(Notation::Infix("**"))
    .help("input to the power of exponent."),
    comparison("eq", F::Equal, "EqBackward0").aliases(&["__eq__"]).help("input == other."),
    comparison("ne", F::NotEqual, "NeBackward0")
        .aliases(&["not_equal", "__ne__"])
        .help("input != other."),
    comparison("lt", F::Less, "LtBackward0")
        .aliases(&["less", "__lt__"])
        .dtypes(DTypes::REAL)
        .help("input < other."),
    comparison("le", F::LessEqual, "LeBackward0")
        .aliases(&["less_equal", "__le__"])
        .dtypes(DTypes::REAL)
        .help("input <= other."),
    comparison("gt", F::Greater, "GtBackward0")
        .aliases(&["greater", "__gt__"])
        .dtypes(DTypes::REAL)
        .help("input > other."),
    comparison("ge", F::GreaterEqual, "GeBackward0")
        .aliases(&["greater_equal", "__ge__"])
        .dtypes(DTypes::REAL)
        .help("input >= other."),
    binary("bitwise_and", F::BitAnd, Common)
        .overloads(BINARY)
        .aliases(&["__and__", "__rand__"])
        .dtypes(DTypes::INTEGRAL)
        .help("input & other."),
    binary("bitwise_or", F::BitOr, Common)
        .overloads(BINARY)
        .aliases(&["__or__", "__ror__"])
        .dtypes(DTypes::INTEGRAL)
        .help("input | other."),
    binary("bitwise_xor", F::BitXor, Common)
        .overloads(BINARY)
        .aliases(&["__xor__", "__rxor__"])
        .dtypes(DTypes::INTEGRAL)
        .help("input ^ other."),
    binary("bitwise_left_shift", F::ShiftLeft, Common)
        .overloads(EITHER_TENSOR)
        .aliases(&["__lshift__"])
        .dtypes(DTypes::INTEGERS)
        .help("input << other."),
    binary("bitwise_right_shift", F::ShiftRight, Common)
        .overloads(EITHER_TENSOR)
        .aliases(&["__rshift__"])
        .dtypes(DTypes::INTEGERS)
        .help("input >> other."),
    derived(
        "rsub",
        &[
            "input: Tensor, other: Tensor, *, alpha: number = 1",
            "input: Tensor, other: number, alpha: number = 1",
        ],
        subtract_from,
    )
    .forms(&[Function])
    .grad_fn("RsubBackward1")
    .notation(Notation::Reflected("-"))
    .help("other - alpha * input."),
    reflected("__rsub__", "-", subtract_from).grad_fn("RsubBackward1").shown_as("sub"),
    reflected("__rlshift__", "<<", |cx, call| {
        cx.invoke(op!(bitwise_left_shift), args![call.value("other"), call.input()])
    })
    .shown_as("bitwise_left_shift"),
    reflected("__rrshift__", ">>", |cx, call| {
        cx.invoke(op!(bitwise_right_shift), args![call.value("other"), call.input()])
    })
    .shown_as("bitwise_right_shift"),
    reflected("__rfloordiv__", "//", |cx, call| {
        cx.invoke(op!(floor_divide), args![call.value("other"), call.input()])
    })
    .shown_as("floor_divide"),
    reflected("__rmod__", "%", |cx, call| {
        cx.invoke(op!(remainder), args![call.value("other"), call.input()])
    })
    .grad_fn(NO_DERIVATIVE)
    .shown_as("remainder"),
    reflected("__rpow__", "**", |cx, call| {
        cx.invoke(op!(pow), args![call.value("other"), call.input()])
    })
    .shown_as("pow"),
    // Two roundings, as in PyTorch.
    reflected("__rtruediv__", "/", |cx, call| {
        let reciprocal = cx.invoke(op!(reciprocal), args![call.input()])?;
        cx.invoke(op!(mul), args![reciprocal, call.value("other")])
    })
    .shown_as("div"),
];

fn subtract_from(cx: &mut Context, call: &Call) -> Result<Value> {
    if call.value("other").as_tensor().is_some() {
        call.grad_fn.set(Some("RsubBackward0"));
    }
    let alpha = call.optional("alpha").unwrap_or(Scalar::Int(1));
    cx.invoke(op!(sub), args![call.value("other"), call.input(); alpha = alpha])
}
