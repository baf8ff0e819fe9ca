//! Normalization over the last dims.

use tsr_kernels::Kernel;

use super::{Moments, parameter_dtype, working_dtype};
use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::op::Form::{Function, Functional};
use crate::op::plan::{Compute, Plan};
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::ops::derivatives::scans;
use crate::{Args, Context, DType, Dims, Layout, Result, Tensor, Tuple, Value, args};

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "layer_norm",
        &["input: Tensor, normalized_shape: Size, weight: Tensor = None, bias: Tensor = None, \
            eps: float = 1e-05"],
        layer_norm,
    )
    .forms(&[Function, Functional])
    .dtypes(DTypes::FLOATS)
    .grad_fn("NativeLayerNormBackward0")
    .help("Brings the last dims to mean 0 and variance 1, then scales and shifts."),
    Op::composite(
        "native_layer_norm",
        &["input: Tensor, normalized_shape: Size, weight: Tensor|None, bias: Tensor|None, \
            eps: float"],
        native_layer_norm,
    )
    .forms(&[Function])
    .dtypes(DTypes::FLOATS)
    .help("layer_norm, with the mean and the reciprocal of the deviation that it used."),
    Op::planned(
        "standardize",
        &["input: Tensor, eps: float, accumulator: dtype, dtype: dtype"],
        standardize,
    )
    .grad_fn("NativeLayerNormBackward0")
    .derivative(scans::standardize),
    Op::composite(
        "rms_norm",
        &["input: Tensor, normalized_shape: Size, weight: Tensor = None, eps: float = None"],
        rms_norm,
    )
    .forms(&[Function, Functional])
    .dtypes(DTypes::INEXACT)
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
    let input = call.input();
    let dims = normalized_dims(call)?;
    let wide = working_dtype(call)?;
    call.follow_cpu_format();
    let shape = input.shape();
    let dtype = if call.operands().len() > 1 { wide } else { input.dtype() };
    let rows = Term::of(input).with("flatten", args![dims[0]]);
    let mut result = rows.with("standardize", args![super::eps(call), wide, dtype]);
    if dims.len() > 1 {
        result = result.with("_unsafe_view", args![shape]);
    }
    let result =
        result.times(call.optional::<&Tensor>("weight")).plus(call.optional::<&Tensor>("bias"));
    result.finish(cx, call, input.dtype(), Layout::contiguous(&input.shape()))
}

/// Along the last dim.
fn standardize(call: &Call) -> Result<Plan> {
    let (input, kernel) = (call.input(), Kernel::Standardize { eps: call.get("eps") });
    let result = Compute::contiguous(call, call.get("dtype"), &input.shape());
    Ok(result.launch(kernel, call.get("accumulator"), vec![input.into()]).into())
}

fn native_layer_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let arguments = Args { positional: call.values.clone(), ..Args::default() };
    let mut results = vec![cx.call("layer_norm", arguments)?];
    let values = Term::of(call.input()).then("detach").to(working_dtype(call)?);
    let moments = Moments::of(&values, normalized_dims(call)?);
    for statistic in [&moments.mean, &moments.inverse_deviation(super::eps(call))] {
        results.push(statistic.to(parameter_dtype(call)?).value(cx)?);
    }
    Ok(Value::Tuple(results))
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
    let scale = (values.squared().with("mean", args![dims, true]) + eps).then("rsqrt");
    let result = (values * scale).times(call.optional::<&Tensor>("weight")).to(dtype);
    result.with("contiguous", args![; memory_format = input.memory_format()]).value(cx)
}
