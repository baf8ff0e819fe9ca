//! Max and average pooling.

use super::number::Number;
use super::window::Windows;
use super::{Job, dense};
use crate::element::Element;
use crate::{DType, Fault, Pooling, Slide};

/// What each window covers is worked out once for all planes, up to this many elements.
const MAX_LISTED: usize = 1 << 20;

pub(super) fn pool<N: Number>(slides: &[Slide], pooling: Pooling, job: Job) -> Result<(), Fault> {
    let windows = &Windows::new(slides, job.inputs[0].layout, job.output.layout, false);
    match pooling {
        // The flag of an index, which is a byte, is the greatest in its window.
        Pooling::ArgMax if job.output.dtype == DType::Int64 => {
            each_window(windows, job, |plane: &[N], covered, _| {
                let better = |best: usize, at: usize| {
                    if plane[at].exceeds(plane[best]) || plane[at].is_nan() { at } else { best }
                };
                covered.iter().copied().reduce(better).map_or(-1, |at| at as i64)
            })
        }
        Pooling::Max | Pooling::ArgMax => each_window(windows, job, |plane: &[N], covered, _| {
            covered
                .iter()
                .map(|&at| plane[at])
                .reduce(N::max)
                .unwrap_or(N::constant(f64::NEG_INFINITY))
        }),
        Pooling::Average { count_padding, divisor } => {
            let has_padding = slides.iter().any(|slide| slide.padding > 0);
            each_window(windows, job, |plane: &[N], covered, place| {
                let count = if count_padding && has_padding {
                    windows.padded_len(place)
                } else {
                    covered.len()
                };
                let divisor = divisor.map_or(count as f64, |divisor| divisor as f64);
                covered
                    .iter()
                    .map(|&at| plane[at])
                    .fold(N::zeroed(), N::add)
                    .div(N::constant(divisor))
            })
        }
    }
}

/// `fold` gets a plane, the elements of it that a window covers, and that window's place.
fn each_window<N: Number, T: Element>(
    windows: &Windows,
    job: Job,
    fold: impl Fn(&[N], &[usize], usize) -> T + Sync,
) -> Result<(), Fault> {
    let (input, watch) = (dense::read::<N>(job.inputs[0], job.watch)?, job.watch);
    let (places, cost) = (windows.output_len(), windows.window_len());
    let listed =
        Vec::from_iter((0..places.min(MAX_LISTED / cost)).map(|place| windows.contacts(place)));
    dense::write_rows(job, (places, cost), &|number, results| {
        let plane = &input[number * windows.input_len()..];
        for (place, result) in results.iter_mut().enumerate() {
            watch.poll();
            *result = match listed.get(place) {
                Some(covered) => fold(plane, covered, place),
                None => fold(plane, &windows.contacts(place), place),
            };
        }
        Ok(())
    })
}
