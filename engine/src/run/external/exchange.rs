//! One call in a worker: the operands go there, and come back as the op has left them.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use super::worker::{self, EncodedTensor, Request, Response};
use super::{Computed, handles};
use crate::autograd::{Grad, Node};
use crate::device::WorkerId;
use crate::encoding::{EncodedValue, View};
use crate::error::{bail, error};
use crate::names::intern;
use crate::{Args, Context, DType, Device, ErrorKind, Result, Settings, Storage, Tensor, Value};

/// The tensors of a call, and the storages that they lie in, each listed once.
#[derive(Default)]
struct Listed {
    tensors: Vec<Tensor>,
    storages: Vec<Storage>,
}

impl Listed {
    fn number_of(&mut self, tensor: &Tensor) -> usize {
        self.tensors.iter().position(|known| known.is(tensor)).unwrap_or_else(|| {
            self.tensors.push(tensor.clone());
            self.tensors.len() - 1
        })
    }

    fn storage_of(&mut self, tensor: &Tensor) -> usize {
        let storage = tensor.storage();
        self.storages.iter().position(|known| known.is(&storage)).unwrap_or_else(|| {
            self.storages.push(storage);
            self.storages.len() - 1
        })
    }

    fn storage_bytes(&self) -> Result<Vec<Vec<u8>>> {
        self.storages.iter().map(|storage| storage.read_as(DType::UInt8).to_bytes()).collect()
    }

    /// Tensors that are not the worker's go to its CPU.
    fn describe(&mut self, worker: WorkerId) -> Vec<EncodedTensor> {
        let tensors = self.tensors.clone();
        let describe = |tensor: Tensor| {
            let device = Some(tensor.device()).filter(|device| device.worker() == Some(worker));
            let kept = handles::find(worker, &tensor.storage());
            EncodedTensor {
                view: View::of(&tensor, self.storage_of(&tensor), device.unwrap_or_default()),
                grad: tensor
                    .requires_grad()
                    .then(|| tensor.grad_fn().unwrap_or_default().to_owned()),
                is_view: false,
                handle: kept.map(|(handle, _)| handle),
                is_stale: kept.is_some_and(|(_, is_stale)| is_stale),
            }
        };
        tensors.into_iter().map(describe).collect()
    }
}

fn check_settings(settings: Settings, device: Device) -> Result<()> {
    let lacking = [
        ("accumulate", settings.accumulate.is_some()),
        ("memory_format_propagation", !settings.memory_format_propagation),
        ("round_with_scale_factor", settings.round_with_scale_factor),
    ];
    match lacking.into_iter().find(|&(_, is_set)| is_set) {
        Some((name, _)) => {
            bail!(Unknown, "{device} is real PyTorch, which has no setting `{name}`")
        }
        None => Ok(()),
    }
}

impl Context {
    /// Calls the function at `path` on `device`, which is a worker's. New tensors are on `home`,
    /// unless that is the same worker's.
    pub(super) fn exchange(
        &mut self,
        path: &str,
        args: &Args,
        (device, home): (Device, Device),
    ) -> Result<Computed> {
        let settings = self.settings();
        let worker = device.worker().expect("it is a measured device");
        check_settings(settings, device)?;
        let args = args.map(&mut |value| match value {
            Value::Str(name) if name.starts_with(worker.name()) => {
                name.parse::<Device>().ok().map(Value::from)
            }
            _ => None,
        });
        let mut listed = Listed::default();
        let mut encode = |value| EncodedValue::of(value, &mut |tensor| listed.number_of(tensor));
        let positional = args.positional.iter().map(&mut encode).collect::<Result<_>>()?;
        let keywords = args.keywords.iter().map(|(name, value)| Ok((name.clone(), encode(value)?)));
        let keywords = keywords.collect::<Result<_>>()?;
        let request = Request {
            path: path.to_owned(),
            positional,
            keywords,
            tensors: listed.describe(worker),
            storages: listed.storage_bytes()?,
            device,
            dropped: handles::take_dropped(worker),
            settings,
            grad_enabled: self.is_grad_enabled(),
            autocast: self.autocast_dtype(device),
        };
        let interrupt = &self.interrupt;
        match worker::with_open(device, interrupt, |it| Ok(it.run(request, interrupt)))? {
            Ok(response) => receive(listed, response, (worker, home)),
            // The other columns of a comparison are still worth seeing.
            Err(error) if error.kind() == ErrorKind::Interrupted && self.columns.is_comparing() => {
                self.interrupt.store(false, Ordering::Relaxed);
                bail!(Worker, "the worker `{}` was interrupted, and ended", worker.name())
            }
            Err(error) => Err(error),
        }
    }
}

