//! Batched matrix products. Each element is summed from left to right.

use super::number::Number;
use super::panels::{Panels, Product, ROWS, Start};
use super::simd::vectorized;
use super::{Input, Job, Watch, dense};
use crate::Fault;
use crate::memory::Block;

/// The rows and the depth that are worked on together, so that they stay in the cache.
const BAND: usize = 16 * ROWS;
const STRETCH: usize = 256;

pub(super) fn matmul<N: Number>(tf32: bool, job: Job) -> Result<(), Fault> {
    if const { size_of::<N>() <= 4 } {
        in_bands::<N, 16>(tf32, job)
    } else {
        in_bands::<N, 8>(tf32, job)
    }
}

fn in_bands<N: Number, const WIDTH: usize>(tf32: bool, job: Job) -> Result<(), Fault> {
    let (shape, watch, mut right) = (&job.output.layout.shape, job.watch, job.inputs[1]);
    let (batch, depth) = (shape.len() - 2, dense::row_len(job.inputs[0].layout));
    let (mut rows, columns) = (shape[batch], shape[batch + 1]);
    // If the whole batch meets one matrix, its rows are those of one product.
    let shared = right.layout.select_dims(batch..batch + 2);
    if right.layout.dims().take(batch).all(|(size, stride)| size == 1 || stride == 0) {
        (rows, right) = (job.output.layout.numel() / columns, Input { layout: &shared, ..right });
    }
    let left = dense::read_factor::<N>(job.inputs[0], tf32, watch)?;
    let right = dense::read_factor::<N>(right, tf32, watch)?;
    let addend = job.inputs.get(2).map(|&input| dense::read::<N>(input, watch)).transpose()?;
    let is_wide = rows.min(columns).min(depth) >= 4;
    let panels =
        is_wide.then(|| Panels::<N, WIDTH>::new(&right, [depth, columns], watch)).transpose()?;

    dense::write_rows(job, (BAND * columns, depth.div_ceil(8)), &|band, results: &mut [N]| {
        let (mut row, mut rest) = (band * BAND, &mut *results);
        while !rest.is_empty() {
            let count = (rows - row % rows).min(rest.len() / columns);
            let (totals, factors);
            (totals, rest) = rest.split_at_mut(count * columns);
            factors = &left[row * depth..][..count * depth];
            match &panels {
                Some(panels) => by_panels(totals, factors, (panels, row / rows), depth, watch)?,
                None => by_rows(
                    totals,
                    factors,
                    &right[row / rows * depth * columns..],
                    [depth, columns],
                    watch,
                ),
            }
            row += count;
        }
        if let Some(addend) = &addend {
            results
                .iter_mut()
                .zip(&addend[band * BAND * columns..])
                .for_each(|(total, &value)| *total = total.add(value));
        }
        Ok(())
    })
}

fn by_rows<N: Number>(
    totals: &mut [N],
    left: &[N],
    right: &[N],
    [depth, columns]: [usize; 2],
    watch: Watch,
) {
    totals.fill(N::zeroed());
    vectorized(
        #[inline(always)]
        || {
            for (totals, factors) in totals.chunks_mut(columns).zip(left.chunks(depth.max(1))) {
                for (&factor, line) in factors.iter().zip(right.chunks_exact(columns)) {
                    watch.poll();
                    for (total, &value) in totals.iter_mut().zip(line) {
                        *total = total.add_product(factor, value);
                    }
                }
            }
        },
    );
}

fn by_panels<N: Number, const WIDTH: usize>(
    totals: &mut [N],
    left: &[N],
    (panels, matrix): (&Panels<N, WIDTH>, usize),
    depth: usize,
    watch: Watch,
) -> Result<(), Fault> {
    let count = left.len() / depth;
    let columns = totals.len() / count;
    // Each panel has totals of its own, in whole groups of rows.
    let band = count.next_multiple_of(ROWS) * WIDTH;
    let mut held = Block::<N>::zeroed(columns.div_ceil(WIDTH) * band)?;
    for start in (0..depth).step_by(STRETCH) {
        for ((_, panel), held) in panels.of(matrix).zip(held.chunks_mut(band)) {
            watch.poll();
            let panel = panel[start..depth.min(start + STRETCH)].as_flattened();
            for first in (0..count).step_by(ROWS) {
                let rows = std::array::from_fn(|row| {
                    &left[(first + row).min(count - 1) * depth + start..]
                });
                let places = std::array::from_fn(|row| (first + row) * WIDTH);
                Product { start: Start::Totals, totals: held, places, rows, panel }.add::<WIDTH>();
            }
        }
    }
    for (row, totals) in totals.chunks_mut(columns).enumerate() {
        for (totals, held) in totals.chunks_mut(WIDTH).zip(held.chunks(band)) {
            totals.copy_from_slice(&held[row * WIDTH..][..totals.len()]);
        }
    }
    Ok(())
}
