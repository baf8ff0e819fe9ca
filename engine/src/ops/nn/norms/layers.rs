//! Normalization over the last dims.

use tsr_kernels::{Kernel, Moments};

use super::{parameter_dtype, working_dtype};
use crate::device::rules::NormKernels;
use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::plan::{Compute, Plan};
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, NeededLayout, Op};
use crate::ops::derivatives::scans;
use crate::{Context, DType, Dims, Layout, Result, Tensor, Tuple, Value, args, op};

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "layer_norm",
        &["input: Tensor, normalized_shape: Size, weight: Tensor = None, bias: Tensor = None, \
            eps: float = 1e-05"],
        layer_norm,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("NativeLayerNormBackward0")
    .saves(|_, _| &["input", "weight", "bias"])
    .autocast_cuda(Cast::Float32)
    .aten("layer_norm")
    .needs_layout(NeededLayout::Contiguous)
    .help("Brings the last dims to mean 0 and variance 1, then scales and shifts."),
    Op::composite(
        "native_layer_norm",
        &["input: Tensor, normalized_shape: Size, weight: Tensor|None, bias: Tensor|None, \
            eps: float"],
        native_layer_norm,
    )
    .forms(&[Function])
    .dtypes(DTypes::FLOATS)
    .saves(|_, _| &["input", "weight", "bias"])
    .autocast_cuda(Cast::Float32)
    .aten("native_layer_norm")
    .needs_layout(NeededLayout::Contiguous)
    .help("layer_norm, with the mean and the reciprocal of the deviation that it used."),
    Op::planned(
        "standardize",
        &["input: Tensor, eps: float, accumulator: dtype, dtype: dtype, \
            statistics: dtype = None, *, interleaved: int = None"],
        standardize,
    )
    .grad_fn("NativeLayerNormBackward0")
    .derivative(scans::standardize)
    .internal("layer_norm"),
    Op::composite(
        "rms_norm",
        &["input: Tensor, normalized_shape: Size, weight: Tensor = None, eps: float = None"],
        rms_norm,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .dtypes(DTypes::INEXACT)
    .autocast_cuda(Cast::Float32)
    .aten("rms_norm")
    .help("Divides by the root mean square of the last dims, then scales."),
];

fn normalized_dims(call: &Call) -> Result<Dims> {
    let wanted: Vec<i64> = call.get("normalized_shape");
    let rank = call.input().rank();
    ensure!(!wanted.is_empty(), Runtime, "normalized_shape is empty");
    let (first, shown) = (rank.saturating_sub(wanted.len()), Tuple(&wanted));
    for (name, tensor) in call.operands() {
        let sizes = tensor.shape().into_iter().skip(if name == "input" { first } else { 0 });
        let fits = sizes.map(|size| size as i64).eq(wanted.iter().copied());
        ensure!(fits, Runtime, "`{name}` does not fit the normalized_shape {shown}");
    }
    Ok((first..rank).collect())
}

fn layer_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let standardized = standardized_rows(call, None)?;
    scaled_and_shifted(cx, call, standardized)
}

fn native_layer_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let mut shape = call.input().shape();
    for dim in normalized_dims(call)? {
        shape[dim] = 1;
    }
    let dtype = parameter_dtype(call)?;
    if call.input().numel() == 0 {
        // No kernel runs. An empty row has the mean 0, and the variance 0 / 0.
        let filled = |value: f64| {
            Term::of(call.input()).with(op!(new_full), args![shape.clone(), value; dtype = dtype])
        };
        let results = [layer_norm(cx, call)?, filled(0.0).value(cx)?, filled(f64::NAN).value(cx)?];
        return Ok(Value::Tuple(results.into()));
    }
    let mut results = standardized_rows(call, Some(dtype))?.value(cx)?.items().unwrap_or_default();
    results[0] = scaled_and_shifted(cx, call, Term::of(&results[0]))?;
    results[0].each_tensor(&mut |result| result.rename_grad_fn("NativeLayerNormBackward0"));
    for statistic in &mut results[1..] {
        *statistic = Term::of(&*statistic)
            .then(op!(detach))
            .with(op!(_unsafe_view), args![shape.clone()])
            .value(cx)?;
    }
    Ok(Value::Tuple(results))
}

/// The input with its normalized dims flattened and standardized. With a dtype for `statistics`,
/// it is a tuple that has the means and the reciprocals of the deviations too.
fn standardized_rows(call: &Call, statistics: Option<DType>) -> Result<Term> {
    let input = call.input();
    let first = normalized_dims(call)?[0];
    let wide = working_dtype(call)?;
    call.follow_cpu_format();
    let dtype = if call.operands().len() > 1 { wide } else { input.dtype() };
    let rows = Term::of(input).with(op!(flatten), args![first]);
    Ok(rows.with(op!(standardize), args![super::eps(call), wide, dtype, statistics]))
}

fn scaled_and_shifted(cx: &mut Context, call: &Call, mut rows: Term) -> Result<Value> {
    let (dtype, shape) = (call.input().dtype(), call.input().shape());
    if normalized_dims(call)?.len() > 1 {
        rows = rows.with(op!(_unsafe_view), args![shape.clone()]);
    }
    let [weight, bias] = ["weight", "bias"].map(|name| call.optional::<&Tensor>(name));
    rows.times(weight).plus(bias).finish(cx, call, dtype, Layout::contiguous(&shape))
}

/// Works along the last dim. `interleaved` is the number of channels that take turns in a row, if
/// it is a group of a channels_last tensor.
fn standardize(call: &Call) -> Result<Plan> {
    /// From this many pixels on, each channel of a group is summed on its own.
    const LARGE_IMAGE: usize = 1024;
    let input = call.input();
    let mut shape = input.shape();
    let NormKernels { vector_bytes } = call.rule(|rules| &rules.norm_kernels)?;
    let lanes = vector_bytes / dtypes::opmath(input.dtype()).size();
    let moments = match call.optional::<i64>("interleaved").map(|channels| channels as usize) {
        Some(period) => {
            let is_small = shape[input.rank() - 1] < period * LARGE_IMAGE;
            Moments::SumOfSquares { period, lanes: is_small.then_some(lanes) }
        }
        None => Moments::Welford { lanes, paired: input.dtype().is_half() },
    };
    let kernel = Kernel::Standardize { moments, eps: call.get("eps") };
    let result = Compute::contiguous(call, call.get("dtype"), &shape);
    let mut result = result.launch(kernel, call.get("accumulator"), vec![input.into()]);
    if let Some(dtype) = call.optional("statistics") {
        shape[input.rank() - 1] = 1;
        let layout = Layout::contiguous(&shape);
        result = result.and_result(call, dtype, layout.clone()).and_result(call, dtype, layout);
    }
    Ok(result.into())
}

fn rms_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, dtype) = (call.input(), call.input().dtype());
    let count = call.get::<Vec<i64>>("normalized_shape").len();
    ensure!(count <= input.rank(), Value, "the input has fewer dims than normalized_shape");
    let dims = normalized_dims(call)?;
    call.check_dtype(dtype)?;
    call.follow_cpu_grad_fn();
    let is_double = dtype.to_real() == DType::Float64;
    let eps =
        call.optional("eps").unwrap_or(if is_double { f64::EPSILON } else { f32::EPSILON.into() });

    let values = Term::of(input).to(dtypes::opmath(dtype));
    let scale = (values.squared().with(op!(mean), args![dims, true]) + eps).then(op!(rsqrt));
    let result = (values * scale).times(call.optional::<&Tensor>("weight"));
    result.with(op!(contiguous), args![; memory_format = input.memory_format()]).to(dtype).value(cx)
}
