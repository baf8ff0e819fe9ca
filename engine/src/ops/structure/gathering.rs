//! Reading the elements that index tensors name.

use super::selection::{Negative, Selection, check_apart, check_listed};
use crate::error::ensure;
use crate::layout::shape::{self, wrap_dim};
use crate::layout::strides;
use crate::op::Form::{Function, Method, Out};
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, HostOperands, Op};
use crate::ops::derivatives::indexing::{self, ELEMENTS, SLICES};
use crate::ops::operands::{check_index_dtype, check_int64};
use crate::{Context, ErrorKind, Layout, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::planned("gather_indexed", &["input: Tensor, dims: Size, indices: Tensors"], indexed)
        .host_operands(HostOperands::Indices)
        .grad_fn("IndexBackward0")
        .derivative(indexing::gather_indexed)
        .internal("index"),
    Op::planned("index_select", &["input: Tensor, dim: int, index: Tensor"], index_select)
        .forms(&[Function, Method, Out])
        .grad_fn("IndexSelectBackward0")
        .derivative(|d| SLICES.reading(d))
        .bad_index(|call| match wrap_dim(call.get("dim"), call.input().rank()) {
            Ok(1) => ErrorKind::Runtime,
            _ => ErrorKind::Index,
        })
        .aten("index_select index_select.out")
        .help("The listed indices of one dim."),
    Op::planned(
        "gather",
        &["input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False"],
        gather,
    )
    .forms(&[Function, Method, Out])
    .grad_fn("GatherBackward0")
    .derivative(|d| ELEMENTS.reading(d))
    .bad_index(|_| ErrorKind::Runtime)
    .saves(|_, _| &["input"])
    .aten("gather gather.out")
    .help("For each index, the element at its place, with the index as its coordinate in dim."),
    Op::composite("take", &["input: Tensor, index: Tensor"], take)
        .forms(&[Function, Method, Out])
        .grad_fn("TakeBackward0")
        .saves(|_, _| &["input", "index"])
        .aten("take take.out")
        .help("The elements at these positions in row-major order."),
    Op::composite(
        "take_along_dim",
        &["input: Tensor, indices: Tensor, dim: int = None"],
        take_along_dim,
    )
    .forms(&[Function, Method, Out])
    .aten("take_along_dim take_along_dim.out")
    .help("As gather, but the tensor and the indices are broadcast."),
];

fn indexed(call: &Call) -> Result<Plan> {
    let input = call.input();
    let dims = shape::sizes(&call.get::<Vec<_>>("dims"))?;
    let indices: Vec<&Tensor> = call.get("indices");
    let selection =
        Selection::of_slices(call, &input.storage_layout(), &dims, &indices, Negative::FromEnd)?;
    let index_layouts = selection.indices.iter().map(|index| &index.layout);
    let layouts: Vec<_> = std::iter::once(&selection.origins).chain(index_layouts).collect();
    let layout = strides::elementwise(&layouts)?;
    selection.gather(call, input, layout)
}

fn index_select(call: &Call) -> Result<Plan> {
    let (input, index): (&Tensor, &Tensor) = (call.input(), call.get("index"));
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    check_listed(index, ErrorKind::Index)?;
    check_index_dtype(index)?;
    call.follow_cpu_format();
    call.check_out_is(input.dtype())?;
    check_apart(call)?;
    let mut shape = input.shape();
    match shape.get_mut(dim) {
        Some(size) => {
            let has_source = *size > 0 || index.numel() == 0 || input.rank() == 1;
            ensure!(has_source, Runtime, "dim {dim} is empty, so nothing can be selected");
            *size = index.numel();
        }
        None => ensure!(index.numel() == 1, Runtime, "a 0-dim tensor takes exactly one index"),
    }
    // No kernel runs for an empty result, but the CPU checks the indices all the same.
    if input.numel() == 0 && input.shape()[dim] > 0 && call.device.has_host_rules() {
        let size = input.shape()[dim] as i64;
        for at in index.initialized_values().flatten().map(Scalar::to_i64) {
            ensure!((0..size).contains(&at), Runtime, "index {at} is out of range for size {size}");
        }
    }
    let selection =
        Selection::of_listed(call, &input.storage_layout(), dim, index, Negative::OutOfRange)?;
    selection.gather(call, input, Layout::contiguous(&shape))
}

fn gather(call: &Call) -> Result<Plan> {
    let (input, index): (&Tensor, &Tensor) = (call.input(), call.get("index"));
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    call.check_out_is(input.dtype())?;
    check_apart(call)?;
    let layout = Layout::contiguous(&index.shape());
    if index.numel() == 0 {
        return Ok(Compute::new(call, input.dtype(), layout).into());
    }
    Selection::of_elements(call, &input.storage_layout(), dim, index)?.gather(call, input, layout)
}

fn take(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, index): (&Tensor, &Tensor) = (call.input(), call.get("index"));
    check_int64(index)?;
    call.check_out_is(input.dtype())?;
    check_apart(call)?;
    let flat = cx.invoke(op!(flatten), args![input])?;
    let taken = cx.invoke(op!(gather_indexed), args![flat, vec![0], vec![index]])?;
    cx.invoke(op!(contiguous), args![taken])
}

fn take_along_dim(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, indices): (&Tensor, &Tensor) = (call.input(), call.get("indices"));
    check_int64(indices)?;
    let Some(dim) = call.optional("dim") else {
        let input = cx.invoke(op!(view), args![input, -1])?;
        let indices = cx.invoke(op!(view), args![indices, -1])?;
        return cx.invoke(op!(gather), args![input, 0, indices]);
    };
    ensure!(input.rank() == indices.rank(), Runtime, "the indices need as many dims as the tensor");
    let dim = wrap_dim(dim, input.rank())?;
    ensure!(input.rank() > 0, Index, "a 0-dim tensor has no dim {dim}");
    let (mut sizes, mut counts) = (input.shape(), indices.shape());
    let size = std::mem::replace(&mut sizes[dim], 1);
    let count = std::mem::replace(&mut counts[dim], 1);
    let mut shape = shape::broadcast(&sizes, &counts)?;
    shape[dim] = size;
    let input = cx.invoke(op!(expand), args![input, shape.clone()])?;
    shape[dim] = count;
    let indices = cx.invoke(op!(expand), args![indices, shape])?;
    let indices = cx.invoke(op!(remainder), args![indices, size.max(1)])?;
    cx.invoke(op!(gather), args![input, dim, indices])
}
