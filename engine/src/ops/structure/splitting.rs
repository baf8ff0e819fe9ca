//! Ops that cut a tensor into a tuple of views.

use super::views::existing_dim;
use crate::error::ensure;
use crate::layout::shape::{self, wrap_dim};
use crate::op::{Call, HostOperands, Op};
use crate::ops::operands::check_no_overflow;
use crate::{Context, DType, Result, Tensor, Tuple, Value, args, op};

const SECTIONS: &[&str] = &["input: Tensor, sections: int", "input: Tensor, indices: Size"];

/// Each piece is a tensor, and takes memory however small it is.
const MAX_PIECES: usize = 10_000_000;

pub(super) static OPS: &[Op] = &[
    Op::composite("unbind", &["input: Tensor, dim: int = 0"], |cx, call| {
        let dim = existing_dim(call)?;
        let count = call.input().shape()[dim];
        let views = pieces(count, |index| cx.invoke(op!(select), args![call.input(), dim, index]))?;
        cx.tracker().track_pieces(call.input(), &views, (op!(stack), dim))?;
        Ok(views)
    })
    .grad_fn("UnbindBackward0")
    .aten("unbind.int")
    .help("Every index of a dim, as a tuple of views."),
    Op::composite(
        "split",
        &[
            "input: Tensor, split_size: ints, dim: int = 0",
            "input: Tensor, split_size_or_sections: ints, dim: int = 0",
        ],
        split,
    )
    .grad_fn("SplitBackward0")
    .aten("split.Tensor split.sizes")
    .help("Views of one length along a dim, or of the listed lengths."),
    Op::composite(
        "split_with_sizes",
        &["input: Tensor, split_sizes: Size, dim: int = 0"],
        |cx, call| with_lengths(cx, call, &call.get::<Vec<_>>("split_sizes")),
    )
    .grad_fn("SplitWithSizesBackward0")
    .aten("split_with_sizes")
    .help("Views of the listed lengths along a dim."),
    Op::composite("chunk", &["input: Tensor, chunks: int, dim: int = 0"], chunk)
        .grad_fn("SplitBackward0")
        .aten("chunk")
        .help("Views of one length along a dim. There may be fewer than asked for."),
    Op::composite("unsafe_split", &["input: Tensor, split_size: int, dim: int = 0"], |cx, call| {
        split(cx, call).map(untied)
    })
    .grad_fn("UnsafeSplitBackward0")
    .aten("unsafe_split.Tensor")
    .help("As split, but autograd does not know that the pieces are views."),
    Op::composite(
        "unsafe_split_with_sizes",
        &["input: Tensor, split_sizes: Size, dim: int = 0"],
        |cx, call| with_lengths(cx, call, &call.get::<Vec<_>>("split_sizes")).map(untied),
    )
    .grad_fn("UnsafeSplitWithSizesBackward0")
    .aten("unsafe_split_with_sizes")
    .help("As split_with_sizes, but autograd does not know that the pieces are views."),
    Op::composite("unsafe_chunk", &["input: Tensor, chunks: int, dim: int = 0"], |cx, call| {
        chunk(cx, call).map(untied)
    })
    .grad_fn("UnsafeSplitBackward0")
    .aten("unsafe_chunk")
    .help("As chunk, but autograd does not know that the pieces are views."),
    Op::composite(
        "tensor_split",
        &[
            "input: Tensor, tensor_indices_or_sections: Tensor, dim: int = 0",
            "input: Tensor, sections: int, dim: int = 0",
            "input: Tensor, indices: Size, dim: int = 0",
        ],
        tensor_split,
    )
    .host_operands(HostOperands::Indices)
    .aten(
        "tensor_split.sections tensor_split.indices \
             tensor_split.tensor_indices_or_sections",
    )
    .help("Exactly so many views along a dim, or those between the listed indices."),
    Op::composite("hsplit", SECTIONS, |cx, call| {
        split_evenly(cx, call, usize::from(call.input().rank() > 1), 1)
    })
    .aten("hsplit.int hsplit.array")
    .help("tensor_split into equal parts along dim 1, or along a vector."),
    Op::composite("vsplit", SECTIONS, |cx, call| split_evenly(cx, call, 0, 2))
        .aten("vsplit.int vsplit.array")
        .help("tensor_split into equal parts along dim 0."),
    Op::composite("dsplit", SECTIONS, |cx, call| split_evenly(cx, call, 2, 3))
        .aten("dsplit.int dsplit.array")
        .help("tensor_split into equal parts along dim 2."),
];

fn pieces(count: usize, piece: impl FnMut(usize) -> Result<Value>) -> Result<Value> {
    ensure!(count <= MAX_PIECES, Unsupported, "a tuple of {count} views");
    (0..count).map(piece).collect::<Result<_>>().map(Value::Tuple)
}

/// The dim to cut, and its size.
fn cut_dim(call: &Call) -> Result<(usize, usize)> {
    let shape = call.input().shape();
    ensure!(!shape.is_empty(), Runtime, "a 0-dim tensor cannot be split");
    let dim = wrap_dim(call.get("dim"), shape.len())?;
    Ok((dim, shape[dim]))
}

