//! The forward pass: giving an op's results their nodes.

use std::rc::Rc;

use super::graph::{Body, Grad, Input, Node};
use super::views::restricted;
use super::{Derivative, NO_DERIVATIVE};
use crate::error::{ensure, error};
use crate::op::plan::{Compute, InputData};
use crate::op::pointwise::{Pointwise, Yields};
use crate::op::{self, ActiveOp, Call, ComplexGradients, Writes};
use crate::place::Location;
use crate::{Result, Tensor, Value};

/// Autograd, looking at the op that is running.
pub(crate) struct Tracker<'a> {
    /// `None` for a custom function, which is no op.
    pub op: Option<&'a ActiveOp>,
    pub location: &'a Location,
    pub grad_enabled: bool,
    pub is_in_backward: bool,
}

/// A call with an operand that requires grad, as it stood before it ran.
pub(crate) struct Tracked {
    pub(crate) inputs: Vec<Input>,
    /// Of an in-place op: a copy of its input, and that input's base.
    pub(crate) original: Option<Tensor>,
    base: Option<Input>,
    pub(super) first_serial: u64,
}

/// Refuses the writes that PyTorch refuses.
fn check_target(call: &Call) -> Result<()> {
    let is_pointwise = matches!(call.entry.op.body, op::Body::Pointwise(_));
    let writes = call.grad_fn.get().is_some() || (call.is_in_place() && is_pointwise);
    let Some(target) = call.target().filter(|_| writes) else { return Ok(()) };
    call.check_out_untracked()?;
    let is_leaf = |tensor: &Tensor| matches!(tensor.stored_grad(), Grad::Leaf);
    if let Some(what) = target.state().autograd.restriction {
        return Err(restricted(what));
    }
    if is_leaf(target) || target.state().base.as_ref().is_some_and(is_leaf) {
        let error = error!(
            Runtime,
            "a leaf that requires grad cannot be changed in place, nor through a view"
        );
        return Err(error.with_hint("do it under `with torch.no_grad():`"));
    }
    Ok(())
}

fn inputs_of(call: &Call) -> Result<Vec<Input>> {
    let (mut inputs, mut slot) = (Vec::new(), ("", 0));
    for (name, operand) in call.operands() {
        slot = (name, if slot.0 == name { slot.1 + 1 } else { 0 });
        if call.entry.op.template != Some(name) {
            inputs.extend(operand.as_input(slot)?);
        }
    }
    Ok(inputs)
}

