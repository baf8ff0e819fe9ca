//! Which devices have real hardware behind them on this machine.

use std::path::PathBuf;

use tsr_kernels::Executor;
use tsr_kernels::cuda::{Gpu, Installation, Nvrtc};

use crate::error::ensure;
use crate::{Device, Result, ResultSource, Settings};

impl Device {
    /// The GPUs that this kind of device could run on. Only `cuda` loads the driver to find out.
    fn gpus(self, settings: Settings) -> &'static [Gpu] {
        let is_ours = self.kind() == "cuda" && !self.is_measured() && !settings.model;
        if is_ours { &Installation::get().gpus } else { &[] }
    }

    /// A GPU that cannot be used leaves its device a model.
    pub(crate) fn gpu(self, settings: Settings) -> Option<&'static Gpu> {
        let gpu = self.gpus(settings).get(usize::from(self.index().unwrap_or(0)));
        gpu.filter(|gpu| gpu.is_usable())
    }

    pub(crate) fn executor(self, settings: Settings) -> Result<Executor> {
        let gpus = self.gpus(settings);
        ensure!(
            usize::from(self.index().unwrap_or(0)) < gpus.len() || !gpus.iter().any(Gpu::is_usable),
            Runtime,
            "there is no {self}: the GPUs go up to cuda:{}",
            gpus.len() - 1
        );
        Ok(self.gpu(settings).map_or(Executor::Cpu, Executor::Gpu))
    }

    /// Who computes its results on this machine. For `cuda`, asking may load the driver.
    pub fn source(self, settings: Settings) -> ResultSource {
        match self.is_host() || self.gpu(settings).is_some() {
            _ if self.is_measured() => ResultSource::Measured,
            true => ResultSource::Native,
            false => ResultSource::Model,
        }
    }

    /// The name of the GPU that it runs on; or of the PyTorch and its hardware, once that is open.
    pub fn hardware(self, settings: Settings) -> Option<&'static str> {
        match self.worker() {
            Some(worker) => worker.hardware(self),
            None => self.gpu(settings).map(|gpu| gpu.name.as_str()),
        }
    }
}

/// What this machine has of CUDA.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hardware {
    /// The newest version of CUDA that the driver supports.
    pub driver: Option<(u32, u32)>,
    /// Why the driver lists no GPU, if it said.
    pub problem: Option<String>,
    /// In the driver's order.
    pub gpus: Vec<GpuSummary>,
    /// The major and minor version of the NVRTC that the first usable GPU has, or else of the
    /// first that was found.
    pub nvrtc: Option<(u32, u32)>,
    /// Where that NVRTC was found, unless the system's loader found it.
    pub nvrtc_folder: Option<PathBuf>,
}

/// One GPU, as the driver describes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuSummary {
    /// The product's name, such as `NVIDIA H200`.
    pub name: String,
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    /// The size of its whole memory.
    pub bytes: usize,
    /// The memory's peak bandwidth in bytes a second; 0 if the driver does not tell.
    pub bandwidth: usize,
    /// Whether the driver lets this process use it.
    pub opens: bool,
    /// The version and place of the NVRTC that compiles for it; `None` if it cannot be used.
    pub compiler: Option<String>,
    /// Why it cannot be used, or else why another NVRTC was passed over.
    pub obstacles: Vec<String>,
}

impl Hardware {
    /// Loads the driver and NVRTC as far as they exist, and opens every GPU.
    pub fn probe() -> Self {
        let installation = Installation::get();
        let chosen = installation.gpus.iter().find_map(|gpu| gpu.setup().nvrtc.as_ref());
        let first = if chosen.is_none() { Nvrtc::all().next() } else { None };
        let nvrtc = chosen.or(first.as_ref());
        let summary = |gpu: &Gpu| GpuSummary {
            name: gpu.name.clone(),
            architecture: gpu.architecture,
            bytes: gpu.bytes,
            bandwidth: gpu.bandwidth,
            opens: gpu.synchronize().is_ok(),
            compiler: gpu.setup().nvrtc.as_ref().map(Nvrtc::to_string),
            obstacles: gpu.setup().obstacles.clone(),
        };
        Self {
            driver: installation.driver,
            problem: installation.problem.clone(),
            gpus: installation.gpus.iter().map(summary).collect(),
            nvrtc: nvrtc.map(|nvrtc| nvrtc.version),
            nvrtc_folder: nvrtc.and_then(|nvrtc| nvrtc.folder.clone()),
        }
    }
}
