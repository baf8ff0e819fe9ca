//! The inner loop of matrix products and convolutions: a few rows times a panel of a few columns.
//!
//! Each total takes its products from left to right, by fused multiply-adds. So the result is
//! that of the plain loop, whatever the processor, the layout or the number of threads. A BLAS
//! promises none of that.

use std::ops::Range;

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::number::Number;
use super::{Watch, dense, simd};
use crate::Fault;
use crate::memory::Block;

/// With a panel of the right width, their totals fill three quarters of the registers.
pub(super) const ROWS: usize = 6;
/// The width of a panel for which there are no vector instructions of our own.
pub(super) const NARROW: usize = 8;
/// The greatest width of a panel.
pub(super) const WIDE: usize = 64;

/// Matrices that are cut into panels of `width` columns, each in one piece.
pub(super) struct Panels<N> {
    values: Block<N>,
    pub width: usize,
    depth: usize,
    per_matrix: usize,
}

/// A few columns of a matrix, row by row.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a, N> {
    values: &'a [N],
    pub width: usize,
}

impl<N: Number> Panels<N> {
    /// Of row-major matrices that are not empty. The last panel of each is padded with zeros.
    pub(super) fn new(
        matrices: &[N],
        [depth, columns]: [usize; 2],
        watch: Watch,
    ) -> Result<Self, Fault> {
        let width = simd::panel_width::<N>(columns);
        let per_matrix = columns.div_ceil(width);
        let mut values =
            Block::unspecified((matrices.len() / columns).saturating_mul(per_matrix * width))?;
        dense::each_row(&mut values, (depth * width, 1), watch, &|number, panel| {
            let first = number % per_matrix * width;
            let rows = matrices[number / per_matrix * depth * columns..].chunks(columns);
            for (line, row) in panel.chunks_mut(width).zip(rows) {
                let (line, padding) = line.split_at_mut(width.min(columns - first));
                line.copy_from_slice(&row[first..][..line.len()]);
                padding.fill(N::zeroed());
            }
            Ok(())
        })?;
        Ok(Self { values, width, depth, per_matrix })
    }

    /// Each with the number of its first column.
    pub(super) fn of(&self, matrix: usize) -> impl Iterator<Item = (usize, Panel<'_, N>)> {
        let (width, len) = (self.width, self.depth * self.width);
        (0..self.per_matrix).map(move |nth| {
            let values = &self.values[(matrix * self.per_matrix + nth) * len..][..len];
            (nth * width, Panel { values, width })
        })
    }
}

impl<N> Panel<'_, N> {
    pub(super) fn rows(self, rows: Range<usize>) -> Self {
        Self { values: &self.values[rows.start * self.width..rows.end * self.width], ..self }
    }
}

/// Where the sums of products start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// At the totals, which they replace.
    Totals,
    /// At zero. They are then added to the totals.
    Zero,
    /// At zero, and they replace the totals.
    Afresh,
}

/// A few rows times a panel, to be added to as many lines of totals.
pub(super) struct Product<'a, N> {
    pub start: Start,
    pub totals: &'a mut [N],
    /// Where each row's totals begin.
    pub places: [usize; ROWS],
    /// They may be longer than the panel is deep.
    pub rows: [&'a [N]; ROWS],
    pub panel: Panel<'a, N>,
}

impl<N: Number> Product<'_, N> {
    /// It is not moved, since copying it would wait for the stores of the last product.
    #[inline(always)]
    pub(super) fn add(&mut self) {
        if !simd::add_product(self) {
            self.add_by::<N, NARROW>(N::add_product, N::add);
        }
    }

    /// Given the arithmetic on a `Vector`, of which a row of the panel has `COUNT`.
    #[inline(always)]
    pub(super) fn add_by<Vector: Pod, const COUNT: usize>(
        &mut self,
        add_product: impl Fn(Vector, N, Vector) -> Vector,
        add: impl Fn(Vector, Vector) -> Vector,
    ) {
        let Self { start, ref mut totals, ref places, rows: [a, b, c, d, e, f], panel } = *self;
        let width = size_of::<[Vector; COUNT]>() / size_of::<N>();
        assert_eq!(panel.width, width);
        let read =
            |values: &[N]| pod_read_unaligned::<[Vector; COUNT]>(cast_slice(&values[..width]));
        // Slices of a known length need no checks in the loop.
        let depth = panel.values.len() / width;
        let rows = [&a[..depth], &b[..depth], &c[..depth], &d[..depth], &e[..depth], &f[..depth]];

        let mut sums = [[Vector::zeroed(); COUNT]; ROWS];
        if start == Start::Totals {
            for (sums, &place) in sums.iter_mut().zip(places) {
                *sums = read(&totals[place..]);
            }
        }
        for (at, line) in (0..depth).zip(panel.values.chunks_exact(width)) {
            let line = read(line);
            for (sums, row) in sums.iter_mut().zip(rows) {
                for (sum, vector) in sums.iter_mut().zip(line) {
                    *sum = add_product(*sum, row[at], vector);
                }
            }
        }
        for (mut sums, &place) in sums.into_iter().zip(places) {
            if start == Start::Zero {
                for (sum, total) in sums.iter_mut().zip(read(&totals[place..])) {
                    *sum = add(total, *sum);
                }
            }
            cast_slice_mut(&mut totals[place..][..width]).copy_from_slice(bytes_of(&sums));
        }
    }
}
