//! The values that rules can have.

use tsr_kernels::ByZero;

use super::Citation;
use crate::{DType, ErrorKind};

/// The only answer on record is the CPU's, which the plan spells out. A rule with this value
/// exists so that every other device says that it is assumed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct AsOnCpu;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Works,
    /// With the rule's words as the message.
    Raises(ErrorKind),
}

/// Which dtypes each op takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DTypeLists {
    /// Those of its record.
    Host,
    /// Those that OpInfo lists for this backend.
    OpInfo(&'static str),
    /// OpInfo has no list. These ops were seen to take integers, on which backends differ.
    Observed(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strides {
    Real,
    /// Every tensor reports contiguous strides, and any view is possible.
    Contiguous,
    /// As `Contiguous`, and every tensor claims to be in every format.
    EveryFormat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NewMemory {
    Garbage,
    Zeros,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resizing {
    /// The storage is reread, and grown if it is too small.
    InStorage,
    /// Shrinking takes a view in logical order, and growing a zero-padded copy.
    Functional,
    /// Always a copy in logical order, cut or zero-padded.
    Copying,
}

/// The dtype in which floats are accumulated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Accumulator {
    Own,
    AtLeastFloat32,
    /// Twice as wide as the tensor's, up to float64.
    Doubled,
    Float64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reducing {
    Cascade { vector_bytes: usize },
    Blocks { warp: usize, neighbours: bool, split: &'static Split },
    Halving,
}

impl Reducing {
    /// Whether the kernel converts each element as it loads it, and so needs no copy.
    pub(crate) fn converts_on_load(self) -> bool {
        matches!(self, Self::Blocks { .. })
    }
}

/// How a long reduction is shared among the blocks of a GPU.
#[derive(PartialEq, Eq)]
pub(crate) struct Split {
    /// More blocks are taken only while each thread keeps this many elements.
    pub min_per_thread: usize,
    /// A reduction that is split at all gets at least this many blocks.
    pub min_blocks: usize,
    /// The threads that the assumed GPU keeps busy. A GPU at hand counts instead, for its model too.
    pub resident_threads: usize,
    pub assumed: Citation,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scanning {
    Sequential,
    /// A tree along the last dim, and sequential along others.
    Blocks,
    Tree,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tf32 {
    Absent,
    ByDefault { convolution: bool, matmul: bool },
}

/// Which scalar operands of a 16-bit op keep float32 precision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HalfScalars {
    /// A one-element right operand of a product or quotient.
    RightFactor,
    /// Python numbers and 0-dim CPU tensors.
    OnHost,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BadIndex {
    Raises,
    /// A `RuntimeError` with the rule's words.
    Fatal,
    /// Reads are clamped and writes dropped.
    Tolerated,
}

/// The library behind `torch.linalg`, which decides some strides and the options that there are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LinalgLibrary {
    Lapack,
    Cusolver,
}

/// The library behind convolutions, which decides their memory format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Convolver {
    /// oneDNN or PyTorch's own loops, by size and dtype.
    Host,
    Cudnn,
    AlwaysContiguous,
}

/// The formula for the source index of nearest resampling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nearest {
    Host,
    Gpu,
    /// In 2-D from the sizes alone, in the tensor's dtype; otherwise as `Host`.
    SizesIn2d,
    /// From the sizes; unknown wherever the scale would give another index.
    SizesUnlessScaled,
}

/// How `arange` computes floats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counting {
    /// Each element comes from its own index.
    ByIndex,
    /// The first element of each vector is rounded, and the others count on from it in float64.
    InVectors { vector_bytes: usize },
}

/// What an integer division or remainder gives if the divisor is zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ZeroDivisor {
    Raises,
    Dividend,
    /// Signed types give 0. What uint8 gives is not known.
    ZeroIfSigned,
    /// All bits are set, but only 32 of them for an int64 dividend that is not negative.
    AllBitsSet,
    /// The result is the type's minimum, 0 or its maximum, by the sign of the dividend.
    Saturates,
}

impl ZeroDivisor {
    pub(crate) fn outcome(self, dtype: DType) -> ByZero {
        match self {
            Self::Raises => ByZero::Fault,
            Self::Dividend => ByZero::Dividend,
            Self::ZeroIfSigned if dtype == DType::UInt8 => ByZero::Fault,
            Self::ZeroIfSigned => ByZero::BySign { negative: 0, zero: 0, positive: 0 },
            Self::AllBitsSet => {
                let others = if dtype == DType::Int64 { u32::MAX.into() } else { -1 };
                ByZero::BySign { negative: -1, zero: others, positive: others }
            }
            Self::Saturates => {
                let (negative, positive) = dtype.integer_range().unwrap_or_default();
                ByZero::BySign { negative, zero: 0, positive }
            }
        }
    }
}

/// The sizes at which the C++ library's introsort and selection give way to other algorithms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct UnstableSorts {
    /// From this length on, a vector of integers is sorted by radix, which is stable.
    pub radix_len: usize,
    /// `topk` uses a heap if a row is at least this many times as long as `k`.
    pub heap_ratio: usize,
}

/// Attention is fused where the CPU's flash kernel applies, and its result then has the strides
/// of the query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FusedAttention {
    /// The fused kernel's autograd node. Without one, the formula's last node keeps its name.
    pub grad_fn: Option<&'static str>,
    pub flash: Flash,
}

/// A kernel that goes through the keys in blocks, and divides by the sum of the weights last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Flash {
    pub keys_per_block: usize,
    pub vector_bytes: usize,
}

/// Rows take Welford's method in the lanes of a vector, and channels_last groups a sum of squares.
/// For channels, the mean is folded into the bias.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NormKernels {
    pub vector_bytes: usize,
}

/// Which library transforms. MKL and cuFFT put the dims of their last step innermost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FourierStrides {
    Mkl,
    CuFft,
    Contiguous,
}
