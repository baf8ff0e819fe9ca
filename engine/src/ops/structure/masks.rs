//! Ops whose elements decide the size of the result, or which elements move.

use tsr_kernels::Buffer;

use super::selection::{check_apart, check_same_dtype};
use super::views::INPUT;
use crate::autograd::NO_DERIVATIVE;
use crate::error::ensure;
use crate::layout::shape;
use crate::op::Form::{Function, InPlace, Method, Out};
use crate::op::{Call, Op, OverlapCheck};
use crate::ops::operands::check_mask;
use crate::{
    Category, Context, DType, Device, Layout, Result, Scalar, Storage, Tensor, Value, args, op,
};

pub(super) static OPS: &[Op] = &[
    Op::composite("nonzero", &["input: Tensor, *, as_tuple: bool = False"], |cx, call| {
        call.check_out_is(DType::Int64)?;
        if call.get("as_tuple") {
            ensure!(call.target().is_none(), Runtime, "as_tuple does not go with `out`");
            return nonzero_tuple(cx, call);
        }
        check_apart(call)?;
        nonzero(cx, call.input()).map(Value::from)
    })
    .forms(&[Function, Method, Out])
    .aten("nonzero nonzero.out")
    .help("A row of coordinates for each element that is not zero."),
    Op::composite("nonzero_tuple", INPUT, nonzero_tuple).internal("nonzero"),
    Op::composite("argwhere", INPUT, |cx, call| nonzero(cx, call.input()).map(Value::from))
        .aten("argwhere")
        .help("The same as nonzero."),
    Op::composite("masked_select", &["input: Tensor, mask: Tensor"], masked_select)
        .forms(&[Function, Method, Out])
        .grad_fn("MaskedSelectBackward0")
        .saves(|_, _| &["input", "mask"])
        .aten("masked_select masked_select.out")
        .help("The elements where mask is true, as a vector."),
    Op::composite(
        "masked_scatter",
        &["input: Tensor, mask: Tensor, source: Tensor"],
        masked_scatter,
    )
    .forms(&[Function, Method, InPlace])
    .grad_fn("MaskedScatterBackward0")
    .overlap_check(OverlapCheck::Target)
    .aten("masked_scatter masked_scatter_")
    .help("Puts the first elements of source, in order, where mask is true."),
    Op::composite(
        "bincount",
        &["input: Tensor, weights: Tensor = None, minlength: int = 0"],
        bincount,
    )
    .aten("bincount")
    .help("How often each integer from 0 occurs, or the sum of its weights."),
];

/// A tensor of indices that the host has worked out, given in the order of the storage.
pub(super) fn integers(
    layout: Layout,
    dtype: DType,
    device: Device,
    values: impl Iterator<Item = i64>,
) -> Result<Tensor> {
    const CHUNK: usize = 1 << 16;
    let (len, mut values) = (layout.numel(), values.peekable());
    let mut data = Buffer::zeroed(dtype, len)?;
    for start in (0..len).step_by(CHUNK) {
        // They end early at an interrupt.
        if values.peek().is_none() {
            break;
        }
        let next = |_| Scalar::Int(values.next().unwrap_or_default());
        data.fill_range(dtype, start..len.min(start + CHUNK), next);
    }
    Tensor::new(Storage::new(dtype, data), layout, device)
}

/// Gives all of `indices` the marks of `source`, every element of which had a say in them.
pub(super) fn depending_on(cx: &mut Context, indices: Tensor, source: &Tensor) -> Result<Tensor> {
    if source.mark_counts().is_empty() {
        return Ok(indices);
    }
    let any = cx.invoke(op!(any), args![source])?;
    cx.invoke_tensor(op!(where), args![any, &indices, &indices])
}

/// The result is laid out column by column, so each dim's coordinates are contiguous.
pub(super) fn nonzero(cx: &mut Context, tensor: &Tensor) -> Result<Tensor> {
    tensor.check_has_data()?;
    let count = cx.elements(tensor)?.filter(|value| value.is_nonzero()).count();
    cx.watch_read(tensor)?;
    let (shape, numbering) = (tensor.shape(), Layout::contiguous(&tensor.shape()));
    let mut columns = Vec::new();
    for (size, stride) in numbering.dims() {
        let chosen = cx.elements(tensor)?.enumerate().filter(|(_, value)| value.is_nonzero());
        columns.push(chosen.map(move |(nth, _)| (nth / stride % size) as i64));
    }
    let layout = Layout::dense(&[count, shape.len()], [0, 1]);
    let coordinates = columns.into_iter().flatten();
    let coordinates = integers(layout, DType::Int64, tensor.device(), coordinates)?;
    depending_on(cx, coordinates, tensor)
}

