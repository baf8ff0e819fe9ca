//! Functions of one tensor.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use tsr_kernels::Function as F;

use super::{
    ALWAYS_NEW, EVERY_FORM, NOT_IN_PLACE, Pointwise, TENSOR, USUAL_FORMS, derived, special, unary,
};
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::layout::strides;
use crate::op::Form::{Function, InPlace, Method, Out};
use crate::op::plan::Plan;
use crate::op::pointwise::Elementwise;
use crate::op::pointwise::Yields::{Bool, Common, Float, Magnitude};
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::derivatives::{activations, identity, pointwise, zero};
use crate::ops::math::check_ordered;
use crate::{Context, DType, Layout, Result, Scalar, Value, args, op};

const TANH: Op = unary("tanh", F::Tanh, Float)
    .grad_fn("TanhBackward0")
    .derivative(activations::tanh)
    .help("The hyperbolic tangent.");

const SIGMOID: Op = unary("sigmoid", F::Sigmoid, Float)
    .grad_fn("SigmoidBackward0")
    .derivative(activations::sigmoid)
    .help("1 / (1 + exp(-x)).");

const POLYGAMMA: Op = special("polygamma", &["input: Tensor, n: int"], polygamma)
    .dtypes(DTypes::REAL)
    .grad_fn("PolygammaBackward0")
    .derivative(pointwise::polygamma)
    .help("The nth derivative of digamma.");

