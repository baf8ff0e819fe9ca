//! Batched matrix products. Each element is summed from left to right.

use super::number::Number;
use super::panels::{self, Panels, ROWS};
use super::{Input, Job, Watch, dense};
use crate::Fault;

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
        results.fill(N::zeroed());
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
    for (totals, factors) in totals.chunks_mut(columns).zip(left.chunks(depth.max(1))) {
        if let [only] = totals {
            *only = watch
                .pieces(factors)
                .flatten()
                .zip(right)
                .fold(*only, |total, (&a, &b)| total.add(a.mul(b)));
            continue;
        }
        for (&factor, line) in factors.iter().zip(right.chunks(columns)) {
            watch.poll();
            totals
                .iter_mut()
                .zip(line)
                .for_each(|(total, &value)| *total = total.add(factor.mul(value)));
        }
    }
}

fn by_panels<N: Number, const WIDTH: usize>(
    totals: &mut [N],
    left: &[N],
    (panels, matrix): (&Panels<N, WIDTH>, usize),
    depth: usize,
    watch: Watch,
) {
    let columns = totals.len() / (left.len() / depth);
    for start in (0..depth).step_by(STRETCH) {
        for (column, panel) in panels.of(matrix) {
            watch.poll();
            let (panel, width) =
                (&panel[start..depth.min(start + STRETCH)], WIDTH.min(columns - column));
            for (totals, factors) in
                totals.chunks_mut(ROWS * columns).zip(left.chunks(ROWS * depth))
            {
                // A short group repeats its last row.
                let last = factors.len() / depth - 1;
                let rows = std::array::from_fn(|row| &factors[row.min(last) * depth + start..]);
                let mut held = std::array::from_fn(|row| {
                    panels::padded(&totals[row.min(last) * columns + column..])
                });
                panels::multiply(&mut held, rows, panel);
                for (row, held) in totals.chunks_mut(columns).zip(&held) {
                    match row[column..].first_chunk_mut() {
                        Some(whole) => *whole = *held,
                        None => row[column..].copy_from_slice(&held[..width]),
                    }
                }
            }
        }
    }
}
