//! Norms of vectors and matrices.

use tsr_kernels::{Fold, Function as F, Kernel, Order, Routine, Vectors};

use super::FORMS;
use super::reduction::{Reduction, layout_of_terms, widened};
use crate::autograd::Backward;
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure};
use crate::layout::shape::wrap_dims;
use crate::op::Form::{Function, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::term::Term;
use crate::op::{Call, Cast, HostOperands, Namespace, Op, OverlapCheck};
use crate::ops::derivatives::reductions;
use crate::{Context, Dims, Entry, Layout, Result, Value, args, op};

pub(in crate::ops::math) static OPS: &[Op] = &[
    Op::planned(
        "norm",
        &["input: Tensor, p: float|str|None = 'fro', dim: ints = None, \
            keepdim: bool = False, out: Tensor = None, dtype: dtype = None"],
        norm,
    )
    .forms(FORMS)
    .dtypes(DTypes::INEXACT)
    .grad_fn("LinalgVectorNormBackward0")
    .complex_derivative(norm_gradient)
    .autocast_cuda(Cast::Float32)
    .overlap_check(OverlapCheck::Target)
    .aten(
        "norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype norm.dtype_out norm.out \
             norm.ScalarOpt_dtype norm.ScalarOpt_dtype_out norm.Scalar_out",
    )
    .help("The p-norm of the elements as one vector."),
    Op::planned(
        "vector_norm",
        &["input: Tensor, ord: float = 2, dim: ints = None, keepdim: bool = False, *, \
            dtype: dtype = None"],
        |call| vector_norm(call, call.get("ord")),
    )
    .forms(&[Function, Out])
    .namespaces(&[Namespace::LINALG])
    .dtypes(DTypes::INEXACT)
    .grad_fn("LinalgVectorNormBackward0")
    .complex_derivative(reductions::norm)
    .autocast_cuda(Cast::Float32)
    .overlap_check(OverlapCheck::Target)
    .aten("linalg_vector_norm linalg_vector_norm.out")
    .help("The norm of the elements as one vector."),
    Op::composite(
        "matrix_norm",
        &["input: Tensor, ord: float|str = 'fro', dim: Size = None, \
            keepdim: bool = False, *, dtype: dtype = None"],
        |cx, call| matrix_norm(cx, call, &call.optional("dim").unwrap_or(vec![-2, -1])),
    )
    .forms(&[Function, Out])
    .namespaces(&[Namespace::LINALG])
    .autocast_cuda(Cast::Float32)
    .overlap_check(OverlapCheck::Target)
    .aten("linalg_matrix_norm linalg_matrix_norm.str_ord linalg_matrix_norm.out")
    .help("The Frobenius or nuclear norm, or an extreme singular value, column or row."),
    Op::composite(
        "norm",
        &["input: Tensor, ord: float|str = None, dim: ints = None, \
            keepdim: bool = False, *, dtype: dtype = None"],
        norm_by_rank,
    )
    .forms(&[Function, Out])
    .namespaces(&[Namespace::LINALG])
    .key("linalg_norm")
    .autocast_cuda(Cast::Float32)
    .overlap_check(OverlapCheck::Target)
    .aten("linalg_norm linalg_norm.ord_str linalg_norm.out linalg_norm.ord_str_out")
    .help("vector_norm over one dim, and matrix_norm over two."),
    Op::composite("dist", &["input: Tensor, other: Tensor, p: float = 2"], dist)
        .host_operands(HostOperands::Scalars)
        .grad_fn("DistBackward0")
        .saves(|_, _| &["input", "other", "result"])
        .autocast_cuda(Cast::Float32)
        .aten("dist")
        .help("The p-norm of input - other."),
];

fn norm(call: &Call) -> Result<Plan> {
    if call.input().dtype().is_complex() || call.optional("p").is_some_and(f64::is_infinite) {
        call.verdict(|rules| &rules.unusual_norm)?;
    }
    match call.optional("p") {
        None => vector_norm(call, call.optional("p").unwrap_or(2.0)),
        Some("fro") => {
            let dims = call.optional::<Vec<i64>>("dim").map_or(0, |dims| dims.len());
            ensure!(dims <= 2, Runtime, "the Frobenius norm takes at most 2 dims, not {dims}");
            vector_norm(call, 2.0)
        }
        Some("nuc") => nuclear_norm(call),
        Some(other) => bail!(Runtime, "'{other}' names no norm"),
    }
}

/// The order that brings the two dims of the call's matrices last.
fn matrices_last(call: &Call) -> Result<Dims> {
    let rank = call.input().rank();
    let dims = call.optional("dim").unwrap_or_else(|| Vec::from_iter(0..rank as i64));
    ensure!(rank >= 2 && dims.len() == 2, Runtime, "a matrix norm takes 2 dims");
    Ok(batch_then(&wrap_dims(&dims, rank)?, rank))
}

fn batch_then(dims: &[usize], rank: usize) -> Dims {
    (0..rank).filter(|dim| !dims.contains(dim)).chain(dims.iter().copied()).collect()
}

fn nuclear_norm(call: &Call) -> Result<Plan> {
    let (input, order) = (call.input(), matrices_last(call)?);
    let dtype = call.optional("dtype").unwrap_or(input.dtype());
    call.check_dtype(input.dtype())?;
    ensure!(!dtype.is_half(), NotImplemented, "the nuclear norm does not take {dtype}");
    call.grad_fn.set(Some(if call.get("keepdim") { "PermuteBackward0" } else { "SumBackward1" }));
    let matrices = KernelInput::from(input).view(|layout| layout.select_dims(order.clone()));
    let [ref batch @ .., rows, columns] = matrices.layout.shape.clone()[..] else {
        unreachable!("there are two dims")
    };
    let values = Layout::contiguous(&[batch, &[rows.min(columns)]].concat());
    let svd = Kernel::Linalg(Routine::Svd(Vectors::None));
    let values = Compute::temporary(dtype.to_real(), values).launch(svd, dtype, vec![matrices]);

    let mut shape = input.shape();
    for &dim in &order[batch.len()..] {
        shape[dim] = 1;
    }
    let shape = if call.get("keepdim") { &shape } else { batch };
    let sum = Kernel::Reduce { fold: Fold::Sum, order: Order::Sequential };
    let result = Compute::contiguous(call, dtype.to_real(), shape);
    Ok(result
        .launch_on(Layout::contiguous(batch), sum, dtype.to_real(), vec![values.into()])
        .into())
}

fn norm_gradient(d: &Backward) -> Term {
    if d.call().optional("p") != Some("nuc") {
        return reductions::norm(d);
    }
    let order = matrices_last(d.call()).expect("the plan has checked it");
    let matrices = d.copy_of("input").with(op!(permute), args![order.clone()]);
    let unitary = Term::deferred(move |cx| {
        let factors = matrices.with(op!(linalg_svd), args![false]).value(cx)?;
        cx.invoke(op!(matmul), args![factors.tensors()[0], factors.tensors()[2]])
    });
    let mut shape: Dims = order.iter().map(|&dim| d.layout.shape[dim]).collect();
    shape[order.len() - 2..].fill(1);
    let places = Vec::from_iter(0..order.len());
    (unitary * d.grad().reshape(&shape)).with(op!(movedim), args![places, order])
}

fn vector_norm(call: &Call, p: f64) -> Result<Plan> {
    call.check_dtype(call.input().dtype())?;
    let dtype = call.optional("dtype").unwrap_or(call.input().dtype());
    let widens = dtype.category() == call.input().dtype().category()
        && dtypes::promote(dtype, call.input().dtype()) == dtype;
    ensure!(widens, Runtime, "the norm of {} cannot be taken in {dtype}", call.input().dtype());

    let (mut input, real) = (widened(call, call.input().into(), dtype), dtype.to_real());
    call.check_out_is(real)?;
    if dtype.is_complex() {
        let sizes = Compute::temporary(real, layout_of_terms(call, &input.layout));
        input = sizes.map(F::Abs, dtype, vec![input])?.into();
    }
    let reduction = Reduction::new(call, input)?.loading(dtype);
    ensure!(
        reduction.row_len() > 0 || (p >= 0.0 && p.is_finite()),
        Runtime,
        "this norm of no elements is not defined"
    );
    // The norm of one element is its size, even where its power would overflow. PyTorch misses
    // this shortcut along a dim of a 0-dim tensor.
    let is_missed = call.input().rank() == 0 && !matches!(call.value("dim"), Value::None);
    let p = if reduction.row_len() == 1 && p != 0.0 && !is_missed { 1.0 } else { p };
    let accumulator = call.accumulator(real, |rules| &rules.norm)?;
    Ok(reduction.accumulate(Fold::Norm(p), accumulator, real)?.into())
}

fn norm_by_rank(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, ord) = (call.input(), call.value("ord"));
    let every_dim = || (0..input.rank() as i64).collect();
    let dims = match (call.optional::<Vec<i64>>("dim"), ord) {
        (None, Value::None) => return over(cx, call, 2.0, every_dim(), call.get("keepdim")),
        (dims, _) => dims.unwrap_or_else(every_dim),
    };
    match (dims.len(), ord) {
        (1 | 2, Value::None) => over(cx, call, 2.0, dims, call.get("keepdim")),
        (1, Value::Scalar(p)) => over(cx, call, p.to_f64(), dims, call.get("keepdim")),
        (1 | 2, _) => matrix_norm(cx, call, &dims),
        (count, _) => bail!(Runtime, "a norm takes 1 or 2 dims, not {count}"),
    }
}

