//! Ops that make a tensor from nothing.

use super::copies::{fill_value, layout_like};
use crate::error::ensure;
use crate::layout::shape;
use crate::op::Form::{Function, Method, Out};
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, Op, RunsIn};
use crate::{DType, Layout, MemoryFormat, Result, Scalar, Tensor};

const SIZED: &[&str] = &["*size: Size, **options"];
const LIKE: &[&str] = &["input: Tensor, **options, memory_format: memory_format = None"];
const NEW: &[&str] = &["input: Tensor, *size: Size, **options"];

const WRITE_FIRST: &str = "write every element first, or start from zeros";

pub(super) static OPS: &[Op] = &[
    Op::planned("empty", &["*size: Size, **options, memory_format: memory_format = None"], empty)
        .forms(&[Function])
        .leaves_unwritten(WRITE_FIRST)
        .aten("empty.memory_format")
        .help("A tensor that nobody has written."),
    // What the legacy constructors do with integers.
    Op::planned("Tensor", &["size: Size, dtype: dtype, device: device"], empty)
        .forms(&[Function])
        .internal("Tensor")
        .runs_in(RunsIn::Engine)
        .leaves_unwritten(
            "integers are sizes in a legacy constructor; torch.tensor(…) takes values",
        ),
    Op::planned("empty_like", LIKE, empty)
        .forms(&[Function])
        .leaves_unwritten(WRITE_FIRST)
        .aten("empty_like")
        .help("An unwritten tensor with the shape and order of strides of input."),
    Op::planned("new_empty", NEW, empty)
        .forms(&[Method])
        .leaves_unwritten(WRITE_FIRST)
        .aten("new_empty")
        .help("An unwritten tensor of this dtype and device."),
    Op::planned("empty_strided", &["size: Size, stride: Size, **options"], empty_strided)
        .forms(&[Function])
        .leaves_unwritten(WRITE_FIRST)
        .aten("empty_strided")
        .help("An unwritten tensor with the given strides."),
    Op::planned(
        "new_empty_strided",
        &["input: Tensor, size: Size, stride: Size, **options"],
        empty_strided,
    )
    .forms(&[Method])
    .leaves_unwritten(WRITE_FIRST)
    .aten("new_empty_strided")
    .help("An unwritten tensor with the given strides, of this dtype and device."),
    Op::planned(
        "empty_permuted",
        &["size: Size, physical_layout: Size, **options"],
        empty_permuted,
    )
    .forms(&[Function])
    .leaves_unwritten(WRITE_FIRST)
    .aten("empty_permuted")
    .help("An unwritten tensor whose dims lie in the given order, from the slowest."),
    Op::planned("zeros", SIZED, zeros)
        .forms(&[Function, Out])
        .aten("zeros zeros.out")
        .help("A tensor of zeros."),
    Op::planned("zeros_like", LIKE, zeros)
        .forms(&[Function])
        .aten("zeros_like")
        .help("Zeros with the shape and order of strides of input."),
    Op::planned("new_zeros", NEW, zeros)
        .forms(&[Method])
        .aten("new_zeros")
        .help("Zeros of this dtype and device."),
    Op::planned("ones", SIZED, ones)
        .forms(&[Function, Out])
        .aten("ones ones.out")
        .help("A tensor of ones."),
    Op::planned("ones_like", LIKE, ones)
        .forms(&[Function])
        .aten("ones_like")
        .help("Ones with the shape and order of strides of input."),
    Op::planned("new_ones", NEW, ones)
        .forms(&[Method])
        .aten("new_ones")
        .help("Ones of this dtype and device."),
    Op::planned("full", &["size: Size, fill_value: number, **options"], full)
        .forms(&[Function, Out])
        .aten("full full.out")
        .help("A tensor of one value."),
    Op::planned(
        "full_like",
        &["input: Tensor, fill_value: number, **options, memory_format: memory_format = None"],
        full,
    )
    .forms(&[Function])
    .aten("full_like")
    .help("One value with the shape and order of strides of input."),
    Op::planned("new_full", &["input: Tensor, size: Size, fill_value: number, **options"], full)
        .forms(&[Method])
        .aten("new_full")
        .help("One value, of this dtype and device."),
    Op::planned("scalar_tensor", &["s: number, **options"], |call| {
        let dtype = result_dtype(call, call.default_float());
        let value = fill_value(call.get("s"), dtype, 1)?;
        Ok(Compute::contiguous(call, dtype, &[]).copy_from(call, value)?.into())
    })
    .forms(&[Function])
    .aten("scalar_tensor")
    .help("A 0-dim tensor, of the default float dtype whatever the number."),
];

/// The dtype that was asked for, or that of a tensor in the call, or `default`.
pub(super) fn result_dtype(call: &Call, default: DType) -> DType {
    let model = call.optional::<&Tensor>("input").or(call.target());
    call.optional("dtype").or(model.map(Tensor::dtype)).unwrap_or(default)
}

/// The result of a factory, still unwritten.
pub(in crate::ops) fn blank(call: &Call, default: DType) -> Result<Compute> {
    let layout = match call.optional::<Vec<i64>>("size") {
        Some(size) => {
            let format = call.optional("memory_format").unwrap_or(MemoryFormat::Contiguous);
            format.layout(&shape::sizes(&size)?)?
        }
        None => layout_like(call, call.input(), call.requested_format())?,
    };
    Ok(Compute::new(call, result_dtype(call, default), layout))
}

fn empty(call: &Call) -> Result<Plan> {
    Ok(blank(call, call.default_float())?.into())
}

fn empty_strided(call: &Call) -> Result<Plan> {
    let layout = shape::strided(call.get("size"), call.get("stride"))?;
    Ok(Compute::new(call, result_dtype(call, call.default_float()), layout).into())
}

fn empty_permuted(call: &Call) -> Result<Plan> {
    let shape = shape::sizes(&call.get::<Vec<_>>("size"))?;
    let order: Vec<i64> = call.get("physical_layout");
    let is_whole = (0..shape.len() as i64).all(|dim| order.contains(&dim));
    ensure!(is_whole && order.len() == shape.len(), Runtime, "the order must list each dim once");
    let layout = Layout::dense(&shape, order.iter().rev().map(|&dim| dim as usize));
    Ok(Compute::new(call, result_dtype(call, call.default_float()), layout).into())
}

fn zeros(call: &Call) -> Result<Plan> {
    filled(call, 0.0.into())
}

fn ones(call: &Call) -> Result<Plan> {
    filled(call, 1.0.into())
}

fn full(call: &Call) -> Result<Plan> {
    filled(call, call.get("fill_value"))
}

fn filled(call: &Call, value: Scalar) -> Result<Plan> {
    let result = blank(call, call.default_for(value.category()))?;
    let value = fill_value(value, result.dtype, result.layout.numel())?;
    Ok(result.copy_from(call, value)?.into())
}
