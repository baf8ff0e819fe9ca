//! The views that cover a tensor share one node, which joins their gradients. With a node each,
//! every piece would cost the backward pass as much as the whole tensor.

use std::rc::Rc;

use super::graph::{Body, Grad, Node};
use crate::{Context, Entry, Result, Tensor, Value, args, op};

impl Context {
    /// The op `join` gives `whole` from the `pieces` along `dim`.
    pub(crate) fn track_pieces(
        &self,
        whole: &Tensor,
        pieces: &Value,
        (join, dim): (Entry, usize),
    ) -> Result<()> {
        if !self.is_tracking() || !whole.requires_grad() || whole.dtype().is_complex() {
            return Ok(());
        }
        let pieces = pieces.tensors();
        let inputs = Vec::from_iter(whole.as_input(("input", 0))?);
        let outputs = pieces.iter().map(|piece| piece.summary()).collect();
        let body = Body::Pieces(join, dim);
        let node = self.located(Node::new("SplitBackward0", inputs, outputs, body));
        for (nth, piece) in pieces.into_iter().enumerate() {
            piece.set_grad(Grad::Node(Rc::clone(&node), nth));
        }
        Ok(())
    }

    /// A piece that got no gradient has zeros.
    pub(super) fn join_gradients(
        &mut self,
        node: &Node,
        (join, dim): (Entry, usize),
        grads: &[Option<Tensor>],
    ) -> Result<Option<Tensor>> {
        let Some(like) = grads.iter().flatten().next() else { return Ok(None) };
        let mut parts: Vec<Tensor> = Vec::with_capacity(grads.len());
        for (grad, output) in grads.iter().zip(&node.outputs) {
            parts.push(match grad {
                Some(grad) => grad.clone(),
                None => {
                    self.invoke_tensor(op!(new_zeros), args![like, output.layout.shape.clone()])?
                }
            });
        }
        self.invoke_tensor(join, args![parts, dim]).map(Some)
    }
}
