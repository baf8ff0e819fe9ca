//! The one path of every op: bind the arguments, plan, run, carry the marks, record.

mod array;
mod carry;
mod foreign;
mod launch;
mod outermost;
mod partial;
mod placement;
mod reading;
mod target;
mod versions;
mod views;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tsr_kernels::Executor;

pub(crate) use array::{Array, Launched};
pub(crate) use outermost::Outermost;
pub(crate) use versions::Version;
pub(crate) use views::view;

use crate::compare::{Replay, Site};
use crate::error::{check_interrupt, error};
use crate::op::plan::Plan;
use crate::op::{Body, Call, Signature};
use crate::{Args, Context, Entry, Error, ErrorKind, Remarks, Result, Tensor, Value};

impl Context {
    /// Calls the op that PyTorch calls `name`: a function of `torch` or `torch.nn.functional`, or
    /// a method or property of tensors.
    pub fn call(&mut self, name: &str, args: Args) -> Result<Value> {
        self.invoke(find(name)?, args)
    }

    /// As [`Self::call`], for an op that gives one tensor.
    pub fn tensor(&mut self, name: &str, args: Args) -> Result<Tensor> {
        self.invoke_tensor(find(name)?, args)
    }

    /// As [`Self::invoke`], for an op that gives one tensor.
    pub fn invoke_tensor(&mut self, entry: Entry, args: Args) -> Result<Tensor> {
        match self.invoke(entry, args)? {
            Value::Tensor(tensor) => Ok(tensor),
            other => Err(error!(Type, "{entry} gave {}, not a tensor", other.type_name())),
        }
    }

    /// As [`Self::call`], for an op that has been looked up already.
    pub fn invoke(&mut self, entry: Entry, args: Args) -> Result<Value> {
        if self.outermost.is_some() {
            return self.invoke_inner(entry, &args);
        }
        check_interrupt(&self.interrupt)?;
        let bound = match self.touch_all(&args).and_then(|()| self.bind(entry, &args)) {
            // It was given an argument that only PyTorch's own op takes.
            Err(error) if error.kind() == ErrorKind::Unsupported && self.can_borrow() => {
                return self.call_pytorch(&entry.path(), &args);
            }
            bound => bound.map(Rc::new),
        };
        let Some(sandbox) = self.sandboxes.last() else {
            return self.invoke_outermost(&bound?, &args).0;
        };
        let replay = sandbox.keeps_steps().then(|| Replay::of(entry, &args, &self.globals));
        if let Some(sandbox) = self.sandboxes.last_mut() {
            sandbox.start_op(self.is_in_backward)?;
        }
        let is_creation =
            bound.as_ref().is_ok_and(|call| call.operands().is_empty() && call.target().is_none());
        let (site, result, remarks) = match bound {
            Ok(call) => {
                let overlaps = self.has_uncertain_overlap(&call, &args)?;
                let (result, remarks) = self.invoke_outermost(&call, &args);
                if overlaps && result.is_ok() {
                    self.note_overlap(&call)?;
                }
                let site = Site {
                    device: call.device,
                    computed: computed(&call, &result),
                    is_mismatched: result.is_err() && placement::check(&call).is_err(),
                };
                (Some(site), result, remarks)
            }
            Err(error) => (None, Err(error), Remarks::default()),
        };
        if let Some(sandbox) = self.sandboxes.last_mut() {
            if let (true, Ok(Value::Tensor(input))) = (is_creation, &result) {
                sandbox.vary(input)?;
            }
            sandbox.record((entry, &args, replay), site, self.place.clone(), &result, remarks);
        }
        result
    }

    /// Within a comparison it also gives the remarks, which are otherwise the session's.
    fn invoke_outermost(&mut self, call: &Rc<Call>, args: &Args) -> (Result<Value>, Remarks) {
        let is_measured = call.is_measured();
        let rehearsal = if is_measured { None } else { self.rehearse(call, args) };
        let shadow = if is_measured { self.shadow(call, args) } else { Ok(None) };
        let versions = versions::Versions::before(call);
        self.outermost = Some(Outermost::new(Rc::clone(call)));
        let result = match shadow {
            Ok(shadow) if is_measured => {
                placement::check(call).and_then(|()| self.measure(call, args, shadow))
            }
            Ok(_) => self.perform_or_fall_back(call, args),
            Err(error) => Err(error),
        };
        let result = result.map_err(|error| explained(error, call));
        versions.settle(result.as_ref().unwrap_or(&Value::None));

        let mut outer = self.outermost.take().expect("inner ops leave it in place");
        let remarks = self.fresh_remarks.take();
        let kept = match self.sandboxes.is_empty() {
            true => {
                self.remarks.merge(&remarks);
                Remarks::default()
            }
            false => remarks.clone(),
        };
        match result.and_then(|value| self.judge(&mut outer, &value, rehearsal).map(|()| value)) {
            Ok(value) => {
                outer.reasons.splice(..0, call.reasons.take().into_iter().map(|own| (None, own)));
                self.record(outer, &value, remarks);
                (Ok(value), kept)
            }
            Err(error) => (Err(self.record_partial_write(outer, remarks, error)), kept),
        }
    }

