//! Ops that see the same storage through another layout.

use super::reinterpreting::view_dtype;
use crate::error::{ensure, error};
use crate::layout::shape::{self, wrap_dim, wrap_dims};
use crate::layout::strides;
use crate::op::Form::{Function, InPlace, Method, Property};
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, HostOperands, Op, Reason, Writes};
use crate::ops::derivatives::{identity, symmetric, views};
use crate::ops::operands::check_no_overflow;
use crate::{Context, Dims, Layout, Result, Summary, Tensor, Tuple, Value, args, op};

pub(super) const INPUT: &[&str] = &["input: Tensor"];
const LIKE: &[&str] = &["input: Tensor, other: Tensor"];

pub(super) static OPS: &[Op] = &[
    Op::composite("view", &["input: Tensor, *size: Size", "input: Tensor, dtype: dtype"], view)
        .forms(&[Method])
        .grad_fn("ViewBackward0")
        .derivative(views::reshape)
        .aten("view view.dtype")
        .help(
            "The same elements in another shape, or the same bytes as another dtype. Never copies.",
        ),
    Op::planned("view_as", LIKE, |call| view_in(call, other_shape(call)?))
        .forms(&[Method])
        .host_operands(HostOperands::Any)
        .template("other")
        .grad_fn("ViewBackward0")
        .derivative(views::reshape)
        .aten("view_as")
        .help("view, in the shape of other."),
    Op::planned("reshape", &["input: Tensor, *shape: Size"], |call| {
        reshape(call, shape::infer(&call.get::<Vec<_>>("shape"), call.input().numel())?)
    })
    .grad_fn("ViewBackward0")
    .derivative(views::reshape)
    .aten("reshape")
    .help("The same elements in another shape: a view if strides allow, else a copy."),
    Op::planned("reshape_as", LIKE, |call| reshape(call, other_shape(call)?))
        .forms(&[Method])
        .host_operands(HostOperands::Any)
        .template("other")
        .grad_fn("ViewBackward0")
        .derivative(views::reshape)
        .aten("reshape_as")
        .help("reshape, to the shape of other."),
    Op::planned("flatten", &["input: Tensor, start_dim: int = 0, end_dim: int = -1"], flatten)
        .grad_fn("ViewBackward0")
        .derivative(views::reshape)
        .aten("flatten.using_ints")
        .help("Merges a range of dims, as reshape does."),
    Op::planned("permute", &["input: Tensor, *dims: Size"], permute)
        .grad_fn("PermuteBackward0")
        .derivative(views::permute)
        .aten("permute")
        .help("Reorders the dims."),
    Op::planned("transpose", &["input: Tensor, dim0: int, dim1: int"], |call| {
        swap(call, call.get("dim0"), call.get("dim1"))
    })
    .aliases(&["swapdims"])
    .forms(&[Function, Method, InPlace])
    .grad_fn("TransposeBackward0")
    .derivative(symmetric)
    .grad_fn_in_place("TransposeBackward1")
    .writes(Writes::Strides)
    .aten("transpose.int transpose_ swapdims swapdims_")
    .help("Swaps two dims."),
    Op::planned("swapaxes", &["input: Tensor, axis0: int, axis1: int"], |call| {
        swap(call, call.get("axis0"), call.get("axis1"))
    })
    .forms(&[Function, Method, InPlace])
    .grad_fn("TransposeBackward0")
    .derivative(symmetric)
    .grad_fn_in_place("TransposeBackward1")
    .writes(Writes::Strides)
    .aten("swapaxes swapaxes_")
    .help("The same as transpose."),
    Op::planned("t", INPUT, |call| {
        ensure!(call.input().rank() <= 2, Runtime, "t() takes at most 2 dims");
        swap(call, 0, -1)
    })
    .forms(&[Function, Method, InPlace])
    .grad_fn("TBackward0")
    .derivative(symmetric)
    .grad_fn_in_place("TBackward1")
    .writes(Writes::Strides)
    .aten("t t_")
    .help("Transposes a matrix."),
    Op::planned("T", INPUT, |call| {
        Ok(Plan::View(layout(call).select_dims((0..call.input().rank()).rev())))
    })
    .forms(&[Property])
    .grad_fn("PermuteBackward0")
    .derivative(symmetric)
    .aten("numpy_T")
    .help("The dims in reverse order."),
    Op::planned("mT", INPUT, |call| {
        ensure!(call.input().rank() != 1, Runtime, "mT needs a matrix, or a batch of them");
        if call.input().rank() == 0 { Ok(Plan::Input) } else { swap(call, -1, -2) }
    })
    .forms(&[Property])
    .grad_fn("TransposeBackward0")
    .derivative(symmetric)
    .aten("mT")
    .help("The last two dims swapped."),
    Op::planned(
        "squeeze",
        &["input: Tensor, dim: ints = None", "input: Tensor, *dim: Size"],
        squeeze,
    )
    .forms(&[Function, Method, InPlace])
    .grad_fn("SqueezeBackward0")
    .derivative(views::reshape)
    .grad_fn_in_place("SqueezeBackward3")
    .writes(Writes::Strides)
    .aten("squeeze squeeze.dim squeeze.dims squeeze_ squeeze_.dim squeeze_.dims")
    .help("Removes dims of size 1."),
    Op::planned("unsqueeze", &["input: Tensor, dim: int"], |call| {
        let dim = wrap_dim(call.get("dim"), call.input().rank() + 1)?;
        let view = unsqueezed(&layout(call), dim);
        // Only the formats of images read that stride.
        if let (4 | 5, Some((size, stride))) = (view.rank(), view.dims().nth(dim + 1)) {
            let rule = "the size times the stride of the next dim";
            call.because(
                "strides",
                format!("the new dim gets {rule}: {size} × {stride} = {}", view.strides[dim]),
            );
        }
        Ok(Plan::View(view))
    })
    .forms(&[Function, Method, InPlace])
    .grad_fn("UnsqueezeBackward0")
    .derivative(views::reshape)
    .grad_fn_in_place("UnsqueezeBackward1")
    .writes(Writes::Strides)
    .aten("unsqueeze unsqueeze_")
    .help("Inserts a dim of size 1."),
    Op::planned("expand", &["input: Tensor, *size: Size, implicit: lacking = False"], |call| {
        expand(call, &call.get::<Vec<_>>("size"))
    })
    .forms(&[Method])
    .grad_fn("ExpandBackward0")
    .derivative(identity)
    .aten("expand")
    .help("Repeats dims of size 1 with stride 0."),
    Op::planned("expand_as", LIKE, |call| {
        expand(call, &signed(&call.get::<&Tensor>("other").shape()))
    })
    .forms(&[Method])
    .host_operands(HostOperands::Any)
    .template("other")
    .grad_fn("ExpandBackward0")
    .derivative(identity)
    .aten("expand_as")
    .help("expand, to the shape of other."),
    Op::planned("select", &["input: Tensor, dim: int, index: int"], select)
        .grad_fn("SelectBackward0")
        .derivative(views::part)
        .aten("select.int")
        .help("One index of a dim, without that dim."),
    Op::planned("narrow", &["input: Tensor, dim: int, start: int, length: int"], narrow)
        .slices()
        .grad_fn("SliceBackward0")
        .derivative(views::part)
        .aten("narrow narrow.Tensor")
        .help("A range of indices of a dim."),
    Op::planned(
        "slice",
        &["input: Tensor, dim: int = 0, start: int = None, end: int = None, step: int = None"],
        slice,
    )
    .slices()
    .grad_fn("SliceBackward0")
    .derivative(views::part)
    .only_in_aten()
    .aten("slice.Tensor"),
    Op::planned("alias", INPUT, |call| Ok(Plan::View(layout(call))))
        .grad_fn("AliasBackward0")
        .derivative(identity)
        .only_in_aten()
        .aten("alias"),
    Op::planned(
        "as_strided",
        &["input: Tensor, size: Size, stride: Size, storage_offset: int = None"],
        as_strided,
    )
    .forms(&[Function, Method, InPlace])
    .grad_fn("AsStridedBackward0")
    .derivative(views::as_strided)
    .grad_fn_in_place("AsStridedBackward1")
    .writes(Writes::Strides)
    .aten("as_strided as_strided_")
    .help("Any view of the storage."),
    Op::composite("_unsafe_view", &["input: Tensor, size: Size"], |cx, call| {
        let view = cx.invoke_tensor(op!(view), args![call.input(), call.value("size")])?;
        view.disown();
        view.update(|state| state.version = state.version.restarted());
        Ok(view.into())
    })
    .grad_fn("UnsafeViewBackward0")
    .derivative(views::reshape)
    .only_in_aten()
    .aten("_unsafe_view"),
];

