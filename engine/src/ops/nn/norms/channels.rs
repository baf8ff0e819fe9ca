//! Normalization of `(N, C, …)`, with a weight and a bias for each channel.

use tsr_kernels::Function as F;

use super::{Moments, parameter_dtype, working_dtype};
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure};
use crate::layout::strides;
use crate::op::Form::Function;
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, NeededLayout, Op};
use crate::ops::derivatives::scans;
use crate::{Context, DType, Dims, Layout, MemoryFormat, Result, Tensor, Value, args, op};

const BATCH_NORM: Op = Op::composite(
    "batch_norm",
    &["input: Tensor, running_mean: Tensor|None, running_var: Tensor|None, \
        weight: Tensor = None, bias: Tensor = None, training: bool = False, \
        momentum: float = 0.1, eps: float = 1e-05"],
    batch_norm,
)
.forms(&[Function])
.namespaces(&[Namespace::FUNCTIONAL])
.dtypes(DTypes::FLOATS)
.grad_fn("NativeBatchNormBackward0")
.needs_layout(NeededLayout::Any)
.saves(|_, _| &["input", "weight", "running_mean", "running_var"])
.help("Standardizes each channel: in training by the batch, which updates the running statistics.");

pub(in crate::ops::nn) static OPS: &[Op] = &[
    BATCH_NORM.key("functional_batch_norm"),
    BATCH_NORM
        .namespaces(&[Namespace::TORCH])
        .overloads(&[
            "input: Tensor, weight: Tensor|None, bias: Tensor|None, running_mean: Tensor|None, \
         running_var: Tensor|None, training: bool, momentum: float, eps: float, \
         cudnn_enabled: bool",
        ])
        .aten("batch_norm"),
    Op::composite(
        "instance_norm",
        &["input: Tensor, running_mean: Tensor = None, running_var: Tensor = None, \
            weight: Tensor = None, bias: Tensor = None, use_input_stats: bool = True, \
            momentum: float = 0.1, eps: float = 1e-05"],
        instance_norm,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("ViewBackward0")
    .ends_in_view(|_| true)
    .saves(|_, _| &["input"])
    .help("Standardizes each channel of each sample."),
    Op::composite(
        "native_batch_norm",
        &["input: Tensor, weight: Tensor|None, bias: Tensor|None, running_mean: Tensor|None, \
            running_var: Tensor|None, training: bool, momentum: float, eps: float"],
        native_batch_norm,
    )
    .forms(&[Function])
    .dtypes(DTypes::FLOATS)
    .saves(|_, _| &["input", "weight", "running_mean", "running_var"])
    .help("batch_norm, and in training the mean and the reciprocal of the deviation that it used."),
    Op::composite(
        "local_response_norm",
        &["input: Tensor, size: int, alpha: float = 0.0001, beta: float = 0.75, k: float = 1.0"],
        local_response_norm,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Steps)
    .help("Divides by (k + alpha * the mean square of the nearest size channels) ** beta."),
    Op::planned(
        "scale_and_shift",
        &["input: Tensor, mean: Tensor, scale: Tensor, bias: Tensor = None"],
        scale_and_shift,
    )
    .grad_fn("NativeBatchNormBackward0")
    .derivative(scans::scale_and_shift)
    .internal("batch_norm"),
];

/// `(input - mean) * scale + bias`, as one multiply-add for each element. The mean is folded into
/// the bias, which cancels if it is large.
fn scale_and_shift(call: &Call) -> Result<Plan> {
    let [input, mean, scale] = ["input", "mean", "scale"].map(|name| call.get::<&Tensor>(name));
    let precision = scale.dtype();
    let per_channel = || Compute::temporary(precision, Layout::contiguous(&scale.shape()));
    let bias = call.optional::<&Tensor>("bias");
    let bias = bias.map_or(KernelInput::scalar(0.0.into(), precision), KernelInput::from);
    let negated = per_channel().map(F::Neg, precision, vec![mean.into()])?;
    let shift =
        per_channel().map(F::AddScaled, precision, vec![bias, negated.into(), scale.into()])?;
    let result = Compute::new(call, input.dtype(), strides::preserved(&input.layout()));
    Ok(result.map(F::AddScaled, precision, vec![shift.into(), input.into(), scale.into()])?.into())
}

/// The input, standardized by statistics that broadcast against it, and then scaled and shifted.
pub(super) fn with_folded_mean(call: &Call, mean: Term, inverse_deviation: Term) -> Term {
    let scale = inverse_deviation.times(per_channel(call, "weight"));
    let operands = [mean, scale].into_iter().chain(per_channel(call, "bias"));
    Term::of(call.input()).with_all(op!(scale_and_shift), operands)
}

/// A parameter, shaped to broadcast against the input.
fn per_channel(call: &Call, name: &str) -> Option<Term> {
    let mut shape = vec![1; call.input().rank()];
    shape[1] = call.input().shape()[1];
    call.optional::<&Tensor>(name).map(|parameter| Term::of(parameter).reshape(&shape))
}

pub(super) fn scaled_and_shifted(call: &Call, values: &Term) -> Term {
    values.times(per_channel(call, "weight")).plus(per_channel(call, "bias"))
}

pub(super) fn check_parameter_sizes(call: &Call) -> Result<()> {
    let channels = call.input().shape().get(1).copied().unwrap_or(0);
    for (name, parameter) in &call.operands()[1..] {
        let count = parameter.numel();
        ensure!(
            count == channels,
            Runtime,
            "`{name}` has {count} elements for {channels} channels"
        );
    }
    ensure!(call.input().rank() >= 2, Index, "{} needs a dim of channels", call.entry);
    Ok(())
}

fn across_channels(input: &Tensor) -> Dims {
    (0..input.rank()).filter(|&dim| dim != 1).collect()
}

fn count_over(input: &Tensor, dims: &[usize]) -> usize {
    input.layout().select_dims(dims.iter().copied()).numel()
}

/// Standardizes over `dims` if there are any, and otherwise by the running statistics. The kernel
/// for an input that `is_dense` differs from the general one. After the result come the mean and
/// the reciprocal of the deviation.
fn standardized(
    cx: &mut Context,
    call: &Call,
    dims: Option<Dims>,
    is_dense: bool,
) -> Result<[Term; 3]> {
    let input = call.input();
    call.rule(|rules| &rules.norm_kernels)?;
    let narrow = dtypes::opmath(input.dtype());
    let mut wide = working_dtype(call)?;
    let is_by_plane = dims.iter().all(|dims| !dims.contains(&0)) || input.layout().is_contiguous();
    let are_images = is_by_plane && input.shape()[2..].iter().any(|&size| size > 1);
    if dims.is_some() && input.dtype() == DType::Float32 && (are_images || !is_dense) {
        wide = call.accumulator(DType::Float32, |rules| &rules.image_statistics)?;
    }
    let kept = if dims.is_some() { call.half_steps(parameter_dtype(call)?)? } else { None };
    let values = Term::of(input).to(narrow);
    let moments_over = |dims: Dims| {
        let count = count_over(input, &dims) as f64;
        if is_dense && wide.size() > narrow.size() {
            return Moments::with_wide_sums(&values, dims, count, [narrow, wide]);
        }
        let values = Term::of(input).to(wide);
        let mean = values.with(op!(mean), args![dims.clone(), true]);
        if !is_dense || kept != Some(DType::BFloat16) {
            return Moments::around(mean, &values, dims);
        }
        // The kernels for bfloat16 alone store what they have added up so far.
        let mean = if are_images { mean } else { as_kept(mean, kept) };
        let Moments { mean, variance } = Moments::around(mean, &values, dims);
        Moments { mean, variance: as_kept(as_kept(variance * count, kept) / count, kept) }
    };

    let is_by_input = dims.is_some();
    let names = ["running_mean", "running_var"];
    call.check_constant(names)?;
    let moments = match (dims, names.map(|name| per_channel(call, name))) {
        // The backward pass gets a copy of the mean, which a later step may update.
        (None, [Some(mean), Some(variance)]) => {
            Moments { mean: mean.then(op!(clone)).to(wide), variance: variance.to(wide) }
        }
        (None, _) => bail!(Runtime, "outside training, running_mean and running_var are needed"),
        (Some(dims), [None, None]) => moments_over(dims),
        (Some(dims), [Some(_), Some(_)]) => {
            let count = count_over(input, &dims) as f64;
            let moments = moments_over(dims);
            track(cx, call, "running_mean", &moments.mean)?;
            track(cx, call, "running_var", &(&moments.variance * (count / (count - 1.0))))?;
            moments
        }
        _ => bail!(Value, "give both running_mean and running_var, or neither"),
    };
    // Only the statistics are taken in a dtype wider than that of arithmetic.
    let mean = as_kept(moments.mean.to(narrow), kept);
    let mut inverse_deviation = moments.inverse_deviation(super::eps(call));
    if super::eps(call) == 0.0 && is_by_input {
        let is_constant = moments.variance.and(op!(eq), 0.0);
        inverse_deviation =
            is_constant.select(0.0, is_constant.select(1.0, &moments.variance).then(op!(rsqrt)));
    }
    let inverse_deviation = as_kept(inverse_deviation.to(narrow), kept);
    let result = if is_dense {
        with_folded_mean(call, mean.clone(), inverse_deviation.clone())
    } else {
        scaled_and_shifted(call, &((values - &mean) * &inverse_deviation))
    };
    Ok([result, mean, inverse_deviation])
}

/// The statistic with the value that it has once it is kept in `dtype`. Its gradient stays wide.
fn as_kept(statistic: Term, dtype: Option<DType>) -> Term {
    let Some(dtype) = dtype else { return statistic };
    let constant = statistic.then(op!(detach));
    statistic + (constant.to(dtype) - constant)
}

/// Moves a running statistic towards the average over the samples of `seen`.
fn track(cx: &mut Context, call: &Call, name: &str, seen: &Term) -> Result<()> {
    let running: &Tensor = call.get(name);
    let momentum: f64 = call.get("momentum");
    let seen =
        seen.then(op!(detach)).with(op!(mean), args![0]).reshape(&running.shape()).tensor(cx)?;
    let moved = Term::of(&seen) * momentum + Term::of(running).to(seen.dtype()) * (1.0 - momentum);
    // PyTorch's kernel for batch_norm writes them without counting it in their version.
    let counts_write = call.optional::<bool>("use_input_stats").is_some();
    let target = if counts_write { Term::of(running) } else { Term::of(running).then(op!(data)) };
    target.and(op!(copy_), moved).value(cx).map(drop)
}

fn batch_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let training: bool = call.get("training");
    let eps = super::eps(call);
    let dims = across_channels(input);
    if call.entry.namespace == Namespace::FUNCTIONAL {
        let is_single = training && input.rank() > 0 && count_over(input, &dims) == 1;
        ensure!(!is_single, Value, "training needs more than one value for each channel");
        ensure!(eps > 0.0 || (eps == 0.0 && !training), Value, "eps must be positive, not {eps}");
    }
    if input.numel() == 0 {
        let is_affine = |name| call.optional::<&Tensor>(name).is_some();
        let scaled = if is_affine("weight") { "MulBackward0" } else { "CloneBackward0" };
        let name = if is_affine("bias") { "AddBackward0" } else { scaled };
        // The running statistics are not read, so they do not make the result require grad.
        let is_tracked = |name| call.optional(name).is_some_and(Tensor::requires_grad);
        call.grad_fn.set(["input", "weight", "bias"].into_iter().any(is_tracked).then_some(name));
        return cx.invoke(op!(clone), args![input]);
    }
    Ok(standardized_batch(cx, call)?.0)
}

