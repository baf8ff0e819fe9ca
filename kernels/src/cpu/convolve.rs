//! Convolution and its transpose, in any number of dims. With the channels innermost, each element
//! of the window is a matrix product: the pixels that it meets, times its weights.

use std::array::from_fn;

use super::number::Number;
use super::panels::{Panels, Product, ROWS, Start, WIDE};
use super::window::Windows;
use super::{Input, Job, Output, dense};
use crate::memory::Block;
use crate::{Convolution, DType, Fault, Layout};

/// How many pixels of the output are worked on together.
const BAND: usize = 64 * ROWS;

pub(super) fn convolve<N: Number>(convolution: &Convolution, job: Job) -> Result<(), Fault> {
    let &Convolution { groups, transposed, tf32, carry, .. } = convolution;
    let (input, weight, watch) = (job.inputs[0], job.inputs[1], job.watch);
    let windows = Windows::new(&convolution.slides, input.layout, job.output.layout, transposed);
    let (channels_in, channels_out) = (input.layout.shape[1], job.output.layout.shape[1]);
    let (group_in, group_out) = (channels_in / groups, channels_out / groups);

    let pixels = channels_last(input.layout);
    let pixels = dense::read_factor::<N>(Input { layout: &pixels, ..input }, tf32, watch)?;
    let filters = filter_layout(weight.layout, groups, transposed);
    let filters = dense::read_factor::<N>(Input { layout: &filters, ..weight }, tf32, watch)?;
    let over_padding = if convolution.reads_padding {
        products_with_zero(&filters, group_in, group_out)
    } else {
        None
    };
    let filters = Panels::new(&filters, [group_in, group_out], watch)?;
    let bias = job.inputs.get(2).map(|&input| dense::read::<N>(input, watch)).transpose()?;

    let output = Output { layout: &channels_last(job.output.layout), ..job.output };
    let cost = (windows.window_len() * group_in).div_ceil(4);
    dense::write_rows(
        Job { output, ..job },
        (BAND * channels_out, cost),
        &|band, results: &mut [N]| {
            let (places, mut meetings) =
                (band * BAND..band * BAND + results.len() / channels_out, Vec::new());
            // A pixel's totals are padded to whole panels. One more pixel takes what fills a group.
            let (padded, spare) = (group_out.next_multiple_of(filters.width), places.len());
            let mut totals = Block::<N>::zeroed((spare + 1) * groups * padded)?;
            for tap in 0..windows.window_len() {
                watch.poll();
                windows.meetings(tap, places.clone(), &mut meetings);
                if let Some(products) = &over_padding {
                    let mut met = meetings.iter().map(|&(place, _)| place).peekable();
                    for place in places.clone().filter(|place| met.next_if_eq(place).is_none()) {
                        let totals = &mut totals[(place - places.start) * groups * padded..];
                        let products =
                            products[tap * channels_out..][..channels_out].chunks(group_out);
                        for (totals, products) in totals.chunks_mut(padded).zip(products) {
                            add_each(totals, products);
                        }
                    }
                }
                meetings.resize(meetings.len().next_multiple_of(ROWS), (places.end, 0));
                for group in 0..groups {
                    let pixels = &pixels[group * group_in..];
                    for few in meetings.as_chunks::<ROWS>().0 {
                        for (column, panel) in filters.of(tap * groups + group) {
                            let mut product = Product {
                                start: Start::Zero,
                                totals: &mut totals[group * padded + column..],
                                places: from_fn(|row| {
                                    (few[row].0 - places.start) * groups * padded
                                }),
                                rows: from_fn(|row| &pixels[few[row].1 * channels_in..]),
                                panel,
                            };
                            match carry {
                                None => product.add(),
                                Some(_) => add_rounded(&mut product, carry),
                            }
                        }
                    }
                }
            }
            for (results, totals) in results.chunks_mut(group_out).zip(totals.chunks(padded)) {
                results.copy_from_slice(&totals[..group_out]);
            }
            if let Some(bias) = &bias {
                for pixel in results.chunks_mut(channels_out) {
                    add_each(pixel, bias);
                }
            }
            Ok(())
        },
    )
}

fn add_each<N: Number>(totals: &mut [N], terms: &[N]) {
    for (total, &term) in totals.iter_mut().zip(terms) {
        *total = total.add(term);
    }
}

/// What each tap adds to each output channel where it meets zeros, unless all of that is zero.
/// It is not for a weight that is NaN or infinite, or for a flag.
fn products_with_zero<N: Number>(filters: &[N], rows: usize, columns: usize) -> Option<Vec<N>> {
    let times_zero = |weight: &N| weight.mul(N::zeroed());
    if !filters.iter().map(times_zero).any(|it| it.is_nan() || it.exceeds(N::zeroed())) {
        return None;
    }
    let column_sums = |matrix: &[N]| {
        let sum = |first| {
            matrix[first..].iter().step_by(columns).map(times_zero).fold(N::zeroed(), N::add)
        };
        Vec::from_iter((0..columns).map(sum))
    };
    Some(filters.chunks(rows * columns).flat_map(column_sums).collect())
}

/// With the sums and the totals rounded to `carry`.
fn add_rounded<N: Number>(product: &mut Product<N>, carry: Option<DType>) {
    let mut sums = [[N::zeroed(); WIDE]; ROWS];
    let places = from_fn(|row| row * WIDE);
    Product { totals: sums.as_flattened_mut(), places, ..*product }.add();
    for (sums, place) in sums.iter().zip(product.places) {
        for (total, sum) in product.totals[place..][..product.panel.width].iter_mut().zip(sums) {
            *total = total.add(sum.rounded_to(carry)).rounded_to(carry);
        }
    }
}

/// `(n, c, …)` as `(n, …, c)`.
fn channels_last(layout: &Layout) -> Layout {
    layout.select_dims([0].into_iter().chain(2..layout.rank()).chain([1]))
}

/// The weight as `(…, groups, in, out)`.
fn filter_layout(weight: &Layout, groups: usize, transposed: bool) -> Layout {
    let (per_group, stride) = (weight.shape[0] / groups, weight.strides[0]);
    let (first, second) = ((per_group, stride), (weight.shape[1], weight.strides[1]));
    let matrix = if transposed { [first, second] } else { [second, first] };
    let dims = weight.dims().skip(2).chain([(groups, per_group * stride)]).chain(matrix);
    Layout::from_dims(dims, weight.offset)
}
