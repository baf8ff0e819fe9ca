//! Views that move, add or regroup dims.

use super::views::{INPUT, expand, layout, signed, view_in};
use crate::error::ensure;
use crate::layout::shape::{self, wrap_dim, wrap_dims};
use crate::op::Form::{Function, Method};
use crate::op::plan::Plan;
use crate::op::{Call, HostOperands, Op};
use crate::ops::derivatives::{identity, views};
use crate::{Context, Dims, Layout, Result, Tensor, Tuple, Value, args, op};

const SEVERAL: &[&str] = &["input: Tensor", "*tensors: Tensors"];

pub(super) static OPS: &[Op] = &[
    Op::planned("movedim", &["input: Tensor, source: ints, destination: ints"], movedim)
        .aliases(&["moveaxis"])
        .grad_fn("PermuteBackward0")
        .derivative(views::movedim)
        .aten("movedim.int movedim.intlist moveaxis.intlist moveaxis.int")
        .help("Moves some dims to other places. The rest keep their order."),
    Op::planned("unflatten", &["input: Tensor, dim: int, sizes: Size"], unflatten)
        .grad_fn("ViewBackward0")
        .derivative(views::reshape)
        .aten("unflatten.int")
        .help("Splits one dim into several."),
    Op::composite("ravel", INPUT, |cx, call| {
        let dense = cx.invoke(op!(contiguous), args![call.input()])?;
        cx.invoke(op!(view), args![dense, -1])
    })
    .aten("ravel")
    .help("The elements as a contiguous vector: a view if they lie so, else a copy."),
    Op::planned(
        "diagonal",
        &["input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1"],
        |call| {
            let dims = [call.get("dim1"), call.get("dim2")];
            shape::diagonal(&layout(call), call.get("offset"), dims).map(Plan::View)
        },
    )
    .grad_fn("DiagonalBackward0")
    .derivative(views::part)
    .aten("diagonal")
    .help("A diagonal of two dims, as the last dim of a view."),
    Op::planned("unfold", &["input: Tensor, dimension: int, size: int, step: int"], unfold)
        .forms(&[Method])
        .grad_fn("UnfoldBackward0")
        .derivative(views::moved)
        .aten("unfold")
        .help("Windows that slide along a dim, as the last dim of a view."),
    Op::planned("broadcast_to", &["input: Tensor, *size: Size"], |call| {
        expand(call, &call.get::<Vec<_>>("size"))
    })
    .grad_fn("ExpandBackward0")
    .derivative(identity)
    .aten("broadcast_to")
    .help("The same as expand."),
    Op::composite("broadcast_tensors", &["*tensors: Tensors"], broadcast_tensors)
        .forms(&[Function])
        .host_operands(HostOperands::Any)
        .aten("broadcast_tensors")
        .help("Each tensor expanded to the shape that they have in common."),
    Op::composite("meshgrid", &["*tensors: Tensors, indexing: str = None"], meshgrid)
        .forms(&[Function])
        .aten("meshgrid meshgrid.indexing")
        .help("Each vector expanded along the dims of all the others."),
    Op::composite("atleast_1d", SEVERAL, |cx, call| each_at_least(cx, call, 1))
        .forms(&[Function])
        .host_operands(HostOperands::Any)
        .aten("atleast_1d atleast_1d.Sequence")
        .help("Each tensor with at least one dim."),
    Op::composite("atleast_2d", SEVERAL, |cx, call| each_at_least(cx, call, 2))
        .forms(&[Function])
        .host_operands(HostOperands::Any)
        .aten("atleast_2d atleast_2d.Sequence")
        .help("Each tensor with at least two dims: a vector becomes a row."),
    Op::composite("atleast_3d", SEVERAL, |cx, call| each_at_least(cx, call, 3))
        .forms(&[Function])
        .host_operands(HostOperands::Any)
        .aten("atleast_3d atleast_3d.Sequence")
        .help("Each tensor with at least three dims: (n,) becomes (1, n, 1)."),
];

fn movedim(call: &Call) -> Result<Plan> {
    let (from, to): (Vec<i64>, Vec<i64>) = (call.get("source"), call.get("destination"));
    let is_list = |name| matches!(call.value(name), Value::List(_));
    ensure!(is_list("source") == is_list("destination"), Type, "give two dims, or two sequences");
    ensure!(from.len() == to.len(), Runtime, "{} cannot move to {}", Tuple(&from), Tuple(&to));
    let rank = call.input().rank();
    let (from, to) = (wrap_dims(&from, rank)?, wrap_dims(&to, rank)?);
    if rank == 0 {
        call.grad_fn.set(Some("AliasBackward0"));
    }
    let mut staying = (0..rank).filter(|dim| !from.contains(dim));
    let source_of = |place: usize| match to.iter().position(|&target| target == place) {
        Some(nth) => Some(from[nth]),
        None => staying.next(),
    };
    Ok(Plan::View(layout(call).select_dims((0..rank).filter_map(source_of))))
}

