//! PyTorch on Apple's GPUs.

use tsr_kernels::FloatToInt;

use super::common;
use super::cuda::DTYPES;
use super::{PYTORCH_2_6, PYTORCH_2_16};
use crate::DType;
use crate::ErrorKind::{Runtime, Type};
use crate::device::rules::Accumulator::AtLeastFloat32;
use crate::device::rules::Evidence::{Read, Reported};
use crate::device::rules::Verdict::Raises;
use crate::device::rules::*;

const REDUCTIONS: Evidence = Read("c10/metal/reduction_utils.h", PYTORCH_2_16);

pub(super) const ANSWERS: Answers = Answers {
    name: "mps",
    description: "an Apple GPU, from PyTorch's source and bug reports",

    resizing: rule(
        Resizing::InStorage,
        Read("native/mps/TensorFactory.cpp", PYTORCH_2_6),
        "resize_ rereads the storage in storage order, and never shrinks it",
    ),
    fourier_strides: rule(
        FourierStrides::Contiguous,
        Read("torch/_meta_registrations.py", PYTORCH_2_16),
        "the result of a Fourier transform is contiguous",
    ),
    float64: rule(
        Raises(Type),
        Read("mps/EmptyTensor.cpp", PYTORCH_2_6),
        "there are no float64 or complex128 tensors",
    ),
    dtypes: rule(
        DTypeLists::OpInfo("mps"),
        DTYPES,
        "each op takes the dtypes that PyTorch's OpInfo lists for mps",
    ),

    sum: rule(AtLeastFloat32, REDUCTIONS, "sum and mean accumulate in at least float32"),
    product: rule(AtLeastFloat32, REDUCTIONS, "prod accumulates in at least float32"),

    float_to_int: rule(
        FloatToInt::SaturateFinite,
        Reported(&[169058]),
        "a finite float that does not fit saturates",
    ),
    flushed: rule(
        &[DType::Float32, DType::BFloat16],
        Reported(&[125051, 194110]),
        "subnormal float32 and bfloat16 numbers count as zero",
    ),

    no_out_channels: rule(
        Raises(Runtime),
        Reported(&[142859]),
        "a transposed convolution with out_channels=0 trips an internal \
         assert on its empty placeholder tensor (as of January 2025)",
    ),
    empty_transposed_output: rule(
        Raises(Runtime),
        Read("torch/_meta_registrations.py", PYTORCH_2_16),
        "a transposed convolution with an empty output trips an internal \
         assert on its empty placeholder tensor",
    ),

    shuffle_keeps_format: rule(
        false,
        Read("torch/_meta_registrations.py", PYTORCH_2_16),
        "pixel_shuffle gives a contiguous result",
    ),
    group_norm_keeps_format: rule(
        false,
        Read("torch/_refs/__init__.py", PYTORCH_2_16),
        "group_norm gives a contiguous result",
    ),
    sort_ties: rule(
        (1, usize::MAX),
        Read("torch/testing/_internal/common_mps.py", PYTORCH_2_16),
        "sort does not put equal keys in the CPU's order",
    ),
    ..common::ANSWERS
};
