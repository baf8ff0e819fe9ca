//! Of convolutions, pooling and resampling.

use std::ops::Range;
use std::rc::Rc;

use tsr_kernels::{Convolution, Kernel, Pooling, Slide, Tap};

use crate::autograd::Backward;
use crate::error::bail;
use crate::op::plan::Plan;
use crate::op::term::Term;
use crate::op::{Body, Call};
use crate::{Context, DType, Dims, Result, args, dtypes, op};

/// The kernel that the forward pass ran, which has its arguments worked out.
pub(in crate::ops) fn kernel_of(call: &Call) -> Result<Kernel> {
    if let Body::Plan(plan) = call.entry.op.body
        && let Plan::Compute(mut compute) = plan(call)?
        && let Some(launch) = compute.launches.pop()
    {
        return Ok(launch.kernel);
    }
    bail!(Unsupported, "the derivative of this {}", call.entry)
}

/// `term` without what lies outside `ranges` in its last dims.
fn cropped(term: Term, ranges: impl DoubleEndedIterator<Item = Range<usize>>) -> Term {
    let crop = |term: Term, (range, back): (Range<usize>, i64)| {
        term.with(op!(narrow), args![-back, range.start, range.len()])
    };
    ranges.rev().zip(1..).fold(term, crop)
}

pub(in crate::ops) fn convolution(d: &Backward) -> Term {
    let (call, filter) = (Rc::clone(d.call()), d.shape("weight"));
    let batched = |shape: &[usize]| [&[1][..filter.len() - shape.len()], shape].concat();
    let [input, output] = [batched(&d.shape("input")), batched(&d.output_layout().shape)];
    let grad = d.grad().reshape(&output);
    if d.wrt == "bias" && !output.contains(&0) {
        let others: Dims = (0..output.len()).filter(|&dim| dim != 1).collect();
        return grad.with(op!(sum), args![others]);
    } else if input.contains(&0) || output.contains(&0) {
        return d.zero();
    }
    let for_input = d.wrt == "input";
    let other = if for_input { d.arg("weight") } else { d.input().reshape(&input) };
    let gradient = Term::deferred(move |cx| {
        let Kernel::Convolve(window) = kernel_of(&call)? else {
            unreachable!("it is a convolution")
        };
        match (for_input, window.transposed) {
            (true, _) => through_weight(&window, &grad, &other, &input[2..]),
            (false, false) => correlated(&window, (&other, &input), &grad, &filter[2..]),
            (false, true) => correlated(&window, (&grad, &output), &other, &filter[2..]),
        }
        .value(cx)
    });
    gradient.reshape(&d.layout.shape)
}

fn each(window: &Convolution, part: fn(&Slide) -> usize) -> Vec<usize> {
    window.slides.iter().map(part).collect()
}

/// The argument of `constant_pad_nd` for these amounts before and after each dim.
fn margins(window: &Convolution, amounts: fn(&Slide) -> [usize; 2]) -> Vec<usize> {
    window.slides.iter().rev().flat_map(amounts).collect()
}

/// The gradient of the input, of the spatial `sizes`: the opposite kind of convolution.
fn through_weight(window: &Convolution, grad: &Term, weight: &Term, sizes: &[usize]) -> Term {
    let (stride, dilation) = (each(window, |it| it.stride), each(window, |it| it.dilation));
    let (none, padding) = (each(window, |_| 0), each(window, |it| it.padding));
    let (added, removed) =
        if window.transposed { (padding, none.clone()) } else { (none.clone(), padding) };
    let rest = args![None::<i64>, stride, added, dilation, !window.transposed, none, window.groups];
    let mut spread = Term::pending(op!(convolution), vec![grad.clone(), weight.clone()], rest);
    if !window.transposed {
        // The last elements may be too few for another window.
        spread = spread.with(op!(constant_pad_nd), args![margins(window, |it| [0, it.stride])]);
    }
    cropped(spread, removed.iter().zip(sizes).map(|(&start, size)| start..start + size))
}

/// The gradient of the weight: `coarse` slides over `fine`, with the batch as the channels.
fn correlated(
    window: &Convolution,
    (fine, shape): (&Term, &[usize]),
    coarse: &Term,
    sizes: &[usize],
) -> Term {
    let (groups, none) = (window.groups, each(window, |_| 0));
    let grouped = fine.reshape(&[&[shape[0], groups, shape[1] / groups], &shape[2..]].concat());
    let images = grouped.with(op!(transpose), args![0, 2]).with(op!(flatten), args![1, 2]);
    // With padding='same' there may be one more after than before.
    let padded = images
        .with(op!(constant_pad_nd), args![margins(window, |it| [it.padding, it.padding + 1])]);
    let (stride, dilation) = (each(window, |it| it.dilation), each(window, |it| it.stride));
    let rest = args![None::<i64>, stride, none.clone(), dilation, false, none, groups];
    let filters = coarse.with(op!(transpose), args![0, 1]);
    let sums = Term::pending(op!(convolution), vec![padded, filters], rest);
    cropped(sums.with(op!(transpose), args![0, 1]), sizes.iter().map(|&size| 0..size))
}

