//! The nonlinearities of neural networks.

use tsr_kernels::{Activation, Function};

use super::{TENSOR, derived, special};
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure};
use crate::layout::shape::{narrow, wrap_dim};
use crate::layout::strides;
use crate::op::Form::{self, FunctionInPlace, InPlace, Method, Out};
use crate::op::plan::{KernelInput, Plan};
use crate::op::pointwise::Elementwise;
use crate::op::{Call, Cast, Namespace, Op, OverlapCheck};
use crate::ops::derivatives::activations;
use crate::ops::operands::checked_bound;
use crate::{Layout, Result, Scalar, Tensor, args, op};

const MAY_OVERWRITE: &[&str] = &["input: Tensor, inplace: bool = False"];
const FUNCTIONS: &[Form] = &[Form::Function, FunctionInPlace];

const SELU_ALPHA: f64 = 1.6732632423543772;
const SELU_SCALE: f64 = 1.0507009873554805;

pub(in crate::ops::math) static OPS: &[Op] = &[
    special("relu", MAY_OVERWRITE, |call| plain(call, Activation::Relu))
        .forms(&[Form::Function, FunctionInPlace, Method, InPlace])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("ReluBackward0")
        .derivative(|d| d.stepwise(d.result().and(op!(le), 0).select(0.0, d.grad()), d.result()))
        .aten("relu relu_")
        .help("Replaces negative elements by zero."),
    special("relu6", MAY_OVERWRITE, |call| limit(call, [0.into(), 6.into()]))
        .forms(&[Form::Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("HardtanhBackward0")
        .derivative(|d| activations::between(d, 0.0, 6.0))
        .aten("relu6")
        .help("Limits each element to the range from 0 to 6."),
    special(
        "hardtanh",
        &["input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False"],
        hardtanh,
    )
    .forms(FUNCTIONS)
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::REAL_NUMBERS)
    .grad_fn("HardtanhBackward0")
    .derivative(|d| activations::between(d, d.call().get("min_val"), d.call().get("max_val")))
    .aten("hardtanh hardtanh_")
    .help("Limits each element to a range."),
    special(
        "leaky_relu",
        &["input: Tensor, negative_slope: float = 0.01, inplace: bool = False"],
        leaky_relu,
    )
    .forms(FUNCTIONS)
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("LeakyReluBackward0")
    .derivative(activations::leaky_relu)
    .saves(result_if_in_place)
    .aten("leaky_relu leaky_relu_")
    .help("Scales the negative elements."),
    special("prelu", &["input: Tensor, weight: Tensor"], prelu)
        .forms(&[Form::Function, Method])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("PreluKernelBackward0")
        .derivative(activations::prelu)
        .saves(|_, _| &["input", "weight"])
        .autocast(Cast::Lower)
        .aten("prelu")
        .help("leaky_relu, with a slope for each channel."),
    special(
        "threshold",
        &["input: Tensor, threshold: float, value: float, inplace: bool = False"],
        threshold,
    )
    .forms(&[Form::Function, FunctionInPlace, Out])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .dtypes(DTypes::REAL_NUMBERS)
    .overlap_check(OverlapCheck::None)
    .grad_fn("ThresholdBackward0")
    .derivative(|d| d.input().and(op!(le), d.arg("threshold")).select(0.0, d.grad()))
    .overlap_check(OverlapCheck::None)
    .aten("threshold threshold.out threshold_")
    .help("value where input <= threshold, and input elsewhere."),
    special("elu", &["input: Tensor, alpha: float = 1.0, inplace: bool = False"], elu)
        .forms(FUNCTIONS)
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("EluBackward0")
        .derivative(|d| activations::elu(d, [d.call().get("alpha"), 1.0, 1.0]))
        .saves(result_if_in_place)
        .aten("elu elu_")
        .help("alpha * (exp(x) - 1) below zero, and x above."),
    special("selu", MAY_OVERWRITE, selu)
        .forms(FUNCTIONS)
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("EluBackward0")
        .derivative(|d| activations::elu(d, [SELU_ALPHA, SELU_SCALE, 1.0]))
        .saves(result_if_in_place)
        .aten("selu selu_")
        .help("elu, scaled to keep a variance of 1."),
    special("celu", &["input: Tensor, alpha: float = 1.0, inplace: bool = False"], celu)
        .forms(FUNCTIONS)
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("CeluBackward0")
        .derivative(|d| {
            let alpha = d.call().get("alpha");
            activations::elu(d, [alpha, 1.0, alpha.recip()])
        })
        .saves(result_if_in_place)
        .aten("celu celu_")
        .help("alpha * (exp(x / alpha) - 1) below zero, and x above."),
    special("gelu", &["input: Tensor, *, approximate: str = 'none'"], gelu)
        .forms(&[Form::Function, Out])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("GeluBackward0")
        .derivative(activations::gelu)
        .aten("gelu gelu.out")
        .help("x times the normal distribution function of x."),
    special("silu", MAY_OVERWRITE, |call| plain(call, Activation::Silu))
        .forms(&[Form::Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::INEXACT)
        .grad_fn("SiluBackward0")
        .derivative(activations::silu)
        .refuses_complex_gradients()
        .aten("silu")
        .help("x * sigmoid(x)."),
    special("mish", MAY_OVERWRITE, |call| plain(call, Activation::Mish))
        .forms(&[Form::Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("MishBackward0")
        .derivative(activations::mish)
        .aten("mish")
        .help("x * tanh(softplus(x))."),
    special("glu", &["input: Tensor, dim: int = -1"], glu)
        .forms(&[Form::Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("GluBackward0")
        .derivative(activations::glu)
        .aten("glu")
        .help("The first half of a dim, times the sigmoid of the second."),
    special("softplus", &["input: Tensor, beta: float = 1.0, threshold: float = 20.0"], softplus)
        .forms(&[Form::Function, Out])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("SoftplusBackward0")
        .derivative(activations::softplus)
        .autocast_cuda(Cast::Float32)
        .aten("softplus softplus.out")
        .help("log(1 + exp(beta * x)) / beta, and x where beta * x exceeds threshold."),
    special("logsigmoid", TENSOR, log_sigmoid)
        .forms(&[Form::Function, Out])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("LogSigmoidBackward0")
        .derivative(|d| d.grad() * (-d.wide(d.input())).then(op!(sigmoid)))
        .aten("log_sigmoid log_sigmoid.out")
        .help("log(sigmoid(x)), without overflow."),
    special("hardsigmoid", MAY_OVERWRITE, |call| plain(call, Activation::HardSigmoid))
        .forms(&[Form::Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("HardsigmoidBackward0")
        // PyTorch's constant is a float32, also for float64.
        .derivative(|d| activations::between(d, -3.0, 3.0) * f64::from(1.0_f32 / 6.0))
        .aten("hardsigmoid")
        .help("relu6(x + 3) / 6."),
    special("hardswish", MAY_OVERWRITE, |call| plain(call, Activation::HardSwish))
        .forms(&[Form::Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("HardswishBackward0")
        .derivative(activations::hardswish)
        .aten("hardswish")
        .help("x * relu6(x + 3) / 6."),
    special("hardshrink", &["input: Tensor, lambd: float = 0.5"], |call| {
        shrink(call, Activation::HardShrink)
    })
    .forms(&[Form::Function, Method, Out])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("HardshrinkBackward0")
    .derivative(activations::shrink)
    .aten("hardshrink hardshrink.out")
    .help("Replaces what is within lambd of zero by zero."),
    special("softshrink", &["input: Tensor, lambd: float = 0.5"], softshrink)
        .forms(&[Form::Function, Out])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("SoftshrinkBackward0")
        .derivative(activations::shrink)
        .aten("softshrink softshrink.out")
        .help("Moves each element towards zero by at most lambd."),
    derived("softsign", TENSOR, |cx, call| {
        let size = cx.invoke(op!(abs), args![call.input()])?;
        let divisor = cx.invoke(op!(add), args![size, 1])?;
        cx.invoke(op!(div), args![call.input(), divisor])
    })
    .forms(&[Form::Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .help("x / (1 + |x|)."),
    derived("tanhshrink", TENSOR, |cx, call| {
        let tanh = cx.invoke(op!(tanh), args![call.input()])?;
        cx.invoke(op!(sub), args![call.input(), tanh])
    })
    .forms(&[Form::Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .help("x - tanh(x)."),
];

/// In place, PyTorch has only the result left to work the gradient out from.
fn result_if_in_place(call: &Call, _: &str) -> &'static [&'static str] {
    if call.is_in_place() { &["result"] } else { &[] }
}

fn input(call: &Call) -> Result<Elementwise<'_>> {
    Elementwise::of_input(call, call.input().dtype())
}

fn activate(operands: Elementwise, activation: Activation) -> Result<Plan> {
    Ok(operands.apply(Function::Activation(activation))?.into())
}

fn plain(call: &Call, activation: Activation) -> Result<Plan> {
    activate(input(call)?, activation)
}

fn name_grad_fn_in_place(call: &Call, name: &'static str) {
    if call.is_in_place() {
        call.grad_fn.set(Some(name));
    }
}

fn hardtanh(call: &Call) -> Result<Plan> {
    let (least, greatest): (Scalar, Scalar) = (call.get("min_val"), call.get("max_val"));
    let is_reversed =
        least.to_f64() > greatest.to_f64() && call.entry.namespace == Namespace::FUNCTIONAL;
    ensure!(!is_reversed, Value, "min_val is greater than max_val");
    limit(call, [least, greatest])
}

fn limit(call: &Call, bounds: [Scalar; 2]) -> Result<Plan> {
    let mut limited = input(call)?;
    let dtype = limited.common;
    limited.layout = strides::preserved(&call.input().layout());
    for (bound, is_lower) in bounds.into_iter().zip([true, false]) {
        let bound = if dtype.is_integral() { bound.to_i64().into() } else { bound };
        let is_unsigned = matches!(dtype.integer_range(), Some((0, _)));
        let is_below_all = is_unsigned && !is_lower && bound.to_i64() < 0;
        ensure!(!is_below_all, Runtime, "max_val is below every value of {dtype}");
        limited = limited.with(KernelInput::scalar(checked_bound(bound, dtype, is_lower)?, dtype));
    }
    Ok(limited.clamp()?.into())
}

fn leaky_relu(call: &Call) -> Result<Plan> {
    name_grad_fn_in_place(call, "LeakyReluBackward1");
    activate(
        input(call)?.with_constants([call.get::<f64>("negative_slope")]),
        Activation::LeakyRelu,
    )
}

fn prelu(call: &Call) -> Result<Plan> {
    let input = call.input();
    let weight: &Tensor = call.get("weight");
    let (dtype, channels) = (input.dtype(), input.shape().get(1).copied().unwrap_or(1));
    ensure!(weight.dtype() == dtype, Runtime, "`weight` must be {dtype}, not {}", weight.dtype());
    let fits = weight.rank() <= 1 && [1, channels].contains(&weight.numel());
    ensure!(fits, Runtime, "`weight` must be one slope, or a vector of {channels}");
    call.check_dtype(dtype)?;
    let slopes = KernelInput::from(weight).view(|weight| {
        let along_channels = |dim| weight.dims().next().filter(|_| dim == 1).unwrap_or((1, 0));
        Layout::from_dims((0..input.rank()).map(along_channels), weight.offset)
    });
    activate(Elementwise::new(call, dtype, vec![input.into(), slopes])?, Activation::LeakyRelu)
}

fn threshold(call: &Call) -> Result<Plan> {
    name_grad_fn_in_place(call, "ThresholdBackward1");
    let input = input(call)?;
    let precision = dtypes::opmath(input.common);
    let level = dtypes::checked(call.get("threshold"), precision)?;
    let value = dtypes::checked(call.get("value"), input.common)?;
    activate(input.with_constants([level, value]), Activation::Threshold)
}

fn elu(call: &Call) -> Result<Plan> {
    name_grad_fn_in_place(call, "EluBackward1");
    plain(call, Activation::Elu { alpha: call.get("alpha"), scale: 1.0, rate: 1.0 })
}

fn selu(call: &Call) -> Result<Plan> {
    name_grad_fn_in_place(call, "EluBackward1");
    plain(call, Activation::Elu { alpha: SELU_ALPHA, scale: SELU_SCALE, rate: 1.0 })
}

fn celu(call: &Call) -> Result<Plan> {
    name_grad_fn_in_place(call, "CeluBackward1");
    let alpha: f64 = call.get("alpha");
    ensure!(alpha != 0.0, Runtime, "celu divides by alpha, which is 0");
    plain(call, Activation::Elu { alpha, scale: 1.0, rate: alpha.recip() })
}

fn gelu(call: &Call) -> Result<Plan> {
    match call.get("approximate") {
        "none" => plain(call, Activation::Gelu),
        "tanh" => plain(call, Activation::GeluByTanh),
        other => bail!(Runtime, "approximate is 'none' or 'tanh', not '{other}'"),
    }
}

fn glu(call: &Call) -> Result<Plan> {
    let input = call.input();
    ensure!(input.rank() > 0, Runtime, "glu needs a dim to halve");
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    let len = input.shape()[dim];
    ensure!(len.is_multiple_of(2), Runtime, "dim {dim} has the odd size {len}");
    call.check_dtype(input.dtype())?;
    let half = |start| KernelInput::from(input).view(|whole| narrow(whole, dim, start, len / 2));
    activate(Elementwise::new(call, input.dtype(), vec![half(0), half(len / 2)])?, Activation::Gate)
}

fn softplus(call: &Call) -> Result<Plan> {
    plain(call, Activation::Softplus { beta: call.get("beta"), threshold: call.get("threshold") })
}

fn log_sigmoid(call: &Call) -> Result<Plan> {
    let layout = Layout::contiguous(&call.input().shape());
    activate(Elementwise { layout, ..input(call)? }, Activation::LogSigmoid)
}

fn softshrink(call: &Call) -> Result<Plan> {
    let lambd: f64 = call.get("lambd");
    ensure!(lambd >= 0.0, Runtime, "lambd cannot be negative");
    ensure!(lambd.is_finite(), Runtime, "lambd must be finite");
    shrink(call, Activation::SoftShrink)
}

fn shrink(call: &Call, activation: Activation) -> Result<Plan> {
    let input = input(call)?;
    let margin = dtypes::checked(call.get("lambd"), input.common)?;
    activate(input.with_constants([margin]), activation)
}
