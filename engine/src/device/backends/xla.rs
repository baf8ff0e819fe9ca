//! torch_xla on its CPU plugin. A TPU may differ.

use tsr_kernels::FloatToInt;

use super::common;
use crate::DType;
use crate::ErrorKind::Runtime;
use crate::device::rules::Accumulator::{AtLeastFloat32, Own};
use crate::device::rules::Evidence::{Assumed, Ran};
use crate::device::rules::Verdict::{Raises, Works};
use crate::device::rules::*;

const RAN: Evidence = Ran(Release::TORCH_XLA_2_9);

pub(super) const ANSWERS: Answers = Answers {
    name: "xla",
    description: "torch_xla 2.9 as it ran on its CPU plugin; a TPU may differ",

    strides: rule(
        Strides::EveryFormat,
        RAN,
        "tensors report contiguous strides and claim every format; memory_format is ignored",
    ),
    new_memory: rule(NewMemory::Zeros, RAN, "new memory holds zeros"),
    resizing: rule(
        Resizing::Functional,
        RAN,
        "resize_ keeps logical order and appends zeros, and cannot grow what is viewed",
    ),
    float64: rule(Works, RAN, "float64 and complex128 work"),
    dtypes: rule(
        DTypeLists::Observed(&[
            "matmul", "mm", "bmm", "mv", "dot", "vdot", "addmm", "addmv", "baddbmm", "addbmm",
        ]),
        RAN,
        "integer matrix products work",
    ),
    host_operands: rule(true, RAN, "elementwise ops take CPU tensors of any shape"),

    sum: rule(Own, RAN, "sum and mean accumulate in the tensor's own dtype"),
    product: rule(Own, RAN, "prod accumulates in the tensor's own dtype"),
    scan: rule(Own, RAN, "cumsum accumulates in the tensor's own dtype"),
    matmul: rule(AtLeastFloat32, RAN, "matrix products accumulate in at least float32"),
    pooling: rule(Own, RAN, "average pooling accumulates in the tensor's own dtype"),
    reduction_order: rule(
        Reducing::Halving,
        Assumed,
        "sums add their second half onto their first; the real order is not left to right",
    ),
    scan_order: rule(
        Scanning::Tree,
        Assumed,
        "scans use a tree; the real order is not left to right",
    ),

    two_pass_variance: rule(true, Assumed, "var and std with one result first take the mean"),

    half_scalars: rule(
        HalfScalars::RightFactor,
        RAN,
        "a scalar is rounded to 16 bits before it is added",
    ),
    divides_by_reciprocal: rule(false, RAN, "dividing by a scalar is a true division"),
    quotient_by_zero: rule(
        ZeroDivisor::Saturates,
        RAN,
        "integer division by zero gives the type's maximum, its minimum or 0, by the dividend's sign",
    ),
    remainder_by_zero: rule(
        ZeroDivisor::Dividend,
        RAN,
        "an integer remainder by zero gives the dividend",
    ),
    quotient_through_float: rule(
        true,
        RAN,
        "integer division goes through float32, and loses low bits",
    ),
    float_to_int: rule(
        FloatToInt::Saturate,
        RAN,
        "a float that does not fit saturates, and NaN becomes 0",
    ),
    flushed: rule(&[DType::Float32], RAN, "subnormal float32 results become zero"),
    max_skips_nan: rule(
        true,
        RAN,
        "max and clamp drop NaN, unless XLA's fast min and max are turned off",
    ),
    bad_index: rule(
        BadIndex::Tolerated,
        RAN,
        "a read out of range is clamped, and a write dropped",
    ),

    bool_matmul: rule(Works, RAN, "matrix products of bool tensors work"),
    integer_resampling: rule(Works, RAN, "interpolate takes integers"),
    convolver: rule(Convolver::AlwaysContiguous, RAN, "convolutions give contiguous results"),
    no_out_channels: rule(
        Raises(Runtime),
        RAN,
        "a transposed convolution with out_channels=0 kills the process \
         with SIGFPE; no exception is raised",
    ),
    empty_transposed_output: rule(Works, RAN, "a transposed convolution may have an empty output"),
    // It was seen to scale their averages up to whole windows, which the CPU does not.
    cut_window_divisor: unknown("what divisor_override does to windows that are cut short"),
    // Version 2.9 gives 1 for an infinite p, and misses the size of complex numbers.
    unusual_norm: unknown("what norm gives for complex numbers or an infinite p"),
    // Version 2.9 reduces nothing.
    extreme_of_all: unknown("what amax and amin give without dim"),
    float32_eps: rule(true, RAN, "layer, batch and instance norms round eps to float32"),
    nearest: rule(
        Nearest::SizesIn2d,
        RAN,
        "2-D nearest reads floor(i * input size / output size): scale_factor only sets the size",
    ),
    nearest_exact: rule(Nearest::Host, RAN, "nearest-exact falls back to the CPU"),
    bilinear_uses_scale: rule(
        false,
        RAN,
        "bilinear places its samples by the sizes: scale_factor only sets the size",
    ),

    bad_loss_input: rule(BadIndex::Tolerated, RAN, "a bad class or probability gives NaN"),
    topk_ties_in_order: rule(true, RAN, "topk takes equal values from the lowest index on"),
    ..common::ANSWERS
};
