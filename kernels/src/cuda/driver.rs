//! Finding GPUs, and every call into the driver. All work goes to the default stream, in order.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::{Nvrtc, Setup, compile};
use crate::Fault;

/// What this machine has of CUDA.
#[derive(Debug, Default)]
pub struct Installation {
    /// The newest version of CUDA that the driver supports.
    pub driver: Option<(u32, u32)>,
    pub gpus: Vec<Gpu>,
    /// Why there are no GPUs, if the driver said.
    pub problem: Option<String>,
}

#[derive(Debug)]
pub struct Gpu {
    pub name: String,
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    pub bytes: usize,
    /// The memory's peak bandwidth in bytes a second; 0 if the driver does not tell.
    pub bandwidth: usize,
    pub multiprocessors: usize,
    pub threads_per_multiprocessor: usize,
    has_memory_pools: bool,
    device: sys::CUdevice,
    /// Handles are kept as addresses. They belong to the process, and any thread may use them.
    context: OnceLock<Result<usize, Fault>>,
    functions: Mutex<HashMap<String, usize>>,
    setup: OnceLock<Setup>,
}

impl From<DriverError> for Fault {
    fn from(DriverError(code): DriverError) -> Self {
        Self::Gpu(format!("the CUDA driver reported {code:?}"))
    }
}

impl Installation {
    /// Loads the driver on the first call.
    pub fn get() -> &'static Self {
        static FOUND: LazyLock<Installation> = LazyLock::new(|| {
            let mut found = Installation::default();
            // SAFETY: loading NVIDIA's driver runs only its initializers.
            if unsafe { sys::is_culib_present() } {
                found.problem = found.list_gpus().err().map(|error| Fault::from(error).to_string());
            }
            found
        });
        &FOUND
    }

    fn list_gpus(&mut self) -> Result<(), DriverError> {
        let mut version = 0;
        // SAFETY: it writes one integer, and needs no initialization.
        unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
        self.driver = Some((version as u32 / 1000, version as u32 % 1000 / 10));
        result::init()?;
        self.gpus =
            (0..result::device::get_count()?).map(Gpu::describe).collect::<Result<_, _>>()?;
        Ok(())
    }
}

impl Gpu {
    fn describe(ordinal: i32) -> Result<Self, DriverError> {
        let device = result::device::get(ordinal)?;
        // SAFETY: the driver has just given out `device`.
        let attribute = |which| {
            unsafe { result::device::get_attribute(device, which) }.map(|value| value as usize)
        };
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let kilohertz = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).unwrap_or(0);
        let bus_bits =
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH).unwrap_or(0);
        Ok(Self {
            // The memory transfers twice in each cycle.
            bandwidth: 2 * 1000 * kilohertz * bus_bits / 8,
            name: result::device::get_name(device)?,
            architecture: (10 * major + minor) as u32,
            // SAFETY: as above.
            bytes: unsafe { result::device::total_mem(device) }?,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            )?,
            has_memory_pools: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)
                == Ok(1),
            device,
            context: OnceLock::new(),
            functions: Mutex::default(),
            setup: OnceLock::new(),
        })
    }

    /// Opens the GPU and chooses its NVRTC, on the first call.
    pub fn setup(&self) -> &Setup {
        self.setup.get_or_init(|| Setup::of(self))
    }

    /// Whether kernels can be compiled for it and run on it.
    pub fn is_usable(&self) -> bool {
        self.setup().nvrtc.is_some()
    }

    /// Directs this thread's calls to this GPU.
    pub(super) fn enter(&self) -> Result<(), Fault> {
        // SAFETY: the device is valid. Its context is never released, so it stays valid too.
        let retain =
            || Ok(unsafe { result::primary_ctx::retain(self.device) }?.expose_provenance());
        let context = self.context.get_or_init(retain).clone()?;
        // SAFETY: as above.
        Ok(unsafe { result::ctx::set_current(std::ptr::with_exposed_provenance_mut(context)) }?)
    }

    /// Waits for all launches so far.
    pub fn synchronize(&self) -> Result<(), Fault> {
        self.enter()?;
        Ok(result::ctx::synchronize()?)
    }

    fn function(&self, source: &str) -> Result<sys::CUfunction, Fault> {
        let mut functions = self.functions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = functions.get(source) {
            return Ok(std::ptr::with_exposed_provenance_mut(known));
        }
        let Setup { nvrtc, obstacles } = self.setup();
        let nvrtc = nvrtc.as_ref().ok_or_else(|| Fault::Gpu(obstacles.join("; ")))?;
        let function = self.load(nvrtc, source)?;
        functions.insert(source.to_owned(), function.expose_provenance());
        Ok(function)
    }

    /// Compiles the kernel in `source`, and hands it to the GPU that this thread has entered.
    pub(super) fn load(&self, nvrtc: &Nvrtc, source: &str) -> Result<sys::CUfunction, Fault> {
        let target = nvrtc.target_for(self.architecture).unwrap_or(self.architecture);
        let image = compile::cached(nvrtc, source, target)?;
        // SAFETY: the image is NVRTC's whole output. The module is never unloaded.
        Ok(unsafe {
            result::module::get_function(
                result::module::load_data(image.as_ptr().cast())?,
                c"kernel".into(),
            )
        }?)
    }

    /// Runs the kernel in `source` on `blocks` blocks of `threads` threads.
    ///
    /// # Safety
    ///
    /// Each argument must be at least as long as its parameter, and the kernel must stay within
    /// live memory of this GPU when it is given them.
    pub(super) unsafe fn launch(
        &self,
        source: &str,
        (blocks, threads): (u32, u32),
        arguments: [&[i64]; 2],
    ) -> Result<(), Fault> {
        self.enter()?;
        let (function, stream) = (self.function(source)?, result::stream::null());
        let mut pointers = arguments.map(|words| words.as_ptr().cast_mut().cast::<c_void>());
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        Ok(unsafe {
            result::launch_kernel(
                function,
                (blocks, 1, 1),
                (threads, 1, 1),
                0,
                stream,
                &mut pointers,
            )
        }?)
    }
}

