//! Ops that give coordinates in a result whose shape no element decides.

use super::masks::{depending_on, integers};
use crate::error::{bail, ensure};
use crate::op::Form::{Function, Method, Out};
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::tensor::check_extent;
use crate::{Category, Context, DType, Layout, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "nonzero_static",
        &["input: Tensor, *, size: int, fill_value: int = -1"],
        nonzero_static,
    )
    .forms(&[Function, Method, Out])
    .aten("nonzero_static nonzero_static.out")
    .help("nonzero, cut or padded with fill_value to so many rows."),
    Op::composite("unravel_index", &["indices: Tensor, shape: any"], unravel_index)
        .forms(&[Function])
        .help("For each dim of shape, the coordinates that row-major positions stand for."),
];

fn nonzero_static(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, rows) = (call.input(), call.get::<i64>("size"));
    ensure!(rows >= 0, Runtime, "the size {rows} is negative");
    call.check_out_is(DType::Int64)?;
    let layout = Layout::contiguous(&[rows as usize, input.rank()]);
    check_extent(&layout, DType::Int64)?;
    if call.device.is_meta() {
        return cx.invoke(op!(new_empty), args![input, layout.shape; dtype = DType::Int64]);
    }
    let numbering = Layout::contiguous(&input.shape());
    let chosen = cx.elements(input)?.enumerate().filter(|(_, value)| value.is_nonzero());
    let coordinates = chosen.flat_map(|(nth, _)| {
        numbering.dims().map(move |(size, stride)| (nth / stride % size) as i64)
    });
    let padded = coordinates.chain(std::iter::repeat(call.get("fill_value")));
    let result = integers(layout, DType::Int64, call.device, padded)?;
    depending_on(cx, result, input).map(Value::from)
}

fn unravel_index(cx: &mut Context, call: &Call) -> Result<Value> {
    let (indices, shape) = (call.get::<&Tensor>("indices"), call.value("shape"));
    let dtype = indices.dtype();
    ensure!(dtype.category() == Category::Integer, Type, "the indices are {dtype}, not integers");
    let mut sizes = Vec::new();
    for size in shape.items().unwrap_or_else(|| vec![shape.clone()]) {
        match size {
            Value::Scalar(Scalar::Int(size)) => sizes.push(size),
            other => bail!(Type, "a shape is made of integers, not {}", other.type_name()),
        }
    }
    ensure!(sizes.iter().all(|&size| size >= 0), Value, "a size is negative");
    ensure!(!sizes.contains(&0) || indices.numel() == 0, Value, "the shape has no elements");
    let mut steps = vec![1_i64; sizes.len()];
    for dim in (1..sizes.len()).rev() {
        let Some(step) = steps[dim].checked_mul(sizes[dim]) else {
            bail!(Value, "the shape has more elements than 64 bits can count")
        };
        steps[dim - 1] = step;
    }
    let vector = |numbers: Vec<i64>| {
        Term::of(numbers).with(op!(tensor), args![; dtype = DType::Int64, device = call.device])
    };
    let column = Term::of(indices).with(op!(unsqueeze), args![-1]);
    let coordinates =
        column.and(op!(floor_divide), vector(steps)).and(op!(remainder), vector(sizes));
    coordinates.with(op!(unbind), args![-1]).value(cx)
}
