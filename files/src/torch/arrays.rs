//! NumPy's arrays and scalars within a pickle.

use tsr_engine::{DType, Device, Layout, Storage, Tensor};

use super::pickle::{Id, Kind, Node, Pickle};
use crate::{Result, numpy};

/// A call that rebuilds an array or a scalar of a dtype that tsr has.
pub(super) struct Array {
    is_scalar: bool,
    dtype: DType,
    big_endian: bool,
    layout: Layout,
    /// The node that holds its bytes.
    data: Id,
}

impl Array {
    pub(super) fn of(pickle: &Pickle, callee: &str, arguments: &[Id], node: &Node) -> Option<Self> {
        let within = |module| callee.strip_prefix(module);
        let function = within("numpy.core.").or(within("numpy._core."))?;
        let (kind, data, shape, is_fortran) = match (function, arguments, node.state) {
            ("multiarray.scalar", &[kind, data], None) => (kind, data, None, false),
            ("multiarray._reconstruct", &[class, ..], Some(state))
                if pickle.global(class) == Some("numpy.ndarray") =>
            {
                let [_version, shape, kind, is_fortran, data] = pickle.nodes[state].items[..]
                else {
                    return None;
                };
                (kind, data, Some(shape), pickle.is_true(is_fortran))
            }
            ("numeric._frombuffer", &[data, kind, shape, order], None) => {
                let order = pickle.str(order).filter(|order| matches!(*order, "C" | "F"))?;
                (kind, data, Some(shape), order == "F")
            }
            _ => return None,
        };
        let (dtype, big_endian) = dtype_at(pickle, kind)?;
        let sizes = shape.map_or(Some(Default::default()), |shape| pickle.counts(shape))?;
        let layout = numpy::layout(&sizes, is_fortran);
        Some(Self { is_scalar: shape.is_none(), dtype, big_endian, layout, data })
    }

    pub(super) fn class(&self) -> String {
        format!("numpy.{}", if self.is_scalar { self.dtype.name() } else { "ndarray" })
    }

    /// `None` if its bytes do not fit its shape.
    pub(super) fn to_tensor(&self, pickle: &Pickle) -> Result<Option<Tensor>> {
        let byte_len = self
            .layout
            .shape
            .iter()
            .try_fold(self.dtype.size(), |len, &size| len.checked_mul(size));
        let Some(mut bytes) = pickle.bytes(self.data).filter(|bytes| Some(bytes.len()) == byte_len)
        else {
            return Ok(None);
        };
        if self.big_endian != cfg!(target_endian = "big") {
            bytes.chunks_mut(self.dtype.to_real().size()).for_each(<[u8]>::reverse);
        }
        let storage = Storage::from_bytes(self.dtype, &bytes)?;
        Ok(Some(Tensor::from_storage(storage, self.layout.clone(), Device::CPU)?))
    }
}

/// This also returns whether it is big-endian.
fn dtype_at(pickle: &Pickle, id: Id) -> Option<(DType, bool)> {
    let Node { kind: Kind::Call { callee, arguments, .. }, state, .. } = &pickle.nodes[id] else {
        return None;
    };
    // A longer state has metadata.
    let [_version, order, _, _, _, _, _, _] = pickle.nodes[(*state)?].items[..] else {
        return None;
    };
    let dtype = numpy::dtype_of(pickle.str(*pickle.nodes[*arguments].items.first()?)?)?;
    (pickle.global(*callee)? == "numpy.dtype").then_some((dtype, pickle.str(order)? == ">"))
}
