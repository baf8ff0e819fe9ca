//! Where in a storage the NaN or infinite elements of a finding may lie. With that, a write to a
//! part of a large storage need not look at the rest to know whether any are left.

use std::collections::VecDeque;

use tsr_kernels::Executor;

use crate::layout::cells::Cells;
use crate::layout::shape;
use crate::run::Array;
use crate::{DType, Layout, Result, Storage, Tensor};

/// A region of more elements is halved, so that the next look at it is quick.
const MAX_WITNESS: usize = 2048;
const MAX_REGIONS: usize = 128;

/// The finding that explains a storage's NaN or infinite elements, and where to look for them.
#[derive(Clone, Debug)]
pub(crate) struct Taint {
    pub(super) number: usize,
    pub(super) regions: Regions,
}

impl Taint {
    pub(crate) fn new(number: usize, tensor: &Tensor) -> Self {
        Self { number, regions: Regions::of(tensor) }
    }
}

/// Views that together see all those elements. The first was the latest found to hold one.
#[derive(Clone, Debug, Default)]
pub(super) struct Regions(VecDeque<(DType, Layout)>);

impl Regions {
    pub(super) fn of(tensor: &Tensor) -> Self {
        Self([(tensor.dtype(), tensor.storage_layout().without_repeats())].into())
    }

    /// Adds cells that have been written.
    pub(super) fn add(&mut self, storage: &Storage, cells: &Cells) {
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
    pub(super) fn has_nonfinite(&mut self, storage: &Storage, executor: Executor) -> Result<bool> {
        while let Some((dtype, layout)) = self.0.pop_front() {
            let region = Array { storage: storage.read_as(dtype), layout };
            let exists = region.layout.numel() > 0 && region.layout.end() <= region.storage.numel();
            if !exists || region.peak(executor)?.is_finite() {
                continue;
            }
            if region.layout.numel() <= MAX_WITNESS {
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

#[cfg(test)]
mod tests {
    use crate::{Context, Tensor, args};

    /// How many elements the next write to `cache` will look at first, if it is tainted.
    fn witness(cache: &Tensor) -> Option<usize> {
        Some(cache.storage().provenance().nonfinite.as_ref()?.regions.0[0].1.numel())
    }

    #[test]
    fn a_cache_is_tainted_until_its_last_nan_is_overwritten() {
        let mut cx = Context::default();
        let cache = cx.tensor("zeros", args![300, 5000]).unwrap();
        let zeros = cx.tensor("zeros", args![5000]).unwrap();
        let nan = cx.tensor("div", args![&zeros, &zeros]).unwrap();
        for row in 0..300 {
            cx.call("__setitem__", args![&cache, row, &nan]).unwrap();
            assert!(witness(&cache).is_some_and(|size| size <= super::MAX_WITNESS));
        }
        for row in (0..300).map(|nth| nth * 7 % 300) {
            assert!(witness(&cache).is_some());
            cx.call("__setitem__", args![&cache, row, &zeros]).unwrap();
        }
        assert_eq!(witness(&cache), None);
    }
}