/// The result, and the statistics behind it.
fn standardized_batch(cx: &mut Context, call: &Call) -> Result<(Value, [Term; 2])> {
    let (input, layout, dtype) = (call.input(), call.input().layout(), call.input().dtype());
    let dims = call.get::<bool>("training").then(|| across_channels(input));
    check_parameter_sizes(call)?;
    call.follow_cpu_grad_fn();
    let formats = [Some(MemoryFormat::Contiguous), MemoryFormat::channels_last_for(input.rank())];
    let held = formats.into_iter().flatten().find(|format| format.holds(&layout));
    let format = if call.settings.memory_format_propagation {
        held.unwrap_or(input.memory_format())
    } else {
        MemoryFormat::Contiguous
    };
    let [result, statistics @ ..] = standardized(cx, call, dims, held.is_some())?;
    Ok((result.finish(cx, call, dtype, format.layout(&layout.shape)?)?, statistics))
}

fn native_batch_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, training) = (call.input(), call.get::<bool>("training"));
    ensure!(input.numel() > 0 || !training, Runtime, "training needs an input with elements");
    let (result, statistics) = standardized_batch(cx, call)?;
    result.each_tensor(&mut |result| result.rename_grad_fn("NativeBatchNormBackward0"));
    let count = if training { input.shape()[1] } else { 0 };
    let mut results = vec![result];
    for statistic in statistics {
        let kept =
            statistic.then(op!(detach)).then(op!(flatten)).with(op!(narrow), args![0, 0, count]);
        results.push(kept.finish(
            cx,
            call,
            parameter_dtype(call)?,
            Layout::contiguous(&[count]),
        )?);
    }
    Ok(Value::Tuple(results))
}