/// Of the maxima over `rank` dims.
pub(in crate::ops) fn max_pool(d: &Backward, rank: usize) -> Term {
    let again = d.again([("return_indices", Term::of(true))]);
    let places =
        Term::deferred(move |cx| Ok(again.value(cx)?.items().unwrap_or_default().remove(1)));
    let planes = |term: Term| term.with(op!(flatten), args![d.layout.rank() - rank]);
    let totals = planes(d.zero())
        .with_all(op!(scatter_add), [Term::of(-1), planes(places), planes(d.grad())]);
    d.stepwise(totals.reshape(&d.layout.shape), d.input())
}

/// What each output index of one dim reads.
type Taps = Vec<Vec<Tap>>;

fn evenly(sources: Range<usize>, count: usize) -> Vec<Tap> {
    sources.map(|source| Tap { source, weight: (count as f64).recip() }).collect()
}

fn adaptive_taps((&from, &to): (&usize, &usize)) -> Taps {
    let window = |at: usize| at * from / to..((at + 1) * from).div_ceil(to);
    (0..to).map(|at| evenly(window(at), window(at).len())).collect()
}

/// A divisor that overrides the count is left to the caller.
fn average_taps(slide: &Slide, pooling: Pooling, (&from, &to): (&usize, &usize)) -> Taps {
    let taps = |at: usize| {
        let padded =
            at * slide.stride..(at * slide.stride + slide.size).min(from + 2 * slide.padding);
        let inside =
            padded.start.saturating_sub(slide.padding)..(padded.end - slide.padding).min(from);
        let count = match pooling {
            Pooling::Average { divisor: Some(_), .. } => 1,
            Pooling::Average { count_padding: true, .. } => padded.len(),
            _ => inside.len(),
        };
        evenly(inside, count)
    };
    if slide.adaptive { adaptive_taps((&from, &to)) } else { (0..to).map(taps).collect() }
}

pub(in crate::ops) fn adaptive_average(d: &Backward, rank: usize) -> Term {
    let (from, to) = (d.layout.shape.clone(), d.output_layout().shape.clone());
    transposed(d, move |_| {
        Ok(from.iter().zip(&to).skip(from.len() - rank).map(adaptive_taps).collect())
    })
}

/// Of average pooling and of `interpolate`.
pub(in crate::ops) fn resampling(d: &Backward, kernel: fn(&Call) -> Result<Kernel>) -> Term {
    let (from, to) = (d.layout.shape.clone(), d.output_layout().shape.clone());
    let spread = transposed(d, move |call| {
        Ok(match kernel(call)? {
            Kernel::Blend(taps) => taps,
            Kernel::Pick(sources) => {
                let copied =
                    |list: Vec<usize>| list.iter().map(|&at| evenly(at..at + 1, 1)).collect();
                sources.into_iter().flatten().map(copied).collect()
            }
            Kernel::Pool { slides, pooling } => {
                let sizes = from.iter().zip(&to).skip(from.len() - slides.len());
                let taps = |(slide, sizes)| average_taps(slide, pooling, sizes);
                slides.iter().zip(sizes).map(taps).collect()
            }
            _ => unreachable!("these ops have no other kernel"),
        })
    });
    d.call().optional::<f64>("divisor_override").map_or(spread.clone(), |divisor| spread / divisor)
}

/// Sends the gradient back along the taps of each of the last dims.
fn transposed(d: &Backward, taps: impl Fn(&Call) -> Result<Vec<Taps>> + 'static) -> Term {
    if d.output_layout().numel() == 0 {
        return d.zero();
    }
    let call = Rc::clone(d.call());
    let grad = d.wide(d.grad());
    let sizes = d.layout.shape.clone();
    let dtype = dtypes::opmath(d.dtype());
    Term::deferred(move |cx: &mut Context| {
        let mut grad = grad.tensor(cx)?;
        for (taps, dim) in taps(&call)?.iter().rev().zip((0..sizes.len()).rev()) {
            let all = || {
                taps.iter().enumerate().flat_map(|(at, row)| row.iter().map(move |tap| (at, tap)))
            };
            let (values, mut shape) = (Term::of(&grad), grad.shape());
            let indices =
                |list: Vec<usize>| values.with(op!(new_tensor), args![list; dtype = DType::Int64]);
            let weights = Vec::from_iter(all().map(|(_, tap)| tap.weight));
            let along_dim = [vec![weights.len()], vec![1; sizes.len() - 1 - dim]].concat();
            let weights =
                values.with(op!(new_tensor), args![weights; dtype = dtype]).reshape(&along_dim);
            let places = indices(all().map(|(at, _)| at).collect());
            let shares = values.with_all(op!(index_select), [Term::of(dim), places]);
            let sources = indices(all().map(|(_, tap)| tap.source).collect());
            shape[dim] = sizes[dim];
            let zeros = values.with(op!(new_zeros), args![shape]);
            let totals = zeros.with_all(op!(index_add), [Term::of(dim), sources, shares * weights]);
            grad = totals.tensor(cx)?;
        }
        Ok(grad.into())
    })
}

pub(in crate::ops) fn im2col(d: &Backward) -> Term {
    let image = Term::of(d.layout.shape[d.layout.rank() - 2..].to_vec());
    d.grad().with_all(op!(col2im), [image].into_iter().chain(patch_window(d)))
}

pub(in crate::ops) fn col2im(d: &Backward) -> Term {
    d.grad().with_all(op!(im2col), patch_window(d))
}

fn patch_window(d: &Backward) -> [Term; 4] {
    ["kernel_size", "dilation", "padding", "stride"].map(|name| d.arg(name))
}
