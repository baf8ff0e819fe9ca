//! PyTorch on an NVIDIA GPU of the Ampere generation or later, with cuDNN.

use tsr_kernels::FloatToInt;

use super::common;
use super::{PYTORCH_2_6, PYTORCH_2_16};
use crate::ErrorKind::NotImplemented;
use crate::device::rules::Accumulator::{AtLeastFloat32, Own};
use crate::device::rules::Evidence::{Assumed, Read, Reported};
use crate::device::rules::Verdict::{Raises, Works};
use crate::device::rules::*;

const SUM_PROD: Evidence = Read("native/cuda/ReduceSumProdKernel.cu", PYTORCH_2_6);
const MOMENTS: Evidence = Read("native/cuda/ReduceMomentKernel.cu", PYTORCH_2_6);
const SCANS: Evidence = Read("native/cuda/ScanUtils.cuh", PYTORCH_2_16);
const UPSAMPLE: Evidence = Read("native/cuda/UpSample.cuh", PYTORCH_2_16);
const METAS: Evidence = Read("torch/_meta_registrations.py", PYTORCH_2_16);
pub(super) const DTYPES: Evidence =
    Read("torch/testing/_internal/common_methods_invocations.py", PYTORCH_2_16);

static SPLIT: Split = Split {
    min_per_thread: 16,
    min_blocks: 2,
    resident_threads: 132 * 2048,
    assumed: Citation {
        id: RuleId::ReductionSplit,
        says: "a reduction this long is split over blocks as on a GPU with 132 \
         multiprocessors; others add in another order",
        evidence: Assumed,
    },
};

