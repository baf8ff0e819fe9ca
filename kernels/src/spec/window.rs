//! Windows that slide, and the taps of a resampling.

use crate::DType;

/// How a window moves along one dim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    pub size: usize,
    pub stride: usize,
    /// Padding before the first element.
    pub padding: usize,
    pub dilation: usize,
    /// Whether each window is instead its output's share of the input, widened to whole elements.
    /// None is then longer than `size`.
    pub adaptive: bool,
}

/// The weight is `(out, in / groups, …)`, or `(in, out / groups, …)` if transposed.
#[derive(Clone, Debug)]
pub struct Convolution {
    pub slides: Vec<Slide>,
    pub groups: usize,
    pub transposed: bool,
    /// Whether factors keep only ten bits of their mantissa.
    pub tf32: bool,
    /// The type that the sum is rounded to after each tap, if narrower than the accumulator.
    pub carry: Option<DType>,
    /// Whether weights are multiplied by the zeros of the padding, where an infinite one gives NaN.
    pub reads_padding: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// Its extra output is the row-major number of the first greatest element or the last NaN,
    /// among the pooled dims.
    Max,
    Average {
        count_padding: bool,
        divisor: Option<i64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tap {
    pub source: usize,
    pub weight: f64,
}
