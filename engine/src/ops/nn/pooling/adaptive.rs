//! Pooling to a given size, with windows that share the input out.

use tsr_kernels::{Pooling, Slide};

use super::{Pool, usual_format};
use crate::error::{ensure, error};
use crate::op::Form::Function;
use crate::op::plan::Compute;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, NeededLayout, Op};
use crate::ops::derivatives::windows;
use crate::ops::nn::windows::windowed_layout;
use crate::{Context, Dims, Error, ErrorKind, MemoryFormat, Result, Scalar, Value, args, op};

const fn averaging<const RANK: usize>(name: &'static str, grad_fn: &'static str) -> Op {
    Op::composite(name, &["input: Tensor, output_size: any"], |cx, call| avg_pool(cx, call, RANK))
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .grad_fn(grad_fn)
        .ends_in_view(|_| RANK == 1)
        .derivative(|d| windows::adaptive_average(d, RANK))
        .atomic_backward(|call| !is_mean(call, RANK))
        .saves(|call, _| if is_mean(call, RANK) { &[] } else { &["input"] })
        .help("The averages of as many windows as output_size asks for.")
}

const fn maximizing<const RANK: usize, const WITH_INDICES: bool>(
    name: &'static str,
    grad_fn: &'static str,
) -> Op {
    let overloads = &["input: Tensor, output_size: any, return_indices: bool = False"];
    Op::composite(name, overloads, |cx, call| max_pool(cx, call, RANK, WITH_INDICES))
        .opinfo(["adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d"][RANK - 1])
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .grad_fn(grad_fn)
        .ends_in_view(|_| RANK == 1)
        .derivative(|d| windows::max_pool(d, RANK))
        .atomic_backward(|_| RANK < 3)
        .help("The maxima of as many windows as output_size asks for.")
}

pub(in crate::ops::nn) static OPS: &[Op] = &[
    averaging::<1>("adaptive_avg_pool1d", "SqueezeBackward1").aten("adaptive_avg_pool1d"),
    averaging::<2>("adaptive_avg_pool2d", "AdaptiveAvgPool2DBackward0")
        .aten("adaptive_avg_pool2d _adaptive_avg_pool2d"),
    averaging::<3>("adaptive_avg_pool3d", "AdaptiveAvgPool3DBackward0")
        .autocast_cpu(Cast::Float32)
        .aten("adaptive_avg_pool3d _adaptive_avg_pool3d"),
    maximizing::<1, false>("adaptive_max_pool1d", "SqueezeBackward1"),
    maximizing::<2, false>("adaptive_max_pool2d", "AdaptiveMaxPool2DBackward0")
        .needs_layout(NeededLayout::InputAsResult),
    maximizing::<3, false>("adaptive_max_pool3d", "AdaptiveMaxPool3DBackward0")
        .autocast_cpu(Cast::Float32),
    maximizing::<1, true>("adaptive_max_pool1d_with_indices", "SqueezeBackward1"),
    maximizing::<2, true>("adaptive_max_pool2d_with_indices", "AdaptiveMaxPool2DBackward0"),
    maximizing::<3, true>("adaptive_max_pool3d_with_indices", "AdaptiveMaxPool3DBackward0")
        .autocast_cpu(Cast::Float32),
];

/// The size of each pooled dim, where `None` keeps the input's. Mistakes raise `class`.
fn output_sizes(call: &Call, rank: usize, class: ErrorKind) -> Result<Dims> {
    let (given, shape) = (call.value("output_size"), call.input().shape());
    let listed = given.items();
    let is_longer = rank == 1 || listed.as_ref().is_none_or(|items| items.len() < shape.len());
    ensure!(is_longer, Value, "the input must have more dims than `output_size`");
    let items = listed.unwrap_or_else(|| vec![given.clone(); rank]);
    let mistake = |text: String| Error::new(class, text);
    if items.len() != rank {
        return Err(mistake(format!("`output_size` needs {rank} values, not {}", items.len())));
    }
    let size = |(dim, item): (usize, &Value)| match item {
        Value::None if rank > 1 && shape.len() > rank => Ok(shape[shape.len() - rank + dim]),
        Value::Scalar(Scalar::Int(size)) => {
            usize::try_from(*size).map_err(|_| mistake(format!("the size {size} is negative")))
        }
        _ => Err(error!(Type, "`output_size` must be an int or a sequence of them")),
    };
    items.iter().enumerate().map(size).collect()
}

