//! Random draws whose parameters are tensors.

use tsr_kernels::{Function as F, Kernel, Running, ScanOrder};

use super::random::numbers;
use super::{all_hold, pair};
use crate::autograd::NO_DERIVATIVE;
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::layout::shape;
use crate::limits::check_memory;
use crate::op::Form::{Function, InPlace, Method, Out};
use crate::op::plan::{Compute, InputData, KernelInput};
use crate::op::{Call, HostOperands, Op};
use crate::ops::derivatives::zero;
use crate::random::Distribution;
use crate::{Context, DType, Layout, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "bernoulli",
        &[
            "input: Tensor, *, generator: lacking = None",
            "input: Tensor, p: float, *, generator: lacking = None",
        ],
        bernoulli,
    )
    .forms(&[Function, Method, Out])
    .dtypes(DTypes::REAL)
    .grad_fn("BernoulliBackward0")
    .derivative(zero)
    .draws()
    .aten("bernoulli bernoulli.out bernoulli.p")
    .help("1 with the probability that input or p gives, and 0 otherwise."),
    Op::composite(
        "bernoulli",
        &["input: Tensor, p: Tensor|float = 0.5, *, generator: lacking = None"],
        bernoulli,
    )
    .host_operands(HostOperands::Indices)
    .forms(&[InPlace])
    .dtypes(DTypes::REAL)
    .grad_fn("BernoulliBackward2")
    .derivative(zero)
    .draws()
    .key("bernoulli_")
    .aten("bernoulli_.Tensor bernoulli_.float")
    .help("Fills with 1 with probability p, and with 0 otherwise."),
    Op::composite(
        "normal",
        &[
            "mean: Tensor, std: Tensor|float = 1, *, generator: lacking = None",
            "mean: float, std: Tensor, *, generator: lacking = None",
            "mean: float, std: float, size: Size, **options, generator: lacking = None",
        ],
        normal,
    )
    .forms(&[Function, Out])
    .grad_fn("NormalBackward1")
    .derivative(zero)
    .refuses_complex_gradients()
    .draws()
    .aten(
        "normal.Tensor_float normal.Tensor_float_out normal.float_Tensor_out \
             normal.float_Tensor normal.Tensor_Tensor normal.Tensor_Tensor_out \
             normal.float_float normal.float_float_out",
    )
    .help("Numbers from normal distributions."),
    Op::composite("poisson", &["input: Tensor, generator: lacking = None"], poisson)
        .forms(&[Function])
        .dtypes(DTypes::FLOATS)
        .grad_fn("PoissonBackward0")
        .derivative(zero)
        .draws()
        .aten("poisson")
        .help("Counts from the Poisson distributions with these rates."),
    Op::composite(
        "multinomial",
        &["input: Tensor, num_samples: int, replacement: bool = False, *, \
            generator: lacking = None"],
        multinomial,
    )
    .forms(&[Function, Method, Out])
    .dtypes(DTypes::FLOATS)
    .draws()
    .aten("multinomial multinomial.out")
    .help("Indices drawn from each row, in proportion to its elements."),
];

fn bernoulli(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let dtype = call.target().unwrap_or(input).dtype();
    call.check_dtype(dtype)?;
    let result = Compute::contiguous(call, dtype, &input.shape());
    let kept = call.target().map(Tensor::layout).filter(|target| target.shape == input.shape());
    let written: Layout = kept.unwrap_or_else(|| result.layout.clone());

    let result = if let Some(p) = call.optional::<f64>("p") {
        ensure!((0.0..=1.0).contains(&p), Runtime, "the probability {p} is not between 0 and 1");
        if !call.is_in_place() {
            call.grad_fn.set(Some(NO_DERIVATIVE));
        }
        result.copy_from(call, numbers(call, Distribution::Bernoulli(p), dtype, &written))?
    } else {
        if call.is_in_place() {
            call.grad_fn.set(Some("BernoulliBackward1"));
        }
        let p =
            cx.invoke_tensor(op!(to), args![call.optional("p").unwrap_or(input), call.device])?;
        ensure!(p.dtype().is_float(), NotImplemented, "probabilities cannot be {}", p.dtype());
        let valid = all_hold(cx, op!(ge), &p, 0.0)? && all_hold(cx, op!(le), &p, 1.0)?;
        ensure!(valid, Runtime, "a probability is not between 0 and 1");
        let precision = if p.dtype() == DType::Float64 { p.dtype() } else { DType::Float32 };
        let draws =
            numbers(call, Distribution::Uniform { low: 0.0, high: 1.0 }, precision, &written);
        result.map(F::Less, precision, vec![draws, KernelInput::from(&p)])?
    };
    Ok(cx.evaluate(call, &result)?.into())
}

