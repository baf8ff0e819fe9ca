//! Who holds whom in the graph, for a host that collects cycles. Its callbacks may hold the very
//! tensors that lead to them.

use std::rc::Rc;

use super::graph::{Body, Callback, Edge, Grad, Node};
use crate::Tensor;

/// One counted reference to a tensor, a node or a callback.
#[derive(Clone)]
pub struct GraphRef(Target);

#[derive(Clone)]
enum Target {
    Tensor(Tensor),
    Node(Rc<Node>),
    Callback(Callback),
}

impl From<&Tensor> for GraphRef {
    fn from(tensor: &Tensor) -> Self {
        Self(Target::Tensor(tensor.clone()))
    }
}

impl GraphRef {
    /// A number that no other live target has.
    pub fn address(&self) -> usize {
        match &self.0 {
            Target::Tensor(tensor) => tensor.identity(),
            Target::Node(node) => Rc::as_ptr(node).addr(),
            Target::Callback(callback) => Rc::as_ptr(callback).addr(),
        }
    }

    /// How many references the target has, this one included.
    pub fn reference_count(&self) -> usize {
        match &self.0 {
            Target::Tensor(tensor) => tensor.reference_count(),
            Target::Node(node) => Rc::strong_count(node),
            Target::Callback(callback) => Rc::strong_count(callback),
        }
    }

    /// The target, if it is one of the host's own.
    pub fn callback(&self) -> Option<&Callback> {
        if let Target::Callback(callback) = &self.0 { Some(callback) } else { None }
    }

    /// Visits each reference that the target owns, once. It leaves out what is being changed.
    pub fn each_held(&self, visit: &mut dyn FnMut(Self)) {
        let visit = &mut |target| visit(Self(target));
        match &self.0 {
            Target::Tensor(tensor) => held_by_tensor(tensor, visit),
            Target::Node(node) => held_by_node(node, visit),
            Target::Callback(_) => {}
        }
    }
}

fn held_by_tensor(tensor: &Tensor, visit: &mut dyn FnMut(Target)) {
    let Some(state) = tensor.try_state() else { return };
    if let Grad::Node(node, _) = &state.autograd.grad {
        visit(Target::Node(Rc::clone(node)));
    }
    for other in state.base.iter().chain(&state.autograd.gradient) {
        visit(Target::Tensor(other.clone()));
    }
    let later = state.autograd.accumulation_hooks.iter().map(|hook| &hook.callback);
    for hook in state.autograd.hooks.iter().chain(later) {
        visit(Target::Callback(Rc::clone(hook)));
    }
}

fn held_by_node(node: &Node, visit: &mut dyn FnMut(Target)) {
    for input in &node.inputs {
        visit(match &input.edge {
            Edge::Leaf(leaf, _) => Target::Tensor(leaf.clone()),
            Edge::Node(node, _) => Target::Node(Rc::clone(node)),
        });
    }
    for hooks in [&node.own_hooks.before, &node.own_hooks.after] {
        for hook in hooks.try_borrow().iter().flat_map(|hooks| hooks.iter()) {
            visit(Target::Callback(Rc::clone(&hook.callback)));
        }
    }
    let (Ok(hooks), Ok(body)) = (node.hooks.try_borrow(), node.body.try_borrow()) else { return };
    for (_, hook) in hooks.iter() {
        visit(Target::Callback(Rc::clone(hook)));
    }
    match &*body {
        Body::Custom(callback, _) => visit(Target::Callback(Rc::clone(callback))),
        // A backward pass shares them while it runs the node.
        Body::Formula(formula)
            if Rc::strong_count(formula) == 1 && Rc::strong_count(&formula.call) == 1 =>
        {
            let mut saved = |tensor: &Tensor| visit(Target::Tensor(tensor.clone()));
            formula.call.values.iter().for_each(|value| value.each_tensor(&mut saved));
            formula.results.iter().for_each(saved);
        }
        _ => {}
    }
}
