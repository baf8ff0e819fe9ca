//! Max and average pooling.

use super::number::Number;
use super::window::Windows;
use super::{Job, Watch, dense};
use crate::{Fault, Pooling, Slide};

/// What each window covers is worked out once for all planes, up to this many elements.
const MAX_LISTED: usize = 1 << 20;

pub(super) fn pool<N: Number>(
    slides: &[Slide],
    pooling: Pooling,
    job: Job,
    indices: Option<Job>,
) -> Result<(), Fault> {
    let windows = &Windows::new(slides, job.inputs[0].layout, job.output.layout, false);
    let (input, watch) = (&dense::read::<N>(job.inputs[0], job.watch)?[..], job.watch);
    let rows = (windows.output_len(), windows.window_len());
    let nothing = N::constant(f64::NEG_INFINITY);
    match (pooling, indices) {
        (Pooling::Max, None) => {
            let greatest = each_window(windows, input, watch, |plane, covered, _| {
                covered.iter().map(|&at| plane[at]).reduce(N::max).unwrap_or(nothing)
            });
            dense::write_rows(job, rows, &greatest)
        }
        (Pooling::Max, Some(indices)) => {
            let place = each_window(windows, input, watch, |plane, covered, _| {
                let better = |best: usize, at: usize| {
                    if plane[at].exceeds(plane[best]) || plane[at].is_nan() { at } else { best }
                };
                covered.iter().copied().reduce(better).map_or(-1, |at| at as i64)
            });
            let places = dense::staged(job.output.layout.numel(), rows, watch, &place)?;
            dense::write_each(job, |nth| {
                let plane = nth / windows.output_len() * windows.input_len();
                usize::try_from(places[nth]).map_or(nothing, |at| input[plane + at])
            })?;
            dense::write_each(indices, |nth| places[nth])
        }
        (Pooling::Average { count_padding, divisor }, _) => {
            let has_padding = slides.iter().any(|slide| slide.padding > 0);
            let average = each_window(windows, input, watch, |plane, covered, place| {
                let count = if count_padding && has_padding {
                    windows.padded_len(place)
                } else {
                    covered.len()
                };
                let divisor = divisor.map_or(count as f64, |divisor| divisor as f64);
                let sum = covered.iter().map(|&at| plane[at]).fold(N::zeroed(), N::add);
                sum.div(N::constant(divisor))
            });
            dense::write_rows(job, rows, &average)
        }
    }
}

/// Gives the function that fills the results of one plane. `fold` gets the plane, the elements of
/// it that a window covers, and that window's place.
fn each_window<N: Number, T>(
    windows: &Windows,
    input: &[N],
    watch: Watch,
    fold: impl Fn(&[N], &[usize], usize) -> T + Sync,
) -> impl Fn(usize, &mut [T]) -> Result<(), Fault> + Sync {
    let places = windows.output_len().min(MAX_LISTED / windows.window_len());
    let listed = Vec::from_iter((0..places).map(|place| windows.contacts(place)));
    move |number, results| {
        let plane = &input[number * windows.input_len()..];
        for (place, result) in results.iter_mut().enumerate() {
            watch.poll();
            *result = match listed.get(place) {
                Some(covered) => fold(plane, covered, place),
                None => fold(plane, &windows.contacts(place), place),
            };
        }
        Ok(())
    }
}
