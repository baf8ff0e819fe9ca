//! PyTorch on an x86-64 CPU, with one thread.

use tsr_kernels::{ByZero, FloatToInt};

use crate::ErrorKind::{NotImplemented, Runtime};
use crate::device::rules::Accumulator::{AtLeastFloat32, Doubled, Float64, Own};
use crate::device::rules::Evidence::{Ran, Read};
use crate::device::rules::Verdict::{Raises, Works};
use crate::device::rules::*;

const RAN: Evidence = Ran("PyTorch 2.16");

pub(super) const RULES: Rules = Rules {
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
        Read("TensorIterator.cpp, 2.6"),
        "elementwise ops take a CPU tensor only if it is 0-dim",
    ),

    sum: rule(
        AtLeastFloat32,
        RAN,
        "sum and mean widen 16-bit floats to float32, and float32 not at all",
    ),
    product: rule(Own, RAN, "prod multiplies in the tensor's own dtype"),
    scan: rule(
        Doubled,
        RAN,
        "cumsum and cumprod widen 16-bit floats to float32, and float32 to float64",
    ),
    trace: rule(Doubled, RAN, "trace accumulates as a running sum does"),
    variance: rule(Float64, RAN, "var and std accumulate in float64"),
    norm: rule(AtLeastFloat32, RAN, "norm accumulates in at least float32, unscaled"),
    softmax: rule(AtLeastFloat32, RAN, "softmax accumulates in at least float32"),
    matmul: rule(AtLeastFloat32, RAN, "matrix products accumulate in at least float32"),
    convolution: rule(AtLeastFloat32, RAN, "convolutions accumulate in at least float32"),
    pooling: rule(AtLeastFloat32, RAN, "average pooling accumulates in at least float32"),
    reduction_order: rule(
        Reducing::Cascade,
        RAN,
        "sums go through a cascade of partial totals, in eight lanes",
    ),
    scan_order: rule(Scanning::Sequential, RAN, "running totals go from left to right"),
    mean_by_reciprocal: rule(false, RAN, "mean divides the sum by the count"),
    two_pass_variance: rule(
        true,
        RAN,
        "var and std with one result first take the mean in the tensor's dtype",
    ),
    tf32: rule(Tf32::Absent, RAN, "float32 products use every bit of their factors"),

    ieee_math: rule(true, RAN, "division and sqrt are correctly rounded, and functions follow C"),
    arange_in_vectors: rule(
        true,
        RAN,
        "arange rounds the first element of every 32 bytes, and counts on from it in float64",
    ),
    half_scalars: rule(
        HalfScalars::RightFactor,
        RAN,
        "a scalar is rounded to 16 bits before it is added, but not before it multiplies",
    ),
    divides_by_reciprocal: rule(false, RAN, "dividing by a scalar is a true division"),
    quotient_by_zero: rule(|_| ByZero::Fault, RAN, "integer division by zero raises"),
    remainder_by_zero: rule(|_| ByZero::Fault, RAN, "an integer remainder by zero raises"),
    quotient_through_float: rule(false, RAN, "integer division is exact"),
    float_to_int: rule(
        FloatToInt::X86,
        RAN,
        "a float that does not fit becomes the least int32 or int64, and wraps in narrower types",
    ),
    flushed: rule(&[], RAN, "subnormal numbers are kept"),
    max_skips_nan: rule(false, RAN, "max and clamp propagate NaN"),
    bad_index: rule(BadIndex::Raises, RAN, "an index out of range raises"),

    edge_pad_keeps_format: rule(true, RAN, "reflect and replicate padding keep channels_last"),
    shuffle_keeps_format: rule(true, RAN, "pixel_shuffle keeps channels_last"),
    group_norm_keeps_format: rule(true, RAN, "group_norm keeps channels_last"),
    image_statistics: rule(Float64, RAN, "batch_norm totals contiguous float32 images in float64"),
    bad_loss_input: rule(BadIndex::Raises, RAN, "a loss raises on a bad class or probability"),
    atomic_adds: rule(false, RAN, "scatter_add, and index_add of rows, total in at least float32"),
    sort_ties: rule((16, usize::MAX), RAN, "sort keeps equal keys in order up to 16 elements"),
    topk_ties_in_order: rule(false, RAN, "topk takes equal values as a partial sort leaves them"),

    bool_matmul: rule(Raises(NotImplemented), RAN, "there is no matrix product of bool tensors"),
    integer_resampling: rule(Raises(NotImplemented), RAN, "interpolate takes floats or uint8"),
    convolver: rule(Convolver::Host, RAN, "convolutions keep channels_last"),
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
    nearest: rule(
        Nearest::Host,
        RAN,
        "nearest reads floor(i / scale), but small 2-D outputs of \
         equal or double size ignore the scale",
    ),
    nearest_exact: rule(Nearest::Host, RAN, "nearest-exact reads floor((i + 0.5) / scale)"),
    bilinear_uses_scale: rule(true, RAN, "bilinear places its samples by scale_factor"),
};
