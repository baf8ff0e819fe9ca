//! The order in which each kind of device adds, given how the elements lie in memory.

use smallvec::SmallVec;
use tsr_kernels::{Block, Cascade, Fold, Order};

use crate::device::rules::{Reducing, Split};
use crate::op::Call;
use crate::{DType, Layout, dtypes};

#[derive(Clone, Copy)]
pub(super) struct Dim {
    size: usize,
    stride: usize,
}

/// The input once neighbouring dims are merged. Each list starts with its fastest dim.
pub(super) struct Geometry {
    pub folded: SmallVec<[Dim; 4]>,
    kept: SmallVec<[Dim; 4]>,
    offset: usize,
    dtype: DType,
}

impl Geometry {
    pub(super) fn new(folded: &Layout, kept: &Layout, dtype: DType) -> Self {
        Self { folded: merged(folded), kept: merged(kept), offset: folded.offset, dtype }
    }

    /// The `nth` fastest dim, folded ones first.
    fn dim(&self, nth: usize) -> Dim {
        self.folded.iter().chain(&self.kept).nth(nth).copied().unwrap_or(Dim { size: 1, stride: 0 })
    }
}

fn merged(layout: &Layout) -> SmallVec<[Dim; 4]> {
    layout.merged_dims().into_iter().map(|(size, stride)| Dim { size, stride }).collect()
}

fn count(dims: &[Dim]) -> usize {
    dims.iter().map(|dim| dim.size).product()
}

/// A GPU's kernel shapes its loads and blocks for elements of the dtype `loaded`.
pub(super) fn choose(
    call: &Call,
    reducing: Reducing,
    fold: Fold,
    geometry: &Geometry,
    loaded: DType,
) -> Order {
    match (reducing, fold) {
        _ if geometry.folded.is_empty() => Order::Sequential,
        (Reducing::Cascade { vector_bytes }, Fold::Sum | Fold::Mean { .. }) => {
            Order::Cascade(cascade(geometry, vector_bytes))
        }
        (Reducing::Cascade { vector_bytes }, Fold::Norm(2.0))
            if geometry.folded.len() == 1 && geometry.dim(0).stride == 1 =>
        {
            Order::Lanes(vector_bytes / dtypes::opmath(geometry.dtype).size())
        }
        (Reducing::Cascade { .. }, _) | (Reducing::Halving, Fold::Product) => Order::Sequential,
        (Reducing::Blocks { warp, neighbours, split }, _) => {
            Order::Block(Block { neighbours, ..block(call, fold, geometry, loaded, warp, split) })
        }
        (Reducing::Halving, _) => Order::Halving,
    }
}

fn cascade(geometry: &Geometry, vector_bytes: usize) -> Cascade {
    let (inner, outer) = (geometry.dim(0), geometry.dim(1));
    let loaded = vector_bytes / geometry.dtype.size();
    let lanes = vector_bytes / dtypes::opmath(geometry.dtype).size();
    let scalars =
        Cascade { run: inner.size, lanes: 1, paired: false, plain: 0, period: outer.size };
    let in_groups_of = |group: usize| Cascade { plain: outer.size / group * group, ..scalars };
    if inner.stride == 1 && inner.size >= loaded {
        Cascade { lanes, paired: loaded > lanes, ..scalars }
    } else if outer.stride == 1 && outer.size >= loaded {
        in_groups_of(4 * lanes)
    } else if inner.stride < outer.stride {
        scalars
    } else {
        in_groups_of(4)
    }
}

fn block(
    call: &Call,
    fold: Fold,
    geometry: &Geometry,
    loaded: DType,
    warp: usize,
    split: &'static Split,
) -> Block {
    let (inputs, outputs) = (count(&geometry.folded), count(&geometry.kept));
    let (fastest, fastest_kept) = (geometry.dim(0), geometry.kept.first());
    let is_inner = fastest_kept.is_none_or(|kept| fastest.stride < kept.stride);
    let vectorized = is_inner && geometry.folded.len() == 1 && fastest.stride == 1 && inputs >= 128;
    let totals = match fold {
        Fold::Variance { .. } => 2,
        Fold::Sum | Fold::Mean { .. } if vectorized && loaded.is_half() => 8,
        _ => 4,
    };
    let per_thread = if is_inner { 1 } else { outputs_per_thread(geometry) };
    let (across, down) = if is_inner {
        (if vectorized { inputs / totals } else { inputs }, outputs)
    } else {
        (outputs / per_thread, inputs)
    };

    let threads = if loaded == DType::Complex128 { 256 } else { 512 } / per_thread;
    let power_of_two = |count: usize| 1 << count.min(threads).ilog2();
    let block_height = power_of_two(down).min(threads / power_of_two(across).min(warp));
    let block_width: usize = power_of_two(across).min(threads / block_height);

    let width = if is_inner { block_width } else { 1 };
    let rows_share = inputs.div_ceil(width) >= (16 * block_height).min(256);
    let height = if rows_share { block_height } else { 1 };
    let load = inputs.div_ceil(width * height);
    let grid = (outputs / per_thread).div_ceil(block_width * block_height / (width * height));
    let (resident_threads, assumption) = call.resident_threads(split);
    let resident = resident_threads / (block_width * block_height);
    let mut blocks = 1;
    if rows_share && load >= 256 && grid <= resident {
        if let Some(assumption) = assumption {
            call.cite(assumption);
        }
        blocks =
            resident.div_ceil(grid).clamp(load.div_ceil(256), load.div_ceil(split.min_per_thread));
    }
    if blocks > 1 {
        blocks = blocks.max(split.min_blocks);
    }
    Block { width, height, blocks, warp, totals, vectorized, neighbours: false }
}

/// Threads take neighbouring outputs together where every access stays aligned.
fn outputs_per_thread(geometry: &Geometry) -> usize {
    let Some((first, others)) = geometry.kept.split_first().filter(|(first, _)| first.stride == 1)
    else {
        return 1;
    };
    let strides = geometry.folded.iter().chain(others).map(|dim| dim.stride);
    let bits = strides.fold(first.size | geometry.offset | 4, |bits, stride| bits | stride);
    1 << bits.trailing_zeros()
}
