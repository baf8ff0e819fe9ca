//! The normal distribution, and the terms of entropies.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, TAU};

use tsr_kernels::Special;

use super::{EITHER_TENSOR, TENSOR, full_widths, name_node, pointwise, widths};
use crate::autograd::Backward;
use crate::op::Form::{Function, Out};
use crate::op::plan::Plan;
use crate::op::term::Term;
use crate::op::{Call, HostOperands, Op};
use crate::{Context, Result, Value, op};

pub(super) static OPS: &[Op] = &[
    in_special!("ndtr", Op::composite("ndtr", TENSOR, ndtr))
        .forms(&[Function, Out])
        .host_operands(HostOperands::Scalars)
        .grad_fn("MulBackward1")
        .help("The distribution function of the standard normal distribution."),
    of_one!("ndtri", Ndtri, full_widths)
        .grad_fn("SpecialNdtriBackward0")
        .derivative(|d| d.grad() * TAU.sqrt() * (d.result().squared() * 0.5).then(op!(exp)))
        .help("The inverse of ndtr."),
    of_one!("log_ndtr", LogNdtr, full_widths)
        .grad_fn("SpecialLogNdtrBackward0")
        .derivative(|d| {
            let exponent = -(d.result() + d.input().squared() * 0.5);
            d.grad() * TAU.sqrt().recip() * exponent.then(op!(exp))
        })
        .help("log(ndtr(x)), precise far below zero."),
    of_one!("erfcx", Erfcx, full_widths)
        .grad_fn("SpecialErfcxBackward0")
        .derivative(|d| (d.input() * 2.0 * d.result() - FRAC_2_SQRT_PI) * d.grad())
        .help("exp(x * x) * erfc(x), without overflow."),
    in_special!("entr", pointwise("entr", TENSOR, entr))
        .grad_fn("SpecialEntrBackward0")
        .derivative(|d| d.grad() * -(d.input().then(op!(log)) + 1))
        .help("-x * log(x); 0 at zero, and -inf below."),
    in_special!("xlog1py", pointwise("xlog1py", EITHER_TENSOR, xlog1py))
        .grad_fn("SpecialXlog1PyBackward0")
        .derivative(of_xlog1py)
        .aten(
            "special_xlog1py special_xlog1py.self_scalar special_xlog1py.other_scalar \
             special_xlog1py.out special_xlog1py.self_scalar_out special_xlog1py.other_scalar_out",
        )
        .help("input * log1p(other), and 0 where input is 0."),
];

/// As in PyTorch, the sum cancels far below zero.
fn ndtr(cx: &mut Context, call: &Call) -> Result<Value> {
    (((Term::from(call.input()) * FRAC_1_SQRT_2).then(op!(erf)) + 1) * 0.5).value(cx)
}

fn entr(call: &Call) -> Result<Plan> {
    widths(call, Special::Entropy(call.half_steps(call.input().dtype())?))
}

fn xlog1py(call: &Call) -> Result<Plan> {
    name_node(call, ["SpecialXlog1PyBackward1", "SpecialXlog1PyBackward2"]);
    let dtype = call.result_type([call.value("input"), call.value("other")]);
    widths(call, Special::XLog1pY(call.half_steps(dtype)?))
}

fn of_xlog1py(d: &Backward) -> Term {
    if d.wrt == "other" {
        return d.grad() * d.arg("input") / (d.arg("other") + 1);
    }
    let is_undefined = d.input().and(op!(eq), 0) * d.tensor("other").and(op!(le), -1);
    is_undefined.select(0.0, d.grad().and(op!(special_xlog1py), d.arg("other")))
}