fn instance_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let uses_input: bool = call.get("use_input_stats");
    let dims: Dims = (2..input.rank()).collect();
    let is_single = uses_input && count_over(input, &dims) == 1;
    ensure!(!is_single, Value, "each channel of a sample needs more than one value");
    check_parameter_sizes(call)?;
    call.follow_cpu_format();
    let [result, ..] = standardized(cx, call, uses_input.then_some(dims), true)?;
    result.finish(cx, call, input.dtype(), Layout::contiguous(&input.shape()))
}

fn local_response_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let shape = call.input().shape();
    let size: i64 = call.get("size");
    ensure!(shape.len() >= 3, Value, "local_response_norm takes an input of at least 3 dims");
    if input.numel() == 0 {
        return Ok(input.into());
    }
    ensure!(size > 0, Runtime, "the size must be positive, not {size}");
    let squares =
        Term::of(input).squared().with(op!(flatten), args![2]).with(op!(unsqueeze), args![1]);
    let padded = squares.with(op!(constant_pad_nd), args![vec![0, 0, size / 2, (size - 1) / 2]]);
    // Beyond one spatial dim PyTorch pools in three, where the CPU has no 16-bit kernel.
    let means = match shape.len() {
        3 => padded.with(op!(avg_pool2d), args![vec![size, 1], 1]),
        _ => {
            padded.with(op!(unsqueeze), args![-1]).with(op!(avg_pool3d), args![vec![size, 1, 1], 1])
        }
    };
    let means = means.reshape(&shape);
    let [alpha, beta, k] = ["alpha", "beta", "k"].map(|name| call.get::<f64>(name));
    (Term::of(input) / (means * alpha + k).and(op!(pow), beta)).value(cx)
}