/// The vector norm of the call's input.
fn over(cx: &mut Context, call: &Call, p: f64, dims: Vec<i64>, keepdim: bool) -> Result<Value> {
    cx.invoke(op!(vector_norm), args![call.input(), p, dims, keepdim; dtype = call.value("dtype")])
}

fn matrix_norm(cx: &mut Context, call: &Call, dims: &[i64]) -> Result<Value> {
    let (rank, keepdim) = (call.input().rank(), call.get("keepdim"));
    ensure!(rank >= 2 && dims.len() == 2, Runtime, "a matrix norm takes 2 dims");
    call.check_out_is(call.optional("dtype").unwrap_or(call.input().dtype()).to_real())?;
    let wrapped = wrap_dims(dims, rank)?;
    let (summed, compared, p) = match (call.optional("ord"), call.optional::<f64>("ord")) {
        (Some("fro"), _) => return over(cx, call, 2.0, dims.to_vec(), keepdim),
        (Some("nuc"), _) => return of_singular_values(cx, call, &wrapped, op!(sum)),
        (_, Some(2.0)) => return of_singular_values(cx, call, &wrapped, op!(amax)),
        (_, Some(-2.0)) => return of_singular_values(cx, call, &wrapped, op!(amin)),
        (_, Some(p @ (1.0 | -1.0))) => (wrapped[0], wrapped[1], p),
        (_, Some(p)) if p.is_infinite() => (wrapped[1], wrapped[0], p),
        _ => bail!(Runtime, "`ord` names no matrix norm"),
    };
    let sums = over(cx, call, 1.0, vec![summed as i64], keepdim)?;
    let extreme = match call.input().shape()[compared] {
        _ if p < 0.0 => op!(amin),
        // The greatest of no sums counts as zero.
        0 => op!(sum),
        _ => op!(amax),
    };
    let compared = compared - usize::from(!keepdim && summed < compared);
    cx.invoke(extreme, args![sums, compared, keepdim])
}

