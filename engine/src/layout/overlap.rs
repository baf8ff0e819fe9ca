//! The overlaps that PyTorch refuses to write through. It notices only the easy ones.

use super::cells::spans_meet;
use super::strides::is_dense;
use crate::Layout;

/// Whether a dim is expanded.
pub(crate) fn repeats(layout: &Layout) -> bool {
    layout.numel() > 0 && layout.dims().any(|(size, stride)| size > 1 && stride == 0)
}

/// Whether two views of one storage are both dense, and share cells.
pub(crate) fn is_evident(a: &Layout, b: &Layout) -> bool {
    is_dense(a) && is_dense(b) && spans_meet(a, b)
}
