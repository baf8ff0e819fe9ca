//! The relatives of the gamma function, and `frexp`.

use std::f64::consts::PI;

use tsr_kernels::{Function as F, Special};

use super::{EITHER_TENSOR, full_widths, name_node, pointwise};
use crate::autograd::Backward;
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::op::Form::{Function, InPlace, Method, Out};
use crate::op::plan::Plan;
use crate::op::pointwise::{Elementwise, Pointwise, Yields};
use crate::op::term::Term;
use crate::op::{Call, Form, HostOperands, Op};
use crate::{Context, DType, Entry, Result, Value, args, op};

const USUAL_FORMS: &[Form] = &[Function, Method, InPlace, Out];
const TENSORS: &[&str] = &["input: Tensor, other: Tensor"];

const fn lower(name: &'static str) -> Op {
    pointwise(name, TENSORS, |call| incomplete(call, Special::LowerGamma))
        .dtypes(DTypes::FLOATS)
        .opinfo("igamma")
        .grad_fn("IgammaBackward0")
        .derivative(|d| of_incomplete(d, d.grad()))
        .saves(|_, _| &["input", "other"])
        .help("The regularized lower incomplete gamma function of order input, at other.")
}

const fn upper(name: &'static str) -> Op {
    pointwise(name, TENSORS, |call| incomplete(call, Special::UpperGamma))
        .dtypes(DTypes::FLOATS)
        .opinfo("igammac")
        .grad_fn("IgammacBackward0")
        .derivative(|d| of_incomplete(d, -d.grad()))
        .saves(|_, _| &["input", "other"])
        .help("The regularized upper incomplete gamma function of order input, at other.")
}

const fn multivariate(name: &'static str) -> Op {
    Op::composite(name, &["input: Tensor, p: int"], mvlgamma)
        .forms(&[Function, Out])
        .dtypes(DTypes::REAL)
        .host_operands(HostOperands::Scalars)
        .grad_fn("MvlgammaBackward0")
        .derivative(|d| d.grad() * total(d.call(), &d.input(), d.dtype(), op!(digamma)))
        .help("The logarithm of the multivariate gamma function of dimension p.")
}

pub(super) static OPS: &[Op] = &[
    lower("igamma").forms(USUAL_FORMS).aten("igamma igamma.out igamma_"),
    upper("igammac").forms(USUAL_FORMS).aten("igammac igammac.out igammac_"),
    multivariate("mvlgamma").forms(USUAL_FORMS).aten("mvlgamma mvlgamma.out mvlgamma_"),
    in_special!("gammainc", lower("gammainc")),
    in_special!("gammaincc", upper("gammaincc")),
    in_special!("multigammaln", multivariate("multigammaln")),
    in_special!("zeta", pointwise("zeta", EITHER_TENSOR, zeta))
        .grad_fn("SpecialZetaBackward0")
        .derivative(of_zeta)
        .aten(
            "special_zeta special_zeta.self_scalar special_zeta.other_scalar special_zeta.out \
             special_zeta.self_scalar_out special_zeta.other_scalar_out",
        )
        .help("Hurwitz's zeta function: the sum of (other + k) ** -input over k from 0."),
    Op::composite("frexp", &["input: Tensor, *, out: Tensors = None"], frexp)
        .forms(&[Function, Method, Out])
        .grad_fn("FrexpBackward0")
        .derivative(|d| d.grad() / d.result_at(1).then(op!(exp2)))
        .aten("frexp.Tensor frexp.Tensor_out")
        .help("The mantissa and the exponent, such that x is mantissa * 2 ** exponent."),
];

fn incomplete(call: &Call, function: Special) -> Result<Plan> {
    Pointwise { function: F::Special(function), yields: Yields::Common }.plan(call)
}

/// `grad` times the density of the gamma distribution.
fn of_incomplete(d: &Backward, grad: Term) -> Term {
    if d.wrt == "input" {
        return d.not_in_pytorch();
    }
    let (order, x) = (d.input(), d.arg("other"));
    grad * ((&order - 1) * x.then(op!(log)) - x - order.then(op!(lgamma))).then(op!(exp))
}

fn mvlgamma(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, p) = (call.input(), call.get::<i64>("p"));
    ensure!(input.dtype() != DType::Bool, Runtime, "{} does not take bool", call.entry);
    ensure!(p >= 1, Runtime, "{} needs a `p` of at least 1, and got {p}", call.entry);
    call.check_dtype(input.dtype())?;
    let constant = p as f64 * (p - 1) as f64 * PI.ln() / 4.0;
    let dtype = call.at_least_float(input.dtype());
    (total(call, &input.into(), dtype, op!(lgamma)) + constant).value(cx)
}

/// The sum of `function` over the `p` numbers that lead up to `x` in steps of a half.
fn total(call: &Call, x: &Term, dtype: DType, function: Entry) -> Term {
    let first = Term::of(0.5 - call.get::<f64>("p") / 2.0);
    let offsets = first.with(op!(arange), args![0.5, 0.5; dtype = dtype, device = call.device]);
    (offsets + x.and(op!(unsqueeze), -1)).then(function).and(op!(sum), -1)
}

fn zeta(call: &Call) -> Result<Plan> {
    name_node(call, ["SpecialZetaBackward1", "SpecialZetaBackward2"]);
    full_widths(call, Special::Zeta)
}

fn of_zeta(d: &Backward) -> Term {
    let next = match (d.wrt, d.call().value("input")) {
        ("input", _) => return d.not_in_pytorch(),
        (_, Value::Scalar(power)) => Term::of(power.to_f64() + 1.0),
        _ => d.input() + 1.0,
    };
    -d.grad() * d.arg("input") * next.and(op!(special_zeta), d.arg("other"))
}

fn frexp(cx: &mut Context, call: &Call) -> Result<Value> {
    let dtype = call.input().dtype();
    ensure!(dtype.is_float(), Runtime, "frexp takes only floats, not {dtype}");
    let mut part = |function, result| {
        cx.evaluate(call, &Elementwise::of_input(call, dtype)?.apply_as(function, result)?)
    };
    let (mantissa, exponent) = (part(F::Mantissa, dtype)?, part(F::Exponent, DType::Int32)?);
    cx.deliver_fields(call, [("mantissa", mantissa), ("exponent", exponent)])
}
