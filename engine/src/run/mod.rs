//! The one path of every op: bind the arguments, plan, run, carry the marks, record.
//!
//! This file has that path from top to bottom. Findings, history, autograd and the columns of a
//! comparison keep their own state, and are called from here and from `launch.rs`.

mod autocast;
mod carry;
mod column;
mod context;
pub(crate) mod external;
mod launch;
mod partial;
mod placement;
mod reading;
mod replay;
mod scopes;
mod taints;
mod target;
mod versions;
mod views;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use context::Context;
use scopeguard::{ScopeGuard, guard};
use tsr_kernels::Executor;
use versions::Versions;
pub(crate) use views::view;

use crate::error::{check_interrupt, error};
use crate::findings::{UserWarning, WriteToCopy};
use crate::history::{Ended, OperandSnapshot};
use crate::op::plan::Plan;
use crate::op::{ActiveOp, Body, Call, Signature};
use crate::{Args, Entry, Error, ErrorKind, FindingKind, Remarks, Result, Tensor, Value};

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
        // Arguments that do not bind are reported further on, where a comparison records the error.
        if self.is_autocasting()
            && let Ok(call) = self.touch_all(&args).and_then(|()| self.bind(entry, &args))
        {
            return self.with_autocast(&call, args, |cx, args| cx.dispatch(entry, args));
        }
        self.dispatch(entry, args)
    }

    fn dispatch(&mut self, entry: Entry, args: Args) -> Result<Value> {
        if self.active.is_some() {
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
        if self.columns.is_empty() {
            self.invoke_outermost(&bound?, &args)
        } else {
            self.invoke_in_column(entry, &args, bound)
        }
    }

    fn bind(&self, entry: Entry, args: &Args) -> Result<Call> {
        let (signature, values) = Signature::bind(entry, args)?;
        let mut call = Call {
            entry,
            signature,
            values,
            device: self.globals.default_device,
            is_all_on_device: false,
            executor: Executor::Cpu,
            settings: self.globals.settings,
            grad_enabled: self.globals.records_graph(),
            inference_mode: self.globals.inference_mode,
            is_direct: self.active.is_none() && !self.autograd.is_in_backward,
            grad_fn: Cell::new(entry.grad_fn()),
            remarks: Rc::clone(&self.fresh_remarks),
            reasons: RefCell::default(),
        };
        let (device, has_all) = placement::device_of(&call);
        call.device = self.globals.placed(device);
        call.is_all_on_device = has_all && call.device == device;
        self.check_comparable(call.device)?;
        call.executor = call.device.followed().executor(call.settings)?;
        Ok(call)
    }

    /// Runs an op that the user's code called.
    fn invoke_outermost(&mut self, call: &Rc<Call>, args: &Args) -> Result<Value> {
        if call.is_measured() {
            return self.measure(call, args);
        }
        let copy = if call.has_targets() { self.write_to_copy(call, args) } else { None };
        let mut op = ActiveOp::of(call);
        if self.history.is_tracing() {
            op.finding = self.finding_of(call, args)?.map(FindingKind::name);
        }
        self.observe(op, copy, |cx| match cx.perform(call) {
            Err(error) if error.kind() == ErrorKind::Unsupported => cx.fall_back(call, args, error),
            Ok(result) if (call.entry.op.ends_in_view)(call) => cx.view_of_all(call, result),
            result => result,
        })
    }

    /// Has `run` give the result of `op`, whoever computes it, and then reports and records it.
    fn observe(
        &mut self,
        op: Box<ActiveOp>,
        copy: Option<WriteToCopy>,
        run: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let operands = OperandSnapshot::of_all(&op);
        let versions = Versions::before(&op);
        self.active = Some(op);
        // A panic must not leave the op active.
        let mut cx = guard(self, |cx| {
            cx.active = None;
            cx.fresh_remarks.take();
            cx.findings.clear_suspicions();
        });

        let result = cx.watcher().before_op().and_then(|()| run(&mut cx));
        let result = result.map_err(|error| explained(error, cx.active_op()));
        if let Some(versions) = &versions {
            versions.settle(result.as_ref().unwrap_or(&Value::None));
        }
        let result = result.and_then(|value| {
            cx.watcher().after_op(&value, copy.as_ref())?;
            Ok(value)
        });
        let (recorded, error) = match result {
            Ok(value) => (value, None),
            Err(error) => cx.after_failure(error),
        };

        let cx = ScopeGuard::into_inner(cx);
        let has_remarks = !cx.fresh_remarks.borrow().is_empty();
        let remarks = if has_remarks { cx.pass_on_remarks() } else { Remarks::default() };
        cx.history.record(Ended {
            op: cx.active.take().expect("inner ops leave it in place"),
            operands,
            result: &recorded,
            remarks,
            location: &cx.location,
            grad_enabled: cx.globals.records_graph(),
        });
        error.map_or(Ok(recorded), Err)
    }

    /// Adds an op's remarks to those of the session or the column, and gives out its warnings.
    fn pass_on_remarks(&mut self) -> Remarks {
        let mut remarks = self.fresh_remarks.take();
        let warnings = std::mem::take(&mut remarks.warnings);
        match self.columns.innermost() {
            // A warning would count among the prints, and a worker passes on none.
            Some(column) => column.note_remarks(&remarks),
            None => {
                self.remarks.merge(&remarks);
                for message in warnings {
                    self.findings.warn(UserWarning { message, has_finding: false });
                }
            }
        }
        remarks
    }

    /// Runs an op that another op called.
    fn invoke_inner(&mut self, entry: Entry, args: &Args) -> Result<Value> {
        let call = self.bind(entry, args)?;
        self.active_op().enter(entry);
        let result = self.perform(&call);
        self.active_op().leave(&call, &result);
        result
    }

    /// Checks, plans and runs any op, and gives its results their autograd nodes.
    fn perform(&mut self, call: &Call) -> Result<Value> {
        placement::check(call)?;
        call.check_device_takes()?;
        call.check_inference()?;
        let tracked = self.tracker().before_call(call)?;
        let op = self.active_op();
        let (earlier_writes, was_within) = (op.writes.len(), op.is_within_derivative);
        op.is_within_derivative |= call.entry.op.derivative.is_some();
        let ended = self.run_body(call);
        self.active_op().is_within_derivative = was_within;
        let (result, computed) = ended.map_err(|error| call.unless_device_takes(error))?;
        // A CPU tensor that a GPU has read must not go on taking room there.
        if !matches!(call.executor, Executor::Cpu) {
            for (_, tensor) in call.operands() {
                if tensor.device().is_host() {
                    tensor.storage().contents().data.leave_gpu();
                }
            }
        }
        self.watcher().after_call(call, earlier_writes);
        versions::count_write(call);
        if let Some(tracked) = tracked {
            self.tracker().after_call(call, tracked, &result, computed.as_ref())?;
        }
        if let Value::Tuple(_) = result {
            self.tracker().restrict_views(call, &result);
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
            Plan::Compute(ref compute) if !compute.extra_results.is_empty() => {
                return self.deliver_several(call, compute);
            }
            Plan::Compute(ref compute) => self.deliver(call, compute)?,
        }))
    }
}

fn find(name: &str) -> Result<Entry> {
    Entry::find_anywhere(name).ok_or_else(|| error!(Unsupported, "the op `{name}`"))
}

/// Adds what the operands were, and where an empty one became so.
#[cold]
fn explained(error: Error, op: &ActiveOp) -> Error {
    let empty = op.tensors.iter().find(|(name, tensor)| *name != "out" && tensor.numel() == 0);
    let emptied = empty.and_then(|(_, operand)| operand.emptied_by());
    let describe =
        |(name, tensor): &(&str, Tensor)| (name.to_string(), tensor.summary().to_string());
    error.with_operands(op.tensors.iter().map(describe).collect()).telling("empty since", emptied)
}
