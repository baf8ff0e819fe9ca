//! Which elements other libraries' nearest resampling reads, to be shown beside PyTorch's.

use super::Axis;

/// Each library's name, its formula, and the source index of each of its outputs, up to `most`.
pub(super) fn sources(axis: Axis, most: usize) -> [(&'static str, &'static str, Vec<usize>); 4] {
    let (from, to) = (axis.from as f64, axis.to as f64);
    let scale = axis.scale.unwrap_or(to / from);
    let list = |len: usize, source: &mut dyn FnMut(f64) -> f64| {
        (0..len.min(most)).map(|at| (source(at as f64) as usize).min(axis.from - 1)).collect()
    };
    let opencv_len = (from * scale).round_ties_even() as usize;
    let mut stepped = std::iter::successors(Some(from / to / 2.0), |at| Some(at + from / to));
    let mut onnx = |at: f64| {
        if axis.from == axis.to {
            at
        } else {
            f64::from(((at as f32 + 0.5) / scale as f32 - 0.5 - 0.5).ceil())
        }
    };
    [
        (
            "OpenCV",
            "floor(i / scale), in a size that is rounded",
            list(opencv_len, &mut |at| at * scale.recip()),
        ),
        (
            "Pillow",
            "floor((i + 0.5) × in / out), by repeated addition",
            list(axis.to, &mut |_| stepped.next().unwrap_or_default()),
        ),
        (
            "TensorFlow",
            "floor((i + 0.5) × in / out)",
            list(axis.to, &mut |at| f64::from((at as f32 + 0.5) * (from as f32 / to as f32))),
        ),
        ("ONNX", "(i + 0.5) / scale - 0.5, rounded with ties down", list(axis.to, &mut onnx)),
    ]
}
