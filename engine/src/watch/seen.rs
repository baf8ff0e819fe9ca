//! What a watched program tells of its tensors and calls.

use serde::Deserialize;

use crate::encoding::EncodedValue;
use crate::error::error;
use crate::{Args, DType, Layout, Result, Tensor};

/// Tells a storage of the program from the others that are alive.
pub type StorageId = u64;

/// A view of a storage of the program.
#[derive(Clone, Deserialize)]
pub struct SeenTensor {
    pub(super) storage: StorageId,
    /// The size of the whole storage.
    pub(super) nbytes: usize,
    dtype: String,
    shape: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
    #[serde(default)]
    pub(super) elements: Elements,
    /// Whether PyTorch's conjugate or negative bit is set.
    #[serde(default)]
    pub(super) is_flipped: bool,
    #[serde(default)]
    pub(super) is_parameter: bool,
    /// Whether a finding that has been reported accounts for its NaN and inf.
    #[serde(default)]
    pub(super) is_explained: bool,
}

/// What comes of a tensor's elements.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub(super) enum Elements {
    /// This blob has them in row-major order, and an expanded dim only once.
    Blob(usize),
    /// The call only overwrites or moves them, so their values decide nothing.
    #[default]
    Unneeded,
    /// They are finite and sound, and too many to send or overwritten by now.
    Absent,
}

impl SeenTensor {
    pub(super) fn dtype(&self) -> Result<DType> {
        DType::from_name(&self.dtype).ok_or_else(|| error!(Unsupported, "the dtype {}", self.dtype))
    }

    pub(super) fn layout(&self) -> Layout {
        Layout::from_dims(self.shape.iter().copied().zip(self.strides.iter().copied()), self.offset)
    }

    pub(super) fn bytes<'a>(&self, blobs: &'a [Vec<u8>]) -> Option<&'a [u8]> {
        let Elements::Blob(nth) = self.elements else { return None };
        blobs.get(nth).map(Vec::as_slice)
    }

    /// Whether `tensor` has its dtype and shape.
    pub(super) fn is_shaped_as(&self, tensor: &Tensor) -> bool {
        tensor.dtype().name() == self.dtype && tensor.shape()[..] == self.shape[..]
    }
}

/// A tensor that a call was given, as it was before the call.
#[derive(Deserialize)]
pub(super) struct Operand {
    /// That of its parameter in the schema.
    pub name: String,
    pub is_read: bool,
    pub is_written: bool,
    #[serde(flatten)]
    pub tensor: SeenTensor,
}

/// A call that PyTorch has run.
#[derive(Deserialize)]
pub struct SeenCall {
    /// An overload, such as `aten.add.Tensor`.
    pub(super) op: String,
    /// A tensor among them is a place in `operands`.
    pub(super) arguments: Vec<(String, EncodedValue)>,
    pub(super) operands: Vec<Operand>,
    /// What it returned, and then what else it wrote to.
    pub(super) results: Vec<SeenTensor>,
    /// The type of the device that it ran on.
    pub(super) device: String,
    pub(super) is_pointwise: bool,
    /// Whether it seems to have left its input unchanged as often as makes a finding.
    #[serde(default)]
    pub(super) keeps_losing_updates: bool,
    /// The temporaries that PyTorch's profiler saw it make: the operand, if known, and the bytes.
    #[serde(default)]
    pub(super) copies: Option<Vec<(Option<usize>, usize)>>,
}

impl SeenCall {
    /// `add` for `aten.add.Tensor`. Other libraries keep their namespace.
    pub fn name(&self) -> &str {
        let op = self.op.rsplit_once('.').map_or(&self.op[..], |(op, _)| op);
        op.strip_prefix("aten.").unwrap_or(op)
    }

    pub(super) fn args(&self, operands: &[Tensor]) -> Result<Args> {
        let decode = |(name, value): &(String, EncodedValue)| {
            Ok((name.clone(), value.clone().into_value(operands)?))
        };
        let keywords = self.arguments.iter().map(decode).collect::<Result<_>>()?;
        Ok(Args { positional: Vec::new(), keywords })
    }

    /// Whether it has read or written elements that were left out, since it only moves them.
    pub(super) fn has_unsent_elements(&self) -> bool {
        let read = self.operands.iter().filter(|it| it.is_read).map(|it| &it.tensor);
        read.chain(&self.results).any(|tensor| tensor.elements == Elements::Unneeded)
    }

    pub(super) fn has_operand_on(&self, storage: StorageId) -> bool {
        self.operands.iter().any(|operand| operand.tensor.storage == storage)
    }
}

/// Memory that an op has allocated and not written.
#[derive(Deserialize)]
pub struct Allocation {
    pub(super) storage: StorageId,
    pub(super) dtype: String,
    /// The size of the storage in bytes, before and after.
    pub(super) growth: (usize, usize),
    /// The new memory holds these bytes over and over, counted from the start of the storage.
    pub(super) pattern: Vec<u8>,
    /// Whether deterministic mode put them there.
    pub(super) is_filled: bool,
    /// The overload that allocated it.
    pub(super) op: String,
    /// What the user's own code called, such as `to_empty`.
    pub(super) function: String,
    /// `parameter` or `buffer`, and its path.
    pub(super) owner: Option<(String, String)>,
    /// It takes the place of the op's usual one.
    pub(super) remedy: Option<String>,
}
