//! Views that read the same bytes in another way: as another dtype, or conjugated.

use super::views::{INPUT, layout};
use crate::error::{bail, ensure, error};
use crate::op::Form::{Function, FunctionInPlace, InPlace, Method, Out, Property};
use crate::op::plan::Plan;
use crate::op::{Call, Cast, Op};
use crate::run::view;
use crate::{Context, DType, Layout, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite("view_as_real", INPUT, |_, call| {
        let input = call.input();
        ensure!(input.dtype().is_complex(), Type, "view_as_real needs a complex tensor");
        check_resolved(input)?;
        let parts = in_parts(&layout(call), 2);
        let pairs = Layout::from_dims(parts.dims().chain([(2, 1)]), parts.offset);
        Ok(view(call, input.storage().read_as(input.dtype().to_real()), pairs)?.into())
    })
    .forms(&[Function])
    .grad_fn("ViewAsRealBackward0")
    .complex_derivative(|d| d.grad().then(op!(contiguous)).then(op!(view_as_complex)))
    .aten("view_as_real")
    .help("The real and imaginary parts, as a last dim of size 2."),
    Op::composite("view_as_complex", INPUT, view_as_complex)
        .forms(&[Function])
        .grad_fn("ViewAsComplexBackward0")
        .complex_derivative(|d| d.grad().then(op!(resolve_conj)).then(op!(view_as_real)))
        .autocast_cpu(Cast::Float32)
        .aten("view_as_complex")
        .help("A last dim of size 2, as the parts of complex numbers."),
    Op::composite("real", INPUT, |_, call| {
        if call.input().dtype().is_complex() { part(call, 0) } else { Ok(call.input().into()) }
    })
    .forms(&[Function, Property])
    .grad_fn("SelectBackward0")
    .complex_derivative(|d| d.grad())
    .aten("real")
    .help("A view of the real parts."),
    Op::composite("imag", INPUT, |_, call| {
        ensure!(call.input().dtype().is_complex(), Runtime, "only a complex tensor has imag");
        part(call, 1)
    })
    .forms(&[Function, Property])
    .grad_fn("SelectBackward0")
    .complex_derivative(|d| d.zero().and(op!(complex), d.grad()))
    .aten("imag")
    .help("A view of the imaginary parts."),
    Op::composite("conj", INPUT, |_, call| {
        let input = call.input();
        if !input.dtype().is_complex() {
            return Ok(input.into());
        }
        Ok(view(call, input.storage().flipped(), layout(call))?.into())
    })
    .grad_fn("ConjBackward0")
    .complex_derivative(|d| d.grad().conj())
    .aten("conj _conj")
    .help("A view that reads and writes the conjugates."),
    Op::composite("conj_physical", INPUT, |cx, call| {
        let conjugates = cx.invoke_tensor(op!(conj), args![call.input()])?;
        resolved(cx, &conjugates, conjugates.dtype().is_complex())
    })
    .forms(&[Function, FunctionInPlace, Method, InPlace, Out])
    .grad_fn("ConjPhysicalBackward0")
    .grad_fn_in_place("ConjPhysicalBackward1")
    .complex_derivative(|d| d.grad().then(op!(conj_physical)))
    .aten("conj_physical conj_physical.out conj_physical_")
    .help("A copy that holds the conjugates."),
    Op::composite("_neg_view", INPUT, |_, call| {
        let dtype = call.input().dtype();
        ensure!(dtype.is_float(), Unsupported, "a negated view of {dtype}");
        Ok(view(call, call.input().storage().flipped(), layout(call))?.into())
    })
    .grad_fn("NegViewBackward0")
    .derivative(|d| -d.grad())
    .aten("_neg_view")
    .help("A view that reads and writes the negatives."),
    Op::composite("resolve_conj", INPUT, |cx, call| resolved(cx, call.input(), is_conj(call)))
        .aten("resolve_conj")
        .help("A copy if it is a conjugate view, else the tensor itself."),
    Op::composite("resolve_neg", INPUT, |cx, call| resolved(cx, call.input(), is_neg(call)))
        .aten("resolve_neg")
        .help("A copy if it is a negated view, else the tensor itself."),
    Op::planned("is_conj", INPUT, |call| Ok(Plan::Answer(is_conj(call).into())))
        .aten("is_conj")
        .help("Whether it reads the conjugates of what its storage holds."),
    Op::planned("is_neg", INPUT, |call| Ok(Plan::Answer(is_neg(call).into())))
        .aten("is_neg")
        .help("Whether it reads the negatives of what its storage holds, as conj().imag does."),
    Op::composite("H", INPUT, |cx, call| {
        let rank = call.input().rank();
        ensure!(rank == 0 || rank == 2, Runtime, "H needs a matrix; mH takes a batch of them");
        adjoint(cx, call)
    })
    .forms(&[Property])
    .aten("matrix_H")
    .help("The matrix transposed and conjugated."),
    Op::composite("mH", INPUT, adjoint)
        .forms(&[Property])
        .aten("mH")
        .help("The last two dims swapped, and the elements conjugated."),
    Op::composite("adjoint", INPUT, adjoint)
        .forms(&[Function, Method])
        .aten("adjoint")
        .help("The same as mH."),
];

