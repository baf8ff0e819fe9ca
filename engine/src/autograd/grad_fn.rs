//! A node as user code holds it.

use std::rc::{Rc, Weak};

use super::graph::{Body, Callback, Edge, Grad, Hook, HookHandle, Node, NodeHooks};
use super::saving::{alias, stand_in};
use crate::error::{bail, ensure, error};
use crate::{Error, Result, Tensor};

/// A node of the graph, or the step that adds to the `.grad` of a leaf.
#[derive(Clone)]
pub struct GradFn(Step);

#[derive(Clone)]
enum Step {
    Node(Rc<Node>),
    Accumulation(Tensor, Rc<NodeHooks>),
}

/// A node's [`GradFn`], which does not keep it alive.
pub struct WeakGradFn(Weak<Node>);

/// When a backward pass calls a hook of a [`GradFn`].
#[derive(Clone, Copy)]
pub enum Moment {
    /// With the gradients of its outputs. What it gives replaces them.
    Before,
    /// With the gradients of its edges, and then those of its outputs. What it gives replaces the
    /// first.
    After,
    /// With a leaf, once its `.grad` has been added to. This hook lives as long as the leaf.
    Accumulated,
}

impl GradFn {
    /// Where the gradient of `tensor` goes, and to which output, if it requires one.
    pub fn of(tensor: &Tensor) -> Result<Option<(Self, usize)>> {
        Ok(tensor.edge()?.map(Self::at))
    }

    fn at(edge: Edge) -> (Self, usize) {
        match edge {
            Edge::Node(node, output) => (Self(Step::Node(node)), output),
            Edge::Leaf(leaf, _) => (Self(Step::Accumulation(leaf.clone(), leaf.accumulator())), 0),
        }
    }

    /// That of PyTorch's class.
    pub fn name(&self) -> &'static str {
        match &self.0 {
            Step::Node(node) => node.name.get(),
            Step::Accumulation(..) => "AccumulateGrad",
        }
    }

    /// A number that no other live one has.
    pub fn identity(&self) -> usize {
        match &self.0 {
            Step::Node(node) => Rc::as_ptr(node).addr(),
            Step::Accumulation(_, hooks) => Rc::as_ptr(hooks).addr(),
        }
    }

    /// The leaf, if it adds to the gradient of one.
    pub fn leaf(&self) -> Option<&Tensor> {
        if let Step::Accumulation(leaf, _) = &self.0 { Some(leaf) } else { None }
    }

    /// The backward of a custom function.
    pub fn callback(&self) -> Option<Callback> {
        let Step::Node(node) = &self.0 else { return None };
        if let Body::Custom(callback, _) = &*node.body.borrow() {
            return Some(Rc::clone(callback));
        }
        None
    }

    /// `next_functions`: where each of its gradients goes.
    pub fn next(&self) -> Result<Vec<Option<(Self, usize)>>> {
        let Step::Node(node) = &self.0 else { return Ok(Vec::new()) };
        let inputs = node.next_inputs().ok_or_else(|| differs("`next_functions`", node))?;
        Ok(inputs.into_iter().map(|input| Some(Self::at(input?.edge))).collect())
    }

    /// Has each later backward pass call `callback`.
    pub fn add_hook(&self, moment: Moment, callback: Callback) -> Result<HookHandle> {
        let handle = HookHandle::default();
        let hook = Hook { callback, handle: handle.clone() };
        let hooks = match (&self.0, moment) {
            (Step::Accumulation(leaf, _), Moment::Accumulated) => {
                leaf.update(|state| state.autograd.accumulation_hooks.push(hook));
                return Ok(handle);
            }
            (Step::Accumulation(_, hooks), _) => hooks,
            (Step::Node(_), Moment::Accumulated) => {
                bail!(Runtime, "only a leaf accumulates its gradient")
            }
            (Step::Node(node), Moment::Before) if node.next_inputs().is_some() => &node.own_hooks,
            (Step::Node(node), Moment::After) if node.places_of_edges().is_some() => {
                &node.own_hooks
            }
            (Step::Node(node), _) => return Err(differs("this hook", node)),
        };
        let list = if matches!(moment, Moment::Before) { &hooks.before } else { &hooks.after };
        list.borrow_mut().push(hook);
        Ok(handle)
    }

    /// A tensor whose gradient goes to its `nth` output. It has the elements of `values`, if given.
    pub fn output(&self, nth: usize, values: Option<&Tensor>) -> Result<Tensor> {
        let count = if let Step::Node(node) = &self.0 { node.outputs.len() } else { 1 };
        ensure!(nth < count, Runtime, "{} has no output {nth}", self.name());
        match &self.0 {
            Step::Node(node) => {
                let values = values.cloned().map_or_else(|| stand_in(&node.outputs[nth]), Ok)?;
                Ok(alias(&values, Grad::Node(Rc::clone(node), nth)))
            }
            Step::Accumulation(leaf, _) => Ok(leaf.clone()),
        }
    }

    /// For the custom function that its node holds, and that must not hold the node in turn.
    pub fn downgrade(&self) -> WeakGradFn {
        WeakGradFn(if let Step::Node(node) = &self.0 { Rc::downgrade(node) } else { Weak::new() })
    }
}

impl WeakGradFn {
    /// `None` once the node has died.
    pub fn upgrade(&self) -> Option<GradFn> {
        self.0.upgrade().map(|node| GradFn(Step::Node(node)))
    }
}

fn differs(what: &str, node: &Node) -> Error {
    error!(Unsupported, "{what} of {node:?} here, where its graph may differ from PyTorch's")
        .telling("forward", node.op.map(|_| node.forward()))
}

impl Tensor {
    /// The hooks around the step that adds to this leaf's `.grad`. As in PyTorch, they last only
    /// while a graph or the user's code holds that step.
    pub(crate) fn accumulator(&self) -> Rc<NodeHooks> {
        let state = self.state();
        let mut known = state.autograd.accumulator.borrow_mut();
        let hooks = known.upgrade().unwrap_or_default();
        *known = Rc::downgrade(&hooks);
        hooks
    }

    /// Earlier graphs still add to its `.grad`, but a pass that names it as an input skips them.
    pub(crate) fn reset_accumulator(&self) {
        self.update(|state| {
            state.autograd.accumulator.take();
            state.autograd.resets += 1;
        });
    }

    /// Counts a write that autograd has not seen.
    pub fn increment_version(&self) {
        self.state().version.count_write();
    }
}
