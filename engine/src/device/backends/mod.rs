//! What each backend does, one file for each.
//!
//! Paths in PyTorch that start with `native/`, `cuda/` or `mps/`, and bare file names, are under
//! `aten/src/ATen/`. Nothing was run on CUDA, ROCm, MPS, a TPU or TensorRT.

mod common;
mod cpu;
mod cuda;
mod mps;
mod rocm;
mod tensorrt;
mod xla;

use super::rules::{Project, Release, Rules};

const PYTORCH_2_6: Release = Release::numbered(Project::PyTorch, 2, 6);
const PYTORCH_2_16: Release = Release::numbered(Project::PyTorch, 2, 16);

pub(super) static ALL: [Rules; 6] = [
    Rules::new(cpu::ANSWERS),
    Rules::new(cuda::ANSWERS),
    Rules::new(rocm::ANSWERS),
    Rules::new(mps::ANSWERS),
    Rules::new(xla::ANSWERS),
    Rules::new(tensorrt::ANSWERS),
];
