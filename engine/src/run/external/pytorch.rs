//! Real PyTorch as a device, and as a fallback. Tensors stay in tsr's memory, and each op that the
//! user calls goes to a worker with its operands' storages.

use std::rc::Rc;

use super::marks::MarkSource;
use super::worker::{self, Lendable};
use super::{Computed, external_op};
use crate::device::WorkerId;
use crate::error::ensure;
use crate::op::{ActiveOp, Call, RunsIn};
use crate::run::placement;
use crate::{Args, Context, Device, Error, Outcome, Remarks, Result, Value};

/// The remedy for an op that tsr lacks.
pub const FALLBACK_HINT: &str = "with --fallback, real PyTorch computes the ops that tsr lacks";

impl Call {
    /// Whether a worker runs it. Transfers, questions and random numbers are tsr's own.
    pub(in crate::run) fn is_measured(&self) -> bool {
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

    /// Has the device's own worker compute a call.
    pub(in crate::run) fn measure(&mut self, call: &Rc<Call>, args: &Args) -> Result<Value> {
        let marks = MarkSource::of_model(self, call, args)?;
        self.observe(ActiveOp::of(call), None, |cx| {
            placement::check(call)?;
            if marks.reads_unwritten() {
                for (_, operand) in call.operands() {
                    cx.watch_read(operand)?;
                }
            }
            let devices = (call.device, call.device);
            let tracked = cx.before_measured(call, args)?;
            let result =
                cx.admit(args, marks, |cx| cx.exchange(&call.entry.path(), args, devices))?;
            tracked.map(|tracked| cx.after_measured((call, args), tracked, &result)).transpose()?;
            Ok(result)
        })
    }

    /// Has the default worker compute a call that tsr's own op does not support.
    pub(in crate::run) fn fall_back(
        &mut self,
        call: &Call,
        args: &Args,
        refusal: Error,
    ) -> Result<Value> {
        let has_written = !self.active_op().writes.is_empty();
        let is_lendable = call.entry.op.runs_in == RunsIn::Backend && !call.entry.op.draws;
        if has_written || refusal.is_past_limit() || !is_lendable {
            return Err(refusal);
        } else if !self.can_borrow() {
            return Err(refusal.with_hint(FALLBACK_HINT));
        }
        let path = call.entry.path();
        self.admit(args, MarkSource::of_operands(args), |cx| cx.borrow_op(&path, args, call.device))
    }

    pub(in crate::run) fn can_borrow(&self) -> bool {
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
        let home = self.prepare_external(path, args)?;
        let result = self.observe(external_op(path, args), None, |cx| {
            cx.admit(args, MarkSource::of_operands(args), |cx| cx.borrow_op(path, args, home))
        });
        self.record_in_column(path, home, &Outcome::of(&result));
        result
    }

    /// Has a worker compute for tensors on `home`, and says so unless `home` is that worker's.
    fn borrow_op(&mut self, path: &str, args: &Args, home: Device) -> Result<Computed> {
        let device = lender(home)?;
        if device != home {
            let names_device = args.keywords.iter().any(|(name, _)| name == "device");
            ensure!(!names_device, Unsupported, "{path} with `device=`, even by fallback");
            self.open(device)?;
            let hardware = device.hardware(self.settings()).unwrap_or_default();
            self.remark(Remarks::FALLBACK, format!("{path} was computed by {hardware}"));
        }
        self.exchange(path, args, (device, home))
    }
}

/// Returns the device that computes for tensors on `home`: itself, or the default worker's CPU.
fn lender(home: Device) -> Result<Device> {
    if home.is_measured() {
        return Ok(home);
    }
    Ok(Device::CPU.in_worker(WorkerId::named(worker::DEFAULT_NAME)?))
}
