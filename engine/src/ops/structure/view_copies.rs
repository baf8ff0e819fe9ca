//! Views as a functionalized graph spells them: a copy of one, or a copy written through one.

use super::views::INPUT;
use crate::error::ensure;
use crate::layout::overlap;
use crate::op::Form::{Function, Method, Out};
use crate::op::{Call, Op};
use crate::{Args, Context, Entry, MemoryFormat, Namespace, Result, Tensor, Tuple, Value, args};

const fn copy(name: &'static str, overloads: &'static [&'static str], node: &'static str) -> Op {
    Op::composite(name, overloads, copy_of_view)
        .forms(&[Function, Out])
        .grad_fn(node)
        .help("A contiguous copy of the view that has this name without _copy.")
}

const fn scatter(name: &'static str, overloads: &'static [&'static str], node: &'static str) -> Op {
    Op::composite(name, overloads, written_through_view)
        .grad_fn(node)
        .help("A copy in which src replaces the view that has this name without _scatter.")
}

pub(super) static OPS: &[Op] = &[
    copy("alias_copy", INPUT, "AliasBackward0_copy"),
    copy(
        "as_strided_copy",
        &["input: Tensor, size: Size, stride: Size, storage_offset: int = None"],
        "AsStridedBackward0_copy",
    ),
    copy(
        "diagonal_copy",
        &["input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1"],
        "DiagonalBackward0_copy",
    ),
    copy("expand_copy", &["input: Tensor, size: Size"], "ExpandBackward0_copy"),
    copy(
        "narrow_copy",
        &["input: Tensor, dim: int, start: int, length: int"],
        "NarrowCopyBackward0",
    )
    .forms(&[Function, Method, Out]),
    copy("permute_copy", &["input: Tensor, dims: Size"], "PermuteBackward0_copy"),
    copy("select_copy", &["input: Tensor, dim: int, index: int"], "SelectBackward0_copy"),
    copy(
        "slice_copy",
        &["input: Tensor, dim: int = 0, start: int = None, end: int = None, step: int = 1"],
        "SliceBackward0_copy",
    ),
    copy("split_copy", &["input: Tensor, split_size: int, dim: int = 0"], "SplitBackward0_copy"),
    copy(
        "split_with_sizes_copy",
        &["input: Tensor, split_sizes: Size, dim: int = 0"],
        "SplitWithSizesBackward0_copy",
    ),
    copy("squeeze_copy", &["input: Tensor, dim: ints = None"], "SqueezeBackward0_copy"),
    copy("t_copy", INPUT, "TBackward0_copy"),
    copy("transpose_copy", &["input: Tensor, dim0: int, dim1: int"], "TransposeBackward0_copy"),
    copy("unbind_copy", &["input: Tensor, dim: int = 0"], "UnbindBackward0_copy"),
    copy(
        "unfold_copy",
        &["input: Tensor, dimension: int, size: int, step: int"],
        "UnfoldBackward0_copy",
    ),
    copy("unsqueeze_copy", &["input: Tensor, dim: int"], "UnsqueezeBackward0_copy"),
    copy(
        "view_copy",
        &["input: Tensor, size: Size", "input: Tensor, dtype: dtype"],
        "ViewBackward0_copy",
    ),
    scatter(
        "as_strided_scatter",
        &["input: Tensor, src: Tensor, size: Size, stride: Size, storage_offset: int = None"],
        "AsStridedScatterBackward0",
    ),
    scatter(
        "diagonal_scatter",
        &["input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1"],
        "DiagonalScatterBackward0",
    ),
    scatter(
        "select_scatter",
        &["input: Tensor, src: Tensor, dim: int, index: int"],
        "SelectScatterBackward0",
    ),
    scatter(
        "slice_scatter",
        &["input: Tensor, src: Tensor, dim: int = 0, start: int = None, end: int = None, \
            step: int = 1"],
        "SliceScatterBackward0",
    ),
];

/// The view of `tensor` that the op is named after, with the op's own arguments.
fn named_view(cx: &mut Context, call: &Call, tensor: &Tensor) -> Result<Value> {
    let name = match call.entry.op.name.rsplit_once('_') {
        // A copy needs no strides that fit.
        Some(("view", _)) if call.optional::<Vec<i64>>("size").is_some() => "reshape",
        Some((view, _)) => view,
        None => unreachable!("each name in this file has a suffix"),
    };
    let names = call.signature.parameters.iter().map(|parameter| parameter.name);
    let forwarded = names.filter(|name| !matches!(*name, "input" | "src" | "out"));
    let positional = std::iter::once(tensor.into());
    let positional = positional.chain(forwarded.map(|name| call.value(name).clone())).collect();
    let args = Args { positional, keywords: Vec::new() };
    // `F.unfold` is another op than the method.
    match Entry::find(Namespace::Tensor, name) {
        Some(method) => cx.invoke(method, args),
        None => cx.call(name, args),
    }
}

fn copy_of_view(cx: &mut Context, call: &Call) -> Result<Value> {
    if call.entry.op.name == "squeeze_copy" {
        match call.value("dim") {
            Value::Scalar(_) => call.grad_fn.set(Some("SqueezeBackward1_copy")),
            Value::List(_) => call.grad_fn.set(Some("SqueezeBackward2_copy")),
            _ => {}
        }
    }
    let viewed = named_view(cx, call, call.input())?;
    let mut copy = |view| cx.call("clone", args![view; memory_format = MemoryFormat::Contiguous]);
    match viewed {
        Value::Tuple(views) => {
            ensure!(call.target().is_none(), Type, "`out` must be a tuple of tensors");
            views.into_iter().map(copy).collect::<Result<_>>().map(Value::Tuple)
        }
        view => copy(view),
    }
}

fn written_through_view(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let source: &Tensor = call.get("src");
    // The whole storage is copied, so that the strides and the offset stay.
    let result = if overlap::repeats(&input.layout()) || call.device.hides_strides() {
        cx.tensor("clone", args![input])?
    } else {
        let copy = Tensor::new(input.storage().duplicate(), input.storage_layout(), call.device)?;
        cx.track_copy(input, &copy)?;
        copy
    };
    let place = named_view(cx, call, &result)?;
    let wanted = place.as_tensor().map(Tensor::shape).unwrap_or_default();
    let given = source.shape();
    ensure!(wanted == given, Runtime, "src must be {}, not {}", Tuple(&wanted), Tuple(&given));
    cx.call("copy_", args![place, source])?;
    Ok(result.into())
}