fn normal(cx: &mut Context, call: &Call) -> Result<Value> {
    let (mean, std) = (call.value("mean"), call.value("std"));
    let (dtype, shape) = match (mean.as_tensor(), std.as_tensor()) {
        (Some(mean), Some(std)) => {
            call.grad_fn.set(Some("NormalBackward3"));
            (mean.dtype(), shape::broadcast(&mean.shape(), &std.shape())?)
        }
        (Some(mean), None) => (mean.dtype(), mean.shape()),
        (None, Some(std)) => {
            call.grad_fn.set(Some("NormalBackward2"));
            (std.dtype(), std.shape())
        }
        (None, None) => {
            let dtype = call.optional("dtype").or(call.target().map(Tensor::dtype));
            let blank = cx.invoke(
                op!(empty),
                args![call.value("size"); dtype = dtype, device = call.device],
            )?;
            return cx.invoke(op!(normal_), args![blank, mean, std]);
        }
    };
    let result = cx.invoke(op!(empty), args![shape; dtype = dtype, device = call.device])?;
    if let Some(std) = std.as_tensor() {
        ensure!(!std.dtype().is_complex(), Runtime, "a standard deviation cannot be complex");
        ensure!(all_hold(cx, op!(ge), std, 0.0)?, Runtime, "a standard deviation is negative");
        cx.invoke(op!(normal_), args![&result])?;
        cx.invoke(op!(mul_), args![&result, std])?;
    } else {
        cx.invoke(op!(normal_), args![&result, 0, std])?;
    }
    cx.invoke(op!(add_), args![result, mean])
}

/// A count takes as many draws as it needs, so each rate decides all later counts.
fn poisson(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, dtype) = (call.input(), call.input().dtype());
    call.check_dtype(dtype)?;
    if call.device.is_meta() {
        return cx.invoke(op!(new_empty), args![input, input.shape()]);
    }
    call.consult(|rules| &rules.host_generator);
    check_memory(input.numel().saturating_mul(size_of::<Scalar>()))?;
    let mut generator = cx.generator().clone();
    let mut counts = Vec::new();
    for rate in cx.elements(input)?.map(Scalar::to_f64) {
        ensure!(rate >= 0.0, Runtime, "the rate {rate} is not at least 0");
        ensure!(rate < 2f64.powi(62), Unsupported, "a rate whose counts PyTorch cannot hold");
        counts.push(Scalar::Int(generator.poisson(rate)));
    }
    cx.set_generator(generator);
    // The elements end early at an interrupt, which the kernel then reports.
    counts.resize(input.numel(), Scalar::Int(0));
    let result = Compute::contiguous(call, dtype, &input.shape());
    let layout = result.layout.clone();
    let counts = KernelInput { source: InputData::Values(counts), dtype, layout };
    Ok(cx.evaluate(call, &result.copy_from(call, counts)?)?.into())
}

fn multinomial(cx: &mut Context, call: &Call) -> Result<Value> {
    let samples: i64 = call.get("num_samples");
    let replacement: bool = call.get("replacement");
    let weights = cx.invoke_tensor(op!(detach), args![call.input()])?;
    let (dtype, mut shape) = (weights.dtype(), weights.shape());
    ensure!(
        matches!(shape.len(), 1 | 2),
        Runtime,
        "the weights need 1 or 2 dims, not {}",
        shape.len()
    );
    call.check_dtype(dtype)?;
    let last = shape.len() - 1;
    let most = if replacement { i64::MAX } else { shape[last] as i64 };
    ensure!((1..=most).contains(&samples), Runtime, "cannot draw {samples} of {}", shape[last]);
    ensure!(shape[last] <= 1 << 24, Runtime, "there are more than 2**24 weights in a row");
    let totals = cx.invoke_tensor(op!(sum), args![&weights, -1])?;
    let valid = all_hold(cx, op!(ge), &weights, 0.0)?
        && all_hold(cx, op!(lt), &weights, f64::INFINITY)?
        && all_hold(cx, op!(gt), &totals, 0.0)?;
    ensure!(valid, Runtime, "the weights must be finite and not negative, with a positive sum");

    // The winners of a race of exponential clocks.
    if !replacement || samples == 1 {
        let times = cx.invoke(op!(empty_like), args![&weights])?;
        let times = cx.invoke(op!(exponential_), args![times])?;
        let speeds = cx.invoke(op!(div), args![weights, times])?;
        if samples == 1 {
            return cx.invoke(op!(argmax), args![speeds, -1, true]);
        }
        let [_, winners] = pair(cx.invoke(op!(topk), args![speeds, samples])?);
        return Ok(winners);
    }
    // Unlike `cumsum`, this adds up in the weights' own dtype.
    let scan = Kernel::Scan { running: Running::Sum, order: ScanOrder::Sequential };
    let running =
        Compute::contiguous(call, dtype, &shape).launch(scan, dtype, vec![(&weights).into()]);
    let running = cx.evaluate(call, &running)?;
    let total = cx.invoke(op!(narrow), args![&running, -1, -1, 1])?;
    let shares = cx.invoke(op!(div), args![running, total])?;
    shape[last] = samples as usize;
    let draws = cx.invoke(op!(rand), args![shape; dtype = DType::Float64, device = call.device])?;
    cx.invoke(op!(searchsorted), args![shares, draws])
}
