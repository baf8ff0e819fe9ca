//! What user code adds to the graph: hooks, retained gradients and functions of its own.

use std::rc::Rc;

use crate::autograd::graph::{Body, Callback, Edge, Grad, Node};
use crate::error::{bail, ensure};
use crate::names::intern;
use crate::{Context, Result, Tensor, args, op};

impl Context {
    /// Has a [`Pass`](super::Pass) call `hook` with the gradient of `tensor`.
    pub fn register_hook(&mut self, tensor: &Tensor, hook: Callback) -> Result<()> {
        self.touch(tensor)?;
        match tensor.edge()? {
            None => bail!(Runtime, "a tensor that does not require grad can have no hook"),
            Some(Edge::Leaf(leaf, _)) => leaf.update(|state| state.autograd.hooks.push(hook)),
            Some(Edge::Node(node, output)) => node.hooks.borrow_mut().push((output, hook)),
        }
        Ok(())
    }

    /// Makes `outputs` the results of a node whose backward is `callback`, and gives them back.
    /// They were computed from `inputs` without gradients. One that is an input itself has been
    /// written if it is among the `dirty`, and is otherwise replaced by a view. One that is
    /// absent has no gradient.
    pub fn attach_function(
        &mut self,
        (name, callback): (&str, Callback),
        inputs: &[Option<Tensor>],
        outputs: &[Option<Tensor>],
        dirty: &[Tensor],
    ) -> Result<Vec<Option<Tensor>>> {
        let mut edges = Vec::new();
        for (nth, input) in inputs.iter().enumerate() {
            if let Some(input) = input {
                edges.extend(input.as_input(("input", nth))?);
            }
        }
        let body = Body::Custom(callback, inputs.len());
        let Some(first) = outputs.iter().flatten().next() else { return Ok(outputs.to_vec()) };
        // Nothing reads the summary of an output that gets no gradient.
        let summaries = outputs.iter().map(|it| it.as_ref().unwrap_or(first).summary()).collect();
        let tensors = (0..inputs.len()).filter(|&nth| inputs[nth].is_some());
        let node = Node::new(intern(name), edges, summaries, body).with_edges(tensors);
        let node = self.tracker().located(node);
        let mut attach = |nth: usize, output: &Tensor| {
            let is_input = inputs.iter().flatten().any(|input| input.is(output));
            if output.dtype().is_integral() {
                return Ok(output.clone());
            }
            if dirty.iter().any(|written| written.is(output)) {
                let is_leaf = matches!(output.stored_grad(), Grad::Leaf);
                ensure!(!is_leaf, Runtime, "a leaf that requires grad cannot be changed in place");
                output.rewrite_history(Rc::clone(&node), nth, output.base_as_input()?)?;
                return Ok(output.clone());
            }
            let is_foreign = is_input || (output.requires_grad() && output.state().base.is_none());
            let output = if is_foreign {
                self.invoke_tensor(op!(alias), args![output])?
            } else {
                output.clone()
            };
            output.set_grad(Grad::Node(Rc::clone(&node), nth));
            output.update(|state| {
                state.autograd.restriction =
                    state.base.as_ref().map(|_| "a view that a custom Function returned");
            });
            Ok(output)
        };
        let outputs = outputs.iter().enumerate();
        outputs.map(|(nth, output)| output.as_ref().map(|it| attach(nth, it)).transpose()).collect()
    }
}
