//! Ops that join tensors.

use tsr_kernels::{FloatToInt, Kernel};

use super::dims::at_least;
use super::selection::check_apart;
use crate::error::ensure;
use crate::layout::shape::{self, wrap_dim};
use crate::op::Form::{Function, Method, Out};
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, Cast, Op};
use crate::ops::derivatives::views;
use crate::{Context, DType, MemoryFormat, Result, Tensor, Tuple, Value, args, dtypes, op};

const LISTED: &[&str] = &["tensors: Tensors"];
const JOINED: &[&str] = &["tensors: Tensors, dim: int = 0"];

pub(super) static OPS: &[Op] = &[
    Op::planned("cat", JOINED, cat)
        .aliases(&["concat", "concatenate"])
        .forms(&[Function, Out])
        .grad_fn("CatBackward0")
        .derivative(views::cat)
        .autocast_cpu(Cast::Promote).aten("cat cat.out concat concat.out concatenate concatenate.out").help("Joins tensors along a dim that they have."),
    Op::composite("stack", JOINED, stack)
        .forms(&[Function, Out])
        .grad_fn("StackBackward0")
        .autocast_cpu(Cast::Promote).aten("stack stack.out").help("Joins tensors along a new dim."),
    Op::composite("hstack", LISTED, hstack)
        .forms(&[Function, Out])
        .autocast_cpu(Cast::Steps).aten("hstack hstack.out").help("Joins tensors along dim 1, or vectors end to end."),
    Op::composite("vstack", LISTED, |cx, call| cat_padded(cx, call, 2, 0))
        .aliases(&["row_stack"])
        .forms(&[Function, Out])
        .autocast_cpu(Cast::Steps).aten("vstack vstack.out row_stack row_stack.out").help("Joins tensors along dim 0, with vectors as rows."),
    Op::composite("dstack", LISTED, |cx, call| cat_padded(cx, call, 3, 2))
        .forms(&[Function, Out])
        .autocast_cpu(Cast::Steps).aten("dstack dstack.out").help("Joins tensors along dim 2, after atleast_3d."),
    Op::composite("column_stack", LISTED, column_stack)
        .forms(&[Function, Out])
        .autocast_cpu(Cast::Steps).aten("column_stack column_stack.out").help("Joins tensors along dim 1, with vectors as columns."),
    Op::composite(
        "diff",
        &["input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor = None, append: Tensor = None"],
        diff,
    )
    .forms(&[Function, Method, Out])
    .aten("diff diff.out").help("The differences between neighbours along a dim, taken n times."),
];

fn cat(call: &Call) -> Result<Plan> {
    let tensors: Vec<&Tensor> = call.get("tensors");
    ensure!(!tensors.is_empty(), Value, "there are no tensors to join");
    ensure!(
        tensors.iter().all(|tensor| tensor.rank() > 0),
        Runtime,
        "0-dim tensors cannot be joined; stack them"
    );
    let dtype =
        tensors.iter().map(|tensor| tensor.dtype()).fold(tensors[0].dtype(), dtypes::promote);
    check_apart(call)?;
    call.follow_cpu_format();
    let format = call.followed_format(tensors[0]);
    let unanimous = tensors.iter().all(|tensor| call.followed_format(tensor) == format);
    let format = if unanimous { format } else { MemoryFormat::Contiguous };

    // A tensor of shape (0,) joins anything.
    let parts: Vec<&Tensor> =
        tensors.into_iter().filter(|tensor| tensor.shape()[..] != [0]).collect();
    let Some(first) = parts.first().map(|first| first.shape()) else {
        return Ok(Compute::contiguous(call, dtype, &[0]).into());
    };
    let dim = wrap_dim(call.get("dim"), first.len())?;
    let mut joined = first.clone();
    joined[dim] = 0;
    for shape in parts.iter().map(|part| part.shape()) {
        check_joinable(&first, &shape, dim)?;
        joined[dim] = joined[dim].saturating_add(shape[dim]);
    }

    let mut result = Compute::new(call, dtype, format.layout(&joined)?);
    let mut start = 0;
    for part in parts {
        let region = shape::narrow(&result.layout, dim, start, part.shape()[dim]);
        start = start.saturating_add(part.shape()[dim]);
        result = result.launch_on(region, Kernel::Copy(FloatToInt::X86), dtype, vec![part.into()]);
    }
    Ok(result.into())
}

