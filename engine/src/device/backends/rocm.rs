//! PyTorch on an AMD GPU with 64 threads in a warp. It is built from the CUDA sources.

use super::common;
use super::cuda::{ANSWERS as CUDA, DTYPES};
use super::{PYTORCH_2_6, PYTORCH_2_16};
use crate::ErrorKind::Runtime;
use crate::device::rules::Evidence::{Read, Reported};
use crate::device::rules::Verdict::{Raises, Works};
use crate::device::rules::*;

static SPLIT: Split = Split {
    min_per_thread: 128,
    min_blocks: 64,
    resident_threads: 304 * 2048,
    assumed: Citation {
        id: RuleId::ReductionSplit,
        says: "a reduction this long is split over blocks as on a GPU with 304 \
         compute units; others add in another order",
        evidence: Evidence::Assumed,
    },
};

pub(super) const ANSWERS: Answers = Answers {
    name: "rocm",
    description: "an AMD GPU with 64 threads in a warp, from PyTorch's source",

    dtypes: rule(
        DTypeLists::OpInfo("rocm"),
        DTYPES,
        "each op takes the dtypes that PyTorch's OpInfo lists for rocm",
    ),
    matmul: assumed(CUDA.matmul),
    convolution: assumed(CUDA.convolution),
    reduction_order: rule(
        Reducing::Blocks { warp: 64, neighbours: true, split: &SPLIT },
        Read("native/cuda/Reduce.cuh", PYTORCH_2_16),
        "a block of threads shares each sum, and within a warp adds neighbours",
    ),
    scan_order: rule(
        Scanning::Blocks,
        Read("native/cuda/ScanUtils.cuh", PYTORCH_2_16),
        "scans use a tree along the last dim, and go from left to right \
         along others; gfx950 and gfx1250 have other trees, which are not modelled",
    ),
    tf32: rule(
        Tf32::ByDefault { convolution: false, matmul: false },
        Read("torch/cuda/__init__.py", PYTORCH_2_16),
        "only gfx94x and gfx95x have TF32, so the model uses it only if it is set",
    ),

    ieee_math: common::ANSWERS.ieee_math,
    half_scalars: assumed(CUDA.half_scalars),
    divides_by_reciprocal: assumed(CUDA.divides_by_reciprocal),
    remainder_by_zero: rule(
        ZeroDivisor::Dividend,
        Read("test/test_binary_ufuncs.py", PYTORCH_2_6),
        "an integer remainder by zero gives the dividend",
    ),
    float_to_int: common::ANSWERS.float_to_int,
    bad_index: rule(
        BadIndex::Fatal,
        Read("torch/headeronly/macros/Macros.h", PYTORCH_2_16),
        "an index out of range aborts the process, by default without a message",
    ),

    bool_matmul: assumed(CUDA.bool_matmul),
    linalg_library: assumed(CUDA.linalg_library),
    convolver: rule(
        Convolver::AlwaysContiguous,
        Read("native/ConvUtils.h", PYTORCH_2_16),
        "convolutions give contiguous results unless PYTORCH_MIOPEN_SUGGEST_NHWC=1",
    ),
    no_out_channels: rule(
        Raises(Runtime),
        Reported(&[142859]),
        "a transposed convolution with out_channels=0 fails in MIOpen, or in hipBLAS without it",
    ),
    empty_transposed_output: rule(
        Works,
        Read("torch/_meta_registrations.py", PYTORCH_2_16),
        "a transposed convolution may have an empty output",
    ),

    edge_pad_keeps_format: assumed(CUDA.edge_pad_keeps_format),
    shuffle_keeps_format: assumed(CUDA.shuffle_keeps_format),
    group_norm_keeps_format: assumed(CUDA.group_norm_keeps_format),
    image_statistics: assumed(CUDA.image_statistics),
    bad_loss_input: assumed(CUDA.bad_loss_input),
    atomic_adds: assumed(CUDA.atomic_adds),
    sort_ties: assumed(CUDA.sort_ties),
    ..CUDA
};
