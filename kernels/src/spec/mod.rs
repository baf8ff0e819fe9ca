//! The families of kernels, as data.

mod fault;
mod fourier;
mod index;
mod map;
mod reduce;
mod sort;
mod window;

pub use fault::*;
pub use fourier::*;
pub use index::*;
pub use map::*;
pub use reduce::*;
pub use sort::*;
pub use tsr_linalg::{Factors, Routine, Vectors};
pub use window::*;

use crate::{DType, Scalar};

/// One loop. Each variant says what it expects of its inputs; *aligned* means of the output's
/// shape, with stride 0 wherever an input is repeated.
///
/// Some kernels have *extra outputs* after the first, which they write in the same pass. A caller
/// may leave out any number of them from the end. They share no memory with any other array.
#[derive(Clone, Debug)]
pub enum Kernel {
    /// Converts one aligned input to the output's dtype.
    Copy(FloatToInt),
    /// Applies a function to the elements of up to three aligned inputs.
    Map { function: Function, flush_subnormals: bool },
    /// Writes `start + step * i` to the `i`th element. It has no input. With several `lanes`, each
    /// group of that many counts on from its own first element, by fused multiply-adds.
    Ramp { start: Scalar, step: Scalar, lanes: usize },
    /// Folds the dims that the input has beyond the output's, taken in row-major order.
    Reduce { fold: Fold, order: Order },
    /// Accumulates along the last dim of one aligned input.
    Scan { running: Running, order: ScanOrder },
    /// The int64 places that put each row of the input in order, NaN greatest. Rows lie along the
    /// last dim, and the output's may be shorter.
    Sort { descending: bool, method: Sorting },
    /// Softmax along the last dim of one aligned input.
    /// With `log`, the sum and its logarithm are rounded to `steps`, if that is given.
    Softmax { log: bool, steps: Option<DType> },
    /// Brings the last dim of one aligned input to mean 0 and variance 1, with `eps` added to the
    /// variance. Its extra outputs are each row's mean and the reciprocal of its deviation, with a
    /// last dim of 1.
    Standardize { moments: Moments, eps: f64 },
    /// Reads an aligned source, displaced by one aligned int64 index per lookup.
    Gather(Lookups),
    /// Writes aligned values to the output, displaced by one aligned int64 index per lookup.
    Scatter { lookups: Lookups, combine: Combine },
    /// `(…, m, k) × (…, k, n)`, plus an aligned third input if there is one.
    Matmul { tf32: bool },
    /// Convolves `(n, c, …)` with a weight, and adds a bias per channel if there is one.
    Convolve(Convolution),
    /// Folds a window that slides over the last dims.
    Pool { slides: Vec<Slide>, pooling: Pooling },
    /// Copies, along each dim that has a list, the source indices in that list.
    Pick(Vec<Option<Vec<usize>>>),
    /// Weighted sums along each of the last dims: the taps of each output index of each dim.
    Blend(Vec<Vec<Vec<Tap>>>),
    /// A discrete Fourier transform along the last dim.
    Fourier(Fourier),
    /// Works on each matrix of a batch. All inputs and outputs start with the batch's dims.
    Linalg(Routine),
}

/// What a kernel computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Inputs are converted to this type, and intermediate results are rounded to it.
    Numbers(DType),
    /// Elements are bytes, and each output is the greatest of those that it depends on. The
    /// inputs of [`Kernel::controls`] keep their ordinary meaning.
    /// There is one output, which may be any of the kernel's.
    Flags,
}

/// How to find the elements that a result depends on, which is what [`Domain::Flags`] follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// The kernel's own loop runs on the flags.
    Traced,
    /// Each result depends on every element of its block, so the loop never sees a flag. A block
    /// is the last `dims` dims of the first input: 1 for a row, and 2 for a matrix. Every other
    /// input and every output starts with the dims that come before those.
    Blocks { dims: usize },
}

impl Kernel {
    pub fn dependence(&self) -> Dependence {
        match self {
            Self::Sort { .. }
            | Self::Softmax { .. }
            | Self::Standardize { .. }
            | Self::Fourier(_) => Dependence::Blocks { dims: 1 },
            Self::Linalg(routine) => Dependence::Blocks { dims: routine.dims() },
            Self::Copy(_)
            | Self::Map { .. }
            | Self::Ramp { .. }
            | Self::Reduce { .. }
            | Self::Scan { .. }
            | Self::Gather(_)
            | Self::Scatter { .. }
            | Self::Matmul { .. }
            | Self::Convolve(_)
            | Self::Pool { .. }
            | Self::Pick(_)
            | Self::Blend(_) => Dependence::Traced,
        }
    }

    /// How many outputs it has at most.
    pub fn max_outputs(&self) -> usize {
        match self {
            Self::Standardize { .. } => 3,
            Self::Linalg(routine) => routine.output_count(),
            Self::Reduce { fold: Fold::Extreme { .. } | Fold::Variance { .. }, .. }
            | Self::Pool { pooling: Pooling::Max, .. } => 2,
            _ => 1,
        }
    }

    /// Whether input `nth` chooses among elements (a condition or an index), where other inputs
    /// supply them.
    pub fn controls(&self, nth: usize) -> bool {
        match self {
            Self::Map { function: Function::Select, .. } => nth == 0,
            Self::Gather(_) | Self::Scatter { .. } => nth > 0,
            _ => false,
        }
    }

    /// Whether it makes new numbers, as opposed to moving elements.
    pub fn computes(&self) -> bool {
        !matches!(
            self,
            Self::Copy(_)
                | Self::Gather(_)
                | Self::Pick(_)
                | Self::Scatter { combine: Combine::Replace, .. }
                | Self::Map { function: Function::Select, .. }
        )
    }

    /// Whether it adds or multiplies several elements for one output.
    pub fn accumulates(&self) -> bool {
        match self {
            Self::Reduce { fold, .. } => {
                !matches!(fold, Fold::Extreme { .. } | Fold::ArgExtreme { .. })
            }
            Self::Pool { pooling, .. } => matches!(pooling, Pooling::Average { .. }),
            Self::Linalg(routine) => !matches!(routine, Routine::Permutation { .. }),
            Self::Scan { running, .. } => !matches!(running, Running::ArgExtreme { .. }),
            Self::Softmax { .. }
            | Self::Standardize { .. }
            | Self::Matmul { .. }
            | Self::Convolve(_)
            | Self::Blend(_)
            | Self::Fourier(_) => true,
            _ => false,
        }
    }

    /// Whether the inputs may lie in the output's buffer.
    pub fn can_read_its_output(&self) -> bool {
        matches!(self, Self::Copy(_) | Self::Map { .. })
    }
}
