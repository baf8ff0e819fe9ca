//! The derivatives that are too long for their op's record, or that several ops share.
//!
//! Where a function has no derivative, as at a tie or a kink, each makes PyTorch's choice. Each
//! also multiplies where PyTorch does and selects where it does, as only a product turns an
//! infinite slope into NaN.

pub(super) mod activations;
pub(super) mod indexing;
pub(super) mod pointwise;
pub(super) mod products;
pub(super) mod reductions;
pub(super) mod scans;
pub(super) mod views;
pub(super) mod windows;

use crate::autograd::Backward;
use crate::op::term::Term;
use crate::{Context, Result, Scalar, op};

/// Of an op that passes its operand on.
pub(super) fn identity(d: &Backward) -> Term {
    d.grad()
}

/// Of an op that is flat, or ignores its operand's elements.
pub(super) fn zero(d: &Backward) -> Term {
    d.zero()
}

/// Of a linear op that is its own transpose.
pub(super) fn symmetric(d: &Backward) -> Term {
    d.again([("input", d.grad())])
}

/// For a formula that takes another way if some element is zero.
fn has_zero(cx: &mut Context, values: &Term) -> Result<bool> {
    let found = values.and(op!(eq), 0).then(op!(any)).then(op!(item)).value(cx)?;
    Ok(found.as_scalar().is_some_and(Scalar::is_nonzero))
}
