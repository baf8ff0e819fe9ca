//! Calling one NVRTC. cudarc would load whichever the system's loader finds first, and a machine
//! often has several, so the library is opened here.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use cudarc::nvrtc::sys::{nvrtcProgram as Program, nvrtcResult as Status};
use libloading::Library;

use super::search::matching;
use crate::Fault;

/// NVIDIA's compiler for CUDA at run time.
#[derive(Debug)]
pub struct Nvrtc {
    pub version: (u32, u32),
    /// `None` if the system's loader found it.
    pub folder: Option<PathBuf>,
    /// The compute capabilities that it compiles for, from the oldest.
    pub architectures: Vec<u32>,
    library: Library,
    /// NVRTC loads these by name, and pip keeps them off the loader's path.
    _builtins: Vec<Library>,
}

/// Calls a function of NVRTC's, and returns its failure. Each argument has its type in `nvrtc.h`.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),+)) => {
        match $library.get::<unsafe extern "C" fn($($type),+) -> Status>(stringify!($name)) {
            Ok(function) => match function($($argument),+) {
                Status::NVRTC_SUCCESS => Ok(()),
                code => Err(Fault::Gpu(format!("NVRTC reported {code:?}"))),
            },
            Err(_) => Err(Fault::Gpu(format!("NVRTC lacks {}", stringify!($name)))),
        }
    };
}

impl Nvrtc {
    /// A bare name is left to the system's loader.
    pub fn open(path: &Path) -> Option<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        // SAFETY: loading NVRTC runs only its initializers.
        let load = |path: &Path| unsafe { Library::new(path) }.ok();
        let builtins = folder.into_iter().flat_map(|it| matching(it, "libnvrtc-builtins.so.*"));
        let builtins = builtins.filter_map(|path| load(&path)).collect();
        let library = load(path)?;

        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the calls write integers, and the list has the length that NVRTC asks for.
        let architectures = unsafe {
            call!(library, nvrtcVersion(&raw mut major => *mut c_int, &raw mut minor => *mut c_int))
                .ok()?;
            call!(library, nvrtcGetNumSupportedArchs(&raw mut count => *mut c_int)).ok()?;
            let mut listed = vec![0; count as usize];
            call!(library, nvrtcGetSupportedArchs(listed.as_mut_ptr() => *mut u32)).ok()?;
            listed
        };
        Some(Self {
            version: (major as u32, minor as u32),
            folder: folder.map(Path::to_owned),
            architectures,
            library,
            _builtins: builtins,
        })
    }

    /// What to compile for, so that a GPU of `architecture` runs it. Machine code also runs on
    /// the later GPUs of its own generation.
    pub(super) fn target_for(&self, architecture: u32) -> Option<u32> {
        let runs = |target: &u32| target / 10 == architecture / 10 && *target <= architecture;
        self.architectures.iter().copied().filter(runs).max()
    }

    /// Machine code for the GPUs of one architecture.
    pub fn compile(&self, source: &str, architecture: u32) -> Result<Vec<u8>, Fault> {
        let text = |text: &str| CString::new(text).map_err(|error| Fault::Gpu(error.to_string()));
        let (source, target) = (text(source)?, text(&format!("-arch=sm_{architecture}"))?);
        let options = [
            target.as_ptr(),
            c"--std=c++17".as_ptr(),
            // Fused multiply-adds would round otherwise than the plan says.
            c"--fmad=false".as_ptr(),
            // Before 13.2, NVRTC takes a generic lambda for host code without this.
            c"-default-device".as_ptr(),
        ];
        let mut program = null_mut();
        // SAFETY: the program is alive until the last call, and the strings outlive it.
        unsafe {
            call!(self.library, nvrtcCreateProgram(
                &raw mut program => *mut Program,
                source.as_ptr() => *const c_char,
                c"kernel.cu".as_ptr() => *const c_char,
                0 => c_int,
                null() => *const *const c_char,
                null() => *const *const c_char
            ))?;
            let compiled = call!(self.library, nvrtcCompileProgram(
                program => Program,
                options.len() as c_int => c_int,
                options.as_ptr() => *const *const c_char
            ));
            let image = match compiled {
                Ok(()) => self.image_of(program),
                Err(fault) => {
                    let log = self.log_of(program).unwrap_or_default();
                    Err(Fault::Gpu(format!("{fault} for sm_{architecture}: {log}")))
                }
            };
            call!(self.library, nvrtcDestroyProgram(&raw mut program => *mut Program))?;
            image
        }
    }

    /// # Safety
    ///
    /// `program` must be alive, and compiled.
    unsafe fn image_of(&self, program: Program) -> Result<Vec<u8>, Fault> {
        let mut len = 0;
        // SAFETY: the caller's promise, and the buffer has the length that NVRTC asks for.
        unsafe {
            call!(self.library, nvrtcGetCUBINSize(program => Program, &raw mut len => *mut usize))?;
            let mut image = vec![0; len];
            call!(self.library, nvrtcGetCUBIN(program => Program, image.as_mut_ptr() => *mut u8))?;
            Ok(image)
        }
    }

    /// # Safety
    ///
    /// `program` must be alive.
    unsafe fn log_of(&self, program: Program) -> Result<String, Fault> {
        let (library, mut len) = (&self.library, 0);
        // SAFETY: the caller's promise, and the buffer has the length that NVRTC asks for.
        let log = unsafe {
            call!(library, nvrtcGetProgramLogSize(program => Program, &raw mut len => *mut usize))?;
            let mut log = vec![0; len];
            call!(library, nvrtcGetProgramLog(program => Program, log.as_mut_ptr() => *mut u8))?;
            log
        };
        Ok(CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned())
    }
}

/// As in "NVRTC 12.4 on the library path".
impl std::fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (major, minor) = self.version;
        match &self.folder {
            Some(folder) => write!(f, "NVRTC {major}.{minor} in {}", folder.display()),
            None => write!(f, "NVRTC {major}.{minor} on the library path"),
        }
    }
}