pub(super) fn layout(call: &Call) -> Layout {
    call.input().storage_layout()
}

pub(super) fn signed(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&size| size as i64).collect()
}

fn other_shape(call: &Call) -> Result<Dims> {
    shape::infer(&signed(&call.get::<&Tensor>("other").shape()), call.input().numel())
}

pub(super) fn existing_dim(call: &Call) -> Result<usize> {
    ensure!(call.input().rank() > 0, Index, "a 0-dim tensor has no dim to index");
    wrap_dim(call.get("dim"), call.input().rank())
}

fn view(cx: &mut Context, call: &Call) -> Result<Value> {
    let Some(size) = call.optional::<Vec<i64>>("size") else {
        return view_dtype(call, call.get("dtype"));
    };
    cx.carry_out(call, view_in(call, shape::infer(&size, call.input().numel())?)?)
}

pub(super) fn view_in(call: &Call, shape: Dims) -> Result<Plan> {
    try_view(call, &shape).ok_or_else(|| {
        let error = error!(Runtime, "no strides can view these elements as {}", Tuple(&shape));
        let pieces = |summary: &Summary| summary.layout.merged_dims().len();
        let culprit =
            call.input().made_so_by(|before, after| pieces(after) > before.map_or(1, pieces));
        let origin =
            culprit.map(|op| format!("{op} gave the strides {}", Tuple(&op.result.layout.strides)));
        let cause = strides::obstacle(&layout(call), &shape).map(|it| it.to_string());
        let error = error.telling("cause", cause).telling("origin", origin);
        error.with_hint("reshape() copies when it has to, and the copy is no alias")
    })
}

