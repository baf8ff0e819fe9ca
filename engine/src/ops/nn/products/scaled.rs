//! `beta * input + alpha * product`, for each kind of product.

use tsr_kernels::Function;

use super::{check_ranks, product};
use crate::error::ensure;
use crate::layout::{shape, strides};
use crate::op::Form::{self, InPlace, Method, Out};
use crate::op::plan::{Compute, KernelInput};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op, OverlapCheck};
use crate::ops::derivatives::products;
use crate::ops::operands::is_one;
use crate::{Category, Context, DType, Layout, Result, Scalar, Tensor, Value, args, dtypes, op};

const FORMS: &[Form] = &[Form::Function, Method, InPlace, Out];
const BATCHES: &[&str] =
    &["input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: number = 1, alpha: number = 1"];

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "addmm",
        &["input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: number = 1, alpha: number = 1"],
        |cx, call| of_ranks(cx, call, ["mat1", "mat2"], [2, 2]),
    )
    .forms(FORMS)
    .grad_fn("AddmmBackward0")
    .derivative(|d| products::product(d, ["mat1", "mat2"]))
    .autocast(Cast::Lower)
    .autocasts_backward()
    .overlap_check(OverlapCheck::Input)
    .aten("addmm addmm.out addmm_")
    .help("beta * input + alpha * (mat1 @ mat2). With beta=0, input is not read."),
    Op::composite(
        "addmv",
        &["input: Tensor, mat: Tensor, vec: Tensor, *, beta: number = 1, alpha: number = 1"],
        |cx, call| of_ranks(cx, call, ["mat", "vec"], [2, 1]),
    )
    .forms(FORMS)
    .grad_fn("AddmvBackward0")
    .derivative(|d| products::product(d, ["mat", "vec"]))
    .autocast_cuda(Cast::Lower)
    .autocasts_backward()
    .overlap_check(OverlapCheck::Input)
    .aten("addmv addmv.out addmv_")
    .help("beta * input + alpha * (mat @ vec). With beta=0, input is not read."),
    Op::composite("baddbmm", BATCHES, |cx, call| of_ranks(cx, call, ["batch1", "batch2"], [3, 3]))
        .forms(FORMS)
        .grad_fn("BaddbmmBackward0")
        .derivative(|d| products::product(d, ["batch1", "batch2"]))
        .autocast(Cast::Lower)
        .autocasts_backward()
        .overlap_check(OverlapCheck::Target)
        .aten("baddbmm baddbmm.out baddbmm_")
        .help("addmm for each matrix of a batch."),
    Op::composite("addbmm", BATCHES, addbmm)
        .forms(FORMS)
        .grad_fn("AddbmmBackward0")
        .derivative(|d| products::product(d, ["batch1", "batch2"]))
        .autocast(Cast::Lower)
        .autocasts_backward()
        .overlap_check(OverlapCheck::Input)
        .aten("addbmm addbmm.out addbmm_")
        .help("beta * input + alpha * the sum of a batch of matrix products."),
    Op::composite(
        "addr",
        &["input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: number = 1, alpha: number = 1"],
        addr,
    )
    .forms(FORMS)
    .grad_fn("AddrBackward0")
    .saves(|_, wrt| match wrt {
        "vec1" => &["vec2"],
        "vec2" => &["vec1"],
        _ => &[],
    })
    .autocast_cuda(Cast::Lower)
    .aten("addr addr.out addr_")
    .help("beta * input + alpha * outer(vec1, vec2). With beta=0, input is not read."),
];

fn of_ranks(cx: &mut Context, call: &Call, names: [&str; 2], ranks: [usize; 2]) -> Result<Value> {
    let factors: [&Tensor; 2] = names.map(|name| call.get(name));
    // For a batch of results, PyTorch asks for the sizes before it looks at the ranks.
    let lacks_dim = ranks == [3, 3] && (factors[0].rank() < 2 || factors[1].rank() < 3);
    ensure!(!lacks_dim, Index, "{} takes batches of matrices, which have 3 dims", call.entry);
    check_ranks(call, factors, ranks)?;
    let (alpha, beta) = (call.get("alpha"), call.get("beta"));
    let compute = scaled_sum(call, call.input(), factors, alpha, beta)?;
    let is_special = |value: Scalar| !value.to_complex().is_finite();
    if !beta.is_nonzero()
        && call.consult(|rules| &rules.ignored_nonfinite).is_none()
        && cx.initialized_elements(call.input())?.any(is_special)
    {
        call.verdict(|rules| &rules.ignored_nonfinite)?;
    }

    // PyTorch starts by copying the addend to `out`, even if that erases a factor.
    if let Some(out) = call.optional::<&Tensor>("out")
        && beta.is_nonzero()
        && out.shape() == compute.layout.shape
        && factors.iter().any(|factor| factor.evidently_overlaps(out))
    {
        cx.invoke(op!(copy_), args![out, call.input()])?;
    }
    Ok(cx.evaluate(call, &compute)?.into())
}

