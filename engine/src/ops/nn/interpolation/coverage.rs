//! The weights of the mode `inter-area`, which is OpenCV's. They are float32 for every dtype.

use tsr_kernels::Tap;

use super::Axis;
use crate::DType;

/// For each axis, what each of its output indices reads.
pub(super) fn taps(axes: &[Axis]) -> Vec<Vec<Vec<Tap>>> {
    let step = |axis: &Axis| axis.ratio(DType::Float64);
    let taps_at = if axes.iter().all(|axis| step(axis) >= 1.0) { covered } else { straddled };
    let along = |axis: &Axis| (0..axis.to).map(|at| taps_at(axis.from, step(axis), at)).collect();
    axes.iter().map(along).collect()
}

fn single(weight: f64) -> f64 {
    f64::from(weight as f32)
}

/// Each input element counts by how much of it the output element covers.
fn covered(size: usize, step: f64, at: usize) -> Vec<Tap> {
    const SLIVER: f64 = 1e-3;
    let start = at as f64 * step;
    let end = (start + step).min(size as f64);
    let share = |source: usize| end.min(source as f64 + 1.0) - start.max(source as f64);
    let sources = (start as usize..end.ceil() as usize).filter(|&source| share(source) > SLIVER);
    sources.map(|source| Tap { source, weight: single(share(source) / (end - start)) }).collect()
}

/// Once any dim grows, every dim reads just the element that it starts in, and the next.
fn straddled(size: usize, step: f64, at: usize) -> Vec<Tap> {
    let first = ((at as f64 * step) as usize).min(size - 1);
    let beyond = (at + 1) as f64 - (first + 1) as f64 * step.recip();
    let weight = if first + 1 == size { 0.0 } else { single(beyond).max(0.0).fract() };
    vec![
        Tap { source: first, weight: single(1.0 - weight) },
        Tap { source: (first + 1).min(size - 1), weight },
    ]
}
