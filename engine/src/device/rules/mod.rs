//! The questions that ops may ask of a device. `backends` holds the answers.

mod answer;
pub(crate) mod details;
mod evidence;
mod values;

pub use answer::Citation;
pub(crate) use answer::Rule;
pub(in crate::device) use answer::{Answer, assumed, rule, unknown};
pub use evidence::{Evidence, Project, Release, ReleaseVersion};
pub(crate) use values::*;

use tsr_kernels::FloatToInt;

use crate::DType;

/// Selects one rule.
pub(crate) type Pick<T> = fn(&Rules) -> &Rule<T>;

/// Makes an id, a field of [`Answers`] and a field of [`Rules`] of each question.
macro_rules! questions {
    (
        rules { $($(#[$doc:meta])+ $id:ident => $field:ident: $type:ty,)+ }
        details { $($(#[$detail_doc:meta])+ $detail:ident,)+ }
    ) => {
        /// The question that a rule answers. It is the same on every device.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum RuleId {
            $($(#[$doc])+ $id,)+
            $($(#[$detail_doc])+ $detail,)+
        }

        /// What a file of `backends` writes down.
        #[derive(Clone, Copy)]
        pub(in crate::device) struct Answers {
            pub name: &'static str,
            pub description: &'static str,
            $(pub $field: Answer<$type>,)+
        }

        /// The rules of one backend.
        pub(crate) struct Rules {
            pub name: &'static str,
            pub description: &'static str,
            $($(#[$doc])+ pub $field: Rule<$type>,)+
        }

        impl Rules {
            pub(in crate::device) const fn new(answers: Answers) -> Self {
                Self {
                    name: answers.name,
                    description: answers.description,
                    $($field: answers.$field.to(RuleId::$id),)+
                }
            }

            pub(in crate::device) fn citations(&self) -> Vec<&Citation> {
                vec![$(&self.$field.citation),+]
            }

            /// Whether two backends that both cite `id` follow the same rule.
            pub(in crate::device) fn agree_on(&self, other: &Self, id: RuleId) -> bool {
                match id {
                    $(RuleId::$id => self.$field.value == other.$field.value,)+
                    $(RuleId::$detail)|+ => true,
                }
            }
        }
    };
}

questions! {
    rules {
        /// Whether tensors have real strides.
        Strides => strides: Strides,
        /// What newly allocated memory holds.
        NewMemory => new_memory: NewMemory,
        /// How `resize_` works.
        Resizing => resizing: Resizing,
        /// Whether there are float64 and complex128 tensors.
        Float64 => float64: Verdict,
        /// Which dtypes each op takes.
        DTypes => dtypes: DTypeLists,
        /// Whether the device's generator is the one that tsr draws from.
        HostGenerator => host_generator: bool,
        /// Whether elementwise ops take CPU tensors that have dims.
        HostOperands => host_operands: bool,

        /// The accumulator of `sum` and `mean`.
        Sum => sum: Accumulator,
        /// The accumulator of `prod`.
        Product => product: Accumulator,
        /// The accumulator of `cumsum` and `cumprod`.
        Scan => scan: Accumulator,
        /// The accumulator of `trace`.
        Trace => trace: Accumulator,
        /// The accumulator of `var` and `std`.
        Variance => variance: Accumulator,
        /// The accumulator of norms and of norm layers.
        Norm => norm: Accumulator,
        /// The accumulator of `softmax`.
        Softmax => softmax: Accumulator,
        /// The accumulator of matrix products.
        Matmul => matmul: Accumulator,
        /// The accumulator of convolutions.
        Convolution => convolution: Accumulator,
        /// The accumulator of average pooling.
        Pooling => pooling: Accumulator,
        /// The accumulator of `batch_norm`, for contiguous float32 images.
        ImageStatistics => image_statistics: Accumulator,
        /// The order in which a reduction adds.
        ReductionOrder => reduction_order: Reducing,
        /// The order in which a scan adds.
        ScanOrder => scan_order: Scanning,
        /// Whether `mean` multiplies by a reciprocal.
        MeanByReciprocal => mean_by_reciprocal: bool,
        /// Whether `var` with one result first takes the mean in the tensor's dtype.
        TwoPassVariance => two_pass_variance: bool,
        /// Where TF32 is allowed by default.
        Tf32 => tf32: Tf32,
        /// Whether `index_add` and `scatter_add` add atomically, and so round at every step.
        AtomicAdds => atomic_adds: bool,
        /// How `logcumsumexp` accumulates.
        LogCumSumExp => logcumsumexp: AsOnCpu,

        /// Whether division, square roots and fused multiply-adds are correctly rounded, and
        /// functions such as `exp` follow C on NaN, infinities and zeros.
        IeeeMath => ieee_math: bool,
        /// How `arange` rounds.
        Arange => arange: Counting,
        /// How `linspace` and `logspace` round.
        Linspace => linspace: AsOnCpu,
        /// In which order `addcmul` and `addcdiv` multiply.
        Addcmul => addcmul: AsOnCpu,
        /// Whether float16 `pow` has no shortcut for the exponents 0.5 and -0.5.
        HalfPowers => half_powers: AsOnCpu,
        /// Which scalar operands of a 16-bit op keep float32 precision.
        HalfScalars => half_scalars: HalfScalars,
        /// Whether a division by a scalar multiplies by its reciprocal.
        DividesByReciprocal => divides_by_reciprocal: bool,
        /// What integer division by zero gives.
        QuotientByZero => quotient_by_zero: ZeroDivisor,
        /// What an integer remainder by zero gives.
        RemainderByZero => remainder_by_zero: ZeroDivisor,
        /// Whether integer division goes through float32.
        QuotientThroughFloat => quotient_through_float: bool,
        /// What a float becomes in an integer type that cannot hold it.
        FloatToInt => float_to_int: FloatToInt,
        /// The dtypes whose subnormal numbers count as zero.
        Flushed => flushed: &'static [DType],
        /// Whether `max` and `clamp` drop NaN.
        MaxSkipsNan => max_skips_nan: bool,
        /// What an index out of range does.
        BadIndex => bad_index: BadIndex,
        /// What a loss does with a class that does not exist, or a probability outside [0, 1].
        BadLossInput => bad_loss_input: BadIndex,

        /// The longest row in which `sort` is stable without being asked, and the length above
        /// which it is so again.
        SortTies => sort_ties: (usize, usize),
        /// Whether `topk` takes equal values from the lowest index on.
        TopkTies => topk_ties_in_order: bool,
        /// Which algorithms order equal keys, where no order is promised.
        UnstableSorts => unstable_sorts: UnstableSorts,

        /// Whether matrix products take bool tensors.
        BoolMatmul => bool_matmul: Verdict,
        /// What `addmm` and its kin do with `beta=0` and an input that has NaN or inf.
        IgnoredNonFinite => ignored_nonfinite: Verdict,
        /// What `torch.norm` does with complex numbers, or with an infinite `p`.
        UnusualNorm => unusual_norm: Verdict,
        /// What `amax` and `amin` do without `dim`.
        ExtremeOfAll => extreme_of_all: Verdict,
        /// Which library decomposes matrices.
        LinalgLibrary => linalg_library: LinalgLibrary,
        /// Which library computes convolutions.
        Convolver => convolver: Convolver,
        /// Which convolutions take integers.
        IntegerConvolution => integer_convolution: AsOnCpu,
        /// What a transposed convolution does with `out_channels=0`.
        NoOutChannels => no_out_channels: Verdict,
        /// What a transposed convolution does when its output is empty.
        EmptyTransposedOutput => empty_transposed_output: Verdict,
        /// What `divisor_override` does to the windows that padding or the edge cuts short.
        CutWindowDivisor => cut_window_divisor: Verdict,
        /// Where max pooling in one or three dims has loops of its own.
        MaxPoolLoops => max_pool_loops: AsOnCpu,
        /// Whether layer, batch and instance norms round `eps` to float32, even for float64 data.
        Float32Eps => float32_eps: bool,
        /// How layer, group, batch and instance norms take and apply their statistics.
        NormKernels => norm_kernels: NormKernels,
        /// Whether some functions and layers round their intermediate values to a 16-bit dtype.
        HalfSteps => half_steps: bool,
        /// When attention takes a fused kernel, and which.
        Attention => attention: FusedAttention,
        /// Whether `dropout`, `batch_norm` and `rms_norm` have fused kernels, which would give
        /// them another `grad_fn`.
        FusedLayers => fused_layers: AsOnCpu,

        /// Whether `interpolate` takes integers.
        IntegerResampling => integer_resampling: Verdict,
        /// Which source index nearest resampling reads.
        Nearest => nearest: Nearest,
        /// Which source index nearest-exact resampling reads.
        NearestExact => nearest_exact: Nearest,
        /// Whether bilinear resampling places its samples by `scale_factor`, and not by the sizes.
        BilinearUsesScale => bilinear_uses_scale: bool,
        /// What linear resampling does to a dim whose size a `scale_factor` leaves unchanged.
        SameSizeResampling => same_size_resampling: AsOnCpu,

        /// Whether reflect and replicate padding keep channels_last.
        EdgePadFormat => edge_pad_keeps_format: bool,
        /// Whether `pixel_shuffle` keeps channels_last.
        ShuffleFormat => shuffle_keeps_format: bool,
        /// Whether `group_norm` keeps channels_last.
        GroupNormFormat => group_norm_keeps_format: bool,
        /// How the result of a Fourier transform lies in memory.
        FourierStrides => fourier_strides: FourierStrides,
        /// Whether the ops that have no rule of their own on it keep channels_last.
        OtherFormats => other_formats: AsOnCpu,
    }
    details {
        /// How TF32 rounds, and for which shapes.
        Tf32Rounding,
        /// Over how many blocks a GPU splits a long reduction.
        ReductionSplit,
        /// The order in which a GPU scans a single row.
        SingleRowScan,
        /// What a functional `resize_` does to a tensor that was grown from an empty one.
        ResizeOfGrown,
        /// What a functional `resize_` does when it looks like the removal of a dim.
        ResizeDropsDim,
    }
}

impl RuleId {
    /// Whether another answer could change the last bits of a result. A new rule counts as one
    /// that could, until it is listed here.
    pub(crate) fn affects_rounding(self) -> bool {
        !matches!(
            self,
            Self::Strides
                | Self::NewMemory
                | Self::Resizing
                | Self::Float64
                | Self::DTypes
                | Self::HostGenerator
                | Self::Flushed
                | Self::MaxSkipsNan
                | Self::IntegerConvolution
                | Self::MaxPoolLoops
                | Self::FusedLayers
                | Self::FourierStrides
                | Self::OtherFormats
        )
    }

    /// Whether it decides the order of equal keys.
    pub(crate) fn orders_ties(self) -> bool {
        matches!(self, Self::SortTies | Self::TopkTies | Self::UnstableSorts)
    }
}
