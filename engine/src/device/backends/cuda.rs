//! PyTorch on an NVIDIA GPU of the Ampere generation or later, with cuDNN.

use tsr_kernels::{ByZero, FloatToInt};

use super::common;
use crate::DType;
use crate::ErrorKind::NotImplemented;
use crate::device::rules::Accumulator::{AtLeastFloat32, Own};
use crate::device::rules::Evidence::{Read, Reported};
use crate::device::rules::Verdict::{Raises, Works};
use crate::device::rules::*;

const SUM_PROD: Evidence = Read("native/cuda/ReduceSumProdKernel.cu, 2.6");
const MOMENTS: Evidence = Read("native/cuda/ReduceMomentKernel.cu, 2.6");
const SCANS: Evidence = Read("native/cuda/ScanUtils.cuh, 2.16");
const UPSAMPLE: Evidence = Read("native/cuda/UpSample.cuh, 2.16");
const METAS: Evidence = Read("pytorch torch/_meta_registrations.py, 2.16");
pub(super) const DTYPES: Evidence =
    Read("pytorch torch/testing/_internal/common_methods_invocations.py, 2.16");

static SPLIT: Split = Split {
    min_per_thread: 16,
    min_blocks: 2,
    resident_threads: 132 * 2048,
    assumed: assumption(
        "a reduction this long is split over blocks as on a GPU with 132 \
         multiprocessors; others add in another order",
    ),
};

