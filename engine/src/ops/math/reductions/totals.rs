//! Sums, means and products.

use tsr_kernels::{FloatToInt, Fold, Function as F, Kernel};

use super::reduction::{Reduction, layout_of_terms, widened};
use super::{FORMS, OVER_DIMS, input_in, total_dtype};
use crate::device::rules::{Accumulator, Pick, Reducing};
use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, Cast, Op, OverlapCheck};
use crate::ops::derivatives::reductions;
use crate::{Context, DType, Layout, Result, Scalar, Tensor, Value, args, op};

const TYPED: &[&str] = &[
    "input: Tensor, *, dtype: dtype = None, out: never = None",
    "input: Tensor, dim: ints|None, keepdim: bool = False, *, dtype: dtype = None",
];
const OPTIONAL_DIMS: &[&str] =
    &["input: Tensor, dim: ints = None, keepdim: bool = False, *, dtype: dtype = None"];

pub(in crate::ops::math) static OPS: &[Op] = &[
    Op::planned("sum", TYPED, sum)
        .forms(FORMS)
        .grad_fn("SumBackward0")
        .derivative(reductions::sum)
        .autocast_cuda(Cast::Float32)
        .overlap_check(OverlapCheck::Target)
        .aten("sum.dim_IntList sum sum.IntList_out")
        .help("Adds up elements. Integers and bools add up to int64."),
    Op::planned(
        "mean",
        &[
            "input: Tensor, *, dtype: dtype = None",
            "input: Tensor, dim: ints|None, keepdim: bool = False, *, dtype: dtype = None",
        ],
        mean,
    )
    .forms(FORMS)
    .dtypes(DTypes::INEXACT)
    .grad_fn("MeanBackward0")
    .derivative(reductions::mean)
    .overlap_check(OverlapCheck::Target)
    .aten("mean mean.dim mean.out mean.dtype_out")
    .help("The average."),
    Op::planned(
        "prod",
        &[
            "input: Tensor, *, dtype: dtype = None, out: never = None",
            "input: Tensor, dim: int, keepdim: bool = False, *, dtype: dtype = None",
        ],
        prod,
    )
    .forms(FORMS)
    .grad_fn("ProdBackward0")
    .derivative(reductions::prod)
    .autocast(Cast::Float32)
    .overlap_check(OverlapCheck::Target)
    .aten("prod prod.dim_int prod.int_out")
    .help("Multiplies elements together."),
    Op::planned("nansum", OPTIONAL_DIMS, nansum)
        .forms(FORMS)
        .dtypes(DTypes::REAL)
        .grad_fn("NansumBackward0")
        .derivative(|d| reductions::sum(d) * d.input().and(op!(eq), d.input()))
        .overlap_check(OverlapCheck::Target)
        .aten("nansum nansum.out")
        .help("sum, ignoring NaN."),
    Op::composite("nanmean", OPTIONAL_DIMS, nanmean)
        .forms(FORMS)
        .dtypes(DTypes::FLOATS)
        .overlap_check(OverlapCheck::Target)
        .aten("nanmean nanmean.out")
        .help("mean, ignoring NaN."),
    Op::planned("count_nonzero", &["input: Tensor, dim: ints = None"], count_nonzero)
        .aten("count_nonzero count_nonzero.dim_IntList")
        .help("How many elements are not zero."),
    Op::planned("trace", &["input: Tensor"], trace)
        .dtypes(DTypes::NUMBERS)
        .grad_fn("TraceBackward0")
        .derivative(reductions::trace)
        .autocast_cpu(Cast::Float32)
        .aten("trace")
        .help("The sum of the diagonal of a matrix."),
    Op::planned("all", OVER_DIMS, |call| quantify(call, Fold::Product))
        .forms(FORMS)
        .overlap_check(OverlapCheck::Target)
        .aten("all all.dim all.dims all.out all.dims_out all.all_out")
        .help("Whether no element is zero."),
    Op::planned("any", OVER_DIMS, |call| quantify(call, Fold::Sum))
        .forms(FORMS)
        .overlap_check(OverlapCheck::Target)
        .aten("any any.dim any.dims any.out any.dims_out any.all_out")
        .help("Whether some element is not zero."),
    Op::composite("logsumexp", &["input: Tensor, dim: ints, keepdim: bool = False"], logsumexp)
        .forms(FORMS)
        .grad_fn("LogsumexpBackward0")
        .derivative(reductions::logsumexp)
        .autocast_cuda(Cast::Float32)
        .overlap_check(OverlapCheck::Target)
        .aten("logsumexp logsumexp.out")
        .help("log(sum(exp(x))), without overflow."),
];