/// An allocation on a GPU.
#[derive(Debug)]
pub(crate) struct Memory {
    pub gpu: &'static Gpu,
    pub address: u64,
    len: usize,
}

impl Memory {
    /// The contents are unspecified.
    pub(crate) fn allocate(gpu: &'static Gpu, len: usize) -> Result<Self, Fault> {
        gpu.enter()?;
        // SAFETY: any bytes are valid elements. The driver refuses a size of 0.
        let allocate = || unsafe {
            if gpu.has_memory_pools {
                result::malloc_async(result::stream::null(), len.max(1))
            } else {
                result::malloc_sync(len.max(1))
            }
        };
        let allocated = allocate().or_else(|_| {
            crate::budget::collect_garbage();
            allocate()
        });
        match allocated {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Err(Fault::Gpu(format!(
                "CUDA out of memory: cannot allocate {len} bytes on the {}",
                gpu.name
            ))),
            other => Ok(Self { gpu, address: other?, len }),
        }
    }

    pub(crate) fn zeroed(gpu: &'static Gpu, len: usize) -> Result<Self, Fault> {
        let memory = Self::allocate(gpu, len)?;
        // SAFETY: the allocation has this many bytes.
        unsafe { result::memset_d8_sync(memory.address, 0, len.max(1)) }?;
        Ok(memory)
    }

    pub(crate) fn upload(gpu: &'static Gpu, bytes: &[u8]) -> Result<Self, Fault> {
        let memory = Self::allocate(gpu, bytes.len())?;
        if !bytes.is_empty() {
            // SAFETY: the allocation is as long as `bytes`.
            unsafe { result::memcpy_htod_sync(memory.address, bytes) }?;
        }
        Ok(memory)
    }

    pub(crate) fn download(&self, bytes: &mut [u8]) -> Result<(), Fault> {
        self.gpu.enter()?;
        if self.len > 0 {
            // SAFETY: the slice is cut to the allocation's length, and earlier launches end first.
            unsafe { result::memcpy_dtoh_sync(&mut bytes[..self.len], self.address) }?;
        }
        Ok(())
    }

    pub(crate) fn try_clone(&self) -> Result<Self, Fault> {
        let copy = Self::allocate(self.gpu, self.len)?;
        // SAFETY: both allocations have this many bytes.
        unsafe { result::memcpy_dtod_sync(copy.address, self.address, self.len.max(1)) }?;
        Ok(copy)
    }
}

impl Drop for Memory {
    /// A failure here shows again at the next call, which can report it.
    fn drop(&mut self) {
        if self.gpu.enter().is_err() {
            return;
        }
        // SAFETY: it is freed once, and either way only after the launches that use it.
        let _ = unsafe {
            if self.gpu.has_memory_pools {
                result::free_async(self.address, result::stream::null())
            } else {
                result::ctx::synchronize().and_then(|()| result::free_sync(self.address))
            }
        };
    }
}
