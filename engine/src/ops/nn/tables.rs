//! Indices that a composite works out on the host.

use crate::op::Call;
use crate::op::term::Term;
use crate::{Context, DType, Result, Scalar, Tensor, args, op};

/// The elements of a tensor that decides what is read.
pub(super) fn read_integers(cx: &mut Context, tensor: &Tensor) -> Result<Vec<i64>> {
    cx.watch_read(tensor)?;
    Ok(cx.elements(tensor)?.map(Scalar::to_i64).collect())
}

/// An int64 tensor on the call's device.
pub(super) fn table(call: &Call, values: impl IntoIterator<Item = i64>, shape: &[usize]) -> Term {
    let arguments = args![Vec::from_iter(values); dtype = DType::Int64, device = call.device];
    Term::pending(op!(tensor), Vec::new(), arguments).reshape(shape)
}