pub(in crate::ops::math) static OPS: &[Op] = &[
    unary("neg", F::Neg, Common)
        .aliases(&["negative", "__neg__"])
        .dtypes(DTypes::NUMBERS)
        .grad_fn("NegBackward0")
        .derivative(|d| -d.grad())
        .aten("neg neg.out neg_ negative negative.out negative_")
        .help("Negates each element."),
    special("positive", TENSOR, positive)
        .forms(ALWAYS_NEW)
        .aliases(&["__pos__"])
        .aten("positive")
        .help("The tensor itself."),
    unary("abs", F::Abs, Magnitude)
        .aliases(&["absolute", "__abs__"])
        .dtypes(DTypes::NUMBERS)
        .grad_fn("AbsBackward0")
        .derivative(|d| d.grad() * d.input().then(op!(sgn)))
        .aten("abs abs.out abs_ absolute absolute.out absolute_")
        .help("The size of each element."),
    unary("sign", F::Sign, Common)
        .forms(USUAL_FORMS)
        .dtypes(DTypes::REAL)
        .grad_fn("SignBackward0")
        .derivative(zero)
        .aten("sign sign.out sign_")
        .help("-1, 0 or 1; 0 for NaN."),
    unary("sgn", F::Sign, Common)
        .forms(USUAL_FORMS)
        .grad_fn("SgnBackward0")
        .complex_derivative(pointwise::sgn)
        .saves(|_, _| &["input", "result"])
        .aten("sgn sgn.out sgn_")
        .help("As sign; a complex number is divided by its size."),
    special("angle", TENSOR, angle)
        .forms(NOT_IN_PLACE)
        .grad_fn("AngleBackward0")
        .complex_derivative(pointwise::angle)
        .saves(|_, _| &["input"])
        .aten("angle angle.out")
        .help("The angle in the complex plane, in radians."),
    unary("reciprocal", F::Reciprocal, Float)
        .grad_fn("ReciprocalBackward0")
        .derivative(|d| -d.grad() * d.result().squared())
        .autocast_cuda(Cast::Float32)
        .aten("reciprocal reciprocal.out reciprocal_")
        .help("1 / x."),
    derived("square", TENSOR, |cx, call| cx.invoke(op!(pow), args![call.input(), 2]))
        .forms(EVERY_FORM)
        .grad_fn("PowBackward0")
        .autocast_cuda(Cast::Steps)
        .aten("square square.out square_")
        .help("x * x."),
    unary("sqrt", F::Sqrt, Float)
        .grad_fn("SqrtBackward0")
        .derivative(|d| d.grad() / (d.result() * 2.0))
        .aten("sqrt sqrt.out sqrt_")
        .help("The square root."),
    unary("rsqrt", F::Rsqrt, Float)
        .grad_fn("RsqrtBackward0")
        .derivative(|d| d.grad() * -0.5 * d.result().and(op!(pow), 3))
        .autocast_cuda(Cast::Float32)
        .aten("rsqrt rsqrt.out rsqrt_")
        .help("1 / sqrt(x)."),
    unary("exp", F::Exp, Float)
        .grad_fn("ExpBackward0")
        .derivative(|d| d.grad() * d.result())
        .autocast_cuda(Cast::Float32)
        .aten("exp exp.out exp_")
        .help("e to the power of x."),
    unary("exp2", F::Exp2, Float)
        .grad_fn("Exp2Backward0")
        .derivative(|d| d.grad() * d.result() * LN_2)
        .aten("exp2 exp2.out exp2_")
        .help("2 to the power of x."),
    unary("expm1", F::Expm1, Float)
        .grad_fn("Expm1Backward0")
        .derivative(|d| d.grad() * (d.result() + 1.0))
        .autocast_cuda(Cast::Float32)
        .aten("expm1 expm1.out expm1_")
        .help("exp(x) - 1, precise near zero."),
    unary("log", F::Log, Float)
        .grad_fn("LogBackward0")
        .derivative(|d| d.grad() / d.input())
        .autocast_cuda(Cast::Float32)
        .aten("log log.out log_")
        .help("The natural logarithm."),
    unary("log2", F::Log2, Float)
        .grad_fn("Log2Backward0")
        .derivative(|d| d.grad() / (d.input() * LN_2))
        .autocast_cuda(Cast::Float32)
        .aten("log2 log2.out log2_")
        .help("The logarithm to base 2."),
    unary("log10", F::Log10, Float)
        .grad_fn("Log10Backward0")
        .derivative(|d| d.grad() / (d.input() * LN_10))
        .autocast_cuda(Cast::Float32)
        .aten("log10 log10.out log10_")
        .help("The logarithm to base 10."),
    unary("log1p", F::Log1p, Float)
        .grad_fn("Log1PBackward0")
        .derivative(|d| d.grad() / (d.input() + 1.0))
        .autocast_cuda(Cast::Float32)
        .aten("log1p log1p.out log1p_")
        .help("log(1 + x), precise near zero."),
    unary("sin", F::Sin, Float)
        .grad_fn("SinBackward0")
        .derivative(|d| d.grad() * d.input().then(op!(cos)))
        .aten("sin sin.out sin_")
        .help("The sine."),
    unary("cos", F::Cos, Float)
        .grad_fn("CosBackward0")
        .derivative(|d| d.grad() * -d.input().then(op!(sin)))
        .aten("cos cos.out cos_")
        .help("The cosine."),
    unary("tan", F::Tan, Float)
        .grad_fn("TanBackward0")
        .derivative(|d| d.grad() * (d.result().squared() + 1.0))
        .autocast_cuda(Cast::Float32)
        .aten("tan tan.out tan_")
        .help("The tangent."),
    unary("asin", F::Asin, Float)
        .aliases(&["arcsin"])
        .grad_fn("AsinBackward0")
        .derivative(pointwise::asin)
        .autocast_cuda(Cast::Float32)
        .aten("asin asin.out asin_ arcsin arcsin.out arcsin_")
        .help("The inverse sine."),
    unary("acos", F::Acos, Float)
        .aliases(&["arccos"])
        .grad_fn("AcosBackward0")
        .derivative(|d| -pointwise::asin(d))
        .autocast_cuda(Cast::Float32)
        .aten("acos acos.out acos_ arccos arccos.out arccos_")
        .help("The inverse cosine."),
    unary("atan", F::Atan, Float)
        .aliases(&["arctan"])
        .grad_fn("AtanBackward0")
        .derivative(|d| d.grad() / (d.input().squared() + 1.0))
        .aten("atan atan.out atan_ arctan arctan.out arctan_")
        .help("The inverse tangent."),
    unary("sinh", F::Sinh, Float)
        .grad_fn("SinhBackward0")
        .derivative(|d| d.grad() * d.input().then(op!(cosh)))
        .autocast_cuda(Cast::Float32)
        .aten("sinh sinh.out sinh_")
        .help("The hyperbolic sine."),
    unary("cosh", F::Cosh, Float)
        .grad_fn("CoshBackward0")
        .derivative(|d| d.grad() * d.input().then(op!(sinh)))
        .autocast_cuda(Cast::Float32)
        .aten("cosh cosh.out cosh_")
        .help("The hyperbolic cosine."),
    TANH.aten("tanh tanh.out tanh_"),
    TANH.key("functional_tanh").forms(&[Function]).namespaces(&[Namespace::FUNCTIONAL]),
    unary("asinh", F::Asinh, Float)
        .aliases(&["arcsinh"])
        .grad_fn("AsinhBackward0")
        .derivative(|d| d.unless_in_place(d.grad() * (d.input().squared() + 1.0).then(op!(rsqrt))))
        .aten("asinh asinh.out asinh_ arcsinh arcsinh.out arcsinh_")
        .help("The inverse of sinh."),
    unary("acosh", F::Acosh, Float)
        .aliases(&["arccosh"])
        .grad_fn("AcoshBackward0")
        .derivative(|d| d.unless_in_place(pointwise::acosh(d)))
        .aten("acosh acosh.out acosh_ arccosh arccosh.out arccosh_")
        .help("The inverse of cosh."),
    unary("atanh", F::Atanh, Float)
        .aliases(&["arctanh"])
        .grad_fn("AtanhBackward0")
        .derivative(|d| d.unless_in_place(d.grad() / (1.0 - d.input().squared())))
        .aten("atanh atanh.out atanh_ arctanh arctanh.out arctanh_")
        .help("The inverse of tanh."),
    unary("sinc", F::Sinc, Float)
        .grad_fn("SincBackward0")
        .derivative(pointwise::sinc)
        .aten("sinc sinc.out sinc_")
        .help("sin(pi x) / (pi x), and 1 at zero."),
    derived("deg2rad", TENSOR, |cx, call| rescale(cx, call, PI / 180.0))
        .forms(EVERY_FORM)
        .dtypes(DTypes::REAL)
        .grad_fn("Deg2RadBackward0")
        .aten("deg2rad deg2rad.out deg2rad_")
        .help("Degrees to radians."),
    derived("rad2deg", TENSOR, |cx, call| rescale(cx, call, 180.0 / PI))
        .forms(EVERY_FORM)
        .dtypes(DTypes::REAL)
        .grad_fn("Rad2DegBackward0")
        .aten("rad2deg rad2deg.out rad2deg_")
        .help("Radians to degrees."),
    unary("erf", F::Erf, Float)
        .dtypes(DTypes::REAL)
        .grad_fn("ErfBackward0")
        .derivative(pointwise::erf)
        .aten("erf erf.out erf_")
        .help("The error function."),
    unary("erfc", F::Erfc, Float)
        .dtypes(DTypes::REAL)
        .grad_fn("ErfcBackward0")
        .derivative(|d| -pointwise::erf(d))
        .aten("erfc erfc.out erfc_")
        .help("1 - erf(x), precise for large x."),
    unary("erfinv", F::Erfinv, Float)
        .forms(USUAL_FORMS)
        .dtypes(DTypes::REAL)
        .grad_fn("ErfinvBackward0")
        .derivative(|d| {
            d.input().then(op!(erfinv)).squared().then(op!(exp)) / FRAC_2_SQRT_PI * d.grad()
        })
        .autocast_cuda(Cast::Float32)
        .aten("erfinv erfinv.out erfinv_")
        .help("The inverse of erf."),
    unary("lgamma", F::LogGamma, Float)
        .forms(USUAL_FORMS)
        .dtypes(DTypes::REAL)
        .grad_fn("LgammaBackward0")
        .derivative(|d| d.grad() * d.input().then(op!(digamma)))
        .aten("lgamma lgamma.out lgamma_")
        .help("The logarithm of the size of the gamma function."),
    unary("digamma", F::Digamma, Float)
        .forms(USUAL_FORMS)
        .dtypes(DTypes::REAL)
        .grad_fn("DigammaBackward0")
        .derivative(|d| d.grad() * d.input().and(op!(method_polygamma), 1))
        .aten("digamma digamma.out digamma_")
        .help("The derivative of lgamma."),
    // The function takes `n` first, so it cannot share a record with the methods.
    POLYGAMMA
        .overloads(&["n: int, input: Tensor"])
        .forms(&[Function, Out])
        .aten("polygamma polygamma.out"),
    POLYGAMMA
        .key("method_polygamma")
        .forms(&[Method, InPlace])
        .grad_fn_in_place("PolygammaBackward1")
        .aten("polygamma_"),
    SIGMOID.aten("sigmoid sigmoid.out sigmoid_"),
    SIGMOID.key("functional_sigmoid").forms(&[Function]).namespaces(&[Namespace::FUNCTIONAL]),
    special("logit", &["input: Tensor, eps: float = None"], logit)
        .forms(EVERY_FORM)
        .dtypes(DTypes::REAL)
        .grad_fn("LogitBackward0")
        .derivative(pointwise::logit)
        .aten("logit logit.out logit_")
        .help("log(x / (1 - x)), with x kept eps away from 0 and 1."),
    unary("floor", F::Floor, Common)
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("FloorBackward0")
        .derivative(zero)
        .aten("floor floor.out floor_")
        .help("Rounds down."),
    unary("ceil", F::Ceil, Common)
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("CeilBackward0")
        .derivative(zero)
        .aten("ceil ceil.out ceil_")
        .help("Rounds up."),
    unary("trunc", F::Trunc, Common)
        .aliases(&["fix"])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("TruncBackward0")
        .derivative(zero)
        .aten("trunc trunc.out trunc_ fix fix.out fix_")
        .help("Rounds towards zero."),
    unary("frac", F::Frac, Common)
        .dtypes(DTypes::FLOATS)
        .grad_fn("FracBackward0")
        .derivative(identity)
        .aten("frac frac.out frac_")
        .help("x - trunc(x)."),
    special("round", &["input: Tensor", "input: Tensor, *, decimals: int"], round)
        .forms(EVERY_FORM)
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("RoundBackward0")
        .derivative(zero)
        .aten("round round.decimals round.out round.decimals_out round_ round_.decimals")
        .help("Rounds to the nearest integer or decimal place, ties to even."),
    special(
        "nan_to_num",
        &["input: Tensor, nan: float|None = 0.0, posinf: float = None, neginf: float = None"],
        nan_to_num,
    )
    .forms(EVERY_FORM)
    .grad_fn("NanToNumBackward0")
    .derivative(|d| d.grad() * d.input().then(op!(isfinite)))
    .aten("nan_to_num nan_to_num.out nan_to_num_")
    .help("Replaces NaN by zero, and the infinities by the extreme finite values."),
    special("signbit", TENSOR, signbit)
        .forms(NOT_IN_PLACE)
        .dtypes(DTypes::REAL)
        .aten("signbit signbit.out")
        .help("Whether the sign bit is set, as it is in -0.0."),
    unary("isnan", F::IsNan, Bool)
        .forms(ALWAYS_NEW)
        .aten("isnan")
        .help("Whether each element is NaN."),
    unary("isinf", F::IsInf, Bool)
        .forms(ALWAYS_NEW)
        .aten("isinf")
        .help("Whether each element is infinite."),
    unary("isfinite", F::IsFinite, Bool)
        .forms(ALWAYS_NEW)
        .aten("isfinite")
        .help("Whether each element is neither NaN nor infinite."),
    unary("isreal", F::IsReal, Bool)
        .forms(ALWAYS_NEW)
        .aten("isreal")
        .help("Whether the imaginary part is zero."),
    derived("isposinf", TENSOR, |cx, call| is_exactly(cx, call, f64::INFINITY))
        .forms(NOT_IN_PLACE)
        .aten("isposinf isposinf.out")
        .help("Whether each element is inf."),
    derived("isneginf", TENSOR, |cx, call| is_exactly(cx, call, f64::NEG_INFINITY))
        .forms(NOT_IN_PLACE)
        .aten("isneginf isneginf.out")
        .help("Whether each element is -inf."),
    unary("logical_not", F::Not, Bool)
        .forms(USUAL_FORMS)
        .aten("logical_not logical_not.out logical_not_")
        .help("Whether each element is zero."),
    special("bitwise_not", TENSOR, invert)
        .aliases(&["__invert__"])
        .dtypes(DTypes::INTEGRAL)
        .aten("bitwise_not bitwise_not.out bitwise_not_")
        .help("Flips every bit, or negates a bool."),
];

