//! Copies with the elements in another order.

use tsr_kernels::Kernel;

use super::views::INPUT;
use crate::error::{bail, ensure};
use crate::layout::shape::{wrap_dim, wrap_dims};
use crate::layout::strides;
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, Op};
use crate::ops::derivatives::symmetric;
use crate::ops::operands::check_no_overflow;
use crate::{Context, MemoryFormat, Result, Tensor, Tuple, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::planned("flip", &["input: Tensor, *dims: Size"], |call| {
        flip(call, &call.get::<Vec<_>>("dims"))
    })
    .grad_fn("FlipBackward0")
    .derivative(symmetric)
    .aten("flip")
    .help("A copy with some dims reversed."),
    Op::planned("flipud", INPUT, |call| flip_one(call, 0))
        .grad_fn("FlipBackward0")
        .derivative(symmetric)
        .aten("flipud")
        .help("A copy with dim 0 reversed."),
    Op::planned("fliplr", INPUT, |call| flip_one(call, 1))
        .grad_fn("FlipBackward0")
        .derivative(symmetric)
        .aten("fliplr")
        .help("A copy with dim 1 reversed."),
    Op::composite("rot90", &["input: Tensor, k: int = 1, dims: Size = None"], rot90)
        .grad_fn("Rot90Backward0")
        .aten("rot90")
        .help("A copy turned by k quarters, from the first of two dims towards the second."),
    Op::composite("roll", &["input: Tensor, shifts: ints, dims: ints = None"], roll)
        .grad_fn("RollBackward0")
        .aten("roll")
        .help("A copy shifted along some dims, or as if flat. What falls off comes back in."),
];

fn flip(call: &Call, dims: &[i64]) -> Result<Plan> {
    let input = call.input();
    let dims = wrap_dims(dims, input.rank())?;
    call.follow_cpu_format();
    let result = Compute::new(call, input.dtype(), strides::preserved(&input.layout()));
    if input.numel() == 0 {
        return Ok(result.into());
    }
    let mut sources = vec![None; input.rank()];
    for (dim, size) in input.shape().into_iter().enumerate().filter(|(dim, _)| dims.contains(dim)) {
        let mut reversed = Vec::new();
        ensure!(
            reversed.try_reserve_exact(size).is_ok(),
            Runtime,
            "cannot allocate {size} indices"
        );
        reversed.extend((0..size).rev());
        sources[dim] = Some(reversed);
    }
    Ok(result.launch(Kernel::Pick(sources), input.dtype(), vec![input.into()]).into())
}

fn flip_one(call: &Call, dim: usize) -> Result<Plan> {
    ensure!(call.input().rank() > dim, Runtime, "{} needs a dim {dim}", call.entry);
    flip(call, &[dim as i64])
}

fn rot90(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, dims) = (call.input(), call.optional("dims").unwrap_or(vec![0, 1]));
    let rank = input.rank() as i64;
    let (first, second) = match dims[..] {
        [a, b] if dims.iter().all(|dim| (-rank..rank).contains(dim)) && (a - b) % rank != 0 => {
            (a, b)
        }
        _ => bail!(Runtime, "{} are not two different dims among {rank}", Tuple(&dims)),
    };
    let flipped = match call.get::<i64>("k").rem_euclid(4) {
        0 => return cx.invoke(op!(clone), args![input; memory_format = MemoryFormat::Contiguous]),
        1 => cx.invoke(op!(flip), args![input, second])?,
        2 => return cx.invoke(op!(flip), args![input, dims]),
        _ => cx.invoke(op!(flip), args![input, first])?,
    };
    cx.invoke(op!(transpose_), args![flipped, first, second])
}

fn roll(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    call.follow_cpu_format();
    let shifts: Vec<i64> = call.get("shifts");
    let dims: Vec<i64> = call.optional("dims").unwrap_or_default();
    if let ([shift], []) = (&shifts[..], &dims[..]) {
        let flat = cx.invoke_tensor(op!(ravel), args![input])?;
        let rolled = roll_one(cx, call, &flat, *shift, 0)?;
        return cx.invoke(op!(view), args![rolled, input.shape()]);
    }
    let fits = !shifts.is_empty() && shifts.len() == dims.len();
    ensure!(fits, Runtime, "the shifts {} do not match the dims {}", Tuple(&shifts), Tuple(&dims));
    let mut rolled = input.clone();
    for (shift, dim) in shifts.into_iter().zip(dims) {
        rolled = roll_one(cx, call, &rolled, shift, dim)?;
    }
    Ok(rolled.into())
}

fn roll_one(
    cx: &mut Context,
    call: &Call,
    tensor: &Tensor,
    shift: i64,
    dim: i64,
) -> Result<Tensor> {
    if tensor.numel() == 0 {
        return cx.invoke_tensor(op!(clone), args![tensor]);
    }
    ensure!(tensor.rank() > 0, Index, "a 0-dim tensor has no dim {dim}");
    let size = tensor.shape()[wrap_dim(dim, tensor.rank())?] as i64;
    check_no_overflow(call, i128::from(size) - i128::from(shift))?;
    let start = (size - shift.rem_euclid(size)) % size;
    let front = cx.invoke(op!(narrow), args![tensor, dim, start, size - start])?;
    let back = cx.invoke(op!(narrow), args![tensor, dim, 0, start])?;
    cx.invoke_tensor(op!(cat), args![vec![front, back], dim])
}
