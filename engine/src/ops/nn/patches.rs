//! `unfold` and `fold`: the windows of an image as columns.

use tsr_kernels::{FloatToInt, Kernel, Slide};

use super::windows::{per_dim, places, slides};
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::plan::{Compute, KernelInput};
use crate::op::term::Term;
use crate::op::{Call, Namespace, Op};
use crate::ops::derivatives::windows;
use crate::{Context, DType, Layout, Result, Tuple, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "unfold",
        &["input: Tensor, kernel_size: ints, dilation: ints = 1, padding: ints = 0, \
            stride: ints = 1"],
        unfold,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .grad_fn("Im2ColBackward0")
    .derivative(windows::im2col)
    .key("im2col")
    .aten("im2col")
    .help("Copies each window of an image to a column: (N, C·kH·kW, windows)."),
    Op::composite(
        "fold",
        &["input: Tensor, output_size: ints, kernel_size: ints, dilation: ints = 1, \
            padding: ints = 0, stride: ints = 1"],
        fold,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .grad_fn("Col2ImBackward0")
    .derivative(windows::col2im)
    .key("col2im")
    .aten("col2im")
    .help("Adds each column to its window of an image; the transpose of unfold."),
];

/// The windows over an image, for `unfold` and `fold`.
struct Patches {
    slides: Vec<Slide>,
    /// How many there are along each dim.
    counts: [usize; 2],
}

impl Patches {
    fn new(call: &Call, image: &[usize]) -> Result<Self> {
        let pair = |name, least| per_dim(call, name, 2, least);
        let (size, stride) = (pair("kernel_size", 1)?, pair("stride", 1)?);
        let slides = slides(&size, &stride, &pair("padding", 0)?, &pair("dilation", 1)?);
        let counts = [0, 1].map(|dim| places(&slides[dim], image[dim], false));
        let (window, image) = (Tuple(&size), Tuple(image));
        ensure!(!counts.contains(&0), Runtime, "a window of {window} does not fit in {image}");
        let dtype = call.input().dtype();
        let has_kernel = dtype == DType::Bool || !dtype.is_integral();
        ensure!(has_kernel, NotImplemented, "{} does not take {dtype}", call.entry);
        Ok(Self { slides, counts })
    }

    fn window_len(&self) -> usize {
        self.slides[0].size * self.slides[1].size
    }

    fn count(&self) -> usize {
        self.counts[0].saturating_mul(self.counts[1])
    }

    /// The argument of `F.pad` that adds the padding, or with a sign of -1 removes it.
    fn margins(&self, sign: i64) -> Vec<i64> {
        self.slides.iter().rev().flat_map(|slide| [sign * slide.padding as i64; 2]).collect()
    }

    /// A view of a padded image as `(…, kH, kW, rows of windows, columns of windows)`.
    fn of(&self, padded: &Layout) -> Layout {
        let first = padded.rank() - 2;
        let spatial = || self.slides.iter().zip(&padded.strides[first..]);
        let taps =
            spatial().map(|(slide, step)| (slide.size, slide.dilation.saturating_mul(*step)));
        let steps = spatial().map(|(slide, step)| slide.stride.saturating_mul(*step));
        let dims = padded.dims().take(first).chain(taps).chain(self.counts.into_iter().zip(steps));
        Layout::from_dims(dims, padded.offset)
    }
}

fn unfold(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, shape) = (call.input(), call.input().shape());
    ensure!(shape.len() >= 3, Index, "unfold takes (N, C, H, W) or (C, H, W)");
    let (batch, [channels, image @ ..]) = match shape.split_last_chunk::<3>() {
        Some((batch, sample)) if batch.len() <= 1 && !sample.contains(&0) => (batch, sample),
        _ => bail!(Runtime, "unfold takes (N, C, H, W) or (C, H, W), where only N may be 0"),
    };
    let patches = Patches::new(call, image)?;
    let padded = cx.invoke_tensor(op!(constant_pad_nd), args![input, patches.margins(1)])?;
    let windows = KernelInput::from(&padded).view(|layout| patches.of(layout));
    let shape = [batch, &[channels.saturating_mul(patches.window_len()), patches.count()]].concat();
    let region = Layout::contiguous(&windows.layout.shape);
    let result = Compute::contiguous(call, input.dtype(), &shape);
    let result =
        result.launch_on(region, Kernel::Copy(FloatToInt::X86), input.dtype(), vec![windows]);
    Ok(cx.evaluate(call, &result)?.into())
}

/// One addition for each element of the window, each of which rounds.
fn fold(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, shape) = (call.input(), call.input().shape());
    let (batch, &[rows, columns]) = match shape.split_last_chunk() {
        Some((batch, sample)) if batch.len() <= 1 && !sample.contains(&0) => (batch, sample),
        _ => bail!(
            Runtime,
            "fold takes (N, rows, windows) or (rows, windows), where only N may be 0"
        ),
    };
    let image = per_dim(call, "output_size", 2, 1)?;
    let patches = Patches::new(call, &image)?;
    let (taps, count) = (patches.window_len(), patches.count());
    ensure!(
        rows.is_multiple_of(taps),
        Runtime,
        "{rows} rows are no multiple of the window's {taps}"
    );
    ensure!(columns == count, Runtime, "the image has {count} windows, not {columns}");

    let planes = [batch, &[rows / taps]].concat();
    let shape = [&planes[..], &image].concat();
    let zeros = Term::of(input).with(op!(new_zeros), args![shape.clone()]);
    let padded = zeros.with(op!(constant_pad_nd), args![patches.margins(1)]);
    let values = Term::of(input).reshape(&[&planes[..], &[taps], &patches.counts].concat());
    for tap in 0..taps {
        let along = |dim: usize, at: usize| {
            let Slide { stride, dilation, .. } = patches.slides[dim];
            let (start, reach) = (at * dilation, (patches.counts[dim] - 1) * stride + 1);
            Value::Slice(Box::new([start, start + reach, stride].map(Value::from)))
        };
        let width = patches.slides[1].size;
        let cells =
            Value::Tuple(vec![Value::Ellipsis, along(0, tap / width), along(1, tap % width)]);
        let addend = values.with(op!(select), args![planes.len(), tap]);
        padded.with(op!(__getitem__), args![cells]).and(op!(add_), addend).value(cx)?;
    }
    let cropped = padded.with(op!(constant_pad_nd), args![patches.margins(-1)]);
    cropped.finish(cx, call, input.dtype(), Layout::contiguous(&shape))
}