/// The scaling and the addition are done in the accumulator, so the result is rounded once.
fn scaled_sum(
    call: &Call,
    addend: &Tensor,
    [left, right]: [&Tensor; 2],
    alpha: Scalar,
    beta: Scalar,
) -> Result<Compute> {
    let dtype = left.dtype();
    ensure!(addend.dtype() == dtype, Runtime, "the input is {}, not {dtype}", addend.dtype());
    let mut total = product(call, left, right, None)?;
    let (layout, wide) = (total.layout.clone(), total.launches[0].dtype);
    let addend = KernelInput::from(addend).broadcast_to(&layout.shape)?;
    total.dtype = wide;

    // A factor of zero hides its operand, NaN and all, except in the loop for small batches.
    let scaled = |operand: KernelInput, factor: Scalar, zero_hides: bool| -> Result<KernelInput> {
        let factor = dtypes::checked(factor, wide)?;
        if is_one(factor) {
            return Ok(operand);
        }
        let constant = KernelInput::scalar(factor, wide);
        if zero_hides && !factor.is_nonzero() {
            return Ok(constant);
        }
        let result = Compute::temporary(wide, layout.clone());
        Ok(result.map(Function::Mul, wide, vec![operand, constant])?.into())
    };
    let is_small_batch = match (&left.shape()[..], &right.shape()[..]) {
        (&[_, rows, depth], &[_, _, columns]) => rows.saturating_mul(depth * columns) < 400,
        _ => false,
    };
    let terms = vec![scaled(total.into(), alpha, !is_small_batch)?, scaled(addend, beta, true)?];
    Compute::new(call, dtype, layout).map(Function::Add, wide, terms)
}

/// One addmm after another, each of which rounds.
fn addbmm(cx: &mut Context, call: &Call) -> Result<Value> {
    let batches: [&Tensor; 2] = [call.get("batch1"), call.get("batch2")];
    check_ranks(call, batches, [3, 3])?;
    let [left, right] = batches.map(Tensor::shape);
    let (mut total, mut beta) = (call.input().clone(), call.get("beta"));
    for nth in 0..left[0].max(1) {
        let mut matrix = |batch: &Tensor, empty: [usize; 2]| match left[0] {
            0 => cx.invoke_tensor(op!(reshape), args![batch, empty.to_vec()]),
            _ => cx.invoke_tensor(op!(select), args![batch, 0, nth]),
        };
        let factors = [matrix(batches[0], [left[1], 0])?, matrix(batches[1], [0, right[2]])?];
        let sum = scaled_sum(call, &total, factors.each_ref(), call.get("alpha"), beta)?;
        (total, beta) = (cx.evaluate(call, &sum)?, Scalar::Int(1));
    }
    // PyTorch grows an input that was broadcast, where other in-place ops refuse it.
    if call.is_in_place() && call.input().shape() != total.shape() {
        cx.invoke(op!(resize_as_), args![call.input(), &total])?;
    }
    Ok(total.into())
}

fn addr(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let column: &Tensor = call.get("vec1");
    let row: &Tensor = call.get("vec2");
    check_ranks(call, [column, row], [1, 1])?;
    let shape = [column.numel(), row.numel()];
    let dtype = [column, row].map(Tensor::dtype).into_iter().fold(input.dtype(), dtypes::promote);
    let factor = |name: &str| {
        let factor: Scalar = call.get(name);
        let fits = match factor.category() {
            Category::Bool => dtype == DType::Bool,
            category => category <= dtype.category().max(Category::Integer),
        };
        ensure!(fits, Runtime, "`{name}` is of the wrong kind for a result of {dtype}");
        dtypes::checked(factor, dtype)
    };
    let (alpha, beta) = (factor("alpha")?, factor("beta")?);

    let column = Term::of(column).to(dtype).with(op!(unsqueeze), args![1]);
    let outer = column * Term::of(alpha) * Term::of(row).to(dtype);
    let sum = outer.plus(beta.is_nonzero().then(|| Term::of(input).to(dtype) * Term::of(beta)));
    let addend = shape::broadcast_to(&input.layout(), &shape)?;
    let layout = Layout::dense(&shape, strides::nesting(&shape, &[&addend]));
    sum.finish(cx, call, dtype, layout)
}
