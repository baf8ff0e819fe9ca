//! Convolution and its transpose, in any number of dims. With the channels innermost, each element
//! of the window is a matrix product: the pixels that it meets, times its weights.

use super::number::Number;
use super::panels::{self, Panels, ROWS};
use super::window::Windows;
use super::{Input, Job, Output, dense};
use crate::{Convolution, Fault, Layout};

/// How many pixels of the output are worked on together.
const BAND: usize = 32 * ROWS;

pub(super) fn convolve<N: Number>(convolution: &Convolution, job: Job) -> Result<(), Fault> {
    if const { size_of::<N>() <= 4 } {
        in_bands::<N, 16>(convolution, job)
    } else {
        in_bands::<N, 8>(convolution, job)
    }
}

fn in_bands<N: Number, const WIDTH: usize>(
    convolution: &Convolution,
    job: Job,
) -> Result<(), Fault> {
    let &Convolution { groups, transposed, tf32, carry, .. } = convolution;
    let (input, weight, watch) = (job.inputs[0], job.inputs[1], job.watch);
    let windows = Windows::new(&convolution.slides, input.layout, job.output.layout, transposed);
    let (channels_in, channels_out) = (input.layout.shape[1], job.output.layout.shape[1]);
    let (group_in, group_out) = (channels_in / groups, channels_out / groups);

    let pixels = channels_last(input.layout);
    let pixels = dense::read_factor::<N>(Input { layout: &pixels, ..input }, tf32, watch)?;
    let filters = filter_layout(weight.layout, groups, transposed);
    let filters = dense::read_factor::<N>(Input { layout: &filters, ..weight }, tf32, watch)?;
    let filters = Panels::<N, WIDTH>::new(&filters, [group_in, group_out], watch)?;
    let bias = job.inputs.get(2).map(|&input| dense::read::<N>(input, watch)).transpose()?;

    let output = Output { layout: &channels_last(job.output.layout), ..job.output };
    let cost = (windows.window_len() * group_in).div_ceil(4);
    dense::write_rows(
        Job { output, ..job },
        (BAND * channels_out, cost),
        &|band, results: &mut [N]| {
            results.fill(N::zeroed());
            let (places, mut meetings) =
                (band * BAND..band * BAND + results.len() / channels_out, Vec::new());
            for tap in 0..windows.window_len() {
                watch.poll();
                windows.meetings(tap, places.clone(), &mut meetings);
                for group in 0..groups {
                    for (column, panel) in filters.of(tap * groups + group) {
                        let (first, width) =
                            (group * group_out + column, WIDTH.min(group_out - column));
                        for few in meetings.chunks(ROWS) {
                            // A short group repeats its last pixel.
                            let source = |row: usize| few[row.min(few.len() - 1)].1;
                            let rows = std::array::from_fn(|row| {
                                &pixels[source(row) * channels_in + group * group_in..]
                            });
                            let mut products = [[N::zeroed(); WIDTH]; ROWS];
                            panels::multiply(&mut products, rows, panel);
                            for (&(place, _), products) in few.iter().zip(&products) {
                                add_tap(
                                    &mut results[(place - places.start) * channels_out + first..]
                                        [..width],
                                    products,
                                    carry,
                                );
                            }
                        }
                    }
                }
            }
            if let Some(bias) = &bias {
                for pixel in results.chunks_mut(channels_out) {
                    pixel
                        .iter_mut()
                        .zip(bias.iter())
                        .for_each(|(total, &value)| *total = total.add(value));
                }
            }
            Ok(())
        },
    )
}

#[inline(always)]
fn add_tap<N: Number, const WIDTH: usize>(
    totals: &mut [N],
    tap: &[N; WIDTH],
    carry: Option<crate::DType>,
) {
    if let (Some(whole), None) = (totals.first_chunk_mut::<WIDTH>(), carry) {
        *whole = std::array::from_fn(|at| whole[at].add(tap[at]));
        return;
    }
    for (total, value) in totals.iter_mut().zip(tap) {
        *total = total.add(value.rounded_to(carry)).rounded_to(carry);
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