fn receive(
    listed: Listed,
    response: Response,
    (worker, home): (WorkerId, Device),
) -> Result<Computed> {
    let Listed { mut tensors, storages } = listed;
    let given = tensors.len();
    let mut written = Vec::new();
    let mut storages: HashMap<usize, Storage> = storages.into_iter().enumerate().collect();
    let mut contents = response.storages;
    for (number, storage) in &storages {
        if let Some(bytes) = contents.remove(number) {
            storage.replace_bytes(&bytes)?;
            written.push(storage.clone());
        }
    }
    for (handle, bytes) in response.kept {
        if let Some(mirror) =
            handles::mirror_of(worker, handle).filter(|it| it.nbytes() == bytes.len())
        {
            mirror.replace_bytes(&bytes)?;
            handles::keep(worker, handle, &mirror);
            written.push(mirror);
        }
    }

    for (nth, EncodedTensor { view, grad, is_view, handle, .. }) in
        response.tensors.into_iter().enumerate()
    {
        let (dtype, layout) = (view.dtype()?, view.layout());
        let mirror = handle.and_then(|handle| handles::mirror_of(worker, handle));
        let bytes = contents.remove(&view.storage);
        let storage = match (mirror, &bytes) {
            (Some(mirror), Some(bytes)) if mirror.nbytes() == bytes.len() => mirror,
            (_, Some(bytes)) => Storage::from_bytes(dtype, bytes)?,
            (_, None) => storages
                .get(&view.storage)
                .cloned()
                .ok_or_else(|| error!(Worker, "the worker lost a storage"))?,
        };
        storages.insert(view.storage, storage.clone());
        if let Some(handle) = handle {
            handles::keep(worker, handle, &storage);
        }
        let storage =
            if view.flipped { storage.read_as(dtype).flipped() } else { storage.read_as(dtype) };
        if nth < given {
            tensors[nth].restride(storage, layout)?;
        } else {
            let own = view.device.parse::<Device>()?.in_worker(worker);
            let device = if home.worker() == Some(worker) { own } else { home };
            let tensor = Tensor::new(storage, layout, device.resolved())?;
            let original = tensors[..given].iter().find(|it| it.state().is_on(&tensor.storage()));
            // On a device without storage, nothing else says what it is a view of.
            let presumed = tensors[..given].first().filter(|_| is_view && handle.is_some());
            if let Some(original) = original.or(presumed) {
                let base =
                    is_view.then(|| original.state().base.clone().unwrap_or(original.clone()));
                let version = original.state().version.clone();
                tensor.update(|state| (state.base, state.version) = (base, version));
            }
            tensors.push(tensor);
        }
        match grad.as_deref() {
            None | Some("NotLeafBackward") => {}
            Some("") => tensors[nth].set_grad(Grad::Leaf),
            Some(name) => {
                let what = "the gradient of an op that it borrows from PyTorch".to_owned();
                tensors[nth].set_grad(Node::unsupported(intern(name), what, &tensors[nth]));
            }
        }
    }
    Ok(Computed { value: response.outcome?.into_value(&tensors)?, written })
}
