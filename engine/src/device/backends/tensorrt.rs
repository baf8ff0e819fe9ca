//! The converters of Torch-TensorRT. Whether compilation hands an op to them, or leaves it in
//! PyTorch, is not modelled.

use super::common;
use crate::ErrorKind::Runtime;
use crate::device::rules::Evidence::Read;
use crate::device::rules::Verdict::Raises;
use crate::device::rules::*;

const CONVERTERS: Release =
    Release { project: Project::TorchTensorRt, version: ReleaseVersion::Commit("d7f2062") };

pub(super) const ANSWERS: Answers = Answers {
    name: "tensorrt",
    description: "the converters of Torch-TensorRT, from their source",

    strides: rule(
        Strides::Contiguous,
        Read("core/runtime/execute_engine.cpp", CONVERTERS),
        "inputs are made contiguous, and outputs are contiguous",
    ),
    new_memory: unknown("what new memory holds"),
    resizing: rule(
        Resizing::Copying,
        Read("dynamo/conversion/impl/shuffle.py", CONVERTERS),
        "resize_ copies in logical order, and cuts or appends zeros",
    ),
    float64: rule(
        Raises(Runtime),
        Read("dynamo/conversion/converter_utils.py", CONVERTERS),
        "float64 is refused, unless the engine is built with truncate_double",
    ),

    tf32: rule(
        Tf32::ByDefault { convolution: true, matmul: true },
        Read("dynamo/_defaults.py", CONVERTERS),
        "TF32 is allowed by default",
    ),

    nearest: rule(
        Nearest::SizesUnlessScaled,
        Read("the operator reference on Resize", Release::numbered(Project::TensorRt, 10, 0)),
        "nearest reads floor(i * input size / output size)",
    ),
    nearest_exact: unknown("what becomes of nearest-exact, which has no converter"),

    ..common::ANSWERS
};
