//! Sequences of several lengths, as one list of the rows of each step.

use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, HostOperands, Op};
use crate::ops::nn::tables::{read_integers, table};
use crate::{Context, DType, Device, Layout, Result, Tensor, Value, args, op};

pub(in crate::ops::nn) static OPS: &[Op] = &[Op::composite(
    "_pack_padded_sequence",
    &["input: Tensor, lengths: Tensor, batch_first: bool"],
    pack,
)
.forms(&[Function])
.host_operands(HostOperands::Indices)
.grad_fn("PackPaddedSequenceBackward0")
.aten("_pack_padded_sequence")
.help("The rows that are no padding, step by step; and how many each step has.")];

/// The counts in `lengths` or `batch_sizes`, which are positive and never grow.
pub(super) fn falling_counts(cx: &mut Context, call: &Call, name: &str) -> Result<Vec<usize>> {
    let tensor: &Tensor = call.get(name);
    let fits = tensor.rank() == 1 && tensor.dtype() == DType::Int64 && tensor.numel() > 0;
    ensure!(fits, Runtime, "`{name}` must be a vector of int64");
    let counts = read_integers(cx, tensor)?;
    ensure!(counts.iter().all(|&count| count > 0), Runtime, "`{name}` must be positive");
    ensure!(counts.is_sorted_by(|a, b| a >= b), Runtime, "`{name}` must be sorted, longest first");
    Ok(counts.into_iter().map(|count| count as usize).collect())
}

fn pack(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, mut shape) = (call.input(), call.input().shape());
    ensure!(input.numel() > 0, Runtime, "an empty tensor cannot be packed");
    ensure!(shape.len() >= 2, Index, "the input needs a dim of steps and one of samples");
    let mut padded = Term::of(input);
    if call.get("batch_first") {
        padded = padded.with(op!(transpose), args![0, 1]);
        shape.swap(0, 1);
    }
    let (time, samples, lengths) = (shape[0], shape[1], falling_counts(cx, call, "lengths")?);
    ensure!(lengths.len() == samples, Runtime, "`lengths` must have {samples} values");
    ensure!(lengths[0] <= time, Unsupported, "packing a length beyond the input's {time} steps");

    let size = |step: usize| lengths.partition_point(|&length| length > step);
    let sizes = Vec::from_iter((0..lengths[0]).map(size));
    let rows =
        sizes.iter().enumerate().flat_map(|(step, &size)| step * samples..step * samples + size);
    shape.remove(0);
    shape[0] = sizes.iter().sum();
    let rows = table(call, rows.map(|row| row as i64), &shape[..1]);
    let data =
        padded.with(op!(flatten), args![0, 1]).with_all(op!(index_select), [Term::of(0), rows]);
    let data = data.finish(cx, call, input.dtype(), Layout::contiguous(&shape))?;
    let sizes = cx.invoke(op!(tensor), args![sizes; device = Device::CPU])?;
    Ok(Value::Tuple(vec![data, sizes]))
}
