//! The inner loop of matrix products and convolutions: a few rows times a panel of a few columns.
//!
//! Each total takes its products from left to right, by fused multiply-adds. So the result is
//! that of the plain loop, whatever the processor, the layout or the number of threads. A BLAS
//! promises none of that.

use super::number::Number;
use super::simd::vectorized;
use super::{Watch, dense};
use crate::Fault;
use crate::memory::Block;

/// With two vectors of columns, their totals fill twelve of sixteen registers.
pub(super) const ROWS: usize = 6;

type Totals<N, const WIDTH: usize> = [[N; WIDTH]; ROWS];

/// Matrices that are cut into panels of `WIDTH` columns, each in one piece.
pub(super) struct Panels<N, const WIDTH: usize> {
    values: Block<N>,
    depth: usize,
    per_matrix: usize,
}

impl<N: Number, const WIDTH: usize> Panels<N, WIDTH> {
    /// Of row-major matrices that are not empty.
    pub(super) fn new(
        matrices: &[N],
        [depth, columns]: [usize; 2],
        watch: Watch,
    ) -> Result<Self, Fault> {
        let per_matrix = columns.div_ceil(WIDTH);
        let mut values =
            Block::unspecified((matrices.len() / columns).saturating_mul(per_matrix * WIDTH))?;
        dense::each_row(&mut values, (depth * WIDTH, 1), watch, &|number, panel| {
            let first = number % per_matrix * WIDTH;
            let rows = matrices[number / per_matrix * depth * columns..].chunks(columns);
            for (line, row) in panel.as_chunks_mut::<WIDTH>().0.iter_mut().zip(rows) {
                *line = padded(&row[first..]);
            }
            Ok(())
        })?;
        Ok(Self { values, depth, per_matrix })
    }

    /// Each with the number of its first column.
    pub(super) fn of(&self, matrix: usize) -> impl Iterator<Item = (usize, &[[N; WIDTH]])> {
        let panels = self.values.as_chunks().0.chunks(self.depth).skip(matrix * self.per_matrix);
        (0..).step_by(WIDTH).zip(panels.take(self.per_matrix))
    }
}

/// The first values, and zeros if there are too few.
#[inline(always)]
fn padded<N: Number, const WIDTH: usize>(values: &[N]) -> [N; WIDTH] {
    values
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| values.get(at).copied().unwrap_or(N::zeroed())))
}

/// Goes on with `totals`, which lie at these starts.
pub(super) fn resume<N: Number, const WIDTH: usize>(
    (totals, starts): (&mut [N], [usize; ROWS]),
    rows: [&[N]; ROWS],
    panel: &[[N; WIDTH]],
) {
    vectorized(
        #[inline(always)]
        || {
            let mut held = [[N::zeroed(); WIDTH]; ROWS];
            for (held, start) in held.iter_mut().zip(starts) {
                held.copy_from_slice(&totals[start..][..WIDTH]);
            }
            for (held, start) in multiply(held, rows, panel).iter().zip(starts) {
                totals[start..][..WIDTH].copy_from_slice(held);
            }
        },
    );
}

/// Adds up the products from zero, and then adds those sums to `totals`.
pub(super) fn add_sums<N: Number, const WIDTH: usize>(
    (totals, starts): (&mut [N], [usize; ROWS]),
    rows: [&[N]; ROWS],
    panel: &[[N; WIDTH]],
) {
    vectorized(
        #[inline(always)]
        || {
            for (sums, start) in
                multiply([[N::zeroed(); WIDTH]; ROWS], rows, panel).iter().zip(starts)
            {
                for (total, &sum) in totals[start..][..WIDTH].iter_mut().zip(sums) {
                    *total = total.add(sum);
                }
            }
        },
    );
}

/// `totals` with the products added. Only the beginning of each row is read.
#[inline(always)]
fn multiply<N: Number, const WIDTH: usize>(
    mut totals: Totals<N, WIDTH>,
    rows: [&[N]; ROWS],
    panel: &[[N; WIDTH]],
) -> Totals<N, WIDTH> {
    let ([a, b, c, d, e, f], len) = (rows, panel.len());
    let rows = [&a[..len], &b[..len], &c[..len], &d[..len], &e[..len], &f[..len]];
    for (at, line) in panel.iter().enumerate() {
        for (totals, row) in totals.iter_mut().zip(rows) {
            for (total, &value) in totals.iter_mut().zip(line) {
                *total = total.add_product(row[at], value);
            }
        }
    }
    totals
}
