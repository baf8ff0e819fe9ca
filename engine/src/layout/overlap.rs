//! The overlaps that PyTorch refuses to write through. It notices only the easy ones.

use super::cells::{in_parts, spans_meet};
use super::strides::is_dense;
use crate::{Layout, Tensor};

/// Whether a dim is expanded.
pub(crate) fn repeats(layout: &Layout) -> bool {
    layout.numel() > 0 && layout.dims().any(|(size, stride)| size > 1 && stride == 0)
}

/// Whether two views of one storage are both dense, and share cells.
pub(crate) fn is_evident(a: &Layout, b: &Layout) -> bool {
    is_dense(a) && is_dense(b) && spans_meet(a, b)
}

/// As [`is_evident`], without their being the same view.
pub(crate) fn is_partial(a: &Layout, b: &Layout) -> bool {
    is_evident(a, b) && (a.offset, a.end(), &a.strides) != (b.offset, b.end(), &b.strides)
}

/// [`is_evident`] for any two tensors.
pub(crate) fn is_evident_between(a: &Tensor, b: &Tensor) -> bool {
    a.storage().is(&b.storage()) && is_evident(&in_bytes(a), &in_bytes(b))
}

/// Where the bytes of a tensor lie, which can be compared whatever the dtype.
fn in_bytes(tensor: &Tensor) -> Layout {
    in_parts(&tensor.layout(), tensor.dtype().size(), 1)
}
