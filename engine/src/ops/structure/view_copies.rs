//! Views as a functionalized graph spells them: a copy of one, or a copy written through one.

use super::views::INPUT;
use crate::autograd::derivative::Backward;
use crate::error::ensure;
use crate::layout::{cells, overlap, shape};
use crate::op::Form::{Function, Method, Out};
use crate::op::term::Term;
use crate::op::{Call, Op, OverlapCheck};
use crate::{Args, Context, Entry, MemoryFormat, Result, Tensor, Tuple, Value, args, op};

type Run = fn(&mut Context, &Call) -> Result<Value>;

const fn copy(name: &'static str, overloads: &'static [&'static str], run: Run) -> Op {
    Op::composite(name, overloads, run)
        .forms(&[Function, Out])
        .overlap_check(OverlapCheck::Target)
        .help("A contiguous copy of the view that has this name without _copy.")
}

const fn scatter(name: &'static str, overloads: &'static [&'static str], run: Run) -> Op {
    Op::composite(name, overloads, run)
        .help("A copy in which src replaces the view that has this name without _scatter.")
}

pub(super) static OPS: &[Op] = &[
    copy("alias_copy", INPUT, |cx, call| copy_of(cx, call, op!(alias)))
        .grad_fn("AliasBackward0_copy")
        .aten("alias_copy alias_copy.out"),
    copy(
        "as_strided_copy",
        &["input: Tensor, size: Size, stride: Size, storage_offset: int = None"],
        |cx, call| copy_of(cx, call, op!(as_strided)),
    )
    .grad_fn("AsStridedBackward0_copy")
    .aten("as_strided_copy as_strided_copy.out"),
    copy(
        "diagonal_copy",
        &["input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1"],
        |cx, call| copy_of(cx, call, op!(diagonal)),
    )
    .grad_fn("DiagonalBackward0_copy")
    .aten("diagonal_copy diagonal_copy.out"),
    copy("expand_copy", &["input: Tensor, size: Size"], |cx, call| copy_of(cx, call, op!(expand)))
        .grad_fn("ExpandBackward0_copy")
        .aten("expand_copy expand_copy.out"),
    copy("narrow_copy", &["input: Tensor, dim: int, start: int, length: int"], |cx, call| {
        copy_of(cx, call, op!(narrow))
    })
    .grad_fn("NarrowCopyBackward0")
    .forms(&[Function, Method, Out])
    .aten("narrow_copy narrow_copy.out"),
    copy("permute_copy", &["input: Tensor, dims: Size"], |cx, call| {
        copy_of(cx, call, op!(permute))
    })
    .grad_fn("PermuteBackward0_copy")
    .aten("permute_copy permute_copy.out"),
    copy("select_copy", &["input: Tensor, dim: int, index: int"], |cx, call| {
        copy_of(cx, call, op!(select))
    })
    .grad_fn("SelectBackward0_copy")
    .refuses_complex_gradients()
    .aten("select_copy.int select_copy.int_out"),
    copy(
        "slice_copy",
        &["input: Tensor, dim: int = 0, start: int = None, end: int = None, step: int = 1"],
        |cx, call| copy_of(cx, call, op!(slice)),
    )
    .grad_fn("SliceBackward0_copy")
    .refuses_complex_gradients()
    .aten("slice_copy.Tensor slice_copy.Tensor_out"),
    copy(
        "split_copy",
        &["input: Tensor, split_size: int, dim: int = 0, *, out: lacking = None"],
        |cx, call| copy_of(cx, call, op!(split)),
    )
    .grad_fn("SplitBackward0_copy")
    .aten("split_copy.Tensor"),
    copy(
        "split_with_sizes_copy",
        &["input: Tensor, split_sizes: Size, dim: int = 0, *, out: lacking = None"],
        |cx, call| copy_of(cx, call, op!(split_with_sizes)),
    )
    .grad_fn("SplitWithSizesBackward0_copy")
    .aten("split_with_sizes_copy"),
    copy("squeeze_copy", &["input: Tensor, dim: ints = None"], squeeze_copy)
        .grad_fn("SqueezeBackward0_copy")
        .aten(
            "squeeze_copy squeeze_copy.dim squeeze_copy.dims squeeze_copy.out \
             squeeze_copy.dim_out squeeze_copy.dims_out",
        ),
    copy("t_copy", INPUT, |cx, call| copy_of(cx, call, op!(t)))
        .grad_fn("TBackward0_copy")
        .aten("t_copy t_copy.out"),
    copy("transpose_copy", &["input: Tensor, dim0: int, dim1: int"], |cx, call| {
        copy_of(cx, call, op!(transpose))
    })
    .grad_fn("TransposeBackward0_copy")
    .aten("transpose_copy.int transpose_copy.int_out"),
    copy("unbind_copy", &["input: Tensor, dim: int = 0, *, out: lacking = None"], |cx, call| {
        copy_of(cx, call, op!(unbind))
    })
    .grad_fn("UnbindBackward0_copy")
    .aten("unbind_copy.int"),
    copy("unfold_copy", &["input: Tensor, dimension: int, size: int, step: int"], |cx, call| {
        copy_of(cx, call, op!(unfold))
    })
    .grad_fn("UnfoldBackward0_copy")
    .aten("unfold_copy unfold_copy.out"),
    copy("unsqueeze_copy", &["input: Tensor, dim: int"], |cx, call| {
        copy_of(cx, call, op!(unsqueeze))
    })
    .grad_fn("UnsqueezeBackward0_copy")
    .aten("unsqueeze_copy unsqueeze_copy.out"),
    copy("view_copy", &["input: Tensor, size: Size", "input: Tensor, dtype: dtype"], view_copy)
        .grad_fn("ViewBackward0_copy")
        .aten("view_copy view_copy.dtype view_copy.out view_copy.dtype_out"),
    scatter(
        "as_strided_scatter",
        &["input: Tensor, src: Tensor, size: Size, stride: Size, storage_offset: int = None"],
        |cx, call| {
            if call.grad_enabled && call.input().requires_grad() {
                call.because("gradient", "PyTorch's is wrong for `input`, and tsr follows it");
            }
            written_through(cx, call, op!(as_strided))
        },
    )
    .grad_fn("AsStridedScatterBackward0")
    .derivative(as_strided_scatter_derivative)
    .aten("as_strided_scatter"),
    scatter(
        "diagonal_scatter",
        &["input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1"],
        |cx, call| written_through(cx, call, op!(diagonal)),
    )
    .grad_fn("DiagonalScatterBackward0")
    .aten("diagonal_scatter"),
    scatter("select_scatter", &["input: Tensor, src: Tensor, dim: int, index: int"], |cx, call| {
        written_through(cx, call, op!(select))
    })
    .grad_fn("SelectScatterBackward0")
    .refuses_complex_gradients()
    .aten("select_scatter"),
    scatter(
        "slice_scatter",
        &["input: Tensor, src: Tensor, dim: int = 0, start: int = None, end: int = None, \
            step: int = 1"],
        |cx, call| written_through(cx, call, op!(slice)),
    )
    .grad_fn("SliceScatterBackward0")
    .refuses_complex_gradients()
    .aten("slice_scatter"),
];

/// For `input`, PyTorch keeps the gradient within the view, where the true one is zero, and drops
/// the rest. A debugger must show what PyTorch does.
fn as_strided_scatter_derivative(d: &Backward) -> Term {
    let view = shape::strided(d.call().get("size"), d.call().get("stride"));
    let own = d.output_layout();
    if !view.is_ok_and(|view| view.is_spaced()) || !own.is_contiguous() || own.offset > 0 {
        return d.unsupported("this gradient of as_strided_scatter, whose view is not plain");
    }
    let view = ["size", "stride", "storage_offset"].map(|name| Term::of(d.call().value(name)));
    let within = d.grad().then(op!(contiguous)).with_all(op!(as_strided), view.clone());
    if d.wrt == "src" {
        return within;
    }
    let zeros = d.zero();
    zeros.after(zeros.with_all(op!(as_strided), view).and(op!(copy_), within))
}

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
        Value::Tuple(views) => views.into_iter().map(copy).collect::<Result<_>>().map(Value::Tuple),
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
    ensure!(
        !cells::sees_twice(&result.layout())
            || !place.as_tensor().is_some_and(|place| cells::sees_twice(&place.layout())),
        Unsupported,
        "{} into elements that share memory, where the order of PyTorch's writes decides",
        call.entry
    );
    cx.invoke(op!(copy_), args![place, source])?;
    Ok(result.into())
}
