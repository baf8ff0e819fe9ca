//! Ops that draw random numbers. Every device draws from the CPU's generator.

use std::f64::consts::SQRT_2;

use crate::dtypes::DTypes;
use crate::error::{ensure, error};
use crate::layout::strides;
use crate::op::Form::{Function, InPlace, Out};
use crate::op::plan::{Compute, InputData, KernelInput, Plan};
use crate::op::{Call, Op};
use crate::ops::derivatives::zero;
use crate::ops::structure::creation::blank;
use crate::random::{Distribution, NORMAL_BLOCK};
use crate::{DType, Layout, Result, Scalar, Tensor};

const SIZED: &[&str] = &["*size: Size, generator: lacking = None, **options"];
const LIKE: &[&str] =
    &["input: Tensor, **options, memory_format: memory_format = None, generator: lacking = None"];

pub(super) static OPS: &[Op] = &[
    Op::planned("rand", SIZED, uniform)
        .forms(&[Function, Out])
        .dtypes(DTypes::INEXACT)
        .draws()
        .aten("rand rand.generator rand.out rand.generator_out")
        .help("Uniform numbers in [0, 1)."),
    Op::planned("rand_like", LIKE, uniform)
        .forms(&[Function])
        .dtypes(DTypes::INEXACT)
        .draws()
        .aten("rand_like rand_like.generator")
        .help("rand, with the shape and order of strides of input."),
    Op::planned(
        "uniform",
        &["input: Tensor, from: float = 0, to: float = 1, *, generator: lacking = None"],
        uniform,
    )
    .forms(&[InPlace])
    .dtypes(DTypes::INEXACT)
    .grad_fn("UniformBackward0")
    .derivative(zero)
    .draws()
    .aten("uniform_")
    .help("Fills with uniform numbers in [from, to)."),
    Op::planned("randn", SIZED, normal)
        .forms(&[Function, Out])
        .dtypes(DTypes::INEXACT)
        .draws()
        .aten("randn randn.generator randn.out randn.generator_out")
        .help("Numbers from the standard normal distribution."),
    Op::planned("randn_like", LIKE, normal)
        .forms(&[Function])
        .dtypes(DTypes::INEXACT)
        .draws()
        .aten("randn_like randn_like.generator")
        .help("randn, with the shape and order of strides of input."),
    Op::planned(
        "normal",
        &["input: Tensor, mean: float = 0, std: float = 1, *, generator: lacking = None"],
        normal,
    )
    .forms(&[InPlace])
    .dtypes(DTypes::INEXACT)
    .grad_fn("NormalBackward0")
    .derivative(zero)
    .draws()
    .key("normal_")
    .aten("normal_")
    .help("Fills with numbers from a normal distribution."),
    Op::planned(
        "randint",
        &[
            "high: int, size: Size, **options, generator: lacking = None",
            "low: int, high: int, size: Size, **options, generator: lacking = None",
        ],
        randint,
    )
    .forms(&[Function, Out])
    .dtypes(DTypes::REAL)
    .draws()
    .aten(
        "randint randint.generator randint.low randint.low_generator randint.out \
             randint.generator_out randint.low_out randint.low_generator_out",
    )
    .help("Uniform integers in [low, high)."),
    Op::planned(
        "randint_like",
        &[
            "input: Tensor, high: int, **options, memory_format: memory_format = None, \
            generator: lacking = None",
            "input: Tensor, low: int, high: int, **options, \
            memory_format: memory_format = None, generator: lacking = None",
        ],
        randint,
    )
    .forms(&[Function])
    .dtypes(DTypes::REAL)
    .draws()
    .aten(
        "randint_like randint_like.low_dtype randint_like.generator \
             randint_like.low_generator_dtype",
    )
    .help("randint, with the shape, dtype and order of strides of input."),
    Op::planned(
        "random",
        &[
            "input: Tensor, *, generator: lacking = None",
            "input: Tensor, to: int, *, generator: lacking = None",
            "input: Tensor, from: int, to: int|None, *, generator: lacking = None",
        ],
        random,
    )
    .forms(&[InPlace])
    .dtypes(DTypes::REAL)
    .grad_fn("RandomBackward2")
    .derivative(zero)
    .draws()
    .aten("random_.from random_.to random_")
    .help(
        "Fills with uniform integers in [from, to), by default all that the dtype holds from 0 up.",
    ),
    Op::planned(
        "exponential",
        &["input: Tensor, lambd: float = 1, *, generator: lacking = None"],
        exponential,
    )
    .forms(&[InPlace])
    .dtypes(DTypes::FLOATS)
    .grad_fn("ExponentialBackward0")
    .derivative(zero)
    .draws()
    .aten("exponential_")
    .help("Fills with numbers from an exponential distribution."),
    Op::planned("geometric", &["input: Tensor, p: float, *, generator: lacking = None"], geometric)
        .forms(&[InPlace])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("GeometricBackward0")
        .derivative(zero)
        .draws()
        .aten("geometric_")
        .help("Fills with the numbers of trials up to a first success."),
    Op::planned(
        "cauchy",
        &["input: Tensor, median: float = 0, sigma: float = 1, *, generator: lacking = None"],
        cauchy,
    )
    .forms(&[InPlace])
    .dtypes(DTypes::FLOATS)
    .grad_fn("CauchyBackward0")
    .derivative(zero)
    .draws()
    .aten("cauchy_")
    .help("Fills with numbers from a Cauchy distribution."),
    Op::planned(
        "log_normal",
        &["input: Tensor, mean: float = 1, std: float = 2, *, generator: lacking = None"],
        log_normal,
    )
    .forms(&[InPlace])
    .dtypes(DTypes::FLOATS)
    .grad_fn("LogNormalBackward0")
    .derivative(zero)
    .draws()
    .aten("log_normal_")
    .help("Fills with exp of normal numbers."),
    Op::planned("randperm", &["n: int, **options, generator: lacking = None"], randperm)
        .forms(&[Function])
        .dtypes(DTypes::REAL_NUMBERS)
        .draws()
        .aten("randperm randperm.generator")
        .help("The integers below n, shuffled."),
];