fn split(cx: &mut Context, call: &Call) -> Result<Value> {
    let name = match call.value("split_size") {
        Value::None => "split_size_or_sections",
        _ => "split_size",
    };
    let Some(length) = call.optional::<i64>(name) else {
        call.grad_fn.set(Some("SplitWithSizesBackward0"));
        return with_lengths(cx, call, &call.get::<Vec<_>>(name));
    };
    ensure!(length >= 0, Runtime, "the length {length} is negative");
    let (dim, size) = cut_dim(call)?;
    ensure!(length > 0 || size == 0, Runtime, "pieces of length 0 never make up size {size}");
    let length = length.max(1) as usize;
    of_length(cx, call, dim, length, size.div_ceil(length).max(1))
}

fn chunk(cx: &mut Context, call: &Call) -> Result<Value> {
    let chunks: i64 = call.get("chunks");
    ensure!(chunks > 0, Runtime, "the number of chunks must be positive, not {chunks}");
    let (dim, size) = cut_dim(call)?;
    check_no_overflow(call, size as i128 + i128::from(chunks) - 1)?;
    let length = size.div_ceil(chunks as usize);
    if size == 0 {
        call.grad_fn.set(Some("SplitWithSizesBackward0"));
        return of_length(cx, call, dim, 0, chunks as usize);
    }
    of_length(cx, call, dim, length, size.div_ceil(length))
}

fn of_length(
    cx: &mut Context,
    call: &Call,
    dim: usize,
    length: usize,
    count: usize,
) -> Result<Value> {
    let size = call.input().shape()[dim];
    let views = pieces(count, |nth| {
        let start = nth * length;
        cx.invoke(op!(narrow), args![call.input(), dim, start, length.min(size - start)])
    })?;
    cx.tracker().track_pieces(call.input(), &views, (op!(cat), dim))?;
    Ok(views)
}

fn with_lengths(cx: &mut Context, call: &Call, lengths: &[i64]) -> Result<Value> {
    let (dim, size) = cut_dim(call)?;
    let lengths = shape::sizes(lengths)?;
    let total = lengths.iter().copied().fold(0, usize::saturating_add);
    ensure!(total == size, Runtime, "the lengths {} do not add up to {size}", Tuple(&lengths));
    let mut end = 0;
    let views = pieces(lengths.len(), |nth| {
        end += lengths[nth];
        cx.invoke(op!(narrow), args![call.input(), dim, end - lengths[nth], lengths[nth]])
    })?;
    cx.tracker().track_pieces(call.input(), &views, (op!(cat), dim))?;
    Ok(views)
}

fn tensor_split(cx: &mut Context, call: &Call) -> Result<Value> {
    let (dim, size) = cut_dim(call)?;
    if let Some(cuts) = call.optional::<&Tensor>("tensor_indices_or_sections") {
        let fits = cuts.device().is_host() && cuts.dtype() == DType::Int64 && cuts.rank() <= 1;
        ensure!(fits, Runtime, "the cuts must be int64, on the CPU, and have at most one dim");
        let cuts = cx.invoke(op!(tolist), args![cuts])?;
        return cx.invoke(op!(tensor_split), args![call.input(), cuts, dim]);
    }
    if let Some(indices) = call.optional::<Vec<i64>>("indices") {
        return pieces(indices.len() + 1, |nth| {
            let start = nth.checked_sub(1).map(|previous| indices[previous]);
            cx.invoke(op!(slice), args![call.input(), dim, start, indices.get(nth).copied()])
        });
    }
    let sections: i64 = call.get("sections");
    ensure!(sections > 0, Runtime, "the number of sections must be positive, not {sections}");
    let (length, longer) = (size / sections as usize, size % sections as usize);
    let start = |nth: usize| nth * length + nth.min(longer);
    pieces(sections as usize, |nth| {
        cx.invoke(op!(slice), args![call.input(), dim, start(nth), start(nth + 1)])
    })
}

fn split_evenly(cx: &mut Context, call: &Call, dim: usize, least_rank: usize) -> Result<Value> {
    let shape = call.input().shape();
    ensure!(shape.len() >= least_rank, Runtime, "{} needs {least_rank} or more dims", call.entry);
    let Some(sections) = call.optional::<i64>("sections") else {
        return cx.invoke(op!(tensor_split), args![call.input(), call.value("indices"), dim]);
    };
    let divides = sections > 0 && shape[dim].is_multiple_of(sections as usize);
    ensure!(divides, Runtime, "size {} is not {sections} equal parts", shape[dim]);
    cx.invoke(op!(tensor_split), args![call.input(), sections, dim])
}

/// Makes each view count its own writes, as a tensor in its own right does.
fn untied(views: Value) -> Value {
    views.each_tensor(&mut |view| {
        view.disown();
        view.update(|state| {
            state.version = state.version.restarted();
            state.autograd.restriction = None;
        });
    });
    views
}
