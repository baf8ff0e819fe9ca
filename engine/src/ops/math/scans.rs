//! Ops that work along one dim and keep its size.

use tsr_kernels::{Kernel, Running, ScanOrder};

use super::reductions::{input_in, total_dtype};
use super::rows::Rows;
use crate::device::rules::{Scanning, details};
use crate::dtypes::DTypes;
use crate::layout::shape::{dim_last, wrap_dim};
use crate::op::Form::{Function, InPlace, Method, Out};
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, Cast, Namespace, NeededLayout, Op, Reads};
use crate::ops::derivatives::scans;
use crate::{Context, DType, Result, Tensor, Value, args, op};

const RUNNING: &[&str] = &["input: Tensor, dim: int, *, dtype: dtype = None"];
const WITH_PLACES: &[&str] = &["input: Tensor, dim: int, *, out: Tensors = None"];
const NORMALIZING: &[&str] = &["input: Tensor, dim: int, dtype: dtype = None"];
const WITH_IMPLICIT_DIM: &[&str] =
    &["input: Tensor, dim: int = None, _stacklevel: int = 3, dtype: dtype = None"];

const fn softmax_op(name: &'static str, log: bool) -> Op {
    let op = if log {
        Op::planned(name, NORMALIZING, |call| softmax(call, true))
            .grad_fn("LogSoftmaxBackward0")
            .derivative(|d| scans::softmax(d, d.wrap(softmax_dim(d.call())), true))
            .help("The logarithm of softmax, without overflow.")
    } else {
        Op::planned(name, NORMALIZING, |call| softmax(call, false))
            .grad_fn("SoftmaxBackward0")
            .derivative(|d| scans::softmax(d, d.wrap(softmax_dim(d.call())), false))
            .help("exp(x), scaled to add up to 1 along a dim.")
    };
    op.forms(&[Function, Method, Out])
        .needs_layout(NeededLayout::Contiguous)
        .dtypes(DTypes::FLOATS)
        .reads(Reads::InputFirst)
        .autocast_cuda(Cast::Float32)
}

pub(super) static OPS: &[Op] = &[
    Op::planned("cumsum", RUNNING, |call| scan(call, Running::Sum))
        .forms(&[Function, Method, InPlace, Out])
        .dtypes(DTypes::NUMBERS)
        .grad_fn("CumsumBackward0")
        .derivative(scans::cumsum)
        .autocast_cuda(Cast::Float32)
        .aten("cumsum cumsum.out cumsum_")
        .help("Cumulative sums along a dim."),
    Op::planned("cumprod", RUNNING, |call| scan(call, Running::Product))
        .forms(&[Function, Method, InPlace, Out])
        .dtypes(DTypes::NUMBERS)
        .grad_fn("CumprodBackward0")
        .derivative(scans::cumprod)
        .autocast_cuda(Cast::Float32)
        .aten("cumprod cumprod.out cumprod_")
        .help("Running products along a dim."),
    Op::planned("logcumsumexp", &["input: Tensor, dim: int"], |call| {
        scan(call, Running::LogSumExp)
    })
    .forms(&[Function, Method, Out])
    .dtypes(DTypes::INEXACT)
    .reads(Reads::InputFirst)
    .grad_fn("LogcumsumexpBackward0")
    .derivative(scans::logcumsumexp)
    .aten("logcumsumexp logcumsumexp.out")
    .help("log(cumsum(exp(x))), without overflow."),
    Op::composite("cummax", WITH_PLACES, |cx, call| running_extreme(cx, call, true))
        .forms(&[Function, Method, Out])
        .dtypes(DTypes::REAL)
        .reads(Reads::InputFirst)
        .grad_fn("CummaxBackward0")
        .saves(|_, _| &["input"])
        .aten("cummax cummax.out")
        .help("The greatest element so far along a dim, and its last index."),
    Op::composite("cummin", WITH_PLACES, |cx, call| running_extreme(cx, call, false))
        .forms(&[Function, Method, Out])
        .dtypes(DTypes::REAL)
        .reads(Reads::InputFirst)
        .grad_fn("CumminBackward0")
        .saves(|_, _| &["input"])
        .aten("cummin cummin.out")
        .help("The least element so far along a dim, and its last index."),
    Op::composite("softmin", WITH_IMPLICIT_DIM, softmin)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast(Cast::Steps)
        .help("The softmax of -x."),
    softmax_op("softmax", false).aten("softmax.int softmax.int_out"),
    softmax_op("log_softmax", true).aten("log_softmax.int log_softmax.int_out"),
    softmax_op("softmax", false)
        .overloads(WITH_IMPLICIT_DIM)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .key("functional_softmax"),
    softmax_op("log_softmax", true)
        .overloads(WITH_IMPLICIT_DIM)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .key("functional_log_softmax"),
];