pub(super) const RULES: Rules = Rules {
    name: "cuda",
    description: "an NVIDIA GPU (Ampere or later) with cuDNN, from PyTorch's source",

    strides: rule(
        Strides::Real,
        Read("TensorIterator.cpp, 2.6"),
        "tensors have real strides, by the CPU's rules",
    ),
    new_memory: rule(
        NewMemory::Garbage,
        Read("pytorch c10/cuda/CUDACachingAllocator.cpp, 2.6"),
        "new memory is never cleared, and often holds a freed tensor's plausible values",
    ),
    resizing: rule(
        Resizing::InStorage,
        Read("native/cuda/Resize.h, 2.16"),
        "resize_ rereads the storage in storage order, and never shrinks it",
    ),
    float64: rule(Works, DTYPES, "float64 and complex128 work"),
    dtypes: rule(
        DTypeLists::OpInfo("cuda"),
        DTYPES,
        "each op takes the dtypes that PyTorch's OpInfo lists for cuda",
    ),

    sum: rule(
        AtLeastFloat32,
        SUM_PROD,
        "sum and mean widen 16-bit floats to float32, and float32 not at all",
    ),
    product: rule(AtLeastFloat32, SUM_PROD, "prod accumulates in at least float32"),
    scan: rule(Own, SCANS, "cumsum and cumprod round to the tensor's own dtype at every step"),
    variance: rule(AtLeastFloat32, MOMENTS, "var and std accumulate in at least float32"),
    norm: rule(
        AtLeastFloat32,
        Read("native/cuda/ReduceNormKernel.cu, 2.6"),
        "norm accumulates in at least float32, unscaled",
    ),
    softmax: rule(
        AtLeastFloat32,
        Read("native/cuda/SoftMax.cu, 2.6"),
        "softmax accumulates in at least float32",
    ),
    matmul: rule(
        AtLeastFloat32,
        Read("cuda/CUDABlas.cpp, 2.6"),
        "matrix products accumulate in at least float32",
    ),
    convolution: rule(
        AtLeastFloat32,
        Read("native/cudnn/Conv_v8.cpp, 2.6"),
        "convolutions accumulate in at least float32",
    ),
    pooling: rule(
        AtLeastFloat32,
        Read("native/cuda/AveragePool2d.cu, 2.6"),
        "average pooling accumulates in at least float32",
    ),
    reduction_order: rule(
        Reducing::Blocks { warp: 32, neighbours: false, split: &SPLIT },
        Read("native/cuda/Reduce.cuh, 2.16"),
        "a block of threads shares each sum, and adds its second half onto its first",
    ),
    scan_order: rule(
        Scanning::Blocks,
        SCANS,
        "running totals use a tree along the last dim, and go from left to right along others",
    ),
    mean_by_reciprocal: rule(
        true,
        MOMENTS,
        "mean multiplies the sum by the rounded ratio of results to elements",
    ),
    two_pass_variance: rule(false, MOMENTS, "var and std use Welford's method"),
    tf32: rule(
        Tf32::ByDefault { convolution: true, matmul: false },
        Read("pytorch docs/source/notes/numerical_accuracy.rst, 2.6"),
        "TF32 is allowed by default in convolutions, and not in matrix products",
    ),

    ieee_math: rule(
        true,
        Read("pytorch c10/cuda/CUDAMathCompat.h, 2.16"),
        "division and sqrt are correctly rounded, and functions follow C",
    ),
    half_scalars: rule(
        HalfScalars::OnHost,
        Read("pytorch torchgen/dest/ufunc.py, 2.6"),
        "a CPU scalar stays in float32 in 16-bit arithmetic, but a 0-dim GPU tensor is rounded",
    ),
    divides_by_reciprocal: rule(
        true,
        Read("native/cuda/BinaryDivTrueKernel.cu, 2.6"),
        "dividing by a CPU scalar multiplies by its rounded reciprocal",
    ),
    quotient_by_zero: rule(
        quotient_by_zero,
        Read("pytorch c10/util/generic_math.h, 2.16"),
        "floor division of signed integers by zero gives 0",
    ),
    remainder_by_zero: rule(
        remainder_by_zero,
        Read("pytorch test/test_binary_ufuncs.py, 2.6"),
        "an integer remainder by zero has all bits set, but only 32 of \
         them for an int64 that is not negative",
    ),
    quotient_through_float: rule(
        false,
        Read("pytorch c10/util/generic_math.h, 2.16"),
        "integer division is exact",
    ),
    max_skips_nan: rule(
        false,
        Read("native/SharedReduceOps.h, 2.16"),
        "max and clamp propagate NaN",
    ),
    float_to_int: rule(
        FloatToInt::Nvidia,
        Reported("pytorch#180159, pytorch#154726, pytorch#169058"),
        "a float that does not fit saturates in int32 or int64, and wraps in narrower types",
    ),
    bad_index: rule(
        BadIndex::Fatal,
        Read("native/cuda/IndexKernel.cu, 2.6"),
        "an index out of range trips a device-side assert, which PyTorch reports at \
         a later call; the GPU is then unusable until the process restarts",
    ),

    bool_matmul: rule(Raises(NotImplemented), DTYPES, "there is no matrix product of bool tensors"),
    convolver: rule(
        Convolver::Cudnn,
        Read("native/ConvUtils.h, 2.6"),
        "convolutions keep channels_last, except in float64",
    ),
    no_out_channels: rule(
        Works,
        Reported("pytorch#142466, pytorch#142859"),
        "with cuDNN, a transposed convolution with out_channels=0 gives an empty tensor",
    ),
    empty_transposed_output: rule(
        Works,
        Reported("pytorch#88647"),
        "a transposed convolution may have an empty output",
    ),
    ignored_nonfinite: rule(
        Works,
        Read("pytorch torch/_torch_docs.py, 2.16"),
        "with beta=0, NaN and inf in the input are ignored",
    ),
    nearest: rule(
        Nearest::Gpu,
        UPSAMPLE,
        "nearest reads floor(i / scale) in float32, but in 2-D copies a dim whose size stays",
    ),
    nearest_exact: rule(
        Nearest::Gpu,
        UPSAMPLE,
        "nearest-exact reads floor((i + 0.5) / scale) in float32, but \
         in 2-D copies a dim whose size stays",
    ),

    edge_pad_keeps_format: rule(
        false,
        METAS,
        "reflect and replicate padding give contiguous results",
    ),
    shuffle_keeps_format: rule(false, METAS, "pixel_shuffle gives a contiguous result"),
    group_norm_keeps_format: rule(
        true,
        Read("pytorch torch/_refs/__init__.py, 2.16"),
        "group_norm keeps channels_last, which it did not in 2.6",
    ),
    image_statistics: rule(
        AtLeastFloat32,
        Read("native/cuda/Normalization.cuh, 2.16"),
        "batch_norm accumulates in at least float32; what cuDNN does is not known",
    ),
    bad_loss_input: rule(
        BadIndex::Fatal,
        Read("native/cuda/Loss.cu, 2.6"),
        "a bad class or probability trips a device-side assert, after which the GPU is unusable",
    ),
    atomic_adds: rule(
        true,
        Read("native/cuda/Indexing.cu and ScatterGatherKernel.cu, 2.6"),
        "index_add and scatter_add round at every step, in an order that varies between runs",
    ),
    sort_ties: rule(
        (1, 32),
        Read("native/cuda/Sort.cu, 2.6"),
        "sort keeps equal keys in order above 32 elements, and not up to there",
    ),
    ..common::RULES
};

fn quotient_by_zero(dtype: DType) -> ByZero {
    if dtype == DType::UInt8 {
        ByZero::Fault
    } else {
        ByZero::BySign { negative: 0, zero: 0, positive: 0 }
    }
}

fn remainder_by_zero(dtype: DType) -> ByZero {
    let others = if dtype == DType::Int64 { u32::MAX.into() } else { -1 };
    ByZero::BySign { negative: -1, zero: others, positive: others }
}