fn name_grad_fn_over_dims(call: &Call, name: &'static str) {
    if !matches!(call.value("dim"), Value::None) {
        call.grad_fn.set(Some(name));
    }
}

/// Folds `input` to `dtype`, in the accumulator that the device's rule gives.
fn total(
    call: &Call,
    input: KernelInput,
    fold: Fold,
    dtype: DType,
    rule: Pick<Accumulator>,
) -> Result<Plan> {
    let accumulator = call.accumulator(dtype, rule)?;
    Ok(Reduction::new(call, input)?.accumulate(fold, accumulator, dtype)?.into())
}

fn sum(call: &Call) -> Result<Plan> {
    name_grad_fn_over_dims(call, "SumBackward1");
    let dtype = total_dtype(call)?;
    total(call, widened(call, call.input().into(), dtype), Fold::Sum, dtype, |rules| &rules.sum)
}

fn mean(call: &Call) -> Result<Plan> {
    name_grad_fn_over_dims(call, "MeanBackward1");
    let dtype = call.optional("dtype").unwrap_or(call.input().dtype());
    call.check_dtype(dtype)?;
    Ok(average(call, dtype)?.into())
}

pub(super) fn average(call: &Call, dtype: DType) -> Result<Compute> {
    let accumulator = call.accumulator(dtype, |rules| &rules.sum)?;
    let reduction = Reduction::new(call, widened(call, call.input().into(), dtype))?;
    let ratio = |above: usize, below: usize| match accumulator.to_real() {
        DType::Float64 => above as f64 / below as f64,
        _ => f64::from(above as f32 / below as f32),
    };
    let factor = if call.rule(|rules| &rules.mean_by_reciprocal)? {
        Some(ratio(reduction.outputs(), call.input().numel()))
    } else {
        dtype.is_complex().then(|| ratio(1, reduction.row_len()))
    };
    reduction.accumulate(Fold::Mean { factor }, accumulator, dtype)
}

fn prod(call: &Call) -> Result<Plan> {
    name_grad_fn_over_dims(call, "ProdBackward1");
    let dtype = total_dtype(call)?;
    total(call, widened(call, call.input().into(), dtype), Fold::Product, dtype, |rules| {
        &rules.product
    })
}

fn nansum(call: &Call) -> Result<Plan> {
    let mut input = KernelInput::from(call.input());
    call.check_dtype(input.dtype)?;
    if input.dtype.is_float() {
        let zeroing =
            F::ReplaceNonFinite { nan: 0.0, positive: f64::INFINITY, negative: f64::NEG_INFINITY };
        let numbers = Compute::temporary(input.dtype, layout_of_terms(call, &input.layout));
        input = numbers.map(zeroing, dtypes::opmath(input.dtype), vec![input])?.into();
    } else if input.dtype.is_complex() {
        // A number with one NaN part is left out whole.
        let (dtype, layout) = (input.dtype, layout_of_terms(call, &input.layout));
        let is_nan = Compute::temporary(DType::Bool, layout.clone());
        let is_nan = is_nan.map(F::IsNan, dtype, vec![call.input().into()])?;
        let choices = vec![is_nan.into(), KernelInput::scalar(Scalar::Int(0), dtype), input];
        input = Compute::temporary(dtype, layout).map(F::Select, dtype, choices)?.into();
    }
    let dtype = total_dtype(call)?;
    let accumulator = call.accumulator(dtype, |rules| &rules.sum)?;
    // Unlike sum, it loads no more 16-bit floats at a time than 32-bit ones.
    let terms = Reduction::new(call, widened(call, input, dtype))?.loading(dtypes::opmath(dtype));
    Ok(terms.accumulate(Fold::Sum, accumulator, dtype)?.into())
}

