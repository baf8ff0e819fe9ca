//! Max and average pooling.

pub(super) mod adaptive;
pub(super) mod derived;
pub(super) mod unpooling;

use tsr_kernels::{Kernel, Pooling, Slide};

use super::windows::{explain_places, leading_dims, per_dim, places, slides, windowed_layout};
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, Cast, Namespace, NeededLayout, Op};
use crate::ops::derivatives::windows;
use crate::ops::structure::views::unsqueezed;
use crate::{Context, DType, Layout, MemoryFormat, Result, Tensor, Value};

const MAX: &[&str] = &["input: Tensor, kernel_size: ints, stride: ints = None, \
    padding: ints = 0, dilation: ints = 1, ceil_mode: bool = False, return_indices: bool = False"];
const AVERAGE: &[&str] = &["input: Tensor, kernel_size: ints, stride: ints = None, \
    padding: ints = 0, ceil_mode: bool = False, count_include_pad: bool = True, \
    divisor_override: int = None"];

const fn max<const RANK: usize>(name: &'static str, grad_fn: &'static str) -> Op {
    Op::composite(name, MAX, |cx, call| max_pool(cx, call, RANK, call.get("return_indices")))
        .forms(&[Function])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn(grad_fn)
        .ends_in_view(|_| RANK == 1)
        .derivative(|d| windows::max_pool(d, RANK))
        .help("The greatest element of each window, and on request where it lies.")
}

const fn max_with_indices<const RANK: usize>(name: &'static str, grad_fn: &'static str) -> Op {
    Op::composite(name, MAX, |cx, call| max_pool(cx, call, RANK, true))
        .opinfo(["max_pool1d", "max_pool2d", "max_pool3d"][RANK - 1])
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn(grad_fn)
        .ends_in_view(|_| RANK == 1)
        .derivative(|d| windows::max_pool(d, RANK))
        .help("The greatest element of each window, and where it lies.")
}

const fn average<const RANK: usize>(name: &'static str, grad_fn: &'static str) -> Op {
    Op::planned(name, AVERAGE, |call| avg_pool(call, RANK))
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn(grad_fn)
        .ends_in_view(|_| RANK == 1)
        .derivative(|d| windows::resampling(d, windows::kernel_of))
        .atomic_backward(|_| RANK == 3)
        .saves(|_, _| &["input"])
        .help("The average of each window.")
}

pub(super) static OPS: &[Op] = &[
    max::<1>("max_pool1d", "SqueezeBackward1")
        .ends_in_view(|call| {
            call.input().requires_grad() || call.optional("return_indices") == Some(true)
        })
        .aten("max_pool1d"),
    max::<2>("max_pool2d", "MaxPool2DWithIndicesBackward0")
        .aten("max_pool2d")
        .needs_layout(NeededLayout::InputAsResult),
    max::<3>("max_pool3d", "MaxPool3DWithIndicesBackward0")
        .autocast_cpu(Cast::By(
            |call| if call.get("return_indices") { Cast::None } else { Cast::Float32 },
        ))
        .aten("max_pool3d"),
    max_with_indices::<1>("max_pool1d_with_indices", "SqueezeBackward1")
        .aten("max_pool1d_with_indices"),
    max_with_indices::<2>("max_pool2d_with_indices", "MaxPool2DWithIndicesBackward0")
        .aten("max_pool2d_with_indices"),
    max_with_indices::<3>("max_pool3d_with_indices", "MaxPool3DWithIndicesBackward0")
        .aten("max_pool3d_with_indices"),
    average::<1>("avg_pool1d", "SqueezeBackward1")
        .forms(&[Function])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .overloads(&["input: Tensor, kernel_size: ints, stride: ints = None, padding: ints = 0, \
         ceil_mode: bool = False, count_include_pad: bool = True"])
        .aten("avg_pool1d"),
    average::<2>("avg_pool2d", "AvgPool2DBackward0")
        .aten("avg_pool2d")
        .needs_layout(NeededLayout::InputAsResult),
    average::<3>("avg_pool3d", "AvgPool3DBackward0").autocast_cpu(Cast::Float32).aten("avg_pool3d"),
];

/// Windows over the last dims of a call's input, and the layout of what they give.
struct Pool<'a> {
    call: &'a Call,
    slides: Vec<Slide>,
    layout: Layout,
}

impl<'a> Pool<'a> {
    fn sliding(call: &'a Call, dilation: &[usize], format: MemoryFormat) -> Result<Self> {
        let rank = dilation.len();
        let name = call.entry;
        let mut shape = call.input().shape();
        let slides = window_arguments(call, dilation)?;
        let first = leading_dims(call, rank)?;
        ensure!(!shape[first - 1..].contains(&0), Runtime, "only the batch of {name} may be empty");
        let is_padded_little = slides.iter().all(|slide| slide.padding <= slide.size / 2);
        ensure!(is_padded_little, Runtime, "the padding exceeds half the window");
        for (slide, size) in slides.iter().zip(&mut shape[first..]) {
            let count = places(slide, *size, call.get("ceil_mode"));
            ensure!(count > 0, Runtime, "a window of {} does not fit in {size}", slide.size);
            call.because("size", explain_places(slide, *size, call.get("ceil_mode")));
            *size = count;
        }
        Ok(Self { call, slides, layout: windowed_layout(format, &shape)? })
    }

    /// Whether some window steps over the whole input, and meets only padding.
    fn has_blind_window(&self) -> bool {
        let sizes = self.call.input().shape().into_iter().rev();
        let counts = self.layout.shape.iter().rev();
        self.slides.iter().rev().zip(sizes).zip(counts).any(|((slide, size), &count)| {
            let starts = (0..count).map(|at| at * slide.stride);
            let mut in_padding = starts.take_while(|&start| start < slide.padding);
            in_padding.any(|start| {
                let short = slide.padding - start;
                short.next_multiple_of(slide.dilation) - short >= size
            })
        })
    }