fn positive(call: &Call) -> Result<Plan> {
    ensure!(call.input().dtype() != DType::Bool, NotImplemented, "a bool tensor has no unary `+`");
    Ok(Plan::Input)
}

fn angle(call: &Call) -> Result<Plan> {
    let dtype = call.at_least_float(call.input().dtype());
    let mut numbers = Elementwise::of_input(call, dtype)?;
    if dtype.is_complex() {
        numbers.layout = Layout::contiguous(&numbers.layout.shape);
    }
    Ok(numbers.apply_as(F::Angle, dtype.to_real())?.into())
}

fn rescale(cx: &mut Context, call: &Call, factor: f64) -> Result<Value> {
    call.check_dtype(call.input().dtype())?;
    cx.invoke(op!(mul), args![call.input(), factor])
}

fn polygamma(call: &Call) -> Result<Plan> {
    let n = call.get::<i64>("n");
    ensure!(n >= 0, Runtime, "polygamma needs an `n` of at least 0, and got {n}");
    let dtype = call.at_least_float(call.input().dtype());
    // The first two orders have kernels of their own in PyTorch, which round once.
    let steps = if n > 1 { call.half_steps(dtype)? } else { None };
    Ok(Elementwise::of_input(call, dtype)?.apply(F::Polygamma(n.unsigned_abs(), steps))?.into())
}

