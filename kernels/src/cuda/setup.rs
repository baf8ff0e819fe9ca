//! Whether a GPU can be used, and with which NVRTC.

use super::{Gpu, Installation, Nvrtc};

/// The oldest CUDA whose NVRTC the kernels are written for.
const OLDEST: u32 = 12;

/// A fold like the one that looks for NaN, which nearly every session needs.
const PROBE: &str = concat!(
    "#define In0 float\n#define Out double\n#define N float\n#define FOLD Norm<N>\n#define TOTALS 4\n",
    include_str!("cu/number.cu"),
    include_str!("cu/job.cu"),
    include_str!("cu/warp.cu"),
    include_str!("cu/folds.cu"),
    include_str!("cu/reduce.cu"),
);

/// What came of making a GPU ready.
#[derive(Debug, Default)]
pub struct Setup {
    /// `None` if the GPU cannot be used.
    pub nvrtc: Option<Nvrtc>,
    /// What stood in the way: of the GPU itself, or of each NVRTC that was passed over.
    pub obstacles: Vec<String>,
}

impl Setup {
    /// Takes the first NVRTC whose machine code the driver loads on `gpu`.
    pub(super) fn of(gpu: &Gpu) -> Self {
        let mut obstacles = Vec::new();
        for nvrtc in Nvrtc::all() {
            if let Some(mismatch) = mismatch(&nvrtc, gpu) {
                obstacles.push(format!("{nvrtc} {mismatch}"));
            } else if let Err(fault) = gpu.enter() {
                obstacles.push(format!("it cannot be opened: {fault}"));
                break;
            } else if let Err(fault) = gpu.load(&nvrtc, PROBE) {
                obstacles.push(format!("{nvrtc} gives no kernel that loads: {fault}"));
            } else {
                return Self { nvrtc: Some(nvrtc), obstacles };
            }
        }
        if obstacles.is_empty() {
            obstacles.push("NVRTC was not found".to_owned());
        }
        Self { nvrtc: None, obstacles }
    }
}

/// A driver takes machine code from any NVRTC up to its own major version.
fn mismatch(nvrtc: &Nvrtc, gpu: &Gpu) -> Option<String> {
    let (driver, _) = Installation::get().driver?;
    if nvrtc.version.0 < OLDEST {
        Some(format!("is older than {OLDEST}.0"))
    } else if nvrtc.version.0 > driver {
        Some(format!("needs a driver for CUDA {}", nvrtc.version.0))
    } else if nvrtc.target_for(gpu.architecture).is_none() {
        Some(format!("does not compile for sm_{}", gpu.architecture))
    } else {
        None
    }
}
