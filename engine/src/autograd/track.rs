//! The forward pass: giving an op's results their nodes.

use std::cell::RefCell;
use std::rc::Rc;

use super::derivative::{Backward, Derivative, Formula, Need, Saved, stand_in};
use super::graph::{Body, Grad, Input, Node};
use super::views::restricted;
use crate::error::{ensure, error};
use crate::op::plan::{Compute, Source};
use crate::op::{self, Call};
use crate::{Context, Result, Tensor, Value};

/// A call with an operand that requires grad, as it stood before it ran.
pub(crate) struct Tracked {
    inputs: Vec<Input>,
    /// Of an in-place op: a copy of its input, and that input's base.
    original: Option<Tensor>,
    base: Option<Input>,
    first_serial: u64,
}

/// Refuses the writes that PyTorch refuses.
fn check_target(call: &Call) -> Result<()> {
    let is_pointwise = matches!(call.entry.op.body, op::Body::Pointwise(_));
    let writes = call.grad_fn.get().is_some() || (call.is_in_place() && is_pointwise);
    let Some(target) = call.target().filter(|_| writes) else { return Ok(()) };
    ensure!(call.is_in_place(), Runtime, "`out=` cannot be used while an operand requires grad");
    let is_leaf = |tensor: &Tensor| matches!(tensor.stored_grad(), Grad::Leaf);
    if let Some(what) = target.state().standing.restriction {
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

/// The node of a view's in-place form, which changes no element of the base.
fn restriding_node(view_node: &str) -> Option<&'static str> {
    match view_node {
        "AsStridedBackward0" => Some("AsStridedBackward1"),
        "SqueezeBackward0" => Some("SqueezeBackward3"),
        "SqueezeBackward1" => Some("SqueezeBackward4"),
        "SqueezeBackward2" => Some("SqueezeBackward5"),
        "TBackward0" => Some("TBackward1"),
        "TransposeBackward0" => Some("TransposeBackward1"),
        "UnsqueezeBackward0" => Some("UnsqueezeBackward1"),
        _ => None,
    }
}

/// The same elements at the same place in the graph, without the tie to a base.
pub(super) fn alias(tensor: &Tensor, grad: Grad) -> Tensor {
    let mut state = tensor.state().clone();
    (state.base, state.standing) = (None, super::Standing { grad, ..Default::default() });
    Tensor::from_state(state)
}

impl Context {
    /// Whether ops leave nodes. Within an op that has a derivative of its own, they do not.
    pub(crate) fn is_tracking(&self) -> bool {
        self.globals.grad_enabled && !self.is_within_derivative
    }

    pub(crate) fn start_tracking(&self, call: &Call) -> Result<Option<Tracked>> {
        if !self.is_tracking() || !call.has_operand(Tensor::requires_grad) {
            return Ok(None);
        }
        let may_have_node = call.entry.op.grad_fn.is_some() || call.is_in_place();
        if !may_have_node || call.entry.op.name == "detach" {
            return Ok(None);
        }
        check_target(call)?;
        let (inputs, target) = (inputs_of(call)?, call.target());
        if inputs.is_empty() {
            return Ok(None);
        }
        let base = target.and_then(|target| target.state().base.clone());
        Ok(Some(Tracked {
            inputs,
            original: target.filter(|_| call.entry.op.derivative.is_some()).map(Tensor::snapshot),
            base: base.map(|base| base.as_input(("base", 0))).transpose()?.flatten(),
            first_serial: Tensor::next_serial(),
        }))
    }

    /// `computed` is what a composite gave before it was stored in the call's target.
    pub(crate) fn finish_tracking(
        &self,
        call: &Call,
        tracked: Tracked,
        result: &Value,
        computed: Option<&Tensor>,
    ) -> Result<()> {
        let mut results = Vec::new();
        result.each_tensor(&mut |tensor| results.push(tensor));
        let is_split =
            results.len() > 1 && results.iter().all(|result| result.state().base.is_some());
        for (nth, &result) in results.iter().enumerate().filter(|(_, it)| !it.dtype().is_integral())
        {
            let is_written = call.is_in_place();
            if !is_written && call.has_operand(|operand| operand.is(result)) {
                continue;
            }
            let own = call.grad_fn.get();
            let node = match (call.entry.op.derivative, computed.unwrap_or(result).stored_grad()) {
                (Some(derivative), _) if let Some(name) = own => {
                    let body = self.formula(call, &tracked, derivative, (&results, nth))?;
                    Node::new(name, tracked.inputs.clone(), vec![result.summary()], body)
                }
                (Some(_), _) => continue,
                // The ops within have left their nodes, and the last one stands for them all.
                (None, Grad::Node(node, _)) if node.serial >= tracked.first_serial => {
                    let is_stored = computed.is_some_and(|computed| !computed.is(result));
                    let is_rebased = is_written && !is_stored && result.state().base.is_some();
                    node.name.set(own.filter(|_| !is_rebased).unwrap_or(node.name.get()));
                    if is_split && own.is_some() {
                        result.update(|state| {
                            state.standing.restriction =
                                Some("one of several views that an op gave")
                        });
                    }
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
            let node = self.located(node);
            match restriding_node(node.name.get()).filter(|_| is_written) {
                None if is_written => result.rewrite_history(node, 0, tracked.base.clone())?,
                renamed => {
                    renamed.into_iter().for_each(|name| node.name.set(name));
                    result.set_grad(Grad::Node(node, 0));
                }
            }
        }
        Ok(())
    }

    pub(super) fn located(&self, mut node: Node) -> Rc<Node> {
        node.op = self.outermost.as_ref().map(|outer| outer.call.entry);
        node.place.clone_from(&self.place);
        Rc::new(node)
    }

    /// Saves what the derivative needs for the `nth` of the `results`.
    fn formula(
        &self,
        call: &Call,
        tracked: &Tracked,
        derivative: Derivative,
        (results, nth): (&[&Tensor], usize),
    ) -> Result<Body> {
        let is_complex = |tensor: &Tensor| tensor.dtype().is_complex();
        if call.has_operand(is_complex) || is_complex(results[nth]) {
            return Ok(Body::Unsupported(format!(
                "gradients of complex numbers, as in {}",
                call.entry
            )));
        }
        let as_it_was = |tensor: &Tensor| match &tracked.original {
            Some(original) if call.target().is_some_and(|target| target.is(tensor)) => {
                (original.clone(), false)
            }
            _ => (tensor.clone(), true),
        };
        let values = call
            .values
            .iter()
            .map(|value| value.map(&mut |it| Some(as_it_was(it.as_tensor()?).0.into())));
        let mut formula = Formula {
            derivative,
            call: Rc::new(call.with_values(values.collect())),
            results: results.iter().copied().cloned().collect(),
            output: (nth, results[nth].storage_layout()),
            saved: Vec::new(),
        };
        let needs = needs_of(&formula, &tracked.inputs);

        let mut saved = Vec::new();
        let mut keep = |name, tensor: &Tensor, is_needed: bool, is_shared: bool| {
            if !is_needed {
                return stand_in(tensor);
            }
            let (storage, version) = (tensor.storage(), tensor.state().version.clone());
            saved.push(Saved {
                name,
                storage,
                version: is_shared.then(|| (version.clone(), version.stamp())),
            });
            Ok(match tensor.stored_grad() {
                Grad::Leaf => tensor.clone(),
                grad if is_shared => alias(tensor, grad),
                grad => alias(&tensor.snapshot(), grad),
            })
        };
        let (mut values, mut failure) = (Vec::new(), Ok(()));
        for (parameter, value) in call.signature.parameters.iter().zip(&call.values) {
            let is_needed = needs.contains(&Need::Argument(parameter.name));
            values.push(value.map(&mut |value| {
                let (tensor, is_own) = as_it_was(value.as_tensor()?);
                let kept =
                    keep(parameter.name, &tensor, is_needed, is_own && self.is_users(&tensor));
                kept.map_err(|error| failure = Err(error)).ok().map(Value::from)
            }));
        }
        failure?;
        let is_outermost = self.outermost.as_ref().is_some_and(|outer| outer.running.is_empty());
        for (at, result) in formula.results.iter_mut().enumerate() {
            *result = keep(
                "result",
                &alias(result, Grad::Off),
                needs.contains(&Need::Result(at)),
                is_outermost,
            )?;
        }
        (formula.call, formula.saved) = (Rc::new(call.with_values(values)), saved);
        Ok(Body::Formula(Rc::new(formula)))
    }

    /// Whether later code may write to it. What the user's op is about to write is copied instead.
    fn is_users(&self, tensor: &Tensor) -> bool {
        self.outermost.as_ref().is_some_and(|outer| {
            let storage = tensor.storage();
            let is_target =
                outer.call.targets().iter().any(|target| target.state().is_on(&storage));
            outer.is_given(&storage) && (outer.running.is_empty() || !is_target)
        })
    }

    /// For a step of a composite that only copies `from`.
    pub(crate) fn track_copy(&self, from: &Tensor, to: &Tensor) -> Result<()> {
        if let Some(input) =
            from.as_input(("input", 0))?.filter(|_| self.is_tracking() && !to.dtype().is_integral())
        {
            let name = from.grad_fn().unwrap_or("CloneBackward0");
            to.set_grad(Grad::Node(
                self.located(Node::new(name, vec![input], vec![to.summary()], Body::Identity)),
                0,
            ));
        }
        Ok(())
    }

    /// For a step of a composite that is no op, and so has no derivative.
    pub(crate) fn track_kernels(&self, call: &Call, compute: &Compute, result: &Tensor) {
        fn reads_tracked(compute: &Compute) -> bool {
            compute.launches.iter().flat_map(|launch| &launch.inputs).any(|input| {
                match &input.source {
                    Source::Tensor(tensor) => tensor.requires_grad(),
                    Source::Temporary(earlier) => reads_tracked(earlier),
                    _ => false,
                }
            })
        }
        if self.is_tracking() && !result.dtype().is_integral() && reads_tracked(compute) {
            let (name, what) = (
                call.grad_fn.get().unwrap_or("NotImplemented"),
                format!("the derivative of {}", call.entry),
            );
            result.set_grad(Node::unsupported(name, what, result));
        }
    }
}

fn needs_of(formula: &Formula, inputs: &[Input]) -> Vec<Need> {
    let mut needs = Vec::new();
    // The tensors of one list all need the same.
    for Input { slot: (wrt, nth), summary, .. } in
        inputs.chunk_by(|a, b| a.slot.0 == b.slot.0).map(|list| &list[0])
    {
        let backward = Backward {
            formula,
            wrt,
            nth: *nth,
            layout: &summary.layout,
            grad: Value::None,
            own: None,
            needs: RefCell::default(),
        };
        (formula.derivative)(&backward);
        needs.append(&mut backward.needs.borrow_mut());
    }
    needs
}