fn try_view(call: &Call, shape: &[usize]) -> Option<Plan> {
    let strided = strides::viewed(&layout(call), shape).map(Plan::View);
    strided.or_else(|| call.device.hides_strides().then(|| Plan::LogicalView(shape.into())))
}

fn reshape(call: &Call, shape: Dims) -> Result<Plan> {
    if let Some(view) = try_view(call, &shape) {
        return Ok(view);
    }
    call.grad_fn.set(Some("UnsafeViewBackward0"));
    if let Some(obstacle) = strides::obstacle(&layout(call), &shape) {
        call.reasons.borrow_mut().push(Reason::Copy(obstacle));
    }
    let input = call.input();
    let mut copy =
        Compute::contiguous(call, input.dtype(), &input.shape()).copy_from(call, input.into())?;
    copy.launches[0].region = Some(std::mem::replace(&mut copy.layout, Layout::contiguous(&shape)));
    Ok(copy.into())
}

fn flatten(call: &Call) -> Result<Plan> {
    let old = call.input().shape();
    let start = wrap_dim(call.get("start_dim"), old.len())?;
    let end = wrap_dim(call.get("end_dim"), old.len())?;
    ensure!(start <= end, Runtime, "start_dim {start} comes after end_dim {end}");
    if old.is_empty() {
        return reshape(call, Dims::from_slice(&[1]));
    }
    if start == end {
        return Ok(Plan::Input);
    }
    let merged = old[start..=end].iter().product();
    reshape(call, old[..start].iter().chain([&merged]).chain(&old[end + 1..]).copied().collect())
}

fn permute(call: &Call) -> Result<Plan> {
    let dims: Vec<i64> = call.get("dims");
    let rank = call.input().rank();
    ensure!(dims.len() == rank, Runtime, "{} does not list each of {rank} dims", Tuple(&dims));
    Ok(Plan::View(layout(call).select_dims(wrap_dims(&dims, rank)?)))
}

fn swap(call: &Call, a: i64, b: i64) -> Result<Plan> {
    let mut layout = layout(call);
    let (a, b) = (wrap_dim(a, layout.rank())?, wrap_dim(b, layout.rank())?);
    if a != b {
        layout.shape.swap(a, b);
        layout.strides.swap(a, b);
    }
    Ok(Plan::View(layout))
}

fn squeeze(call: &Call) -> Result<Plan> {
    let layout = layout(call);
    let candidates = match call.optional::<Vec<i64>>("dim") {
        Some(dims) => wrap_dims(&dims, layout.rank())?,
        None => (0..layout.rank()).collect(),
    };
    match (call.value("dim"), call.is_in_place()) {
        (Value::Scalar(_), false) => call.grad_fn.set(Some("SqueezeBackward1")),
        (Value::List(_), false) => call.grad_fn.set(Some("SqueezeBackward2")),
        (Value::Scalar(_), true) => call.grad_fn.set(Some("SqueezeBackward4")),
        (Value::List(_), true) => call.grad_fn.set(Some("SqueezeBackward5")),
        _ => {}
    }
    let kept =
        (0..layout.rank()).filter(|dim| layout.shape[*dim] != 1 || !candidates.contains(dim));
    Ok(Plan::View(layout.select_dims(kept)))
}