/// The result of a draw, and the layout that it really has once it is delivered.
fn destination(call: &Call, default: DType) -> Result<(Compute, Layout)> {
    let result = if call.is_in_place() {
        Compute::contiguous(call, call.input().dtype(), &call.input().shape())
    } else {
        blank(call, default)?
    };
    call.check_dtype(result.dtype)?;
    let kept = call.target().map(drawn_layout).filter(|target| target.shape == result.layout.shape);
    let layout = kept.unwrap_or_else(|| result.layout.clone());
    Ok((result, layout))
}

/// For a conjugate or negated view, PyTorch draws into a copy.
fn drawn_layout(target: &Tensor) -> Layout {
    if target.storage().is_flipped() {
        strides::preserved(&target.layout())
    } else {
        target.layout()
    }
}

fn draw(
    call: &Call,
    result: Compute,
    written: &Layout,
    distribution: Distribution,
) -> Result<Plan> {
    let numbers = numbers(call, distribution, result.dtype, written);
    Ok(result.copy_from(call, numbers)?.into())
}

/// A number for each element of `written`, drawn in the order in which they lie in memory.
pub(super) fn numbers(
    call: &Call,
    distribution: Distribution,
    dtype: DType,
    written: &Layout,
) -> KernelInput {
    call.consult(|rules| &rules.host_generator);
    let layout = Layout::dense(&written.shape, written.dims_by_stride());
    KernelInput { source: InputData::Random(Box::new(distribution)), dtype, layout }
}

fn uniform(call: &Call) -> Result<Plan> {
    let (result, written) = destination(call, call.default_float())?;
    let (low, high) = (call.optional("from").unwrap_or(0.0), call.optional("to").unwrap_or(1.0));
    ensure!(low <= high, Runtime, "the range from {low} to {high} is reversed");
    let limit = result.dtype.to_real().float_max().unwrap_or_default();
    let fits = [low, high, high - low].iter().all(|bound: &f64| bound.abs() <= limit);
    ensure!(fits, Runtime, "the range from {low} to {high} does not fit in {}", result.dtype);
    draw(call, result, &written, Distribution::Uniform { low, high })
}

fn normal(call: &Call) -> Result<Plan> {
    let (result, written) = destination(call, call.default_float())?;
    let (mean, std) = (call.optional("mean").unwrap_or(0.0), call.optional("std").unwrap_or(1.0));
    ensure!(std >= 0.0, Runtime, "the standard deviation {std} is negative");
    // The parts of a complex number are drawn one by one, and share its variance.
    let (parts, std) = if result.dtype.is_complex() { (2, std / SQRT_2) } else { (1, std) };
    let in_blocks =
        written.numel().saturating_mul(parts) >= NORMAL_BLOCK && written.is_contiguous();
    call.because(
        "draws",
        if in_blocks {
            "in blocks of 16, as the tensor is contiguous and has at least 16 elements"
        } else {
            "one by one in storage order, as the tensor is small or not contiguous; \
              otherwise blocks of 16 would give other numbers from the same seed"
        },
    );
    draw(call, result, &written, Distribution::Normal { mean, std, in_blocks })
}

