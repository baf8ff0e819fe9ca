//! Transposing 4-byte elements, a square at a time.

use std::array::from_fn;

use super::Capability;
use crate::cpu::tile::Tile;

type Word = [u8; 4];

/// Copies a tile whose columns lie side by side to rows that do. Each slice starts at its corner,
/// and comes with the distance between those columns or rows. Gives the part that was copied.
pub(in crate::cpu) fn transpose(
    tile: Tile,
    source: (&[Word], usize),
    target: (&mut [Word], usize),
) -> Tile {
    match Capability::in_use() {
        // SAFETY: the processor has the feature.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx512 if tile.len.min(tile.rows) >= 16 => unsafe {
            x86::by_16(tile, source, target)
        },
        // SAFETY: every x86-64 has the feature.
        #[cfg(target_arch = "x86_64")]
        _ => unsafe { x86::by_4(tile, source, target) },
        #[cfg(not(target_arch = "x86_64"))]
        _ => in_squares::<4>(tile, source, target, |square| {
            from_fn(|row| square.map(|column| column[row]))
        }),
    }
}

#[inline(always)]
fn in_squares<const SIDE: usize>(
    tile: Tile,
    (source, step): (&[Word], usize),
    (target, row_step): (&mut [Word], usize),
    transposed: impl Fn([[Word; SIDE]; SIDE]) -> [[Word; SIDE]; SIDE],
) -> Tile {
    let (len, rows) = (tile.len - tile.len % SIDE, tile.rows - tile.rows % SIDE);
    for column in (0..len).step_by(SIDE) {
        let columns: [&[[Word; SIDE]]; SIDE] =
            from_fn(|nth| source[(column + nth) * step..][..rows].as_chunks().0);
        for nth in 0..rows / SIDE {
            let mut square = [[[0; 4]; SIDE]; SIDE];
            for (line, column) in square.iter_mut().zip(&columns) {
                *line = column[nth];
            }
            for (row, line) in (nth * SIDE..).zip(&transposed(square)) {
                target[row * row_step + column..][..SIDE].copy_from_slice(line);
            }
        }
    }
    Tile { len, rows }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Tile, Word, from_fn, in_squares};

    #[target_feature(enable = "sse")]
    pub(super) fn by_4(tile: Tile, source: (&[Word], usize), target: (&mut [Word], usize)) -> Tile {
        in_squares::<4>(tile, source, target, |square| {
            let [mut a, mut b, mut c, mut d] = cast(square);
            _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
            cast([a, b, c, d])
        })
    }

    /// Interleaving the upper half of the lines with the lower one transposes them in four rounds.
    #[target_feature(enable = "avx512f")]
    pub(super) fn by_16(
        tile: Tile,
        source: (&[Word], usize),
        target: (&mut [Word], usize),
    ) -> Tile {
        let zip = |first: usize| from_fn(|lane| (first + lane / 2 + lane % 2 * 16) as u32);
        let halves = [0, 8].map(zip).map(cast::<[u32; 16], __m512i>);
        in_squares::<16>(tile, source, target, |square| {
            let mut lines: [__m512i; 16] = cast(square);
            for _ in 0..4 {
                let before = lines;
                for (nth, line) in lines.iter_mut().enumerate() {
                    let (upper, lower) = (before[nth / 2], before[nth / 2 + 8]);
                    *line = _mm512_permutex2var_epi32(upper, halves[nth % 2], lower);
                }
            }
            cast(lines)
        })
    }
}