/// The new dim's stride is never used, but `suggest_memory_format` reads it.
pub(in crate::ops) fn unsqueezed(layout: &Layout, dim: usize) -> Layout {
    let stride = layout.dims().nth(dim).map_or(1, |(size, stride)| size.saturating_mul(stride));
    let mut layout = layout.clone();
    layout.shape.insert(dim, 1);
    layout.strides.insert(dim, stride);
    layout
}

pub(super) fn expand(call: &Call, sizes: &[i64]) -> Result<Plan> {
    let mut layout = layout(call);
    let (shape, rank) = (layout.shape.clone(), layout.rank());
    let refusal =
        || error!(Runtime, "the shape {} cannot be expanded to {}", Tuple(&shape), Tuple(sizes));
    let added = sizes.len().checked_sub(rank).ok_or_else(refusal)?;
    for (dim, &size) in sizes.iter().enumerate().rev() {
        if dim < added {
            layout = unsqueezed(&layout, 0);
        }
        let at = dim.saturating_sub(added);
        if (size == -1 && dim >= added) || size == layout.shape[at] as i64 {
            continue;
        }
        let size =
            usize::try_from(size).ok().filter(|_| layout.shape[at] == 1).ok_or_else(refusal)?;
        (layout.shape[at], layout.strides[at]) = (size, 0);
    }
    if rank == 0 {
        layout.strides.fill(0);
    }
    Ok(Plan::View(layout))
}

fn select(call: &Call) -> Result<Plan> {
    let dim = existing_dim(call)?;
    let layout = layout(call);
    let index: i64 = call.get("index");
    let size = layout.shape[dim] as i64;
    ensure!(
        (-size..size).contains(&index),
        Index,
        "index {index} is out of range for dim {dim}, which has size {size}"
    );
    let row = shape::narrow(&layout, dim, index.rem_euclid(size) as usize, 1);
    Ok(Plan::View(row.select_dims((0..row.rank()).filter(|&other| other != dim))))
}

fn narrow(call: &Call) -> Result<Plan> {
    ensure!(call.input().rank() > 0, Runtime, "a 0-dim tensor cannot be narrowed");
    let (start, length): (i64, i64) = (call.get("start"), call.get("length"));
    ensure!(length >= 0, Runtime, "the length {length} is negative");
    let dim = existing_dim(call)?;
    let layout = layout(call);
    let size = layout.shape[dim] as i64;
    ensure!(
        (-size..=size).contains(&start),
        Index,
        "the start {start} is out of range for size {size}"
    );
    let start = if start < 0 { start + size } else { start };
    ensure!(
        length <= size - start,
        Runtime,
        "{length} elements from {start} do not fit in size {size}"
    );
    Ok(Plan::View(shape::narrow(&layout, dim, start as usize, length as usize)))
}

fn slice(call: &Call) -> Result<Plan> {
    let dim = existing_dim(call)?;
    let layout = layout(call);
    let step: i64 = call.optional("step").unwrap_or(1);
    if step <= 0 {
        return Err(error!(Value, "a tensor's slice needs a positive step")
            .with_hint("flip() reverses a dim"));
    }
    let size = layout.shape[dim] as i64;
    let clip = |at: i64| (if at < 0 { at + size } else { at }).clamp(0, size) as usize;
    let start = clip(call.optional("start").unwrap_or(0));
    let end = clip(call.optional("end").unwrap_or(size));
    check_no_overflow(call, end.saturating_sub(start) as i128 + i128::from(step) - 1)?;
    let mut part =
        shape::narrow(&layout, dim, start, end.saturating_sub(start).div_ceil(step as usize));
    part.strides[dim] = part.strides[dim].saturating_mul(step as usize);
    Ok(Plan::View(part))
}

fn as_strided(call: &Call) -> Result<Plan> {
    let current = layout(call);
    if current != call.input().layout() {
        return Err(call.device.unknown("which elements as_strided reads from a view"));
    }
    let first = call.input().storage().first_cell() as i64;
    let offset: i64 = call.optional("storage_offset").unwrap_or(current.offset as i64 - first);
    ensure!(offset >= 0, Runtime, "the storage offset {offset} is negative");
    let offset = offset.saturating_add(first);
    let own = Tuple(&current.strides);
    call.because(
        "cells",
        format!(
            "it counts the storage's cells, and ignores the input's strides {own}; \
             %layout shows them"
        ),
    );
    Ok(Plan::View(Layout {
        offset: offset as usize,
        ..shape::strided(call.get("size"), call.get("stride"))?
    }))
}