fn nanmean(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let dim = call.value("dim");
    let keepdim = call.value("keepdim");
    call.check_dtype(input.dtype())?;
    let dtype = total_dtype(call)?;
    let total = cx.invoke(op!(nansum), args![input, dim, keepdim; dtype = dtype])?;
    let is_number = cx.invoke(op!(eq), args![input, input])?;
    let count = cx.invoke(op!(sum), args![is_number, dim, keepdim])?;
    cx.invoke(op!(div), args![total, count])
}

fn count_nonzero(call: &Call) -> Result<Plan> {
    let truths = Reduction::new(call, input_in(call, DType::Bool))?;
    Ok(truths.in_index_order(Fold::Sum, DType::Int64, DType::Int64).into())
}

fn trace(call: &Call) -> Result<Plan> {
    let input = call.input();
    call.check_dtype(input.dtype())?;
    ensure!(input.rank() == 2, Runtime, "trace needs 2 dims, not {}", input.rank());
    let diagonal = KernelInput::from(input).view(|matrix| {
        let len = matrix.shape[0].min(matrix.shape[1]);
        let stride = matrix.strides[0].saturating_add(matrix.strides[1]);
        Layout::from_dims([(len, stride)], matrix.offset)
    });
    let dtype = total_dtype(call)?;
    if dtype.is_integral()
        || !matches!(call.rule(|rules| &rules.reduction_order)?, Reducing::Cascade { .. })
    {
        return total(call, diagonal, Fold::Sum, dtype, |rules| &rules.trace);
    }
    // A device that sums by cascade has a plain loop for the trace. The others call `sum`.
    let accumulator = call.accumulator(dtype, |rules| &rules.trace)?;
    Ok(Reduction::new(call, diagonal)?.in_index_order(Fold::Sum, accumulator, dtype).into())
}

fn quantify(call: &Call, fold: Fold) -> Result<Plan> {
    let mut truths = Reduction::new(call, input_in(call, DType::Bool))?;
    if matches!(call.value("dim"), Value::List(dims) if dims.is_empty()) {
        truths = truths.over_no_dims();
    }
    let truths = truths.in_index_order(fold, DType::Int64, DType::Bool);
    let dtype = call.target().map(Tensor::dtype).unwrap_or(call.input().dtype());
    if dtype != DType::UInt8 {
        call.check_out_is(DType::Bool)?;
        return Ok(truths.into());
    }
    let bytes = Compute::new(call, DType::UInt8, truths.layout.clone());
    Ok(bytes.launch(Kernel::Copy(FloatToInt::X86), DType::UInt8, vec![truths.into()]).into())
}

/// Each step rounds to the tensor's dtype, as in PyTorch.
fn logsumexp(cx: &mut Context, call: &Call) -> Result<Value> {
    let (dim, keepdim) = (call.value("dim"), call.value("keepdim"));
    let names_none = dim.items().is_some_and(|dims| dims.is_empty());
    let is_clear = !names_none || call.get("keepdim") || call.input().rank() == 0;
    ensure!(is_clear, Runtime, "logsumexp needs a dim");
    let input = if call.input().dtype().is_integral() {
        cx.invoke_tensor(op!(to), args![call.input(), call.default_float()])?
    } else {
        call.input().clone()
    };
    let real = cx.invoke(op!(to), args![&input, input.dtype().to_real()])?;
    let peak =
        cx.invoke(if input.numel() == 0 { op!(sum) } else { op!(amax) }, args![real, dim, true])?;
    let infinite = cx.invoke(op!(isinf), args![&peak])?;
    let peak = cx.invoke(op!(masked_fill), args![peak, infinite, Scalar::Int(0)])?;
    let shifted = cx.invoke(op!(sub), args![input, &peak])?;
    let exponentials = cx.invoke(op!(exp), args![shifted])?;
    let total = cx.invoke_tensor(op!(sum), args![exponentials, dim, keepdim])?;
    let peak = cx.invoke(op!(reshape), args![peak, total.shape()])?;
    let log = cx.invoke(op!(log), args![total])?;
    cx.invoke(op!(add_), args![log, peak])
}
