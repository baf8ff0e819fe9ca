//! Looking at all elements of large arrays, for callers that compute no array.

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;

use super::convert::convert;
use super::tile::{Grid, Tile};
use super::walk::Walk;
use super::{Input, PARALLEL_WORK, threads};
use crate::DType;

const CHUNK: usize = 1 << 14;

/// What `look` makes of each chunk of some arrays of one shape, in row-major order. It gets the
/// number of the chunk's first element, and the bytes of each array's elements.
pub fn in_chunks<R: Send>(inputs: &[Input], look: impl Fn(usize, &[&[u8]]) -> R + Sync) -> Vec<R> {
    let count = inputs[0].layout.numel();
    let of_chunk = |nth: usize| {
        let range = nth * CHUNK..count.min((nth + 1) * CHUNK);
        let mut copies: SmallVec<[Vec<u64>; 4]> = inputs.iter().map(|_| Vec::new()).collect();
        let runs = inputs
            .iter()
            .zip(&mut copies)
            .map(|(input, copy)| neighbours(input, range.clone(), copy));
        look(range.start, &runs.collect::<SmallVec<[_; 4]>>())
    };
    let chunks = 0..count.div_ceil(CHUNK);
    if count < 4 * PARALLEL_WORK {
        chunks.map(of_chunk).collect()
    } else {
        threads::map(chunks, of_chunk)
    }
}

/// The real parts of a chunk's elements.
pub fn as_floats(dtype: DType, bytes: &[u8]) -> Vec<f64> {
    let mut floats = vec![0.0; bytes.len() / dtype.size()];
    convert((dtype, bytes), (DType::Float64, cast_slice_mut(&mut floats)));
    floats
}

/// The elements in `range`: where they are if they lie side by side, and otherwise in `copy`.
pub(super) fn neighbours<'a>(
    input: &Input<'a>,
    range: std::ops::Range<usize>,
    copy: &'a mut Vec<u64>,
) -> &'a [u8] {
    let (bytes, size) = (input.bytes.unwrap_or_default(), input.dtype.size());
    if input.layout.is_contiguous() {
        return &bytes[(input.layout.offset + range.start) * size..][..range.len() * size];
    }
    copy.resize((range.len() * size).div_ceil(8), 0);
    let (walk, mut start) = (Walk::row_major(&[input.layout]), 0);
    walk.each_run(range, |starts, len| {
        let (tile, from) =
            (Tile { len, rows: 1 }, Grid { start: starts[0], step: walk.steps()[0], row_step: 0 });
        tile.copy(size, (bytes, from), (cast_slice_mut(copy), Grid { start, ..tile.packed() }));
        start += len;
    });
    &cast_slice(copy)[..start * size]
}
