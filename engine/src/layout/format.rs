use std::fmt;

use crate::error::{bail, ensure};
use crate::{Layout, Result};

/// An order of dims in memory, as `torch.memory_format` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryFormat {
    /// Row-major: the last dim is the fastest.
    Contiguous,
    /// NHWC, for 4 dims.
    ChannelsLast,
    /// NDHWC, for 5 dims.
    ChannelsLast3d,
    /// No format of its own: asks for the input's.
    Preserve,
}

impl MemoryFormat {
    /// The four that `torch` names.
    pub const ALL: [Self; 4] =
        [Self::Contiguous, Self::ChannelsLast, Self::ChannelsLast3d, Self::Preserve];

    /// The name in `torch`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Contiguous => "contiguous_format",
            Self::ChannelsLast => "channels_last",
            Self::ChannelsLast3d => "channels_last_3d",
            Self::Preserve => "preserve_format",
        }
    }

    /// The channels-last format of tensors with this many dims.
    pub fn channels_last_for(rank: usize) -> Option<Self> {
        match rank {
            4 => Some(Self::ChannelsLast),
            5 => Some(Self::ChannelsLast3d),
            _ => None,
        }
    }

    /// The dims from the fastest to the slowest, if this is a channels-last format.
    fn nesting(self) -> Option<&'static [usize]> {
        match self {
            Self::ChannelsLast => Some(&[1, 3, 2, 0]),
            Self::ChannelsLast3d => Some(&[1, 4, 3, 2, 0]),
            Self::Contiguous | Self::Preserve => None,
        }
    }

    /// PyTorch's `is_contiguous(memory_format=…)`. It ignores dims of size 1, so one layout may
    /// be contiguous in two formats.
    pub fn holds(self, layout: &Layout) -> bool {
        match self.nesting() {
            Some(order) => {
                order.len() == layout.rank() && layout.is_dense_in(order.iter().copied())
            }
            None => layout.is_contiguous(),
        }
    }

    /// PyTorch's `suggest_memory_format`, which ops follow. It allows gaps, and reads the strides
    /// of dims of size 1.
    pub fn suggested_by(layout: &Layout) -> Self {
        let ascends = |format: &Self| {
            let channel_stride = layout.strides[1];
            let mut bound = 0;
            let in_order = |&dim: &usize| {
                let (size, stride) = (layout.shape[dim], layout.strides[dim]);
                // If one sample has a single stride, nothing tells the formats apart.
                let undecided = dim == 0 && bound == channel_stride;
                let fits = size > 0 && stride >= bound && !undecided;
                bound = stride.saturating_mul(size);
                fits
            };
            channel_stride != 0 && format.nesting().unwrap_or_default().iter().all(in_order)
        };
        Self::channels_last_for(layout.rank()).filter(ascends).unwrap_or(Self::Contiguous)
    }

    /// The layout of a new tensor in this format.
    pub(crate) fn layout(self, shape: &[usize]) -> Result<Layout> {
        match self.nesting() {
            Some(order) => {
                let (needed, rank) = (order.len(), shape.len());
                ensure!(
                    needed == rank,
                    Runtime,
                    "{self} needs a tensor with {needed} dims, not {rank}"
                );
                Ok(Layout::dense(shape, order.iter().copied()))
            }
            None if self == Self::Preserve => bail!(Runtime, "there is no format to preserve here"),
            None => Ok(Layout::contiguous(shape)),
        }
    }
}

impl fmt::Display for MemoryFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Contiguous { "contiguous" } else { self.name() })
    }
}
