//! A few rows of an array, and moving them between layouts.

use std::cell::RefCell;
use std::ops::Range;

use super::simd::{self, Streamer};
use crate::Fault;
use crate::memory::Block;

/// The bytes of a tile: few enough for several to stay in the second-level cache.
pub(super) const TILE_BYTES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub len: usize,
    pub rows: usize,
}

/// Where the elements of a tile lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Grid {
    pub start: usize,
    pub step: usize,
    pub row_step: usize,
}

impl Grid {
    fn at(self, row: usize, column: usize) -> usize {
        self.start + row * self.row_step + column * self.step
    }
}

impl Tile {
    pub(super) fn numel(self) -> usize {
        self.len * self.rows
    }

    pub(super) fn packed(self) -> Grid {
        Grid { start: 0, step: 1, row_step: self.len }
    }

    /// The bytes of its elements of `size`, if they lie side by side in `grid`.
    pub(super) fn span(self, grid: Grid, size: usize) -> Option<Range<usize>> {
        let is_packed =
            (grid.step == 1 || self.len == 1) && (grid.row_step == self.len || self.rows == 1);
        is_packed.then(|| grid.start * size..(grid.start + self.numel()) * size)
    }

    pub(super) fn copy(self, size: usize, from: (&[u8], Grid), to: (&mut [u8], Grid)) {
        match size {
            1 => self.copy_as::<1>(from, to),
            2 => self.copy_as::<2>(from, to),
            4 if from.1.step > 1 && from.1.row_step == 1 && to.1.step == 1 => {
                self.transpose(from, to)
            }
            4 => self.copy_as::<4>(from, to),
            8 => self.copy_as::<8>(from, to),
            _ => self.copy_as::<16>(from, to),
        }
    }

    /// Copies packed elements to their places.
    pub(super) fn store(
        self,
        size: usize,
        packed: &[u8],
        (target, to): (&mut [u8], Grid),
        streamer: Option<&Streamer>,
    ) {
        match (streamer, self.span(to, size)) {
            (Some(streamer), Some(span)) => streamer.copy(packed, &mut target[span]),
            (Some(streamer), None) if to.step == 1 && self.len * size >= 256 => {
                for (row, values) in packed.chunks(self.len * size).enumerate() {
                    streamer.copy(
                        values,
                        &mut target[(to.start + row * to.row_step) * size..][..values.len()],
                    );
                }
            }
            _ => self.copy(size, (packed, self.packed()), (target, to)),
        }
    }

    /// Copies 4-byte elements whose columns lie side by side to rows that do, in squares.
    fn transpose(self, (source, from): (&[u8], Grid), (target, to): (&mut [u8], Grid)) {
        let words = &source.as_chunks().0[from.start..];
        let slots = &mut target.as_chunks_mut().0[to.start..];
        let Self { len, rows } = simd::transpose(self, (words, from.step), (slots, to.row_step));
        let right = (Self { len: self.len - len, rows }, (0, len));
        let bottom = (Self { len: self.len, rows: self.rows - rows }, (rows, 0));
        for (rim, (row, column)) in [right, bottom] {
            if rim.numel() > 0 {
                let corner = |grid: Grid| Grid { start: grid.at(row, column), ..grid };
                rim.copy_as::<4>((source, corner(from)), (target, corner(to)));
            }
        }
    }

    fn copy_as<const SIZE: usize>(
        self,
        (source, from): (&[u8], Grid),
        (target, to): (&mut [u8], Grid),
    ) {
        let (source, target) = (source.as_chunks::<SIZE>().0, target.as_chunks_mut::<SIZE>().0);
        for row in 0..self.rows {
            let source = &source[from.start + row * from.row_step..];
            let target = &mut target[to.start + row * to.row_step..];
            match (from.step, to.step) {
                (1, 1) => target[..self.len].copy_from_slice(&source[..self.len]),
                (0, 1) => {
                    let (row, value) = (&mut target[..self.len], source[0]);
                    simd::vectorized(
                        #[inline(always)]
                        move || row.fill(value),
                    );
                }
                (step, 1) => {
                    for (nth, slot) in target[..self.len].iter_mut().enumerate() {
                        *slot = source[nth * step];
                    }
                }
                _ => (0..self.len).for_each(|nth| target[nth * to.step] = source[nth * from.step]),
            }
        }
    }
}

/// Room for elements on their way, which grows as it is needed.
#[derive(Default)]
pub(super) struct Stage(Option<Block<u8>>);

thread_local! {
    /// The blocks of this thread's last stages. A new one would have to be zeroed.
    static SPARE: RefCell<Vec<Block<u8>>> = const { RefCell::new(Vec::new()) };
}

impl Stage {
    /// What it held stays, unless it has to grow.
    pub(super) fn room(&mut self, bytes: usize) -> Result<&mut [u8], Fault> {
        let block = self.0.take().or_else(|| SPARE.with_borrow_mut(Vec::pop));
        let block = block.filter(|block| block.len() >= bytes);
        Ok(&mut self.0.insert(block.map_or_else(|| Block::unspecified(bytes), Ok)?)[..bytes])
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if let Some(block) = self.0.take().filter(|block| block.len() <= TILE_BYTES) {
            SPARE.with_borrow_mut(|spare| spare.push(block));
        }
    }
}