pub(super) const ANSWERS: Answers = Answers {
    name: "cuda",
    description: "an NVIDIA GPU (Ampere or later) with cuDNN, from PyTorch's source",

    strides: rule(
        Strides::Real,
        Read("TensorIterator.cpp", PYTORCH_2_6),
        "tensors have real strides, by the CPU's rules",
    ),
    fourier_strides: rule(
        FourierStrides::CuFft,
        METAS,
        "a Fourier transform takes up to three dims at a time, and puts the last ones innermost",
    ),
    new_memory: rule(
        NewMemory::Garbage,
        Read("c10/cuda/CUDACachingAllocator.cpp", PYTORCH_2_6),
        "new memory is never cleared, and often holds a freed tensor's plausible values",
    ),
    resizing: rule(
        Resizing::InStorage,
        Read("native/cuda/Resize.h", PYTORCH_2_16),
        "resize_ rereads the storage in storage order, and never shrinks it",
    ),
    float64: rule(Works, DTYPES, "float64 and complex128 work"),
    dtypes: rule(
        DTypeLists::OpInfo("cuda"),
        DTYPES,
        "each op takes the dtypes that PyTorch's OpInfo lists for cuda",
    ),

    sum: rule(AtLeastFloat32, SUM_PROD, "sum and mean accumulate in at least float32"),
    product: rule(AtLeastFloat32, SUM_PROD, "prod accumulates in at least float32"),
    scan: rule(Own, SCANS, "cumsum and cumprod round to the tensor's own dtype at every step"),
    variance: rule(AtLeastFloat32, MOMENTS, "var and std accumulate in at least float32"),
    norm: rule(
        AtLeastFloat32,
        Read("native/cuda/ReduceNormKernel.cu", PYTORCH_2_6),
        "norm accumulates in at least float32, unscaled",
    ),
    softmax: rule(
        AtLeastFloat32,
        Read("native/cuda/SoftMax.cu", PYTORCH_2_6),
        "softmax accumulates in at least float32",
    ),
    matmul: rule(
        AtLeastFloat32,
        Read("cuda/CUDABlas.cpp", PYTORCH_2_6),
        "matrix products accumulate in at least float32",
    ),
    convolution: rule(
        AtLeastFloat32,
        Read("native/cudnn/Conv_v8.cpp", PYTORCH_2_6),
        "convolutions accumulate in at least float32",
    ),
    pooling: rule(
        AtLeastFloat32,
        Read("native/cuda/AveragePool2d.cu", PYTORCH_2_6),
        "average pooling accumulates in at least float32",
    ),
    reduction_order: rule(
        Reducing::Blocks { warp: 32, neighbours: false, split: &SPLIT },
        Read("native/cuda/Reduce.cuh", PYTORCH_2_16),
        "a block of threads shares each sum, and adds its second half onto its first",
    ),
    scan_order: rule(
        Scanning::Blocks,
        SCANS,
        "scans use a tree along the last dim, and go from left to right along others",
    ),
    mean_by_reciprocal: rule(
        true,
        MOMENTS,
        "mean multiplies the sum by the rounded ratio of results to elements",
    ),
    two_pass_variance: rule(false, MOMENTS, "var and std use Welford's method"),
    tf32: rule(
        Tf32::ByDefault { convolution: true, matmul: false },
        Read("docs/source/notes/numerical_accuracy.rst", PYTORCH_2_6),
        "TF32 is allowed by default in convolutions, and not in matrix products",
    ),

    ieee_math: rule(
        true,
        Read("c10/cuda/CUDAMathCompat.h", PYTORCH_2_16),
        "division and sqrt are correctly rounded, and functions follow C",
    ),
    half_scalars: rule(
        HalfScalars::OnHost,
        Read("torchgen/dest/ufunc.py", PYTORCH_2_6),
        "a CPU scalar stays in float32 in 16-bit arithmetic, but a 0-dim GPU tensor is rounded",
    ),
    divides_by_reciprocal: rule(
        true,
        Read("native/cuda/BinaryDivTrueKernel.cu", PYTORCH_2_6),
        "dividing by a CPU scalar multiplies by its rounded reciprocal",
    ),
    quotient_by_zero: rule(
        ZeroDivisor::ZeroIfSigned,
        Read("c10/util/generic_math.h", PYTORCH_2_16),
        "floor division of signed integers by zero gives 0",
    ),
    remainder_by_zero: rule(
        ZeroDivisor::AllBitsSet,
        Read("test/test_binary_ufuncs.py", PYTORCH_2_6),
        "an integer remainder by zero has all bits set, but only 32 of \
         them for an int64 that is not negative",
    ),
    quotient_through_float: rule(
        false,
        Read("c10/util/generic_math.h", PYTORCH_2_16),
        "integer division is exact",
    ),
    max_skips_nan: rule(
        false,
        Read("native/SharedReduceOps.h", PYTORCH_2_16),
        "max and clamp propagate NaN",
    ),
    float_to_int: rule(
        FloatToInt::Nvidia,
        Reported(&[180159, 154726, 169058]),
        "a float that does not fit saturates in int32 or int64, and wraps in narrower types",
    ),
    bad_index: rule(
        BadIndex::Fatal,
        Read("native/cuda/IndexKernel.cu", PYTORCH_2_6),
        "an index out of range trips a device-side assert, which PyTorch reports at \
         a later call; the GPU is then unusable until the process restarts",
    ),

    bool_matmul: rule(Raises(NotImplemented), DTYPES, "there is no matrix product of bool tensors"),
    linalg_library: rule(
        LinalgLibrary::Cusolver,
        Read("torch/_meta_registrations.py and torch/linalg/__init__.py", PYTORCH_2_16),
        "the Vh of svd and the vectors of eig are row-major, and lstsq has only the driver gels",
    ),
    convolver: rule(
        Convolver::Cudnn,
        Read("native/ConvUtils.h", PYTORCH_2_6),
        "convolutions keep channels_last, except in float64",
    ),
    no_out_channels: rule(
        Works,
        Reported(&[142466, 142859]),
        "with cuDNN, a transposed convolution with out_channels=0 gives an empty tensor",
    ),
    empty_transposed_output: rule(
        Works,
        Reported(&[88647]),
        "a transposed convolution may have an empty output",
    ),
    ignored_nonfinite: rule(
        Works,
        Read("torch/_torch_docs.py", PYTORCH_2_16),
        "with beta=0, NaN and inf in the input are ignored",
    ),
    attention: rule(
        FusedAttention {
            grad_fn: Some("ScaledDotProductEfficientAttentionBackward0"),
            flash: super::cpu::FLASH,
        },
        Assumed,
        "attention takes the memory-efficient kernel where the CPU takes its flash kernel; really \
         the dtype, the shapes and the GPU decide",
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
        Read("torch/_refs/__init__.py", PYTORCH_2_16),
        "group_norm keeps channels_last, which it did not in 2.6",
    ),
    image_statistics: rule(
        AtLeastFloat32,
        Read("native/cuda/Normalization.cuh", PYTORCH_2_16),
        "batch_norm accumulates in at least float32; what cuDNN does is not known",
    ),
    bad_loss_input: rule(
        BadIndex::Fatal,
        Read("native/cuda/Loss.cu", PYTORCH_2_6),
        "a bad class or probability trips a device-side assert, after which the GPU is unusable",
    ),
    atomic_adds: rule(
        true,
        Read("native/cuda/Indexing.cu and ScatterGatherKernel.cu", PYTORCH_2_6),
        "index_add and scatter_add round at every step, in an order that varies between runs",
    ),
    sort_ties: rule(
        (1, 32),
        Read("native/cuda/Sort.cu", PYTORCH_2_6),
        "sort is stable above 32 elements, and not up to there",
    ),
    ..common::ANSWERS
};
