//! Ops that fold dims away, and are no statistics: to a given shape, or to a hash.

use crate::error::ensure;
use crate::layout::shape::wrap_dims;
use crate::op::Form::{Function, Method, Out};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, DType, Dims, MemoryFormat, Result, Tuple, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite("sum_to_size", &["input: Tensor, *size: Size"], sum_to_size)
        .forms(&[Method])
        .autocast_cuda(Cast::Steps)
        .aten("sum_to_size")
        .help("Undoes a broadcast from this size, by summing."),
    Op::composite(
        "hash_tensor",
        &["input: Tensor, dim: ints = None, *, keepdim: bool = False, mode: int = 0"],
        hash_tensor,
    )
    .forms(&[Function, Method, Out])
    .aten("hash_tensor hash_tensor.out")
    .help(
        "The exclusive or of the elements' bits, as float64 or int64. Their order does not count.",
    ),
];

fn sum_to_size(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, size) = (call.input(), call.get::<Vec<i64>>("size"));
    let shape = input.shape();
    let mut pairs = size.iter().rev().zip(shape.iter().rev());
    let fits = size.len() <= shape.len() && pairs.all(|(&to, &from)| to == 1 || to == from as i64);
    ensure!(fits, Runtime, "{} does not broadcast to {}", Tuple(&size), Tuple(&shape));
    if size.is_empty() {
        return cx.invoke(op!(sum), args![input]);
    }
    let leading = shape.len() - size.len();
    let is_summed = |&dim: &usize| dim < leading || size[dim - leading] != shape[dim] as i64;
    let dims: Dims = (0..shape.len()).filter(is_summed).collect();
    if dims.is_empty() {
        return Ok(input.into());
    }
    let sums = cx.invoke(op!(sum), args![input, dims, true])?;
    if leading == 0 { Ok(sums) } else { cx.invoke(op!(view), args![sums, size]) }
}

fn hash_tensor(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, dtype, shape) = (call.input(), call.input().dtype(), call.input().shape());
    ensure!(call.get::<i64>("mode") == 0, Runtime, "the only mode is 0");
    ensure!(!dtype.is_complex(), NotImplemented, "hash_tensor does not take {dtype}");
    call.check_out_is(DType::UInt64)?;
    let listed = call.optional::<Vec<i64>>("dim").unwrap_or_default();
    let listed = wrap_dims(&listed, shape.len())?;
    let is_folded = |dim: &usize| listed.is_empty() || listed.contains(dim);
    let (folded, kept): (Vec<_>, Vec<_>) = (0..shape.len()).partition(is_folded);
    let mut count: usize = folded.iter().map(|&dim| shape[dim]).product();
    ensure!(count > 0 || !listed.is_empty(), Runtime, "a tensor without elements has no hash");
    ensure!(count > 0, Index, "a dim of size 0 has no hash");
    let result_shape: Dims = if call.get("keepdim") {
        (0..shape.len()).map(|dim| if is_folded(&dim) { 1 } else { shape[dim] }).collect()
    } else {
        kept.iter().map(|&dim| shape[dim]).collect()
    };

    let wide = if dtype.is_float() { DType::Float64 } else { DType::Int64 };
    let bits = Term::of(input).then(op!(detach)).to(wide).then(op!(resolve_neg));
    let bits = bits.with(op!(view), args![DType::Int64]);
    let rows = bits.with(op!(permute), args![[folded, kept].concat()]);
    let mut rows = rows.reshape(&[count, result_shape.iter().product()]).then(op!(clone));
    while count > 1 {
        let (pairs, left) = (count / 2, count.div_ceil(2));
        let part = |start: usize, len: usize| rows.with(op!(narrow), args![0, start, len]);
        part(0, pairs).and(op!(bitwise_xor_), part(left, pairs)).value(cx)?;
        (rows, count) = (part(0, left), left);
    }
    let hashes = rows.reshape(&result_shape).with(op!(view), args![DType::UInt64]);
    hashes.with(op!(clone), args![; memory_format = MemoryFormat::Contiguous]).value(cx)
}
