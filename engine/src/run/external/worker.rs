//! Someone who can run a call in real PyTorch. The crate `tsr-worker` does it in a child process.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::device::WorkerId;
pub use crate::encoding::{EncodedValue, Frame, View};
use crate::error::error;
use crate::{DType, Device, Result, Settings};

/// The name of the worker behind `torch:cpu`, which also serves the setting `fallback`.
pub const DEFAULT_NAME: &str = "torch";

/// Runs single calls in real PyTorch. Each method gives up once `interrupt` is set.
pub trait Worker: Send {
    /// Gets ready to use `device`, and returns the version of PyTorch and the name of the hardware.
    /// The engine calls this before each of the other methods.
    fn open(&mut self, device: Device, interrupt: &AtomicBool) -> Result<String>;

    /// Says what PyTorch has at `path`, such as `torch.linalg.svd`.
    fn look_up(&mut self, path: &str, interrupt: &AtomicBool) -> Result<Option<Lendable>>;

    /// An error here means that the call did not finish. An exception is part of the response.
    fn run(&mut self, request: Request, interrupt: &AtomicBool) -> Result<Response>;
}

/// What real PyTorch has under a name that tsr lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lendable {
    /// A function that [`Context::call_pytorch`](crate::Context::call_pytorch) can call.
    Op,
    /// A module of ops, such as `torch.fft`.
    Module,
}

/// One call, with everything that its result depends on.
pub struct Request {
    /// The function's dotted name, such as `torch.Tensor.add_`.
    pub path: String,
    /// The positional arguments.
    pub positional: Vec<EncodedValue>,
    /// The keyword arguments.
    pub keywords: Vec<(String, EncodedValue)>,
    /// The tensors that the arguments refer to.
    pub tensors: Vec<EncodedTensor>,
    /// The bytes of the storages that those tensors refer to.
    pub storages: Vec<Vec<u8>>,
    /// A call without tensors puts its result on this device.
    pub device: Device,
    /// The worker can forget the tensors that it keeps under these handles.
    pub dropped: Vec<u64>,
    /// The call runs under these settings.
    pub settings: Settings,
    /// This is false under `torch.no_grad`.
    pub grad_enabled: bool,
    /// The dtype that autocast lowers to, if the worker is to apply it within the call.
    pub autocast: Option<DType>,
}

/// What a call returned or raised, and what it did to memory.
pub struct Response {
    /// The call's value, or its exception.
    pub outcome: Result<EncodedValue>,
    /// The request's tensors as they are now, and then the new ones.
    pub tensors: Vec<EncodedTensor>,
    /// The bytes of each storage that is new or has changed, by its number.
    pub storages: HashMap<usize, Vec<u8>>,
    /// The handle and the bytes of each kept tensor that the call wrote to.
    pub kept: Vec<(u64, Vec<u8>)>,
}

/// A tensor without its elements.
#[derive(Serialize, Deserialize)]
pub struct EncodedTensor {
    #[serde(flatten)]
    pub(super) view: View,
    /// The name of its autograd node. It is empty for a leaf that requires grad.
    pub(super) grad: Option<String>,
    pub(super) is_view: bool,
    /// The worker keeps the tensor under this handle, if its device shows no storages.
    pub(super) handle: Option<u64>,
    /// This is set if tsr has written to a kept tensor since the worker last saw it.
    pub(super) is_stale: bool,
}

type Shared = Arc<Mutex<dyn Worker>>;

static WORKERS: LazyLock<Mutex<HashMap<WorkerId, Shared>>> = LazyLock::new(Mutex::default);

/// Makes `NAME:cpu`, `NAME:cuda` and so on stand for `worker`, in the whole process.
pub fn register(name: &str, worker: impl Worker + 'static) -> Result<()> {
    let (id, worker) = (WorkerId::named(name)?, Arc::new(Mutex::new(worker)));
    WORKERS.lock().unwrap_or_else(PoisonError::into_inner).insert(id, worker);
    Ok(())
}

/// Opens `device` in the worker that it names, and lends that worker to `work`.
pub(super) fn with_open<T>(
    device: Device,
    interrupt: &AtomicBool,
    work: impl FnOnce(&mut dyn Worker) -> Result<T>,
) -> Result<T> {
    let id = device.worker().expect("it is a measured device");
    let worker = WORKERS.lock().unwrap_or_else(PoisonError::into_inner).get(&id).cloned();
    let worker = worker.ok_or_else(|| {
        error!(Unavailable, "there is no worker `{}`; a tsr.toml names them", id.name())
    })?;
    let worker = &mut *worker.lock().unwrap_or_else(PoisonError::into_inner);
    id.set_hardware(device, &worker.open(device.resolved(), interrupt)?);
    work(worker)
}
