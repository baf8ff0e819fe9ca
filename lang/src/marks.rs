//! Questions about the elements of a tensor that nobody wrote.

use tsr_engine::{MarkKind, Tensor};

/// How many are garbage or filled.
pub(crate) fn count(tensor: &Tensor) -> usize {
    tensor.mark_counts().iter().map(|(_, count)| count).sum()
}

pub(crate) fn has_garbage(tensor: &Tensor) -> bool {
    tensor.mark_counts().iter().any(|(mark, _)| mark.kind == MarkKind::Garbage)
}