impl Tracker<'_> {
    /// Whether ops leave nodes. Within an op that has a derivative of its own, they do not.
    pub(crate) fn is_tracking(&self) -> bool {
        self.grad_enabled && !self.op.is_some_and(|op| op.is_within_derivative)
    }

    pub(crate) fn before_call(&self, call: &Call) -> Result<Option<Tracked>> {
        let is_tracked = || {
            call.has_operand(Tensor::requires_grad)
                || call.target().is_some_and(Tensor::requires_grad)
        };
        if !self.is_tracking() || !is_tracked() {
            return Ok(None);
        }
        let op = call.entry.op;
        let compares =
            matches!(op.body, op::Body::Pointwise(Pointwise { yields: Yields::Bool, .. }));
        let has_own_node = (op.grad_fn.is_some() || op.saves.is_some()) && !compares;
        let may_refuse = op.complex_gradients == ComplexGradients::Refused;
        let may_have_node = has_own_node || may_refuse || call.is_in_place();
        if !may_have_node || op.writes == Writes::GradFlags {
            return Ok(None);
        }
        check_target(call)?;
        // A view can require grad only because its base does. Its results then have a node too,
        // although no gradient goes back to the view.
        let template = call.entry.op.template;
        if !call.operands().iter().any(|(name, it)| Some(*name) != template && it.requires_grad()) {
            return Ok(None);
        }
        let target = call.target();
        if let Some(target) = target {
            target.bypass_hooks()?;
        }
        let inputs = inputs_of(call)?;

        Ok(Some(Tracked {
            inputs,
            original: target.filter(|_| call.entry.op.derivative.is_some()).map(Tensor::snapshot),
            base: target.map_or(Ok(None), Tensor::base_as_input)?,
            first_serial: Tensor::next_serial(),
        }))
    }

    /// `computed` is what a composite gave before it was stored in the call's target.
    pub(crate) fn after_call(
        &self,
        call: &Call,
        tracked: Tracked,
        result: &Value,
        computed: Option<&Tensor>,
    ) -> Result<()> {
        let (op, results) = (call.entry.op, result.tensors());
        let is_complex = results.iter().any(|result| result.dtype().is_complex());
        ensure!(
            !is_complex || op.complex_gradients != ComplexGradients::Refused,
            NotImplemented,
            "{} does not support automatic differentiation of complex numbers in PyTorch",
            call.entry
        );
        if let (true, Some(derivative), Some(name)) =
            (op.shares_node, op.derivative, call.grad_fn.get())
        {
            return self.share_node(call, &tracked, (name, derivative), &results);
        }
        for (nth, &result) in
            results.iter().enumerate().filter(|(nth, it)| op.differentiates(*nth, it))
        {
            let is_written = call.is_in_place();
            if !is_written && call.has_operand(|operand| operand.is(result)) {
                continue;
            }
            let own = call.grad_fn.get();
            let node = match (call.entry.op.derivative, computed.unwrap_or(result).stored_grad()) {
                (Some(derivative), _) if let Some(name) = own => {
                    let body = self.formula(call, &tracked, derivative, (&results, nth))?;
                    let node =
                        Node::new(name, tracked.inputs.clone(), vec![result.summary()], body);
                    self.note_edges(call, &tracked, &node, true);
                    node
                }
                (Some(_), _) => continue,
                // The ops within have left their nodes, and the last one stands for them all.
                (None, Grad::Node(node, _)) if node.serial >= tracked.first_serial => {
                    let is_stored = computed.is_some_and(|computed| !computed.is(result));
                    let is_rebased = is_written && !is_stored && result.state().base.is_some();
                    node.name.set(own.filter(|_| !is_rebased).unwrap_or(node.name.get()));
                    // The pieces of a split have one node, which the first of them names.
                    if own.is_some() && !is_rebased && (nth == 0 || node.outputs.len() == 1) {
                        self.note_edges(call, &tracked, &node, false);
                    }
                    node.is_atomic
                        .update(|is_atomic| is_atomic || (call.entry.op.atomic_backward)(call));
                    self.save_declared(call, &node, result)?;
                    if is_stored {
                        result.rewrite_history(node, 0, tracked.base.clone())?;
                    }
                    continue;
                }
                (None, _) if let Some(name) = own => {
                    let body = Body::Unsupported(format!("the derivative of {}", call.entry));
                    Node::new(name, tracked.inputs.clone(), vec![result.summary()], body)
                }
                (None, _) => continue,
            };
            node.was_tainted.set(result.storage().is_tainted());
            node.is_atomic.set((call.entry.op.atomic_backward)(call));
            self.save_declared(call, &node, result)?;
            let node = self.located(node);
            if is_written && call.entry.op.writes != Writes::Strides {
                result.rewrite_history(node, 0, tracked.base.clone())?;
            } else {
                result.set_grad(Grad::Node(node, 0));
            }
            if is_written && op.writes == Writes::Strides {
                result.note_restrided();
            }
        }
        Ok(())
    }

    /// Makes all the `results` outputs of one node.
    fn share_node(
        &self,
        call: &Call,
        tracked: &Tracked,
        (name, derivative): (&'static str, Derivative),
        results: &[&Tensor],
    ) -> Result<()> {
        let body = self.formula(call, tracked, derivative, (results, 0))?;
        let outputs = results.iter().map(|result| result.summary()).collect();
        let node = self.located(Node::new(name, tracked.inputs.clone(), outputs, body));
        self.note_edges(call, tracked, &node, true);
        node.was_tainted.set(results.iter().any(|result| result.storage().is_tainted()));
        let op = call.entry.op;
        for (nth, result) in
            results.iter().enumerate().filter(|(nth, it)| op.differentiates(*nth, it))
        {
            self.save_declared(call, &node, result)?;
            result.set_grad(Grad::Node(Rc::clone(&node), nth));
        }
        Ok(())
    }

    /// Autograd cannot follow a write to one of the views that a single op gave.
    pub(crate) fn restrict_views(&self, call: &Call, result: &Value) {
        if !self.grad_enabled || call.grad_fn.get().is_none() {
            return;
        }
        let views = result.tensors();
        if views.iter().all(|view| view.state().base.is_some()) {
            for view in views {
                view.update(|state| {
                    state.autograd.restriction = Some("one of several views that an op gave")
                });
            }
        }
    }

    pub(crate) fn located(&self, mut node: Node) -> Rc<Node> {
        node.op = self.op.and_then(|op| op.callee.entry());
        node.location = self.location.clone();
        Rc::new(node)
    }

    /// Tracks a part of a composite that only copies `from`.
    pub(crate) fn track_copy(&self, from: &Tensor, to: &Tensor) -> Result<()> {
        let input = from.as_input(("input", 0))?;
        if let Some(input) = input.filter(|_| self.is_tracking() && !to.dtype().is_integral()) {
            let name = from.grad_fn().unwrap_or("CloneBackward0");
            let node = Node::new(name, vec![input], vec![to.summary()], Body::Identity);
            to.set_grad(Grad::Node(self.located(node), 0));
        }
        Ok(())
    }

    /// Tracks a part of a composite that is no op, and so has no derivative.
    pub(crate) fn track_kernels(&self, call: &Call, compute: &Compute, result: &Tensor) {
        fn reads_tracked(compute: &Compute) -> bool {
            compute.launches.iter().flat_map(|launch| &launch.inputs).any(|input| {
                match &input.source {
                    InputData::Tensor(tensor) => tensor.requires_grad(),
                    InputData::Temporary(earlier) => reads_tracked(earlier),
                    _ => false,
                }
            })
        }
        if self.is_tracking() && !result.dtype().is_integral() && reads_tracked(compute) {
            let name = call.grad_fn.get().unwrap_or(NO_DERIVATIVE);
            let what = format!("the derivative of {}", call.entry);
            result.set_grad(Node::unsupported(name, what, result));
        }
    }
}
