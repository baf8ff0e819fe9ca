//! Batched matrix products. Each element is summed from left to right.

use std::array::from_fn;

use super::number::Number;
use super::panels::{Panels, Product, ROWS, Start, WIDE};
use super::simd::vectorized;
use super::{Input, Job, Watch, dense};
use crate::Fault;

/// The rows and the depth that are worked on together, so that they stay in the cache.
const BAND: usize = 16 * ROWS;
const STRETCH: usize = 256;

pub(super) fn matmul<N: Number>(tf32: bool, job: Job) -> Result<(), Fault> {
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
    let panels = is_wide.then(|| Panels::new(&right, [depth, columns], watch)).transpose()?;

    dense::write_rows(job, (BAND * columns, depth.div_ceil(8)), &|band, results: &mut [N]| {
        let (mut row, mut rest) = (band * BAND, &mut *results);
        while !rest.is_empty() {
            let count = (rows - row % rows).min(rest.len() / columns);
            let (totals, factors);
            (totals, rest) = rest.split_at_mut(count * columns);
            factors = &left[row * depth..][..count * depth];
            match &panels {
                Some(panels) => by_panels(totals, factors, (panels, row / rows), depth, watch),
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

fn by_panels<N: Number>(
    totals: &mut [N],
    left: &[N],
    (panels, matrix): (&Panels<N>, usize),
    depth: usize,
    watch: Watch,
) {
    let count = left.len() / depth;
    let (columns, width) = (totals.len() / count, panels.width);
    for start in (0..depth).step_by(STRETCH) {
        for (column, panel) in panels.of(matrix) {
            watch.poll();
            let panel = panel.rows(start..depth.min(start + STRETCH));
            let from = if start == 0 { Start::Afresh } else { Start::Totals };
            for first in (0..count).step_by(ROWS) {
                // Too few rows are filled up with the last, which then gets its totals again.
                let numbers: [usize; ROWS] = from_fn(|row| (first + row).min(count - 1));
                let rows = from_fn(|row| &left[numbers[row] * depth + start..]);
                let places = from_fn(|row| numbers[row] * columns + column);
                let mut product = Product { start: from, totals, places, rows, panel };
                if column + width <= columns {
                    product.add();
                } else {
                    add_in_part(&mut product, columns - column);
                }
            }
        }
    }
}

/// For a panel of which only the first `len` columns have totals.
fn add_in_part<N: Number>(product: &mut Product<N>, len: usize) {
    let mut held = [[N::zeroed(); WIDE]; ROWS];
    for (held, place) in held.iter_mut().zip(product.places) {
        held[..len].copy_from_slice(&product.totals[place..][..len]);
    }
    Product { totals: held.as_flattened_mut(), places: from_fn(|row| row * WIDE), ..*product }
        .add();
    for (held, place) in held.iter().zip(product.places) {
        product.totals[place..][..len].copy_from_slice(&held[..len]);
    }
}
