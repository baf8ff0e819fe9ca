//! Views as a functionalized graph spells them: a copy of one, or a copy written through one.

use super::views::INPUT;
use crate::error::ensure;
use crate::layout::overlap;
use crate::op::Form::{Function, Method, Out};
use crate::op::{Call, Op};
use crate::{Args, Context, Entry, MemoryFormat, Result, Tensor, Tuple, Value, args, op};

type Run = fn(&mut Context, &Call) -> Result<Value>;

const fn copy(name: &'static str, overloads: &'static [&'static str], run: Run) -> Op {
    Op::composite(name, overloads, run)
        .forms(&[Function, Out])
        .help("A contiguous copy of the view that has this name without _copy.")
}

const fn scatter(name: &'static str, overloads: &'static [&'static str], run: Run) -> Op {
    Op::composite(name, overloads, run)
        .help("A copy in which src replaces the view that has this name without _scatter.")
}

pub(super) static OPS: &[Op] = &[
    copy("alias_copy", INPUT, |cx, call| copy_of(cx, call, op!(alias)))
        .grad_fn("AliasBackward0_copy"),
    copy(
        "as_strided_copy",
        &["input: Tensor, size: Size, stride: Size, storage_offset: int = None"],
        |cx, call| copy_of(cx, call, op!(as_strided)),
    )
    .grad_fn("AsStridedBackward0_copy"),
    copy(
        "diagonal_copy",
        &["input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1"],
        |cx, call| copy_of(cx, call, op!(diagonal)),
    )
    .grad_fn("DiagonalBackward0_copy"),
    copy("expand_copy", &["input: Tensor, size: Size"], |cx, call| copy_of(cx, call, op!(expand)))
        .grad_fn("ExpandBackward0_copy"),
    copy("narrow_copy", &["input: Tensor, dim: int, start: int, length: int"], |cx, call| {
        copy_of(cx, call, op!(narrow))
    })
    .grad_fn("NarrowCopyBackward0")
    .forms(&[Function, Method, Out]),
    copy("permute_copy", &["input: Tensor, dims: Size"], |cx, call| {
        copy_of(cx, call, op!(permute))
    })
    .grad_fn("PermuteBackward0_copy"),
    copy("select_copy", &["input: Tensor, dim: int, index: int"], |cx, call| {
        copy_of(cx, call, op!(select))
    })
    .grad_fn("SelectBackward0_copy"),
    copy(
        "slice_copy",
        &["input: Tensor, dim: int = 0, start: int = None, end: int = None, step: int = 1"],
        |cx, call| copy_of(cx, call, op!(slice)),
    )
    .grad_fn("SliceBackward0_copy"),
    copy("split_copy", &["input: Tensor, split_size: int, dim: int = 0"], |cx, call| {
        copy_of(cx, call, op!(split))
    })
    .grad_fn("SplitBackward0_copy"),
    copy(
        "split_with_sizes_copy",
        &["input: Tensor, split_sizes: Size, dim: int = 0"],
        |cx, call| copy_of(cx, call, op!(split_with_sizes)),
    )
    .grad_fn("SplitWithSizesBackward0_copy"),
    copy("squeeze_copy", &["input: Tensor, dim: ints = None"], squeeze_copy)
        .grad_fn("SqueezeBackward0_copy"),
    copy("t_copy", INPUT, |cx, call| copy_of(cx, call, op!(t))).grad_fn("TBackward0_copy"),
    copy("transpose_copy", &["input: Tensor, dim0: int, dim1: int"], |cx, call| {
        copy_of(cx, call, op!(transpose))
    })
    .grad_fn("TransposeBackward0_copy"),
    copy("unbind_copy", &["input: Tensor, dim: int = 0"], |cx, call| {
        copy_of(cx, call, op!(unbind))
    })
    .grad_fn("UnbindBackward0_copy"),
    copy("unfold_copy", &["input: Tensor, dimension: int, size: int, step: int"], |cx, call| {
        copy_of(cx, call, op!(unfold))
    })
    .grad_fn("UnfoldBackward0_copy"),
    copy("unsqueeze_copy", &["input: Tensor, dim: int"], |cx, call| {
        copy_of(cx, call, op!(unsqueeze))
    })
    .grad_fn("UnsqueezeBackward0_copy"),
    copy("view_copy", &["input: Tensor, size: Size", "input: Tensor, dtype: dtype"], view_copy)
        .grad_fn("ViewBackward0_copy"),
    scatter(
        "as_strided_scatter",
        &["input: Tensor, src: Tensor, size: Size, stride: Size, storage_offset: int = None"],
        |cx, call| written_through(cx, call, op!(as_strided)),
    )
    .grad_fn("AsStridedScatterBackward0"),
    scatter(
        "diagonal_scatter",
        &["input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1"],
        |cx, call| written_through(cx, call, op!(diagonal)),
    )
    .grad_fn("DiagonalScatterBackward0"),
    scatter("select_scatter", &["input: Tensor, src: Tensor, dim: int, index: int"], |cx, call| {
        written_through(cx, call, op!(select))
    })
    .grad_fn("SelectScatterBackward0"),
    scatter(
        "slice_scatter",
        &["input: Tensor, src: Tensor, dim: int = 0, start: int = None, end: int = None, \
            step: int = 1"],
        |cx, call| written_through(cx, call, op!(slice)),
    )
    .grad_fn("SliceScatterBackward0"),
];

/// Calls `view` on `tensor`, with the call's own arguments.
fn viewed(cx: &mut Context, call: &Call, view: Entry, tensor: &Tensor) -> Result<Value> {
    let names = call.signature.parameters.iter().map(|parameter| parameter.name);
    let forwarded = names.filter(|name| !matches!(*name, "input" | "src" | "out"));
    let positional = std::iter::once(tensor.into());
    let positional = positional.chain(forwarded.map(|name| call.value(name).clone())).collect();
    cx.invoke(view, Args { positional, keywords: Vec::new() })
}

fn view_copy(cx: &mut Context, call: &Call) -> Result<Value> {
    // A copy needs no strides that fit.
    let has_size = call.optional::<Vec<i64>>("size").is_some();
    copy_of(cx, call, if has_size { op!(reshape) } else { op!(view) })
}

fn squeeze_copy(cx: &mut Context, call: &Call) -> Result<Value> {
    match call.value("dim") {
        Value::Scalar(_) => call.grad_fn.set(Some("SqueezeBackward1_copy")),
        Value::List(_) => call.grad_fn.set(Some("SqueezeBackward2_copy")),
        _ => {}
    }
    copy_of(cx, call, op!(squeeze))
}

fn copy_of(cx: &mut Context, call: &Call, view: Entry) -> Result<Value> {
    let viewed = viewed(cx, call, view, call.input())?;
    let mut copy =
        |view| cx.invoke(op!(clone), args![view; memory_format = MemoryFormat::Contiguous]);
    match viewed {
        Value::Tuple(views) => {
            ensure!(call.target().is_none(), Type, "`out` must be a tuple of tensors");
            views.into_iter().map(copy).collect::<Result<_>>().map(Value::Tuple)
        }
        view => copy(view),
    }
}

fn written_through(cx: &mut Context, call: &Call, view: Entry) -> Result<Value> {
    let input = call.input();
    let source: &Tensor = call.get("src");
    // The whole storage is copied, so that the strides and the offset stay.
    let result = if overlap::repeats(&input.layout()) || call.device.hides_strides() {
        cx.invoke_tensor(op!(clone), args![input])?
    } else {
        let copy = Tensor::new(input.storage().duplicate(), input.storage_layout(), call.device)?;
        cx.tracker().track_copy(input, &copy)?;
        copy
    };
    let place = viewed(cx, call, view, &result)?;
    let wanted = place.as_tensor().map(Tensor::shape).unwrap_or_default();
    let given = source.shape();
    ensure!(wanted == given, Runtime, "src must be {}, not {}", Tuple(&wanted), Tuple(&given));
    cx.invoke(op!(copy_), args![place, source])?;
    Ok(result.into())
}