impl<'a> Pool<'a> {
    fn adaptive(call: &'a Call, sizes: &[usize], class: ErrorKind) -> Result<Self> {
        let input = call.input();
        let rank = sizes.len();
        let mut shape = call.input().shape();
        let first = shape.len().saturating_sub(rank);
        if !matches!(first, 1 | 2) || shape[first..].contains(&0) {
            let text =
                format!("{} pools {rank} dims that are not empty, after 1 or 2 others", call.entry);
            return Err(Error::new(class, text));
        }
        let slide = |(from, &to): (&usize, &usize)| {
            let size = from.div_ceil(to.max(1)) + 1;
            Slide { size, stride: 1, padding: 0, dilation: 1, adaptive: true }
        };
        let slides = shape[first..].iter().zip(sizes).map(slide).collect();
        shape[first..].copy_from_slice(sizes);
        Ok(Self { call, slides, layout: windowed_layout(usual_format(input, rank), &shape)? })
    }
}

fn check_float(call: &Call) -> Result<()> {
    let dtype = call.input().dtype();
    ensure!(dtype.is_float(), NotImplemented, "adaptive pooling does not take {dtype}");
    call.check_dtype(dtype)
}

pub(in crate::ops::nn) fn averages(call: &Call, sizes: &[usize]) -> Result<Compute> {
    let pool = Pool::adaptive(call, sizes, ErrorKind::Value)?;
    if pool.layout.numel() > 0 || sizes.len() == 3 {
        check_float(call)?;
    }
    pool.compute(Pooling::Average { count_padding: false, divisor: None })
}

/// With a single window, PyTorch calls `mean` and none of the pooling kernels.
fn is_mean(call: &Call, rank: usize) -> bool {
    let sizes = output_sizes(call, rank, ErrorKind::Value);
    sizes.is_ok_and(|sizes| sizes.iter().all(|&size| size == 1))
}

fn avg_pool(cx: &mut Context, call: &Call, rank: usize) -> Result<Value> {
    let input = call.input();
    let sizes = output_sizes(call, rank, ErrorKind::Value)?;
    if !is_mean(call, rank) {
        return Ok(cx.evaluate(call, &averages(call, &sizes)?)?.into());
    }
    ensure!(rank > 1 || matches!(input.rank(), 2 | 3), Value, "the input must have 2 or 3 dims");
    // A single window is a mean, with the dtypes and the order of additions that `mean` has.
    let dims: Vec<i64> = (-(rank as i64)..0).collect();
    let mean = cx.invoke_tensor(op!(mean), args![input, dims, true])?;
    let format = match rank {
        3 if input.rank() == 5 => input.memory_format(),
        _ => usual_format(input, rank),
    };
    if rank > 1 {
        let is_plain = format == MemoryFormat::Contiguous;
        call.grad_fn.set(Some(if is_plain { "MeanBackward1" } else { "AsStridedBackward1" }));
    }
    Term::of(&mean).finish(cx, call, mean.dtype(), windowed_layout(format, &mean.shape())?)
}

fn max_pool(cx: &mut Context, call: &Call, rank: usize, with_indices: bool) -> Result<Value> {
    let sizes = output_sizes(call, rank, ErrorKind::Runtime)?;
    let pool = Pool::adaptive(call, &sizes, ErrorKind::Runtime)?;
    ensure!(call.input().shape()[1] > 0, Runtime, "only the batch of the input may be empty");
    check_float(call)?;
    pool.maxima(cx, with_indices || call.get("return_indices"))
}