    fn compute(&self, pooling: Pooling) -> Result<Compute> {
        let (call, dtype) = (self.call, self.call.input().dtype());
        let accumulator = match pooling {
            Pooling::Max => dtype,
            Pooling::Average { .. } => call.accumulator(dtype, |rules| &rules.pooling)?,
        };
        let kernel = Kernel::Pool { slides: self.slides.clone(), pooling };
        let result = Compute::new(call, dtype, self.layout.clone());
        Ok(result.launch(kernel, accumulator, vec![call.input().into()]))
    }

    fn maxima(&self, cx: &mut Context, with_indices: bool) -> Result<Value> {
        let maxima = self.compute(Pooling::Max)?;
        if !with_indices {
            return cx.evaluate(self.call, &maxima).map(Value::from);
        }
        let both = maxima.and_result(self.call, DType::Int64, self.layout.clone());
        Ok(Value::Tuple(cx.evaluate_all::<2>(self.call, &both)?.map(Value::from).into()))
    }
}

fn window_arguments(call: &Call, dilation: &[usize]) -> Result<Vec<Slide>> {
    let rank = dilation.len();
    let size = per_dim(call, "kernel_size", rank, 1)?;
    let has_stride = call.optional::<Vec<i64>>("stride").is_some_and(|stride| !stride.is_empty());
    let stride = if has_stride { per_dim(call, "stride", rank, 1)? } else { size.clone() };
    Ok(slides(&size, &stride, &per_dim(call, "padding", rank, 0)?, dilation))
}

/// The format that most pooling in `rank` dims gives. One dim is pooled as two.
fn usual_format(input: &Tensor, rank: usize) -> MemoryFormat {
    match (rank, input.rank()) {
        (1, 3) => MemoryFormat::suggested_by(&unsqueezed(&input.layout(), 2)),
        (2, 4) => input.memory_format(),
        _ => MemoryFormat::Contiguous,
    }
}

fn max_pool(cx: &mut Context, call: &Call, rank: usize, with_indices: bool) -> Result<Value> {
    let (input, dtype) = (call.input(), call.input().dtype());
    // Where nothing needs the indices, one dim has a loop of its own.
    let is_lean = rank == 1 && !with_indices && !(input.requires_grad() && cx.is_grad_enabled());
    let is_unbatched_volume = rank == 3 && input.rank() == 4;
    let is_unusual = !input.layout().is_contiguous() || (is_lean && !dtype.is_float());
    if (is_lean || is_unbatched_volume) && is_unusual {
        call.follow(|rules| &rules.max_pool_loops);
    }
    let format = match rank {
        _ if is_lean || !call.settings.memory_format_propagation => MemoryFormat::Contiguous,
        3 if input.rank() == 5 => input.memory_format(),
        _ => usual_format(input, rank),
    };
    let mut pool = Pool::sliding(call, &per_dim(call, "dilation", rank, 1)?, format)?;
    if is_unbatched_volume {
        pool.layout = unbatched_volume(&input.layout(), &pool.layout.shape)?;
    }
    call.check_dtype(dtype)?;
    ensure!(dtype.is_float() || !is_lean, NotImplemented, "max_pool1d does not take {dtype}");
    ensure!(
        (dtype.is_float() && !with_indices) || !pool.has_blind_window(),
        Unsupported,
        "the index or the integer maximum of a window that covers only padding"
    );
    pool.maxima(cx, with_indices)
}

/// The layout of the maxima of `(C, D, H, W)`, which is taken for a batch of one.
fn unbatched_volume(input: &Layout, shape: &[usize]) -> Result<Layout> {
    ensure!(
        MemoryFormat::suggested_by(input) == MemoryFormat::Contiguous,
        Runtime,
        "max_pool3d does not take the 2-D format channels_last"
    );
    let format = MemoryFormat::ChannelsLast3d;
    if input.is_contiguous() || !format.holds(&unsqueezed(input, 0)) {
        return Ok(Layout::contiguous(shape));
    }
    Ok(format.layout(&[&[1], shape].concat())?.select_dims(1..5))
}

fn avg_pool(call: &Call, rank: usize) -> Result<Plan> {
    let (input, divisor) = (call.input(), call.optional("divisor_override"));
    ensure!(divisor != Some(0), Runtime, "divisor_override must not be zero");
    ensure!(rank != 2 || input.rank() >= 3, Index, "avg_pool2d takes an input of 3 or 4 dims");
    let pool = Pool::sliding(call, &vec![1; rank], usual_format(input, rank))?;
    let sizes = input.shape().into_iter().rev();
    let fits =
        rank < 3 || pool.slides.iter().rev().zip(sizes).all(|(slide, size)| slide.size <= size);
    ensure!(fits, Runtime, "in 3 dims the window must fit in the input without its padding");

    let dtype = input.dtype();
    let has_kernel = if dtype.is_half() {
        rank < 3 || call.device_adds(dtype)
    } else {
        !dtype.is_integral() || dtype == DType::Int64
    };
    ensure!(has_kernel, NotImplemented, "{} does not take {dtype}", call.entry);
    call.check_dtype(dtype)?;
    let count_padding: bool = call.get("count_include_pad");
    let is_padded = pool.slides.iter().any(|slide| slide.padding > 0);
    if divisor.is_some() && (call.get("ceil_mode") || (is_padded && !count_padding)) {
        call.verdict(|rules| &rules.cut_window_divisor)?;
    }
    Ok(pool.compute(Pooling::Average { count_padding, divisor })?.into())
}
