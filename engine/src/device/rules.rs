//! The questions that ops may ask of a device. `backends` holds the answers.

use std::fmt;

use tsr_kernels::{ByZero, FloatToInt};

use crate::{DType, ErrorKind};

/// Why a rule is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// Observed with this software.
    Ran(&'static str),
    /// Read in this source code, and not run.
    Read(&'static str),
    /// Told in this issue or pull request.
    Reported(&'static str),
    /// Nothing is recorded, so the model does what other devices do.
    Assumed,
    /// Nothing is recorded, and devices differ too much to guess.
    Unknown,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran(software) => write!(f, "ran {software}"),
            Self::Read(source) => write!(f, "read {source}"),
            Self::Reported(report) => write!(f, "reported in {report}"),
            Self::Assumed => write!(f, "assumed"),
            Self::Unknown => write!(f, "unknown"),
        }
    }
}

/// A rule in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Citation {
    /// A clause that follows "on cuda, …", or "it is not known …" if the evidence is unknown.
    pub says: &'static str,
    /// Why it is believed.
    pub evidence: Evidence,
}

#[derive(Clone, Copy)]
pub(crate) struct Rule<T> {
    /// `None` if the outcome is unknown.
    pub value: Option<T>,
    pub citation: Citation,
}

pub(crate) const fn rule<T>(value: T, evidence: Evidence, says: &'static str) -> Rule<T> {
    Rule { value: Some(value), citation: Citation { says, evidence } }
}

/// `what` completes "it is not known …".
pub(crate) const fn unknown<T>(what: &'static str) -> Rule<T> {
    Rule { value: None, citation: Citation { says: what, evidence: Evidence::Unknown } }
}

/// Another device's rule, taken over for want of evidence.
pub(crate) const fn assumed<T: Copy>(rule: Rule<T>) -> Rule<T> {
    Rule { citation: Citation { evidence: Evidence::Assumed, ..rule.citation }, ..rule }
}

/// A guess that a plan makes where a rule leaves a gap.
pub(crate) const fn assumption(says: &'static str) -> Citation {
    Citation { says, evidence: Evidence::Assumed }
}

/// A detail of a rule, seen by running `software`.
pub(crate) const fn observation(software: &'static str, says: &'static str) -> Citation {
    Citation { says, evidence: Evidence::Ran(software) }
}

