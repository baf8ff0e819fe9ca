//! Ops that make evenly spaced numbers.

use tsr_kernels::{FloatToInt, Function, Kernel};

use super::creation::result_dtype;
use crate::device::rules::Counting;
use crate::error::{ensure, error};
use crate::layout::shape;
use crate::op::Form::{self, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, Op};
use crate::ops::operands::check_no_overflow;
use crate::{Category, DType, Layout, Result, Scalar, Tensor, dtypes};

pub(super) static OPS: &[Op] = &[
    Op::planned(
        "arange",
        &["end: number, **options", "start: number, end: number, step: number = 1, **options"],
        arange,
    )
    .forms(&[Form::Function, Out])
    .grows_result()
    .aten("arange arange.start arange.start_step arange.start_out arange.out")
    .help("Evenly spaced numbers from start up to, but without, end."),
    Op::planned("range", &["start: number, end: number, step: number = 1, **options"], range)
        .forms(&[Form::Function, Out])
        .aten("range.step range.out")
        .help("Evenly spaced floats from start up to, and with, end. PyTorch deprecates it."),
    Op::planned(
        "linspace",
        &[
            "start: number, end: number, steps: int, **options",
            "start: Tensor|number, end: Tensor|number, steps: int, **options",
        ],
        linspace,
    )
    .forms(&[Form::Function, Out])
    .aten(
        "linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor linspace \
             linspace.out linspace.Tensor_Tensor_out linspace.Tensor_Scalar_out \
             linspace.Scalar_Tensor_out",
    )
    .help("So many evenly spaced numbers, from start to end."),
    Op::planned(
        "logspace",
        &[
            "start: number, end: number, steps: int, base: float = 10.0, **options",
            "start: Tensor|number, end: Tensor|number, steps: int, base: float = 10.0, **options",
        ],
        logspace,
    )
    .forms(&[Form::Function, Out])
    .aten(
        "logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor logspace \
             logspace.out logspace.Tensor_Tensor_out logspace.Tensor_Scalar_out \
             logspace.Scalar_Tensor_out",
    )
    .help("The powers of base with evenly spaced exponents, from start to end."),
];

/// `len` integers from `start`, for a kernel to read.
pub(super) fn counting(start: i64, step: i64, len: usize) -> KernelInput {
    let ramp = Kernel::Ramp { start: start.into(), step: step.into(), lanes: 1 };
    let numbers = Compute::temporary(DType::Int64, Layout::contiguous(&[len]));
    numbers.launch(ramp, DType::Int64, Vec::new()).into()
}

fn arange(call: &Call) -> Result<Plan> {
    let start = call.optional("start").unwrap_or(Scalar::Int(0));
    let step = call.optional("step").unwrap_or(Scalar::Int(1));
    let end: Scalar = call.get("end");
    let kind =
        [start, end, step].map(Scalar::category).into_iter().fold(Category::Integer, Category::max);
    let dtype = result_dtype(call, call.default_for(kind));
    ensure!(
        dtype != DType::Bool && kind != Category::Complex,
        NotImplemented,
        "arange does not make {dtype}"
    );

    let [first, last, stride] = [start, end, step].map(Scalar::to_f64);
    ensure!(stride != 0.0 && !stride.is_nan(), Runtime, "the step must not be zero");
    ensure!(
        first.is_finite() && last.is_finite(),
        Runtime,
        "the range from {first} to {last} is not finite"
    );
    ensure!(stride.is_finite(), Runtime, "the step must be finite, not {stride}");
    let direction = match (start, end) {
        // Beyond 2**53, different integers may be one float.
        (Scalar::Int(start), Scalar::Int(end)) if dtype == DType::Int64 => {
            end.saturating_sub(start) as f64
        }
        _ => last - first,
    };
    ensure!(
        direction * stride.signum() >= 0.0,
        Runtime,
        "a step of {stride} never leads from {first} to {last}"
    );
    let len = match (start, end, step) {
        (Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)) => {
            let reach = i128::from(end) - i128::from(start) + i128::from(step - step.signum());
            if dtype == DType::Int64 {
                check_no_overflow(call, reach)?;
            }
            end.abs_diff(start).div_ceil(step.unsigned_abs()) as usize
        }
        _ => ((last - first) / stride).ceil() as usize,
    };
    let is_exact = [first, stride].iter().all(|number| number.fract() == 0.0)
        && first.abs().max(last.abs()) <= f64::from(1 << (f32::MANTISSA_DIGITS - 1));
    let may_round = matches!(dtype, DType::Float32 | DType::Float64) && !is_exact;
    let counting = if may_round { call.rule(|rules| &rules.arange)? } else { Counting::ByIndex };
    let (precision, lanes) = match counting {
        Counting::InVectors { vector_bytes } => (DType::Float64, vector_bytes / dtype.size()),
        Counting::ByIndex => (dtypes::opmath(dtype), 1),
    };
    let ramp = Kernel::Ramp { start, step, lanes };
    shaped_as_out(
        call,
        Compute::contiguous(call, dtype, &[len]).launch(ramp, precision, Vec::new()),
    )
}