fn randint(call: &Call) -> Result<Plan> {
    let (result, written) = destination(call, DType::Int64)?;
    let (low, high): (i64, i64) = (call.optional("low").unwrap_or(0), call.get("high"));
    ensure!(low < high, Runtime, "there is no integer from {low} up to {high}");
    check_exact(result.dtype, low, high - 1)?;
    draw(call, result, &written, integers(low, high.abs_diff(low)))
}

fn integers(low: i64, count: u64) -> Distribution {
    Distribution::Integers { low, count, wide: count >= 1 << 28 }
}

fn random(call: &Call) -> Result<Plan> {
    let dtype = call.input().dtype();
    let greatest = match dtype {
        DType::Bool => 1,
        DType::BFloat16 => 1 << 8,
        DType::Float16 => 1 << 11,
        DType::Float32 => 1 << f32::MANTISSA_DIGITS,
        _ => dtype.integer_range().map_or(1 << f64::MANTISSA_DIGITS, |(_, greatest)| greatest),
    };
    let (from, to) = (call.optional::<i64>("from"), call.optional::<i64>("to"));
    if from.is_none() && to.is_none() {
        let (count, wide) = (greatest as u64 + 1, dtype.size() == 8);
        return refill(call, Distribution::Integers { low: 0, count, wide });
    }
    call.grad_fn.set(Some(if from.is_some() { "RandomBackward0" } else { "RandomBackward1" }));
    let low = from.unwrap_or(0);
    ensure!(to.map_or(low <= greatest, |to| low < to), Runtime, "the range from {low} is empty");
    let last = to.map_or(greatest, |to| to - 1);
    check_exact(dtype, low, last)?;
    let count = last.abs_diff(low).checked_add(1);
    refill(call, integers(low, count.ok_or_else(|| error!(Unsupported, "2**64 random integers"))?))
}

/// Overwrites the input.
fn refill(call: &Call, distribution: Distribution) -> Result<Plan> {
    let (result, written) = destination(call, call.default_float())?;
    draw(call, result, &written, distribution)
}

fn positive(call: &Call, name: &str) -> Result<f64> {
    let value = call.get(name);
    ensure!(value > 0.0, Runtime, "`{name}` must be positive, not {value}");
    Ok(value)
}

fn exponential(call: &Call) -> Result<Plan> {
    refill(call, Distribution::Exponential { rate: positive(call, "lambd")? })
}

fn geometric(call: &Call) -> Result<Plan> {
    let p = positive(call, "p")?;
    ensure!(p < 1.0, Runtime, "`p` must be below 1, not {p}");
    refill(call, Distribution::Geometric(p))
}

fn cauchy(call: &Call) -> Result<Plan> {
    refill(
        call,
        Distribution::Cauchy { median: call.get("median"), sigma: positive(call, "sigma")? },
    )
}

fn log_normal(call: &Call) -> Result<Plan> {
    refill(call, Distribution::LogNormal { mean: call.get("mean"), std: positive(call, "std")? })
}

fn randperm(call: &Call) -> Result<Plan> {
    let len: i64 = call.get("n");
    let dtype = call.optional("dtype").unwrap_or(DType::Int64);
    ensure!(len >= 0, Runtime, "n is {len}, which is negative");
    call.check_dtype(dtype)?;
    check_exact(dtype, 0, (len - 1).max(0))?;
    let result = Compute::contiguous(call, dtype, &[len as usize]);
    let written = result.layout.clone();
    draw(call, result, &written, Distribution::Permutation)
}

/// Refuses a dtype that lacks some integer from `least` to `greatest`.
fn check_exact(dtype: DType, least: i64, greatest: i64) -> Result<()> {
    let is_exact = |value: i64| Scalar::Int(value).cast(dtype).to_i64() == value;
    if dtype.is_integral() {
        ensure!(
            is_exact(least) && is_exact(greatest),
            Runtime,
            "{dtype} cannot hold {least} to {greatest}"
        );
    }
    let ends = [
        least,
        least.saturating_add(1).min(greatest),
        greatest.saturating_sub(1).max(least),
        greatest,
    ];
    ensure!(
        ends.into_iter().all(is_exact),
        Unsupported,
        "random integers that {dtype} has to round"
    );
    Ok(())
}