fn unflatten(call: &Call) -> Result<Plan> {
    let old = call.input().shape();
    let sizes: Vec<i64> = call.get("sizes");
    ensure!(!sizes.is_empty(), Runtime, "unflatten needs at least one size");
    let dim = wrap_dim(call.get("dim"), old.len())?;
    ensure!(!old.is_empty(), Runtime, "a 0-dim tensor has no dim to unflatten");
    let parts = shape::infer(&sizes, old[dim])?;
    view_in(call, old[..dim].iter().chain(&parts).chain(&old[dim + 1..]).copied().collect())
}

fn unfold(call: &Call) -> Result<Plan> {
    let mut layout = layout(call);
    let dim = wrap_dim(call.get("dimension"), layout.rank())?;
    let (size, step): (i64, i64) = (call.get("size"), call.get("step"));
    let (len, stride) = layout.dims().nth(dim).unwrap_or((1, 1));
    ensure!((0..=len as i64).contains(&size), Runtime, "no window of {size} fits in size {len}");
    ensure!(step > 0, Runtime, "the step must be positive, not {step}");
    let (size, step) = (size as usize, step as usize);
    if layout.rank() > 0 {
        layout.shape[dim] = (len - size) / step + 1;
        layout.strides[dim] = stride.saturating_mul(step);
    }
    Ok(Plan::View(Layout::from_dims(layout.dims().chain([(size, stride)]), layout.offset)))
}

fn broadcast_tensors(cx: &mut Context, call: &Call) -> Result<Value> {
    let tensors: Vec<&Tensor> = call.get("tensors");
    let common = shape::broadcast_all(tensors.iter().map(|tensor| tensor.shape()))?;
    let expand = |tensor: &Tensor| {
        if tensor.shape() == common {
            return Ok(tensor.into());
        }
        cx.invoke(op!(expand), args![tensor, common.clone()])
    };
    tensors.into_iter().map(expand).collect::<Result<_>>().map(Value::Tuple)
}

fn meshgrid(cx: &mut Context, call: &Call) -> Result<Value> {
    let tensors: Vec<&Tensor> = call.get("tensors");
    ensure!(!tensors.is_empty(), Runtime, "meshgrid needs at least one tensor");
    for tensor in &tensors {
        ensure!(tensor.dtype() == tensors[0].dtype(), Runtime, "meshgrid needs one dtype");
        ensure!(tensor.rank() <= 1, Runtime, "meshgrid takes vectors and 0-dim tensors only");
    }
    let indexing = call.optional("indexing").unwrap_or("ij");
    ensure!(matches!(indexing, "ij" | "xy"), Runtime, "indexing is 'ij' or 'xy', not '{indexing}'");
    let mut dims: Dims = (0..tensors.len()).collect();
    if indexing == "xy" && dims.len() > 1 {
        dims.swap(0, 1);
    }
    let shape: Dims = dims.iter().map(|&nth| tensors[nth].numel()).collect();
    let grid = |(tensor, dim): (&Tensor, usize)| {
        let mut line = vec![1; shape.len()];
        line[dim] = shape[dim];
        let line = cx.invoke(op!(view), args![tensor, line])?;
        cx.invoke(op!(expand), args![line, signed(&shape)])
    };
    tensors.into_iter().zip(dims).map(grid).collect::<Result<_>>().map(Value::Tuple)
}

fn each_at_least(cx: &mut Context, call: &Call, rank: usize) -> Result<Value> {
    let Some(tensors) = call.optional::<Vec<&Tensor>>("tensors") else {
        return Ok(at_least(cx, call.input(), rank)?.into());
    };
    let padded = tensors.into_iter().map(|tensor| at_least(cx, tensor, rank).map(Value::from));
    padded.collect::<Result<_>>().map(Value::Tuple)
}

/// `tensor` with `rank` dims or more. Two are reached by adding in front, the third at the end.
pub(super) fn at_least(cx: &mut Context, tensor: &Tensor, rank: usize) -> Result<Tensor> {
    if tensor.rank() == 0 {
        return cx.invoke_tensor(op!(reshape), args![tensor, vec![1; rank]]);
    }
    let mut padded = tensor.clone();
    while padded.rank() < rank {
        let dim = if padded.rank() == 1 { 0 } else { -1 };
        padded = cx.invoke_tensor(op!(unsqueeze), args![padded, dim])?;
    }
    Ok(padded)
}
