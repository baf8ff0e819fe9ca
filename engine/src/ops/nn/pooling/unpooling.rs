//! The partial inverse of max pooling.

use tsr_kernels::Slide;

use super::{usual_format, window_arguments};
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::nn::windows::{leading_dims, windowed_layout};
use crate::ops::structure::views::unsqueezed;
use crate::{Context, DType, Dims, Layout, MemoryFormat, Result, Tensor, Tuple, Value, args, op};

const fn unpool<const RANK: usize>(name: &'static str, grad_fn: &'static str) -> Op {
    let overloads = &["input: Tensor, indices: Tensor, kernel_size: ints, stride: ints = None, \
        padding: ints = 0, output_size: Size = None"];
    Op::composite(name, overloads, |cx, call| max_unpool(cx, call, RANK))
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn(grad_fn)
        .help("Puts pooled maxima back where their indices say, among zeros.")
}

pub(in crate::ops::nn) static OPS: &[Op] = &[
    unpool::<1>("max_unpool1d", "SqueezeBackward1").autocast_cpu(Cast::Float32),
    unpool::<2>("max_unpool2d", "MaxUnpool2DBackward0").autocast_cpu(Cast::Float32),
    unpool::<3>("max_unpool3d", "MaxUnpool3DBackward0").autocast_cpu(Cast::Float32),
];

fn max_unpool(cx: &mut Context, call: &Call, rank: usize) -> Result<Value> {
    let input = call.input();
    let indices: &Tensor = call.get("indices");
    let mut shape = input.shape();
    let first = leading_dims(call, rank)?;
    let sizes = unpooled_sizes(call, &shape[first..])?;
    let fits = indices.dtype() == DType::Int64 && indices.shape() == shape;
    ensure!(fits, Runtime, "the indices must be int64, of shape {}", Tuple(&shape));
    ensure!(!shape[1..].contains(&0), Runtime, "only the batch of the input may be empty");
    call.check_dtype(input.dtype())?;

    let planes = [&shape[..first], &[Layout::constant(&sizes).numel()]].concat();
    let values = cx.invoke(op!(flatten), args![input, first])?;
    let indices = cx.invoke(op!(flatten), args![indices, first])?;
    let zeros = Term::of(input).with(op!(new_zeros), args![planes]);
    shape[first..].copy_from_slice(&sizes);
    // Unlike pooling, unpooling makes an image of a row by adding a last dim.
    let format = match (rank, input.rank()) {
        (1, 3) => MemoryFormat::suggested_by(&unsqueezed(&input.layout(), 3)),
        _ => usual_format(input, rank),
    };
    let layout = windowed_layout(format, &shape)?;
    let spread = zeros.with(op!(scatter), args![first, indices, values]).reshape(&shape);
    spread.finish(cx, call, input.dtype(), layout)
}

fn unpooled_sizes(call: &Call, pooled: &[usize]) -> Result<Dims> {
    let rank = pooled.len();
    let asked = call.optional::<Vec<i64>>("output_size");
    let fits = asked.as_ref().is_none_or(|asked| [rank, rank + 2].contains(&asked.len()));
    ensure!(fits, Value, "`output_size` needs {rank} or {} values", rank + 2);
    let size = |(dim, slide): (usize, &Slide)| {
        let [count, size, stride, padding] =
            [pooled[dim], slide.size, slide.stride, slide.padding].map(|number| number as i64);
        let usual = (count - 1).saturating_mul(stride).saturating_add(size - 2 * padding);
        let size = asked.as_ref().map_or(usual, |asked| asked[asked.len() - rank + dim]);
        let is_near = size >= 0 && size.abs_diff(usual) < stride as u64;
        ensure!(is_near, Value, "a dim of size {size} does not pool to {count}");
        Ok(size as usize)
    };
    window_arguments(call, &vec![1; rank])?.iter().enumerate().map(size).collect()
}