fn nonzero_tuple(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = cx.invoke_tensor(op!(atleast_1d), args![call.input()])?;
    let coordinates = nonzero(cx, &input)?;
    cx.invoke(op!(unbind), args![coordinates, 1])
}

/// The input and the mask, expanded to one shape.
fn with_mask(cx: &mut Context, call: &Call) -> Result<[Tensor; 2]> {
    let (input, mask): (&Tensor, &Tensor) = (call.input(), call.get("mask"));
    check_mask(mask)?;
    let shape = shape::broadcast(&input.shape(), &mask.shape())?;
    Ok([
        cx.invoke_tensor(op!(expand), args![input, shape.clone()])?,
        cx.invoke_tensor(op!(expand), args![mask, shape])?,
    ])
}

fn masked_select(cx: &mut Context, call: &Call) -> Result<Value> {
    let [input, mask] = with_mask(cx, call)?;
    call.check_out_is(input.dtype())?;
    check_apart(call)?;
    let input = cx.invoke(op!(atleast_1d), args![input])?;
    let mask = cx.invoke(op!(atleast_1d), args![mask])?;
    cx.invoke(op!(index), args![input, vec![mask]])
}

fn masked_scatter(cx: &mut Context, call: &Call) -> Result<Value> {
    check_same_dtype(call, "source")?;
    let [input, mask] = with_mask(cx, call)?;
    let source: &Tensor = call.get("source");
    let needed = cx.elements(&mask)?.filter(|value| value.is_nonzero()).count();
    let given = source.numel();
    ensure!(needed <= given, Runtime, "the mask selects {needed} elements, but source has {given}");
    let replacements = if given == 0 {
        // Nothing is chosen from this, but `source` gets its empty gradient through it.
        let nothing = cx.invoke(op!(sum), args![source; dtype = source.dtype()])?;
        cx.invoke(op!(expand), args![nothing, mask.shape()])?
    } else {
        let flat = cx.invoke(op!(flatten), args![&mask])?;
        let counts = cx.invoke(op!(cumsum), args![flat, 0])?;
        // Before the first true element this is -1, which is in range and is not chosen.
        let positions = cx.invoke(op!(sub), args![counts, 1])?;
        let positions = cx.invoke(op!(view), args![positions, mask.shape()])?;
        cx.invoke(op!(take), args![source, positions])?
    };
    let merged = cx.invoke(op!(where), args![mask, replacements, input])?;
    cx.invoke(op!(contiguous), args![merged])
}

fn bincount(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let least: i64 = call.get("minlength");
    let dtype = input.dtype();
    ensure!(dtype.category() == Category::Integer, NotImplemented, "bincount of {dtype}");
    ensure!(least >= 0, Runtime, "minlength must not be negative");
    let fits = input.rank() == 1 && cx.elements(input)?.all(|value| value.to_i64() >= 0);
    ensure!(fits, Runtime, "bincount takes a vector of integers that are not negative");
    cx.watch_read(input)?;
    let len =
        cx.elements(input)?.map(|value| value.to_i64().saturating_add(1)).fold(least, i64::max);

    let bins = cx.invoke_tensor(op!(long), args![input])?;
    let weights = match call.optional::<&Tensor>("weights").filter(|_| input.numel() > 0) {
        Some(weights) => {
            call.check_deterministic()?;
            ensure!(
                weights.shape() == input.shape(),
                Runtime,
                "bincount needs one weight for each"
            );
            let is_single = weights.dtype() == DType::Float32;
            cx.invoke_tensor(if is_single { op!(float) } else { op!(double) }, args![weights])?
        }
        None => cx.invoke_tensor(op!(ones_like), args![&bins])?,
    };
    let totals = cx.invoke(op!(new_zeros), args![&weights, len])?;
    let totals = cx.invoke_tensor(op!(scatter_add), args![totals, 0, bins, weights])?;
    totals.rename_grad_fn(NO_DERIVATIVE);
    depending_on(cx, totals, input).map(Value::from)
}