fn range(call: &Call) -> Result<Plan> {
    let dtype = result_dtype(call, call.default_float());
    let takes = dtype != DType::Bool && !dtype.is_complex();
    ensure!(takes, NotImplemented, "range does not make {dtype}");
    let precision = match dtype {
        _ if dtype.is_integral() => DType::Int64,
        _ if dtype.is_half() => DType::Float32,
        _ => DType::Float64,
    };
    let number = |name| dtypes::checked(call.get(name), precision).map(|it| it.cast(precision));
    let (start, end, step) = (number("start")?, number("end")?, number("step")?);
    let [first, last, stride] = [start, end, step].map(Scalar::to_f64);
    let steps = match (start, end, step) {
        (Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)) if step != 0 => {
            (end.abs_diff(start) / step.unsigned_abs()) as f64
        }
        _ => Scalar::Float((last - first) / stride).cast(precision).to_f64(),
    };
    let leads_there = steps.is_finite() && stride != 0.0 && (last - first) * stride.signum() >= 0.0;
    ensure!(leads_there, Runtime, "a step of {stride} never leads from {first} to {last}");
    let numbers = Compute::contiguous(call, dtype, &[(steps + 1.0) as usize]);
    shaped_as_out(call, numbers.launch(Kernel::Ramp { start, step, lanes: 1 }, precision, vec![]))
}

/// An `out` with the right number of elements keeps its shape.
fn shaped_as_out(call: &Call, numbers: Compute) -> Result<Plan> {
    let has_room = |out: &&Tensor| out.rank() != 1 && out.numel() == numbers.layout.numel();
    let Some(shape) = call.target().filter(has_room).map(Tensor::shape) else {
        return Ok(numbers.into());
    };
    let result = Compute::contiguous(call, numbers.dtype, &shape);
    let reshaped = KernelInput::from(numbers).view(|_| Layout::contiguous(&shape));
    Ok(result.copy_from(call, reshaped)?.into())
}

/// The arguments of `linspace` and `logspace`.
struct Span {
    start: Scalar,
    end: Scalar,
    steps: usize,
    dtype: DType,
}

impl Span {
    fn of(call: &Call) -> Result<Self> {
        let bound = |name| {
            // No gradient goes to a bound, even if it requires one.
            let tensor = call.optional::<&Tensor>(name).filter(|tensor| tensor.rank() == 0);
            let number = call.optional(name).or_else(|| tensor?.initialized_at(&[]));
            number.ok_or_else(|| error!(Runtime, "`{name}` must be a number or a 0-dim tensor"))
        };
        let start = bound("start")?;
        let end = bound("end")?;
        let steps: i64 = call.get("steps");
        ensure!(steps >= 0, Runtime, "the number of steps, {steps}, is negative");
        let kind = start.category().max(end.category()).max(Category::Float);
        let dtype = result_dtype(call, call.default_for(kind));
        let fits = kind != Category::Complex || dtype.is_complex();
        ensure!(fits, Runtime, "complex bounds need a complex dtype, not {dtype}");
        ensure!(dtype != DType::Bool || steps < 2, NotImplemented, "bools cannot be spaced evenly");
        call.check_dtype(dtype)?;
        if steps > 2 {
            call.follow(|rules| &rules.linspace);
        }
        Ok(Self { start, end, steps: steps as usize, dtype })
    }

    /// The numbers, computed in `precision`. Each half counts from its own end, to hit both.
    fn numbers(&self, precision: DType) -> Result<KernelInput> {
        let numbers = Compute::temporary(precision, Layout::contiguous(&[self.steps]));
        let number = |value: Scalar| KernelInput::scalar(value, precision);
        let copy = Kernel::Copy(FloatToInt::X86);
        if self.steps < 2 {
            return Ok(numbers.launch_aligned(copy, precision, vec![number(self.start)])?.into());
        }
        let start = dtypes::checked(self.start, self.dtype)?;
        let end = dtypes::checked(self.end, self.dtype)?;
        let rounded = |value| Scalar::Complex(value).cast(precision).to_complex();
        let intervals = rounded(((self.steps - 1) as f64).into()).re;
        let step = rounded(rounded(end.to_complex() - start.to_complex()) / intervals);

        let (first, second) = (self.steps / 2, self.steps.div_ceil(2));
        let halves = [(0, first, start, 0), (first, second, end, 1 - second as i64)];
        let add_half = |numbers: Compute, (at, len, origin, first_count)| {
            let (step, counts) = (number(Scalar::Complex(step)), counting(first_count, 1, len));
            let half = Compute::temporary(precision, Layout::contiguous(&[len]));
            let half =
                half.map(Function::AddScaled, precision, vec![number(origin), step, counts])?;
            let region = shape::narrow(&numbers.layout, 0, at, len);
            Ok(numbers.launch_on(region, copy.clone(), precision, vec![half.into()]))
        };
        halves.into_iter().try_fold(numbers, add_half).map(KernelInput::from)
    }

    fn result(&self, call: &Call, numbers: KernelInput) -> Result<Plan> {
        let result = Compute::contiguous(call, self.dtype, &[self.steps]);
        shaped_as_out(call, result.copy_from(call, numbers)?)
    }
}

fn linspace(call: &Call) -> Result<Plan> {
    let span = Span::of(call)?;
    let precision =
        if span.dtype.is_integral() { DType::Float64 } else { dtypes::opmath(span.dtype) };
    span.result(call, span.numbers(precision)?)
}

fn logspace(call: &Call) -> Result<Plan> {
    let span = Span::of(call)?;
    let precision = if span.dtype.is_complex() { span.dtype } else { DType::Float64 };
    let operands = vec![KernelInput::scalar(call.get("base"), precision), span.numbers(precision)?];
    // Unlike a cast, it goes to 16 bits through float32.
    let kept = if span.dtype.is_half() { DType::Float32 } else { precision };
    let powers = Compute::temporary(kept, Layout::contiguous(&[span.steps]));
    span.result(call, powers.map(Function::Pow, precision, operands)?.into())
}
