//! The views that cover a tensor share one node, which joins their gradients. With a node each,
//! every piece would cost the backward pass as much as the whole tensor.

use std::rc::Rc;

use super::Tracker;
use super::graph::{Body, Grad, Node};
use crate::{Entry, Result, Tensor, Value};

impl Tracker<'_> {
    /// The op `join` gives `whole` from the `pieces` along `dim`.
    pub(crate) fn track_pieces(
        &self,
        whole: &Tensor,
        pieces: &Value,
        (join, dim): (Entry, usize),
    ) -> Result<()> {
        if !self.is_tracking() || !whole.requires_grad() {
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
}