fn logit(call: &Call) -> Result<Plan> {
    let dtype = call.at_least_float(call.input().dtype());
    let rounded = |value: f64| Scalar::Float(value).cast(dtype).to_f64();
    let range = match call.optional::<f64>("eps").filter(|&eps| eps >= 0.0).map(rounded) {
        Some(eps) => [eps, rounded(1.0 - eps)],
        None => [f64::NEG_INFINITY, f64::INFINITY],
    };
    let logit = F::Logit(call.half_steps(dtype)?);
    Ok(Elementwise::of_input(call, dtype)?.with_constants(range).apply(logit)?.into())
}

fn round(call: &Call) -> Result<Plan> {
    let Some(decimals) = call.optional::<f64>("decimals") else {
        return Pointwise { function: F::Round, yields: Common }.plan(call);
    };
    let dtype = call.input().dtype();
    ensure!(dtype.is_float(), NotImplemented, "round with `decimals` does not take {dtype}");
    call.check_out_is(dtype)?;
    call.grad_fn.set(Some("RoundBackward1"));
    let scaled = Elementwise::of_input(call, dtype)?.with_constants([10f64.powf(decimals.abs())]);
    Ok(scaled.apply(F::RoundTo { reciprocal: decimals >= 0.0 })?.into())
}

fn nan_to_num(call: &Call) -> Result<Plan> {
    let dtype = call.input().dtype();
    call.check_out_is(dtype)?;
    let greatest = dtype.float_max().unwrap_or_default();
    let function = F::ReplaceNonFinite {
        nan: call.optional("nan").unwrap_or(0.0),
        positive: call.optional("posinf").unwrap_or(greatest),
        negative: call.optional("neginf").unwrap_or(-greatest),
    };
    let mut values = Elementwise::of_input(call, dtype)?;
    if call.target().is_none() {
        values.layout = strides::preserved(&call.input().layout());
    } else if dtype.is_integral() {
        values.layout = Layout::contiguous(&values.layout.shape);
    }
    Ok(values.apply(function)?.into())
}

fn signbit(call: &Call) -> Result<Plan> {
    call.check_out_is(DType::Bool)?;
    Pointwise { function: F::SignBit, yields: Bool }.plan(call)
}

fn is_exactly(cx: &mut Context, call: &Call, infinity: f64) -> Result<Value> {
    let dtype = call.input().dtype();
    check_ordered(call, dtype)?;
    call.check_out_is(DType::Bool)?;
    // In a narrow default dtype, a large integer would become infinite.
    let wide = if dtype.is_integral() { DType::Float32 } else { dtype };
    let input = cx.invoke(op!(to), args![call.input(), wide])?;
    cx.invoke(op!(eq), args![input, infinity])
}

fn invert(call: &Call) -> Result<Plan> {
    let dtype = call.input().dtype();
    let bits = Elementwise::of_input(call, dtype)?;
    call.check_out_is(dtype)?;
    Ok(bits.apply(if dtype == DType::Bool { F::Not } else { F::BitNot })?.into())
}
