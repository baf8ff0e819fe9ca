//! The inner loop of matrix products and convolutions: a few rows times a panel of a few columns.
//!
//! Each total takes its products from left to right, by fused multiply-adds. So the result is
//! that of the plain loop, whatever the processor, the layout or the number of threads. A BLAS
//! promises none of that.

use std::array::from_fn;

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::number::Number;
use super::{Watch, dense, simd};
use crate::Fault;
use crate::memory::Block;

/// With two vectors of columns, their totals fill twelve of sixteen registers.
pub(super) const ROWS: usize = 6;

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
        .unwrap_or_else(|| from_fn(|at| values.get(at).copied().unwrap_or(N::zeroed())))
}

/// Where the sums of products start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// At the totals, which they replace.
    Totals,
    /// At zero. They are then added to the totals.
    Zero,
}

/// A few rows times a panel, to be added to as many lines of totals.
pub(super) struct Product<'a, N> {
    pub start: Start,
    pub totals: &'a mut [N],
    /// Where each row's totals begin.
    pub places: [usize; ROWS],
    /// They may be longer than the panel is deep.
    pub rows: [&'a [N]; ROWS],
    pub panel: &'a [N],
}

impl<'a, N: Number> Product<'a, N> {
    /// `WIDTH` is that of the panel: 16 for `f32`, and 8 for `f64`.
    #[inline]
    pub(super) fn add<const WIDTH: usize>(self) {
        let Some(product) = simd::add_product(self) else { return };
        product.add_by::<[N; WIDTH]>(
            |totals, factor, line| from_fn(|at| totals[at].add_product(factor, line[at])),
            |totals, sums| from_fn(|at| totals[at].add(sums[at])),
        );
    }

    /// Given the arithmetic on a `Line`, which holds as many numbers as the panel is wide.
    #[inline(always)]
    pub(super) fn add_by<Line: Pod>(
        self,
        add_product: impl Fn(Line, N, Line) -> Line,
        add: impl Fn(Line, Line) -> Line,
    ) {
        let Self { start, totals, places, rows: [a, b, c, d, e, f], panel } = self;
        let width = size_of::<Line>() / size_of::<N>();
        let read = |values: &[N]| pod_read_unaligned::<Line>(cast_slice(&values[..width]));
        // Slices of a known length need no checks in the loop.
        let depth = panel.len() / width;
        let rows = [&a[..depth], &b[..depth], &c[..depth], &d[..depth], &e[..depth], &f[..depth]];

        let mut sums = [Line::zeroed(); ROWS];
        if start == Start::Totals {
            for (sum, place) in sums.iter_mut().zip(places) {
                *sum = read(&totals[place..]);
            }
        }
        for (at, line) in (0..depth).zip(panel.chunks_exact(width)) {
            let line = read(line);
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = add_product(*sum, row[at], line);
            }
        }
        for (sum, place) in sums.into_iter().zip(places) {
            let total = if start == Start::Zero { add(read(&totals[place..]), sum) } else { sum };
            cast_slice_mut(&mut totals[place..][..width]).copy_from_slice(bytes_of(&total));
        }
    }

    /// The same, once `N` is known to be `M`.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn cast<M: Number>(self) -> Product<'a, M> {
        let Self { start, totals, places, rows, panel } = self;
        let (totals, rows, panel) =
            (cast_slice_mut(totals), rows.map(cast_slice), cast_slice(panel));
        Product { start, totals, places, rows, panel }
    }
}