/// Selects one rule.
pub(crate) type Pick<T> = fn(&Rules) -> &Rule<T>;

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub name: &'static str,
    pub description: &'static str,

    pub strides: Rule<Strides>,
    pub new_memory: Rule<NewMemory>,
    pub resizing: Rule<Resizing>,
    pub float64: Rule<Verdict>,
    pub dtypes: Rule<DTypeLists>,
    /// Whether the device's generator is the one that tsr draws from.
    pub host_generator: Rule<bool>,
    /// Whether elementwise ops take CPU tensors that have dims.
    pub host_operands: Rule<bool>,

    pub sum: Rule<Accumulator>,
    pub product: Rule<Accumulator>,
    pub scan: Rule<Accumulator>,
    pub trace: Rule<Accumulator>,
    pub variance: Rule<Accumulator>,
    pub norm: Rule<Accumulator>,
    pub softmax: Rule<Accumulator>,
    pub matmul: Rule<Accumulator>,
    pub convolution: Rule<Accumulator>,
    pub pooling: Rule<Accumulator>,
    pub reduction_order: Rule<Reducing>,
    pub scan_order: Rule<Scanning>,
    pub mean_by_reciprocal: Rule<bool>,
    /// Whether `var` with one result first takes the mean in the tensor's dtype.
    pub two_pass_variance: Rule<bool>,
    pub tf32: Rule<Tf32>,

    /// Whether division, square roots and fused multiply-adds are correctly rounded, and functions
    /// such as `exp` follow C on NaN, infinities and zeros.
    pub ieee_math: Rule<bool>,
    /// Whether `arange` rounds the first element of each vector, and counts on from that.
    pub arange_in_vectors: Rule<bool>,
    pub half_scalars: Rule<HalfScalars>,
    pub divides_by_reciprocal: Rule<bool>,
    pub quotient_by_zero: Rule<fn(DType) -> ByZero>,
    pub remainder_by_zero: Rule<fn(DType) -> ByZero>,
    pub quotient_through_float: Rule<bool>,
    pub float_to_int: Rule<FloatToInt>,
    /// The dtypes whose subnormal numbers count as zero.
    pub flushed: Rule<&'static [DType]>,
    pub max_skips_nan: Rule<bool>,
    pub bad_index: Rule<BadIndex>,

    pub bool_matmul: Rule<Verdict>,
    pub integer_resampling: Rule<Verdict>,
    pub convolver: Rule<Convolver>,
    pub no_out_channels: Rule<Verdict>,
    pub empty_transposed_output: Rule<Verdict>,
    /// For average pooling with `divisor_override`, of windows that padding or the edge cuts short.
    pub cut_window_divisor: Rule<Verdict>,
    /// For `addmm` and its kin with `beta=0`, of an input that has NaN or inf.
    pub ignored_nonfinite: Rule<Verdict>,
    /// For `torch.norm` of complex numbers, or with an infinite `p`.
    pub unusual_norm: Rule<Verdict>,
    /// For `amax` and `amin` without `dim`.
    pub extreme_of_all: Rule<Verdict>,
    /// Whether layer, batch and instance norms round `eps` to float32, even for float64 data.
    pub float32_eps: Rule<bool>,
    pub nearest: Rule<Nearest>,
    pub nearest_exact: Rule<Nearest>,
    /// Whether bilinear resampling places its samples by `scale_factor`, and not by the sizes.
    pub bilinear_uses_scale: Rule<bool>,

    /// Whether these keep channels_last.
    pub edge_pad_keeps_format: Rule<bool>,
    pub shuffle_keeps_format: Rule<bool>,
    pub group_norm_keeps_format: Rule<bool>,
    /// For batch_norm of contiguous float32 images.
    pub image_statistics: Rule<Accumulator>,
    /// A class that does not exist, or a probability outside [0, 1].
    pub bad_loss_input: Rule<BadIndex>,
    /// Whether index_add and scatter_add round a 16-bit total at every step.
    pub atomic_adds: Rule<bool>,
    /// The longest row in which sort keeps equal keys in order without being asked, and the length
    /// above which it does so again.
    pub sort_ties: Rule<(usize, usize)>,
    /// Whether topk takes equal values from the lowest index on.
    pub topk_ties_in_order: Rule<bool>,
}

impl Rules {
    pub(crate) fn citations(&self) -> Vec<&Citation> {
        // Naming every field makes the compiler notice one that is not listed.
        macro_rules! citations_of {
            ($($field:ident),+) => {{
                let Self { name: _, description: _, $($field),+ } = self;
                vec![$(&$field.citation),+]
            }};
        }
        citations_of! {
            strides, new_memory, resizing, float64, host_generator, host_operands,
            sum, product, scan, trace, variance, norm, softmax, matmul, convolution, pooling,
            reduction_order, scan_order, mean_by_reciprocal, two_pass_variance, tf32,
            half_scalars, divides_by_reciprocal, quotient_by_zero, remainder_by_zero,
            quotient_through_float, float_to_int, flushed, max_skips_nan, bad_index,
            unusual_norm, extreme_of_all, float32_eps,
            dtypes, ieee_math, ignored_nonfinite, cut_window_divisor, bool_matmul, integer_resampling,
            convolver, no_out_channels, empty_transposed_output, nearest, nearest_exact,
            edge_pad_keeps_format, shuffle_keeps_format, group_norm_keeps_format, image_statistics,
            bad_loss_input, atomic_adds, sort_ties,
            topk_ties_in_order, bilinear_uses_scale, arange_in_vectors
        }
    }
}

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

/// The dtype of a float total.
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
    Cascade,
    Blocks { warp: usize, neighbours: bool, split: &'static Split },
    Halving,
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
