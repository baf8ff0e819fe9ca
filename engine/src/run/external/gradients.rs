//! The backward pass of an op that real PyTorch has run. The worker keeps no graph, so it makes the
//! call again, and differentiates that.

use std::cell::Cell;
use std::rc::Rc;

use super::external_op;
use super::marks::MarkSource;
use crate::autograd::graph::{Body, Input, Measured, Node};
use crate::autograd::{AutogradMeta, Grad};
use crate::compare::Replay;
use crate::error::ensure;
use crate::op::Call;
use crate::{Args, Context, Result, Tensor, Value};

/// What the node of a call needs from before the call has written anything.
pub(super) struct Tracked {
    args: Args,
    inputs: Vec<Input>,
    old_base: Option<Input>,
    first_serial: u64,
}

impl Context {
    /// Gives nothing if no operand requires grad.
    pub(super) fn before_measured(&self, call: &Call, args: &Args) -> Result<Option<Tracked>> {
        let operands = args.tensors();
        if !call.grad_enabled || !operands.iter().any(|operand| operand.requires_grad()) {
            return Ok(None);
        }
        let mut inputs = Vec::new();
        for (nth, operand) in operands.iter().enumerate() {
            inputs.extend(operand.as_input(("input", nth))?);
        }
        let copies = Args::clone(&Replay::of(call.entry, args, &self.globals).args);
        for (copy, operand) in copies.tensors().into_iter().zip(&operands) {
            let grad = if operand.requires_grad() { Grad::Leaf } else { Grad::Off };
            copy.update(|state| state.autograd = AutogradMeta { grad, ..AutogradMeta::default() });
        }
        let old_base = operands[0].base_as_input()?;
        Ok(Some(Tracked { args: copies, inputs, old_base, first_serial: Tensor::next_serial() }))
    }

    /// Replaces the placeholders that the results came with by one node.
    pub(super) fn after_measured(
        &self,
        (call, args): (&Call, &Args),
        Tracked { args: copies, inputs, old_base, first_serial }: Tracked,
        result: &Value,
    ) -> Result<()> {
        let (operands, outputs) = (args.tensors(), result.tensors());
        let new_name = |output: &Tensor| match output.stored_grad() {
            Grad::Node(node, _) if node.serial >= first_serial => Some(node.name.get()),
            _ => None,
        };
        let Some(name) = outputs.iter().find_map(|output| new_name(output)) else { return Ok(()) };
        let versions = operands.iter().chain(&outputs).map(|tensor| tensor.state().version.clone());
        let measured = Measured {
            entry: call.entry,
            args: copies,
            device: call.device,
            autocast: self.globals.autocast,
            versions: versions.map(|version| (version.stamp(), version)).collect(),
            is_freed: Cell::new(false),
        };
        let summaries = outputs.iter().map(|output| output.summary()).collect();
        let node = Node::new(name, inputs, summaries, Body::Measured(Rc::new(measured)));
        let node = self.tracker().located(node);
        for (nth, output) in outputs.iter().enumerate().filter(|(_, it)| new_name(it).is_some()) {
            if output.is(operands[0]) {
                output.rewrite_history(Rc::clone(&node), nth, old_base.clone())?;
            } else {
                output.set_grad(Grad::Node(Rc::clone(&node), nth));
            }
        }
        Ok(())
    }

    /// The gradient of each operand, from those of the outputs.
    pub(crate) fn measured_gradients(
        &mut self,
        (name, measured): (&str, &Measured),
        grads: &[Option<Tensor>],
    ) -> Result<Vec<Option<Tensor>>> {
        ensure!(
            !self.is_grad_enabled(),
            Unsupported,
            "`create_graph` on the devices of real PyTorch"
        );
        let Measured { entry, device, autocast, versions, is_freed, .. } = measured;
        // PyTorch itself knows which tensors it saves, and so whether to refuse.
        let changed = Vec::from_iter(versions.iter().map(|(stamp, it)| it.stamp() != *stamp));
        let mut args = Args::clone(&Replay::of(*entry, &measured.args, &self.globals).args);
        let request = vec![Value::from(grads.to_vec()), changed.into(), is_freed.get().into()];
        args.keywords.push(("_backward".to_owned(), Value::Tuple(request)));

        let outer = (self.globals.autocast, self.globals.grad_enabled);
        let mut cx =
            scopeguard::guard(self, |cx| (cx.globals.autocast, cx.globals.grad_enabled) = outer);
        (cx.globals.autocast, cx.globals.grad_enabled) = (*autocast, true);
        let gradients = cx.observe(external_op(name, &args), None, |cx| {
            let marks = MarkSource::of_operands(&args);
            cx.admit(&args, marks, |cx| cx.exchange(&entry.path(), &args, (*device, *device)))
        })?;
        let gradients = gradients.items().unwrap_or_default();
        Ok(gradients.iter().map(|gradient| gradient.as_tensor().cloned()).collect())
    }
}
