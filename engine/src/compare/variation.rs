//! The same values in another layout or dtype.

use std::fmt;

use crate::{DType, Dims, Layout, MemoryFormat, Result, Scalar, Storage, Tensor};

/// A way to lay a tensor's values out in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrangement {
    /// Row-major, without gaps.
    Contiguous,
    /// For 4 and 5 dims; any other tensor is contiguous.
    ChannelsLast,
    /// The first dim is the fastest.
    Permuted,
    /// Every other cell.
    Gapped,
    /// Contiguous, from cell 1.
    Offset,
    /// The first long dim has stride 0. So its first slice stands for all, and the values change.
    Broadcast,
    /// The values of `Broadcast`, contiguous.
    Repeated,
}

impl fmt::Display for Arrangement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Contiguous => "contiguous",
            Self::ChannelsLast => "channels_last",
            Self::Permuted => "permuted",
            Self::Gapped => "gapped",
            Self::Offset => "offset",
            Self::Broadcast => "broadcast",
            Self::Repeated => "repeated",
        })
    }
}

/// What becomes of each input of a column's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variation {
    /// The layout that the inputs get.
    pub arrangement: Arrangement,
    /// If given, only the input with this number gets the arrangement, and the others are contiguous.
    pub only: Option<usize>,
    /// For the float inputs.
    pub dtype: Option<DType>,
}

impl Variation {
    /// Says whether the `nth` input is now anything but contiguous.
    pub(super) fn apply(self, input: &Tensor, nth: usize) -> Result<bool> {
        let (shape, mut source) = (input.shape(), input.storage_layout());
        let plain = Layout::contiguous(&shape);
        let long = shape.iter().position(|&size| size > 1);
        let is_chosen = self.only.is_none_or(|only| only == nth) && input.numel() > 0;
        let layout = match (self.arrangement, long) {
            _ if !is_chosen => plain.clone(),
            (Arrangement::ChannelsLast, _)
                if let Some(format) = MemoryFormat::channels_last_for(shape.len()) =>
            {
                format.layout(&shape)?
            }
            (Arrangement::Permuted, _) => Layout::dense(&shape, 0..shape.len()),
            (Arrangement::Gapped, _) => {
                Layout::from_dims(plain.dims().map(|(size, step)| (size, 2 * step)), 0)
            }
            (Arrangement::Offset, _) => Layout { offset: 1, ..plain.clone() },
            (Arrangement::Broadcast | Arrangement::Repeated, Some(dim)) => {
                source.strides[dim] = 0;
                let mut slice = shape.clone();
                slice[dim] = 1;
                let expanded =
                    crate::layout::shape::broadcast_to(&Layout::contiguous(&slice), &shape)?;
                if self.arrangement == Arrangement::Broadcast { expanded } else { plain.clone() }
            }
            _ => plain.clone(),
        };
        let dtype = self.dtype.filter(|_| input.dtype().is_float()).unwrap_or(input.dtype());
        let is_changed = layout != plain;
        input.restride(laid_out(&input.storage(), &source, &layout, dtype)?, layout)?;
        input.disown();
        Ok(is_changed)
    }
}

/// Gives an input another float dtype, and keeps its strides.
pub(super) fn convert(input: &Tensor, dtype: DType) -> Result<()> {
    if input.dtype() != dtype {
        let layout = input.storage_layout();
        input.restride(laid_out(&input.storage(), &layout, &layout, dtype)?, layout)?;
        input.disown();
    }
    Ok(())
}

/// A new storage that has at `to` what `storage` has at `from`, and zeros elsewhere.
pub(crate) fn laid_out(
    storage: &Storage,
    from: &Layout,
    to: &Layout,
    dtype: DType,
) -> Result<Storage> {
    storage.fetch()?;
    let mut buffer = tsr_kernels::Buffer::zeroed(dtype, to.end())?;
    let cells = || to.positions().zip(from.positions());
    cells().for_each(|(to, from)| buffer.fill_range(dtype, to..to + 1, |_| storage.get(from)));
    let copy = Storage::new(dtype, buffer);
    if storage.has_marks() {
        copy.set_marks(cells().map(|(to, from)| (to, storage.mark(from))))?;
    }
    Ok(copy)
}

/// The smallest layout with the same order of dims, the same gaps and repeats, and an offset if
/// `layout` has one.
pub(crate) fn packed(layout: &Layout, shape: &[usize]) -> Layout {
    let mut strides = Dims::from_elem(0, shape.len());
    let (mut reach, mut old_reach) = (1, 1);
    for dim in layout.dims_by_stride().into_iter().filter(|&dim| layout.strides[dim] > 0) {
        let has_gap = layout.shape[dim] > 1 && layout.strides[dim] > old_reach;
        strides[dim] = reach + usize::from(has_gap);
        reach = strides[dim] * shape[dim].max(1);
        old_reach = old_reach.max(layout.strides[dim] * layout.shape[dim]);
    }
    Layout { shape: shape.into(), strides, offset: layout.offset.min(1) }
}

/// A tensor like `model`, whose cells hold what `value` gives for each.
pub(crate) fn refilled(model: &Tensor, value: fn(usize) -> Scalar) -> Result<Tensor> {
    let buffer = tsr_kernels::Buffer::from_fn(model.dtype(), model.storage().numel(), value)?;
    Tensor::new(Storage::new(model.dtype(), buffer), model.storage_layout(), model.device())
}
