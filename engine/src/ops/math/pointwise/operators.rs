//! The ops behind Python's binary operators.

use tsr_kernels::{Function as F, Rounding};

use super::{EITHER_TENSOR, TENSOR_FIRST, arithmetic, binary, derived, special};
use crate::autograd::NO_DERIVATIVE;
use crate::dtypes::DTypes;
use crate::op::Form::{Function, Method};
use crate::op::pointwise::Yields::{Bool, Common};
use crate::op::{Call, Cast, Notation, Op};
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
        .changes_by(|at| at("alpha") * at("other"))
        .notation(Notation::Infix("+"))
        .aten("add.Tensor add.Scalar add.out add.Scalar_out add_.Tensor add_.Scalar")
        .help("input + alpha * other."),
    special("sub", SCALED, arithmetic::sub)
        .aliases(&["subtract", "__sub__"])
        .grad_fn("SubBackward0")
        .derivative(pointwise::sub)
        .changes_by(|at| -at("alpha") * at("other"))
        .notation(Notation::Infix("-"))
        .aten(
            "sub.Tensor sub.Scalar sub.out sub.Scalar_out sub_.Tensor sub_.Scalar \
             subtract.Tensor subtract.out subtract.Scalar subtract_.Tensor subtract_.Scalar",
        )
        .help("input - alpha * other."),
    special("mul", BINARY, arithmetic::mul)
        .aliases(&["multiply", "__mul__", "__rmul__"])
        .grad_fn("MulBackward0")
        .derivative(pointwise::mul)
        .changes_by(|at| at("input") * (at("other") - 1.0))
        .notation(Notation::Infix("*"))
        .aten(
            "mul.Tensor mul.Scalar mul.out mul.Scalar_out mul_.Tensor mul_.Scalar \
             multiply.Tensor multiply.Scalar multiply.out multiply_.Tensor multiply_.Scalar",
        )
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
    .saves(pointwise::div_saves)
    .changes_by(|at| at("input") / at("other") - at("input"))
    .aten(
        "div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode div.out div.out_mode \
             div.Scalar_out div.Scalar_mode_out div_.Tensor div_.Tensor_mode div_.Scalar \
             div_.Scalar_mode divide.Tensor divide.Scalar divide.Tensor_mode \
             divide.Scalar_mode divide.out divide.out_mode divide_.Tensor divide_.Tensor_mode \
             divide_.Scalar_mode divide_.Scalar",
    )
    .help("input / other, rounded if rounding_mode is 'floor' or 'trunc'."),
    special("true_divide", BINARY, arithmetic::div)
        .grad_fn("DivBackward0")
        .derivative(pointwise::div)
        .aten(
            "true_divide.Tensor true_divide.Scalar true_divide.out true_divide_.Tensor \
             true_divide_.Scalar",
        )
        .help("input / other."),
    special("floor_divide", BINARY, |call| arithmetic::quotient(call, Rounding::Floor))
        .aliases(&["__floordiv__"])
        .grad_fn(NO_DERIVATIVE)
        .aten(
            "floor_divide floor_divide.Scalar floor_divide.out floor_divide.Scalar_out \
             floor_divide_.Tensor floor_divide_.Scalar",
        )
        .help("input / other, rounded down."),
    special("remainder", EITHER_TENSOR, |call| arithmetic::remainder(call, Rounding::Floor))
        .aliases(&["__mod__"])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("RemainderBackward0")
        .derivative(|d| pointwise::remainder(d, "floor"))
        .aten(
            "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor remainder.Tensor_out \
             remainder.Scalar_out remainder.Scalar_Tensor_out remainder_.Tensor \
             remainder_.Scalar",
        )
        .help("The remainder, with the sign of other."),
    special("fmod", TENSOR_FIRST, |call| arithmetic::remainder(call, Rounding::Trunc))
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("FmodBackward0")
        .derivative(|d| pointwise::remainder(d, "trunc"))
        .aten(
            "fmod.Tensor fmod.Scalar fmod.Tensor_out fmod.Scalar_out fmod_.Tensor \
             fmod_.Scalar",
        )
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
    .saves(pointwise::pow_saves)
    .autocast_cuda(Cast::Float32)
    .aten(
        "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar pow.Tensor_Tensor_out \
             pow.Scalar_out pow.Tensor_Scalar_out pow_.Scalar pow_.Tensor",
    )
    .help("input to the power of exponent."),
    comparison("eq", F::Equal, "EqBackward0")
        .aliases(&["__eq__"])
        .aten("eq.Tensor eq.Scalar eq.Scalar_out eq.Tensor_out eq_.Scalar eq_.Tensor")
        .help("input == other."),
    comparison("ne", F::NotEqual, "NeBackward0")
        .aliases(&["not_equal", "__ne__"])
        .aten(
            "ne.Tensor ne.Scalar ne.Scalar_out ne.Tensor_out ne_.Scalar ne_.Tensor \
             not_equal.Tensor not_equal.Scalar not_equal.Scalar_out not_equal.Tensor_out \
             not_equal_.Scalar not_equal_.Tensor",
        )
        .help("input != other."),
    comparison("lt", F::Less, "LtBackward0")
        .aliases(&["less", "__lt__"])
        .dtypes(DTypes::REAL)
        .aten(
            "lt.Tensor lt.Scalar lt.Scalar_out lt.Tensor_out lt_.Scalar lt_.Tensor \
             less.Tensor less.Scalar less.Scalar_out less.Tensor_out less_.Scalar \
             less_.Tensor",
        )
        .help("input < other."),
    comparison("le", F::LessEqual, "LeBackward0")
        .aliases(&["less_equal", "__le__"])
        .dtypes(DTypes::REAL)
        .aten(
            "le.Tensor le.Scalar le.Scalar_out le.Tensor_out le_.Scalar le_.Tensor \
             less_equal.Tensor less_equal.Scalar less_equal.Scalar_out less_equal.Tensor_out \
             less_equal_.Scalar less_equal_.Tensor",
        )
        .help("input <= other."),
    comparison("gt", F::Greater, "GtBackward0")
        .aliases(&["greater", "__gt__"])
        .dtypes(DTypes::REAL)
        .aten(
            "gt.Tensor gt.Scalar gt.Scalar_out gt.Tensor_out gt_.Scalar gt_.Tensor \
             greater.Tensor greater.Scalar greater.Scalar_out greater.Tensor_out \
             greater_.Scalar greater_.Tensor",
        )
        .help("input > other."),
    comparison("ge", F::GreaterEqual, "GeBackward0")
        .aliases(&["greater_equal", "__ge__"])
        .dtypes(DTypes::REAL)
        .aten(
            "ge.Tensor ge.Scalar ge.Scalar_out ge.Tensor_out ge_.Scalar ge_.Tensor \
             greater_equal.Tensor greater_equal.Scalar greater_equal.Scalar_out \
             greater_equal.Tensor_out greater_equal_.Scalar greater_equal_.Tensor",
        )
        .help("input >= other."),
    binary("bitwise_and", F::BitAnd, Common)
        .overloads(BINARY)
        .aliases(&["__and__", "__rand__"])
        .dtypes(DTypes::INTEGRAL)
        .aten(
            "bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor \
             bitwise_and.Tensor_out bitwise_and.Scalar_out bitwise_and.Scalar_Tensor_out \
             bitwise_and_.Tensor bitwise_and_.Scalar __and__.Scalar __and__.Tensor \
             __iand__.Tensor __iand__.Scalar",
        )
        .help("input & other."),
    binary("bitwise_or", F::BitOr, Common)
        .overloads(BINARY)
        .aliases(&["__or__", "__ror__"])
        .dtypes(DTypes::INTEGRAL)
        .aten(
            "bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor \
             bitwise_or.Tensor_out bitwise_or.Scalar_out bitwise_or.Scalar_Tensor_out \
             bitwise_or_.Tensor bitwise_or_.Scalar __or__.Tensor __or__.Scalar __ior__.Tensor \
             __ior__.Scalar",
        )
        .help("input | other."),
    binary("bitwise_xor", F::BitXor, Common)
        .overloads(BINARY)
        .aliases(&["__xor__", "__rxor__"])
        .dtypes(DTypes::INTEGRAL)
        .aten(
            "bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor \
             bitwise_xor.Tensor_out bitwise_xor.Scalar_out bitwise_xor.Scalar_Tensor_out \
             bitwise_xor_.Tensor bitwise_xor_.Scalar __xor__.Tensor __xor__.Scalar \
             __ixor__.Tensor __ixor__.Scalar",
        )
        .help("input ^ other."),
    binary("bitwise_left_shift", F::ShiftLeft, Common)
        .overloads(EITHER_TENSOR)
        .aliases(&["__lshift__"])
        .dtypes(DTypes::INTEGERS)
        .aten(
            "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar \
             bitwise_left_shift.Scalar_Tensor bitwise_left_shift.Tensor_out \
             bitwise_left_shift.Tensor_Scalar_out bitwise_left_shift.Scalar_Tensor_out \
             bitwise_left_shift_.Tensor_Scalar bitwise_left_shift_.Tensor __lshift__.Tensor \
             __lshift__.Scalar __lshift__.Scalar_out __lshift__.Tensor_out __ilshift__.Tensor \
             __ilshift__.Scalar",
        )
        .help("input << other."),
    binary("bitwise_right_shift", F::ShiftRight, Common)
        .overloads(EITHER_TENSOR)
        .aliases(&["__rshift__"])
        .dtypes(DTypes::INTEGERS)
        .aten(
            "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar \
             bitwise_right_shift.Scalar_Tensor bitwise_right_shift.Tensor_out \
             bitwise_right_shift.Tensor_Scalar_out bitwise_right_shift.Scalar_Tensor_out \
             bitwise_right_shift_.Tensor_Scalar bitwise_right_shift_.Tensor __rshift__.Tensor \
             __rshift__.Scalar __rshift__.Scalar_out __rshift__.Tensor_out __irshift__.Tensor \
             __irshift__.Scalar",
        )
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
    .aten("rsub.Tensor rsub.Scalar")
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
    .shown_as("pow")
    .autocast_cuda(Cast::Steps),
    // Two roundings, as in PyTorch.
    reflected("__rtruediv__", "/", |cx, call| {
        let reciprocal = cx.invoke(op!(reciprocal), args![call.input()])?;
        cx.invoke(op!(mul), args![reciprocal, call.value("other")])
    })
    .shown_as("div")
    .autocast_cuda(Cast::Steps),
];

fn subtract_from(cx: &mut Context, call: &Call) -> Result<Value> {
    if call.value("other").as_tensor().is_some() {
        call.grad_fn.set(Some("RsubBackward0"));
    }
    let alpha = call.optional("alpha").unwrap_or(Scalar::Int(1));
    cx.invoke(op!(sub), args![call.value("other"), call.input(); alpha = alpha])
}
