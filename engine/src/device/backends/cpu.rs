//! PyTorch on an x86-64 CPU, with one thread.

use tsr_kernels::FloatToInt;

use super::{PYTORCH_2_6, PYTORCH_2_16};
use crate::ErrorKind::{NotImplemented, Runtime};
use crate::device::rules::Accumulator::{AtLeastFloat32, Doubled, Float64, Own};
use crate::device::rules::Evidence::{Ran, Read};
use crate::device::rules::Verdict::{Raises, Works};
use crate::device::rules::*;

const RAN: Evidence = Ran(PYTORCH_2_16);

/// PyTorch's loops use 256-bit vectors even where the processor has wider ones.
const VECTOR_BYTES: usize = 32;

pub(super) const CASCADE: Reducing = Reducing::Cascade { vector_bytes: VECTOR_BYTES };

pub(super) const UNSTABLE_SORTS: UnstableSorts =
    UnstableSorts { radix_len: 1 << 15, heap_ratio: 64 };

pub(super) const FLASH: Flash = Flash { keys_per_block: 512, vector_bytes: VECTOR_BYTES };

pub(super) const ANSWERS: Answers = Answers {
    name: "cpu",
    description: "tsr's own kernels, by the rules of PyTorch 2.16 on x86-64 with one thread",

    strides: rule(Strides::Real, RAN, "tensors have real strides"),
    new_memory: rule(NewMemory::Garbage, RAN, "new memory holds whatever the allocator had"),
    resizing: rule(
        Resizing::InStorage,
        RAN,
        "resize_ rereads the storage in storage order, and never shrinks it",
    ),
    float64: rule(Works, RAN, "float64 and complex128 work"),
    dtypes: rule(DTypeLists::Host, RAN, "each op takes the dtypes that it has kernels for"),
    host_generator: rule(true, RAN, "random numbers come from a Mersenne Twister"),
    host_operands: rule(
        false,
        Read("TensorIterator.cpp", PYTORCH_2_6),
        "elementwise ops take a CPU tensor only if it is 0-dim",
    ),

    sum: rule(AtLeastFloat32, RAN, "sum and mean accumulate in at least float32"),
    product: rule(Own, RAN, "prod accumulates in the tensor's own dtype"),
    scan: rule(
        Doubled,
        RAN,
        "cumsum and cumprod widen 16-bit floats to float32, and float32 to float64",
    ),
    trace: rule(Doubled, RAN, "trace accumulates as cumsum does"),
    variance: rule(Float64, RAN, "var and std accumulate in float64"),
    norm: rule(AtLeastFloat32, RAN, "norm accumulates in at least float32, unscaled"),
    softmax: rule(AtLeastFloat32, RAN, "softmax accumulates in at least float32"),
    matmul: rule(AtLeastFloat32, RAN, "matrix products accumulate in at least float32"),
    convolution: rule(AtLeastFloat32, RAN, "convolutions accumulate in at least float32"),
    pooling: rule(AtLeastFloat32, RAN, "average pooling accumulates in at least float32"),
    reduction_order: rule(CASCADE, RAN, "sums use cascade summation, in eight vector lanes"),
    scan_order: rule(Scanning::Sequential, RAN, "scans go from left to right"),
    mean_by_reciprocal: rule(false, RAN, "mean divides the sum by the count"),
    two_pass_variance: rule(
        true,
        RAN,
        "var and std with one result first take the mean in the tensor's dtype",
    ),
    tf32: rule(Tf32::Absent, RAN, "there is no TF32"),
    logcumsumexp: rule(AsOnCpu, RAN, "logcumsumexp has the accumulator and order of cumsum"),

    ieee_math: rule(true, RAN, "division and sqrt are correctly rounded, and functions follow C"),
    arange: rule(
        Counting::InVectors { vector_bytes: VECTOR_BYTES },
        RAN,
        "arange rounds the first element of every 32 bytes, and counts on from it in float64",
    ),
    linspace: rule(AsOnCpu, RAN, "linspace counts from both ends, with fused multiply-adds"),
    addcmul: rule(AsOnCpu, RAN, "addcmul and addcdiv first multiply `tensor1` by `value`"),
    half_powers: rule(AsOnCpu, RAN, "float16 pow does not turn the exponent 0.5 into sqrt"),
    half_scalars: rule(
        HalfScalars::RightFactor,
        RAN,
        "a scalar is rounded to 16 bits before it is added, but not before it multiplies",
    ),
    divides_by_reciprocal: rule(false, RAN, "dividing by a scalar is a true division"),
    quotient_by_zero: rule(ZeroDivisor::Raises, RAN, "integer division by zero raises"),
    remainder_by_zero: rule(ZeroDivisor::Raises, RAN, "an integer remainder by zero raises"),
    quotient_through_float: rule(false, RAN, "integer division is exact"),
    float_to_int: rule(
        FloatToInt::X86,
        RAN,
        "a float that does not fit becomes the minimum of int32 or int64, and wraps in narrower types",
    ),
    flushed: rule(&[], RAN, "subnormal numbers are kept"),
    max_skips_nan: rule(false, RAN, "max and clamp propagate NaN"),
    bad_index: rule(BadIndex::Raises, RAN, "an index out of range raises"),

    edge_pad_keeps_format: rule(true, RAN, "reflect and replicate padding keep channels_last"),
    shuffle_keeps_format: rule(true, RAN, "pixel_shuffle keeps channels_last"),
    group_norm_keeps_format: rule(true, RAN, "group_norm keeps channels_last"),
    fourier_strides: rule(
        FourierStrides::Mkl,
        RAN,
        "a Fourier transform puts the transformed dims innermost in its result",
    ),
    other_formats: rule(
        AsOnCpu,
        RAN,
        "cat, flip, roll, sort and dropout keep channels_last, and the results of reductions, \
         scans, softmax, layer and instance norms, matmul, repeat and index_select are contiguous",
    ),
    image_statistics: rule(
        Float64,
        RAN,
        "batch_norm accumulates contiguous float32 images in float64",
    ),
    bad_loss_input: rule(BadIndex::Raises, RAN, "a loss raises on a bad class or probability"),
    atomic_adds: rule(
        false,
        RAN,
        "scatter_add, and index_add of rows, accumulate in at least float32",
    ),
    sort_ties: rule((16, usize::MAX), RAN, "sort is stable up to 16 elements"),
    topk_ties_in_order: rule(false, RAN, "topk takes equal values as a partial sort leaves them"),
    unstable_sorts: rule(
        UNSTABLE_SORTS,
        RAN,
        "where the order of equal keys is not promised, the C++ library's algorithms decide it",
    ),

    bool_matmul: rule(Raises(NotImplemented), RAN, "there is no matrix product of bool tensors"),
    integer_resampling: rule(Raises(NotImplemented), RAN, "interpolate takes floats or uint8"),
    linalg_library: rule(
        LinalgLibrary::Lapack,
        RAN,
        "factors and vectors are column-major, LU always pivots, and lstsq has four drivers",
    ),
    convolver: rule(Convolver::Host, RAN, "convolutions keep channels_last"),
    integer_convolution: rule(
        AsOnCpu,
        RAN,
        "transposed and dilated convolutions take no integers but int64",
    ),
    no_out_channels: rule(
        Raises(Runtime),
        RAN,
        "a transposed convolution refuses an empty weight (out_channels=0)",
    ),
    empty_transposed_output: rule(
        Raises(Runtime),
        RAN,
        "a transposed convolution refuses an empty output, unless oneDNN runs it",
    ),
    cut_window_divisor: rule(Works, RAN, "divisor_override divides the sum of every window"),
    ignored_nonfinite: rule(Works, RAN, "with beta=0, NaN and inf in the input are ignored"),
    unusual_norm: rule(Works, RAN, "norm takes complex numbers, and an infinite p"),
    extreme_of_all: rule(Works, RAN, "amax and amin without dim reduce every dim"),
    float32_eps: rule(false, RAN, "the eps of a norm layer is as precise as its arithmetic"),
    half_steps: rule(
        true,
        RAN,
        "on 16-bit floats, logit, xlogy, xlog1py, entr, polygamma, log_softmax, grid_sample, \
         windows, batch statistics and the Huber losses round their intermediate values too",
    ),
    max_pool_loops: rule(
        AsOnCpu,
        RAN,
        "max_pool1d without indices takes only floats and is contiguous, and max_pool3d without \
         a batch dim refuses channels_last",
    ),
    norm_kernels: rule(
        NormKernels { vector_bytes: VECTOR_BYTES },
        RAN,
        "layer and group norms use Welford's method, but channels_last groups a sum of squares, \
         which cancels; batch and group norms fold the mean into the bias",
    ),
    attention: rule(
        FusedAttention {
            grad_fn: Some("ScaledDotProductFlashAttentionForCpuBackward0"),
            flash: FLASH,
        },
        RAN,
        "attention over heads without dropout takes the flash kernel, and keeps the query's strides",
    ),
    fused_layers: rule(
        AsOnCpu,
        RAN,
        "dropout and rms_norm are made of elementwise ops, and batch_norm is PyTorch's native one",
    ),
    nearest: rule(
        Nearest::Host,
        RAN,
        "nearest reads floor(i / scale), but small 2-D outputs of \
         equal or double size ignore the scale",
    ),
    nearest_exact: rule(Nearest::Host, RAN, "nearest-exact reads floor((i + 0.5) / scale)"),
    bilinear_uses_scale: rule(true, RAN, "bilinear places its samples by scale_factor"),
    same_size_resampling: rule(
        AsOnCpu,
        RAN,
        "linear resampling copies a dim whose size stays, whatever its scale_factor",
    ),
};