/// Folds the singular values of the matrices that lie along `dims`.
fn of_singular_values(cx: &mut Context, call: &Call, dims: &[usize], fold: Entry) -> Result<Value> {
    let input = call.input();
    let order = batch_then(dims, input.rank());
    let matrices = Term::of(input).to(call.optional("dtype").unwrap_or(input.dtype()));
    let values = matrices.with(op!(permute), args![order.clone()]).then(op!(svdvals));
    // The greatest of no values counts as zero.
    let is_empty = dims.iter().any(|&dim| input.shape()[dim] == 0);
    let norms = values.with(if is_empty && fold == op!(amax) { op!(sum) } else { fold }, args![-1]);
    if !call.get::<bool>("keepdim") {
        return norms.value(cx);
    }
    let places: Dims =
        (0..order.len()).filter_map(|dim| order.iter().position(|&it| it == dim)).collect();
    norms
        .with(op!(unsqueeze), args![-1])
        .with(op!(unsqueeze), args![-1])
        .with(op!(permute), args![places])
        .value(cx)
}

fn dist(cx: &mut Context, call: &Call) -> Result<Value> {
    let gap = cx.invoke(op!(sub), args![call.input(), call.value("other")])?;
    cx.invoke(op!(vector_norm), args![gap, call.value("p")])
}
