//! Real PyTorch as a device. Tensors stay in tsr's memory, and each op that the user calls goes to
//! a worker with its operands' storages.

mod exchange;
mod handles;
mod marks;
pub mod worker;

use exchange::Exchanged;
pub(crate) use marks::Shadow;
use worker::Lendable;

use crate::device::WorkerId;
use crate::error::ensure;
use crate::layout::cells::Cells;
use crate::op::{Call, RunsIn};

use crate::{Args, Context, Device, Error, Outcome, Remarks, Result, Tensor, Value};

/// The remedy for an op that tsr lacks.
pub const FALLBACK_HINT: &str = "with --fallback, real PyTorch computes the ops that tsr lacks";

impl Call {
    /// Whether a worker runs it. Transfers, questions and random numbers are tsr's own.
    pub(crate) fn is_measured(&self) -> bool {
        if self.device.worker().is_none() {
            return false;
        }
        if self.entry.op.draws {
            self.remark(Remarks::ON_HOST, "random numbers are drawn by tsr".to_owned());
            return false;
        }
        match self.entry.op.runs_in {
            RunsIn::Backend => true,
            RunsIn::Engine => false,
            RunsIn::EngineIfMoving => !self.has_operand(|operand| operand.device() != self.device),
        }
    }
}

impl Context {
    /// Starts the worker behind a device of real PyTorch, and fails if it lacks the hardware.
    pub fn open(&self, device: Device) -> Result<()> {
        if !device.is_measured() {
            return Ok(());
        }
        worker::with_open(device, &self.interrupt, |_| Ok(()))
    }

    pub(crate) fn measure(
        &mut self,
        call: &Call,
        args: &Args,
        shadow: Option<Shadow>,
    ) -> Result<Value> {
        let before = marks::any_among(args);
        if shadow.as_ref().is_some_and(|shadow| shadow.reads_unwritten) {
            call.operands().into_iter().for_each(|(_, operand)| self.watch_read(operand));
        }
        let devices = (call.device, call.device);
        let Exchanged { result, written } = self.exchange(&call.entry.path(), args, devices)?;
        let result = result?;
        self.mark_measured(&result, &written, before, shadow)?;
        self.note_measured(call, &result, &written);
        Ok(result)
    }

    /// Has the default worker compute a call that tsr's own op does not support.
    pub(crate) fn fall_back(&mut self, call: &Call, args: &Args, refusal: Error) -> Result<Value> {
        let has_written = self.outermost.as_ref().is_some_and(|outer| !outer.writes.is_empty());
        let is_lendable = call.entry.op.runs_in == RunsIn::Backend && !call.entry.op.draws;
        if has_written || refusal.is_past_limit() || !is_lendable {
            return Err(refusal);
        } else if !self.can_borrow() {
            return Err(refusal.with_hint(FALLBACK_HINT));
        }
        let (result, label) = self.borrow_op(&call.entry.path(), args, call.device);
        label.into_iter().for_each(|label| call.remark(Remarks::FALLBACK, label));
        result
    }

    pub(crate) fn can_borrow(&self) -> bool {
        self.settings().fallback || self.default_device().is_measured()
    }

    /// What is at `path`, such as `torch.linalg.svd`, if it may be borrowed from real PyTorch: with
    /// the setting `fallback`, or while the default device is PyTorch's anyway.
    pub fn lendable(&mut self, path: &str) -> Result<Option<Lendable>> {
        if !self.can_borrow() {
            return Ok(None);
        }
        let device = lender(self.default_device())?;
        worker::with_open(device, &self.interrupt, |worker| worker.look_up(path, &self.interrupt))
    }

    /// Calls a [`Lendable::Op`]. If an operand has an uninitialized element, so has every result.
    pub fn call_pytorch(&mut self, path: &str, args: &Args) -> Result<Value> {
        let home = self.prepare_foreign(path, &args.tensors())?;
        let (result, label) = self.borrow_op(path, args, home);
        let mut remarks = Remarks::default();
        label.into_iter().for_each(|label| remarks.state(Remarks::FALLBACK, label));
        self.record_borrowed(path, home, &Outcome::of(&result), remarks);
        result
    }

    /// Also gives the label for its result, unless `home` is PyTorch's own.
    fn borrow_op(
        &mut self,
        path: &str,
        args: &Args,
        home: Device,
    ) -> (Result<Value>, Option<String>) {
        let mut label = None;
        let mut run = || {
            let device = lender(home)?;
            let before = marks::any_among(args);
            let names_device = args.keywords.iter().any(|(name, _)| name == "device");
            ensure!(
                device == home || !names_device,
                Unsupported,
                "{path} with `device=`, even by fallback"
            );
            let Exchanged { result, written } = self.exchange(path, args, (device, home))?;
            let hardware = device.hardware(self.settings()).unwrap_or_default();
            label = (device != home).then(|| format!("{path} was computed by {hardware}"));
            result.and_then(|result| {
                self.mark_measured(&result, &written, before, None).map(|()| result)
            })
        };
        (run(), label)
    }

    /// Tells the history what the worker did, as far as that can be seen.
    fn note_measured(&mut self, call: &Call, result: &Value, written: &[crate::Storage]) {
        let Some(outer) = &mut self.outermost else { return };
        (outer.has_read, outer.has_computed) = (!call.operands().is_empty(), true);
        let mut note = |tensor: &Tensor| {
            if written.iter().any(|storage| tensor.state().is_on(storage)) {
                tensor.state().version.count_write();
                outer.writes.push((tensor.storage(), Cells::Among(tensor.storage_layout())));
            }
        };
        result.each_tensor(&mut note);
    }
}

/// Returns the device that computes for tensors on `home`: itself, or the default worker's CPU.
fn lender(home: Device) -> Result<Device> {
    if home.is_measured() {
        return Ok(home);
    }
    Ok(Device::CPU.in_worker(WorkerId::named(worker::DEFAULT_NAME)?))
}
