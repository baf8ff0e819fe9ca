//! Where in a storage the NaN or infinite elements of a finding may lie. With that, a write to a
//! part of a large storage need not look at the rest to know whether any are left.

use std::collections::VecDeque;

use tsr_kernels::Executor;

use super::Array;
use crate::layout::cells::Cells;
use crate::layout::shape;
use crate::{DType, Layout, Result, Storage, Tensor};

const MAX_REGIONS: usize = 128;

/// The finding that explains a storage's NaN or infinite elements, and where to look for them.
#[derive(Clone, Debug)]
pub(crate) struct Taint {
    pub(crate) number: usize,
    pub(crate) regions: Regions,
}

impl Taint {
    pub(crate) fn new(number: usize, tensor: &Tensor) -> Self {
        Self { number, regions: Regions::of(tensor) }
    }
}

/// Views that together see all those elements. The first was the latest found to hold one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Regions(VecDeque<(DType, Layout)>);

impl Regions {
    /// A region of more elements is halved, so that the next look at it is quick.
    pub(crate) const MAX_WITNESS: usize = 2048;

    #[cfg(test)]
    pub(crate) fn first_size(&self) -> usize {
        self.0[0].1.numel()
    }

    pub(crate) fn of(tensor: &Tensor) -> Self {
        Self([(tensor.dtype(), tensor.storage_layout().without_repeats())].into())
    }

    /// Adds cells that have been written.
    pub(crate) fn add(&mut self, storage: &Storage, cells: &Cells) {
        let region = match cells {
            _ if self.0.len() >= MAX_REGIONS => {
                self.0.truncate(1);
                Layout::contiguous(&[storage.numel()])
            }
            Cells::Viewed(layout) | Cells::Among(layout) => layout.without_repeats(),
            Cells::Listed(cells) => {
                let Some((first, last)) = cells.iter().min().zip(cells.iter().max()) else {
                    return;
                };
                Layout::from_dims([(last - first + 1, 1)], *first)
            }
        };
        self.0.push_back((storage.dtype(), region));
    }

    /// Whether any such element is left. It forgets the regions that turn out to have none.
    pub(crate) fn has_nonfinite(&mut self, storage: &Storage, executor: Executor) -> Result<bool> {
        while let Some((dtype, layout)) = self.0.pop_front() {
            let region = Array { storage: storage.read_as(dtype), layout };
            let exists = region.layout.numel() > 0 && region.layout.end() <= region.storage.numel();
            if !exists || region.peak(executor)?.is_finite() {
                continue;
            }
            if region.layout.numel() <= Self::MAX_WITNESS {
                self.0.push_front((dtype, region.layout));
                return Ok(true);
            }
            for half in halves(&region.layout) {
                self.0.push_front((dtype, half));
            }
        }
        Ok(false)
    }
}

/// It cuts the outermost dim, for a layout of several elements.
fn halves(layout: &Layout) -> [Layout; 2] {
    let long_dims = (0..layout.rank()).filter(|&dim| layout.shape[dim] > 1);
    let dim = long_dims.max_by_key(|&dim| layout.strides[dim]).expect("it has several elements");
    let (size, half) = (layout.shape[dim], layout.shape[dim] / 2);
    [shape::narrow(layout, dim, half, size - half), shape::narrow(layout, dim, 0, half)]
}