fn check_joinable(a: &[usize], b: &[usize], dim: usize) -> Result<()> {
    let fits = a.len() == b.len() && (0..a.len()).all(|at| at == dim || a[at] == b[at]);
    ensure!(fits, Runtime, "the shapes {} and {} differ outside dim {dim}", Tuple(a), Tuple(b));
    Ok(())
}

fn stack(cx: &mut Context, call: &Call) -> Result<Value> {
    let tensors = nonempty(call)?;
    let mut shape = tensors[0].shape();
    let dim = wrap_dim(call.get("dim"), shape.len() + 1)?;
    for other in tensors.iter().map(|tensor| tensor.shape()) {
        ensure!(
            other == shape,
            Runtime,
            "stack needs one shape, not {} and {}",
            Tuple(&shape),
            Tuple(&other)
        );
    }
    if dim == shape.len() {
        let columns = tensors.iter().map(|&tensor| cx.invoke(op!(unsqueeze), args![tensor, dim]));
        let columns: Vec<Value> = columns.collect::<Result<_>>()?;
        return cx.invoke(op!(cat), args![columns, dim]);
    }
    // Joining first is what lets the result keep a channels-last order.
    shape.insert(dim, tensors.len());
    let joined = cx.invoke(op!(cat), args![tensors, dim])?;
    cx.invoke(op!(_unsafe_view), args![joined, shape])
}

/// Joins along `dim`, once each tensor has at least `rank` dims.
fn cat_padded(cx: &mut Context, call: &Call, rank: usize, dim: usize) -> Result<Value> {
    let padded = nonempty(call)?.into_iter().map(|tensor| at_least(cx, tensor, rank));
    let padded: Vec<Tensor> = padded.collect::<Result<_>>()?;
    cx.invoke(op!(cat), args![padded, dim; out = call.value("out")])
}

fn hstack(cx: &mut Context, call: &Call) -> Result<Value> {
    cat_padded(cx, call, 1, usize::from(nonempty(call)?[0].rank() > 1))
}

fn column_stack(cx: &mut Context, call: &Call) -> Result<Value> {
    let as_columns = |tensor: &Tensor| match tensor.rank() {
        0 | 1 => cx.invoke(op!(reshape), args![tensor, tensor.numel(), 1]),
        _ => Ok(tensor.into()),
    };
    let columns: Vec<Value> = nonempty(call)?.into_iter().map(as_columns).collect::<Result<_>>()?;
    cx.invoke(op!(cat), args![columns, 1; out = call.value("out")])
}

fn nonempty(call: &Call) -> Result<Vec<&Tensor>> {
    let tensors: Vec<&Tensor> = call.get("tensors");
    ensure!(!tensors.is_empty(), Runtime, "there are no tensors to stack");
    Ok(tensors)
}

fn diff(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let times: i64 = call.get("n");
    ensure!(input.rank() > 0, Runtime, "diff needs at least one dim");
    ensure!(times >= 0, Runtime, "the order {times} is negative");
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    let parts = [call.optional("prepend"), Some(input), call.optional("append")];
    let parts: Vec<&Tensor> = parts.into_iter().flatten().collect();
    parts.iter().try_for_each(|part| check_joinable(&input.shape(), &part.shape(), dim))?;
    if times == 0 {
        return cx.invoke(op!(clone), args![input]);
    }
    let mut result = match parts[..] {
        [only] => only.clone(),
        _ => cx.invoke_tensor(op!(cat), args![parts, dim])?,
    };
    let difference = if result.dtype() == DType::Bool { op!(ne) } else { op!(sub) };
    for len in (0..result.shape()[dim]).rev().take(times as usize) {
        let later = cx.invoke(op!(narrow), args![&result, dim, 1, len])?;
        let earlier = cx.invoke(op!(narrow), args![&result, dim, 0, len])?;
        result = cx.invoke_tensor(difference, args![later, earlier])?;
    }
    Ok(result.into())
}