fn is_conj(call: &Call) -> bool {
    call.input().storage().is_flipped() && call.input().dtype().is_complex()
}

fn is_neg(call: &Call) -> bool {
    call.input().storage().is_flipped() && !call.input().dtype().is_complex()
}

fn resolved(cx: &mut Context, tensor: &Tensor, copies: bool) -> Result<Value> {
    if copies { cx.invoke(op!(clone), args![tensor]) } else { Ok(tensor.into()) }
}

fn check_resolved(tensor: &Tensor) -> Result<()> {
    let is_plain = !tensor.storage().is_flipped();
    ensure!(is_plain, Runtime, "the bytes of a conjugate or negated view are not its values");
    Ok(())
}

fn adjoint(cx: &mut Context, call: &Call) -> Result<Value> {
    let transposed = cx.invoke(op!(mT), args![call.input()])?;
    cx.invoke(op!(conj), args![transposed])
}

/// Where the first part of each element lies, if an element is `count` of them.
fn in_parts(layout: &Layout, count: usize) -> Layout {
    let dims = layout.dims().map(|(size, stride)| (size, stride.saturating_mul(count)));
    Layout::from_dims(dims, layout.offset.saturating_mul(count))
}

/// The inverse of [`in_parts`].
fn in_wholes(layout: &Layout, count: usize) -> Result<Layout> {
    let mut steps = layout.strides.iter().chain([&layout.offset]);
    let is_aligned = steps.all(|step| step.is_multiple_of(count));
    ensure!(is_aligned, Runtime, "the offset and the outer strides must be multiples of {count}");
    let dims = layout.dims().map(|(size, stride)| (size, stride / count));
    Ok(Layout::from_dims(dims, layout.offset / count))
}

/// The last dim's size and stride, and the other dims.
fn split_last(layout: &Layout) -> Result<((usize, usize), Layout)> {
    let Some(last) = layout.dims().next_back() else {
        bail!(Runtime, "a 0-dim tensor has no last dim to regroup")
    };
    Ok((last, layout.select_dims(0..layout.rank() - 1)))
}

fn part(call: &Call, nth: usize) -> Result<Value> {
    let (whole, mut layout) = (call.input().storage(), in_parts(&layout(call), 2));
    layout.offset = layout.offset.saturating_add(nth);
    let mut parts = whole.read_as(whole.dtype().to_real());
    if nth == 1 && whole.is_flipped() {
        parts = parts.flipped();
    }
    Ok(view(call, parts, layout)?.into())
}

fn view_as_complex(_: &mut Context, call: &Call) -> Result<Value> {
    let (input, dtype) = (call.input(), call.input().dtype());
    let has_complex = matches!(dtype, DType::Float16 | DType::Float32 | DType::Float64);
    ensure!(has_complex, NotImplemented, "view_as_complex does not take {dtype}");
    ensure!(!input.storage().is_flipped(), Unsupported, "view_as_complex of a negated view");
    let (last, mut outer) = split_last(&layout(call))?;
    ensure!(last == (2, 1), Runtime, "the last dim must have size 2 and stride 1");
    // The stride of a dim of size 1 is never used, so it need not be even.
    for dim in (0..outer.rank()).filter(|&dim| outer.shape[dim] == 1) {
        outer.strides[dim] -= outer.strides[dim] % 2;
    }
    Ok(view(call, input.storage().read_as(dtype.to_complex()), in_wholes(&outer, 2)?)?.into())
}

/// `view(dtype)`. The last dim makes up for a difference in size.
pub(super) fn view_dtype(call: &Call, dtype: DType) -> Result<Value> {
    let (input, mut layout) = (call.input(), layout(call));
    check_resolved(input)?;
    crate::tensor::check_dtype(dtype, call.device)?;
    let (old, new) = (input.dtype().size(), dtype.size());
    if old != new {
        let ((size, stride), outer) = split_last(&layout)?;
        if stride != 1 {
            let error = error!(
                Runtime,
                "the last dim must have stride 1 to be read as {dtype}, not {stride}"
            );
            let cause = layout.is_contiguous().then(|| {
                "that dim has size 1, so contiguous() ignores its stride, and copies nothing"
                    .to_owned()
            });
            return Err(error
                .telling("cause", cause)
                .with_hint("clone(memory_format=torch.contiguous_format) first"));
        }
        let Some(bytes) = size.checked_mul(old) else {
            bail!(Unsupported, "a dim of 2**64 bytes or more")
        };
        ensure!(bytes.is_multiple_of(new), Runtime, "{bytes} bytes are no whole number of {dtype}");
        let outer =
            if old > new { in_parts(&outer, old / new) } else { in_wholes(&outer, new / old)? };
        layout = Layout::from_dims(outer.dims().chain([(bytes / new, 1)]), outer.offset);
    }
    call.grad_fn.set(None);
    Ok(view(call, input.storage().read_as(dtype), layout)?.into())
}
