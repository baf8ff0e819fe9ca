//! The strided iterator: several arrays of one shape, visited together in runs.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Dims, Layout};

struct Dim {
    size: usize,
    /// One stride per array.
    strides: Dims,
}

pub(super) struct Walk {
    /// Fastest first, and at least two.
    dims: SmallVec<[Dim; 2]>,
    offsets: Dims,
}

impl Walk {
    /// Nests the dims as `order` lists them, fastest first, and merges those that every array
    /// steps through evenly.
    pub(super) fn new(layouts: &[&Layout], order: impl IntoIterator<Item = usize>) -> Self {
        let mut dims: SmallVec<[Dim; 2]> = SmallVec::new();
        for dim in order {
            let size = layouts[0].shape[dim];
            let strides: Dims = layouts.iter().map(|layout| layout.strides[dim]).collect();
            let continues = |inner: &Dim| {
                inner.strides.iter().zip(&strides).all(|(step, next)| step * inner.size == *next)
            };
            match dims.last_mut() {
                _ if size == 1 => {}
                Some(inner) if continues(inner) => inner.size *= size,
                _ => dims.push(Dim { size, strides }),
            }
        }
        while dims.len() < 2 {
            dims.push(Dim {
                size: 1,
                strides: Dims::from_elem(usize::from(dims.is_empty()), layouts.len()),
            });
        }
        Self { dims, offsets: layouts.iter().map(|layout| layout.offset).collect() }
    }

    pub(super) fn row_major(layouts: &[&Layout]) -> Self {
        Self::new(layouts, (0..layouts[0].rank()).rev())
    }

    /// Each array's stride within a run.
    pub(super) fn steps(&self) -> &[usize] {
        &self.dims[0].strides
    }

    /// The size of the fastest dim or of the next, and each array's stride along it.
    pub(super) fn dim(&self, nth: usize) -> (usize, &[usize]) {
        (self.dims[nth].size, &self.dims[nth].strides)
    }

    /// Whether the positions in the first array only ever increase.
    pub(super) fn ascends(&self) -> bool {
        let mut reach = 0;
        self.dims.iter().all(|dim| {
            let clears = dim.strides[0] > reach || dim.size == 1;
            reach += dim.strides[0] * (dim.size - 1);
            clears
        })
    }

    /// Each array's position at the `nth` element.
    pub(super) fn positions(&self, mut nth: usize) -> Dims {
        let mut positions = Dims::from_slice(&self.offsets);
        for dim in &self.dims {
            if nth == 0 {
                break;
            }
            for (position, stride) in positions.iter_mut().zip(&dim.strides) {
                *position += nth % dim.size * stride;
            }
            nth /= dim.size;
        }
        positions
    }

    /// Shows the runs that cover `range`: where each starts in every array, and its length.
    #[inline]
    pub(super) fn each_run(&self, range: Range<usize>, mut visit: impl FnMut(&[usize], usize)) {
        let ((width, _), (height, row_steps)) = (self.dim(0), self.dim(1));
        let mut next = range.start;
        while next < range.end {
            // Only from the start of a row do the next rows of its plane lie one step further.
            let (mut starts, column) = (self.positions(next), next % width);
            let rows = if column == 0 { height - next / width % height } else { 1 };
            for _ in 0..rows.min((range.end - next).div_ceil(width)) {
                let len = (width - column).min(range.end - next);
                visit(&starts, len);
                next += len;
                starts.iter_mut().zip(row_steps).for_each(|(start, step)| *start += step);
            }
        }
    }
}