    fn perform_or_fall_back(&mut self, call: &Call, args: &Args) -> Result<Value> {
        match self.perform(call) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.fall_back(call, args, error)
            }
            other => other,
        }
    }

    fn invoke_inner(&mut self, entry: Entry, args: &Args) -> Result<Value> {
        let call = self.bind(entry, args)?;
        self.outermost.iter_mut().for_each(|outer| outer.enter(entry));
        let result = self.perform(&call);
        self.outermost.iter_mut().for_each(|outer| outer.leave(&call, &result));
        result
    }

    /// Makes the context usable again after a panic in an op.
    pub fn recover(&mut self) {
        self.outermost = None;
        (self.module, self.is_within_derivative, self.is_in_backward) = (None, false, false);
        self.fresh_remarks.take();
        self.history.stop_tracing();
        while self.leave(crate::Outcome::Value(Value::None)).is_some() {}
    }

    fn touch_all(&mut self, args: &Args) -> Result<()> {
        if self.sandboxes.is_empty() {
            return Ok(());
        }
        args.tensors().into_iter().try_for_each(|tensor| self.touch(tensor))
    }

    fn bind(&self, entry: Entry, args: &Args) -> Result<Call> {
        let (signature, values) = Signature::bind(entry, args)?;
        let mut call = Call {
            entry,
            signature,
            values,
            device: self.globals.default_device,
            executor: Executor::Cpu,
            settings: self.globals.settings,
            grad_enabled: self.globals.grad_enabled,
            is_direct: self.outermost.is_none() && !self.is_in_backward,
            grad_fn: Cell::new(entry.grad_fn()),
            remarks: Rc::clone(&self.fresh_remarks),
            reasons: RefCell::default(),
        };
        call.device = self.globals.placed(placement::device_of(&call));
        call.executor = call.device.followed().executor(call.settings)?;
        Ok(call)
    }

    fn perform(&mut self, call: &Call) -> Result<Value> {
        placement::check(call)?;
        call.check_device_takes()?;
        let tracked = self.start_tracking(call)?;
        let earlier_writes = self.outermost.as_ref().map_or(0, |outer| outer.writes.len());
        let was_within = self.is_within_derivative;
        self.is_within_derivative |= call.entry.op.derivative.is_some();
        let ended = self.run_body(call);
        self.is_within_derivative = was_within;
        let (result, computed) = ended.map_err(|error| call.unless_device_takes(error))?;
        // A CPU tensor that a GPU has read must not go on taking room there.
        if !matches!(call.executor, Executor::Cpu) {
            let on_host =
                call.operands().into_iter().filter(|(_, tensor)| tensor.device().is_host());
            on_host.for_each(|(_, tensor)| tensor.storage().contents().data.leave_gpu());
        }
        self.watch_overlap(call, earlier_writes);
        versions::count_write(call);
        if let Some(tracked) = tracked {
            self.finish_tracking(call, tracked, &result, computed.as_ref())?;
        }
        if let (Some(true), Value::Tensor(leaf)) = (call.optional("requires_grad"), &result) {
            leaf.require_grad()?;
        }
        Ok(result)
    }

    /// Also gives the tensor that a composite computed, which may then have been stored in another.
    fn run_body(&mut self, call: &Call) -> Result<(Value, Option<Tensor>)> {
        Ok(match call.entry.op.body {
            Body::Plan(plan) => (self.carry_out(call, plan(call)?)?, None),
            Body::Pointwise(pointwise) => (self.carry_out(call, pointwise.plan(call)?)?, None),
            Body::Composite(run) => match self.unless_interrupted(|cx| run(cx, call))? {
                Value::Tensor(own) => (self.deliver_tensor(call, own.clone())?.into(), Some(own)),
                other => (other, None),
            },
        })
    }

    /// An interrupt cuts [`Self::elements`] short, so whatever came of that is void.
    fn unless_interrupted<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = run(self);
        check_interrupt(&self.interrupt)?;
        result
    }

    pub(crate) fn carry_out(&mut self, call: &Call, plan: Plan) -> Result<Value> {
        Ok(Value::Tensor(match plan {
            Plan::Answer(value) => return Ok(value),
            Plan::Input => call.input().clone(),
            Plan::View(layout) => views::view(call, call.input().storage(), layout)?,
            Plan::LogicalView(shape) => self.logical_view(call, &shape)?,
            Plan::Resize(layout) => self.resize(call, call.input(), layout)?,
            Plan::LogicalCopy(shape) => self.logical_copy(call, call.input(), &shape)?,
            Plan::Compute(compute) if !compute.extra_results.is_empty() => {
                return self.deliver_several(call, &compute);
            }
            Plan::Compute(compute) => self.deliver(call, compute)?,
        }))
    }
}

fn find(name: &str) -> Result<Entry> {
    Entry::find_anywhere(name).ok_or_else(|| error!(Unsupported, "the op `{name}`"))
}

/// Whether the call made a tensor from others, as opposed to creating, moving or viewing one.
fn computed(call: &Call, result: &Result<Value>) -> bool {
    let operands = call.operands();
    let made = result.as_ref().map(Value::tensors).unwrap_or_default();
    let is_new = |tensor: &Tensor| {
        operands.iter().all(|(_, operand)| !operand.storage().is(&tensor.storage()))
    };
    let stayed =
        |tensor: &Tensor| operands.iter().any(|(_, operand)| operand.device() == tensor.device());
    made.into_iter().any(|tensor| stayed(tensor) && (call.is_in_place() || is_new(tensor)))
}

/// Adds what the operands were, and where an empty one became so.
fn explained(error: Error, call: &Call) -> Error {
    let operands = call.operands();
    let empty = operands.iter().find(|(_, operand)| operand.numel() == 0);
    let emptied = empty.and_then(|(_, operand)| operand.emptied_by());
    let summaries =
        call.operands_and_out().map(|(name, tensor)| (name.to_owned(), tensor.summary()));
    error.with_operands(summaries.collect()).telling("empty since", emptied)
}