fn along(call: &Call, dim: usize, kernel: Kernel, accumulator: DType, dtype: DType) -> Plan {
    call.follow_cpu_format();
    let result = Compute::contiguous(call, dtype, &call.input().shape());
    let region = dim_last(&result.layout, dim);
    let rows = input_in(call, dtype).view(|layout| dim_last(layout, dim));
    result.launch_on(region, kernel, accumulator, vec![rows]).into()
}

fn scan(call: &Call, running: Running) -> Result<Plan> {
    let input = call.input();
    if running == Running::LogSumExp {
        call.check_dtype(input.dtype())?;
        call.check_out_is(input.dtype())?;
        call.follow(|rules| &rules.logcumsumexp);
    }
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    // With nothing to add up, PyTorch takes bools too.
    let is_trivial = input.rank() == 0 || input.numel() == 0;
    if is_trivial
        && call.optional("dtype").or(call.target().map(Tensor::dtype)) == Some(DType::Bool)
    {
        let result = Compute::contiguous(call, DType::Bool, &input.shape());
        return Ok(result.copy_from(call, input.into())?.into());
    }
    let dtype = total_dtype(call)?;
    // PyTorch copies a lone number. Times 1 + 0j, an infinite part would give NaN.
    if input.rank() == 0 && dtype.is_complex() {
        return Ok(Compute::contiguous(call, dtype, &[]).copy_from(call, input.into())?.into());
    }
    let accumulator = call.accumulator(dtype, |rules| &rules.scan)?;
    let len = input.shape().get(dim).copied().unwrap_or(1).max(1);
    let rows = input.numel() / len;

    let scanning = if dtype.is_integral() {
        Scanning::Sequential
    } else {
        call.rule(|rules| &rules.scan_order)?
    };
    let order = match scanning {
        Scanning::Blocks if rows == 1 || dim + 1 == input.rank() => {
            if rows == 1 {
                call.cite(&details::SINGLE_ROW_SCAN);
            }
            ScanOrder::Tree { chunk: 2 * threads_per_row(rows, len) }
        }
        Scanning::Sequential | Scanning::Blocks => ScanOrder::Sequential,
        Scanning::Tree => ScanOrder::Tree { chunk: len },
    };
    Ok(along(call, dim, Kernel::Scan { running, order }, accumulator, dtype))
}

/// A GPU block of 512 threads takes roughly the proportions of the matrix.
fn threads_per_row(rows: usize, len: usize) -> usize {
    let bits = |count: usize| count.next_power_of_two().ilog2();
    1 << ((9 + bits(len)).saturating_sub(bits(rows)) / 2).clamp(4, 9)
}

fn running_extreme(cx: &mut Context, call: &Call, greatest: bool) -> Result<Value> {
    let rows = Rows::of_input(call)?;
    // With nothing to compare, PyTorch takes any dtype.
    if rows.tensor.rank() > 0 && rows.tensor.numel() > 0 {
        call.check_dtype(rows.tensor.dtype())?;
    }
    let kernel =
        Kernel::Scan { running: Running::ArgExtreme { greatest }, order: ScanOrder::Sequential };
    let places = rows.places(cx, kernel, rows.shortened(rows.len))?;
    rows.deliver(cx, places)
}

fn softmax_dim(call: &Call) -> i64 {
    call.optional("dim").unwrap_or(if matches!(call.input().rank(), 0 | 1 | 3) { 0 } else { 1 })
}

fn warn_of_implicit_dim(call: &Call) {
    if call.optional::<i64>("dim").is_none() {
        let (op, dim) = (call.entry, softmax_dim(call));
        call.warn(format!("{op} has no `dim`, and takes dim {dim} for a tensor of this rank"));
    }
}

fn softmin(cx: &mut Context, call: &Call) -> Result<Value> {
    warn_of_implicit_dim(call);
    let negated = cx.invoke(op!(neg), args![call.input()])?;
    cx.invoke(op!(softmax), args![negated, softmax_dim(call), call.value("dtype")])
}

fn softmax(call: &Call, log: bool) -> Result<Plan> {
    let input = call.input();
    warn_of_implicit_dim(call);
    let dim = wrap_dim(softmax_dim(call), call.input().rank())?;
    let dtype = call.optional("dtype").unwrap_or(input.dtype());
    call.check_out_is(dtype)?;
    if input.numel() == 0 {
        return Ok(Compute::contiguous(call, dtype, &input.shape()).into());
    }
    call.check_dtype(dtype)?;
    let accumulator = call.accumulator(dtype, |rules| &rules.softmax)?;
    let is_by_row = log && dim + 1 >= input.rank();
    let steps = if is_by_row { call.half_steps(dtype)? } else { None };
    Ok(along(call, dim, Kernel::Softmax { log, steps }, accumulator, dtype))
}
