//! Row-major arrays of one type, which is all that the accumulating kernels have to handle.

use std::ops::{Deref, Range};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::convert::convert;
use super::number::Number;
use super::simd::{self, Streamer};
use super::tile::Stage;
use super::{Input, Job, Output, PARALLEL_WORK, Watch, elementwise, threads};
use crate::element::Element;
use crate::memory::Block;
use crate::{DType, Fault, Layout, Written};

pub(super) enum Dense<'a, T> {
    Borrowed(&'a [T]),
    Owned(Block<T>),
}

impl<T: Pod> Deref for Dense<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Borrowed(values) => values,
            Self::Owned(values) => values,
        }
    }
}

/// The input's elements in row-major order, borrowed if they already lie so.
pub(super) fn read<'a, T: Element>(input: Input<'a>, watch: Watch) -> Result<Dense<'a, T>, Fault> {
    read_view(input, input.layout, watch)
}

/// As [`read`], through another layout.
pub(super) fn read_view<'a, T: Element>(
    input: Input<'a>,
    layout: &Layout,
    watch: Watch,
) -> Result<Dense<'a, T>, Fault> {
    read_as(T::DTYPE, input, layout, watch)
}

/// `T` is that dtype's type, or bytes.
fn read_as<'a, T: Pod>(
    dtype: DType,
    input: Input<'a>,
    layout: &Layout,
    watch: Watch,
) -> Result<Dense<'a, T>, Fault> {
    let (start, len) = (layout.offset, layout.numel());
    match input.bytes {
        _ if len == 0 => Ok(Dense::Borrowed(&[])),
        Some(bytes) if input.dtype == dtype && layout.is_contiguous() => {
            Ok(Dense::Borrowed(cast_slice(&bytes[start * dtype.size()..][..len * dtype.size()])))
        }
        _ => copied(dtype, Input { layout, ..input }, watch).map(Dense::Owned),
    }
}

fn copied<T: Pod>(dtype: DType, input: Input, watch: Watch) -> Result<Block<T>, Fault> {
    let mut values =
        Block::unspecified(input.layout.numel().saturating_mul(dtype.size() / size_of::<T>()))?;
    let layout = &Layout::contiguous(&input.layout.shape);
    let output = Output { bytes: cast_slice_mut(&mut values), dtype, layout };
    elementwise::copy(Job { inputs: &[input], output, watch: watch.unscreened() })?;
    Ok(values)
}

/// As [`read`], for a factor of a product.
pub(super) fn read_factor<'a, N: Number>(
    input: Input<'a>,
    tf32: bool,
    watch: Watch,
) -> Result<Dense<'a, N>, Fault> {
    if !tf32 || input.layout.numel() == 0 {
        return read(input, watch);
    }
    let mut values = copied::<N>(N::DTYPE, input, watch)?;
    values.iter_mut().for_each(|value| *value = value.to_tf32());
    Ok(Dense::Owned(values))
}

/// Elements that lie side by side, and are converted only as they are read.
pub(super) struct Sequence<'a> {
    pub dtype: DType,
    pub bytes: Dense<'a, u8>,
}

impl<'a> Sequence<'a> {
    /// In row-major order.
    pub(super) fn of(input: Input<'a>, watch: Watch) -> Result<Self, Fault> {
        Ok(Self { dtype: input.dtype, bytes: read_as(input.dtype, input, input.layout, watch)? })
    }

    pub(super) fn load<T: Element>(&self, start: usize, values: &mut [T]) {
        let size = self.dtype.size();
        let bytes = &self.bytes[start * size..][..values.len() * size];
        convert((self.dtype, bytes), (T::DTYPE, cast_slice_mut(values)));
    }

    /// `range` may lie beyond the end.
    #[inline]
    pub(super) fn prefetch(&self, range: Range<usize>) {
        let size = self.dtype.size();
        simd::prefetch(self.bytes.get(range.start * size..range.end * size).unwrap_or_default());
    }

    /// Shows `range` in pieces. The length of each but the last is a multiple of 1024.
    #[inline(always)]
    pub(super) fn each_piece<T: Element>(&self, range: Range<usize>, mut visit: impl FnMut(&[T])) {
        const PIECE: usize = 1024;
        if self.dtype == T::DTYPE {
            return visit(&cast_slice(&self.bytes)[range]);
        }
        let mut room = [T::zeroed(); PIECE];
        for start in range.clone().step_by(PIECE) {
            let piece = &mut room[..PIECE.min(range.end - start)];
            self.load(start, piece);
            visit(piece);
        }
    }
}

/// Sets the elements of one row, given its number.
pub(super) type FillRow<'a, T, R = ()> = dyn Fn(usize, &mut [T]) -> Result<R, Fault> + Sync + 'a;

/// Fills each row of `values`, on several threads if `cost` steps per element make that pay.
pub(super) fn each_row<T: Send>(
    values: &mut [T],
    (row_len, cost): (usize, usize),
    watch: Watch,
    fill: &FillRow<T>,
) -> Result<(), Fault> {
    let (rows, is_long) =
        (rows_per_batch(row_len, cost), values.len().saturating_mul(cost) >= 4 * PARALLEL_WORK);
    in_batches(values, rows * row_len, is_long, watch, &|batch, values| {
        (batch * rows..)
            .zip(values.chunks_mut(row_len))
            .try_for_each(|(number, row)| fill(number, row))
    })
}

/// Works out `len` results in rows, for a kernel that makes several outputs of them.
pub(super) fn staged<T: Pod + Send>(
    len: usize,
    rows: (usize, usize),
    watch: Watch,
    fill: &FillRow<T>,
) -> Result<Block<T>, Fault> {
    let mut results = Block::unspecified(len)?;
    each_row(&mut results, rows, watch, fill)?;
    Ok(results)
}

/// Sets the `nth` element of the output to `element(nth)`, which must be cheap.
pub(super) fn write_each<T: Element>(
    job: Job,
    element: impl Fn(usize) -> T + Sync,
) -> Result<(), Fault> {
    const ROW: usize = 256;
    write_rows(job, (ROW, 1), &|number, row| {
        for (nth, slot) in (number * ROW..).zip(row) {
            *slot = element(nth);
        }
        Ok(())
    })
}

fn in_batches<T: Send>(
    values: &mut [T],
    len: usize,
    is_long: bool,
    watch: Watch,
    fill: &FillRow<T>,
) -> Result<(), Fault> {
    let fill = |(number, batch)| {
        watch.poll();
        fill(number, batch)
    };
    if is_long && values.len() > len {
        threads::shared(|| values.par_chunks_mut(len).enumerate().panic_fuse().try_for_each(fill))
    } else {
        values.chunks_mut(len).enumerate().try_for_each(fill)
    }
}

/// As many as keep a thread busy, and stay in its cache.
fn rows_per_batch(row_len: usize, cost: usize) -> usize {
    (2048 / row_len.saturating_mul(cost).max(1)).max(1)
}

/// Lets `fill` set every element of the output, in row-major order. The last row may be shorter.
pub(super) fn write_rows<T: Element>(
    job: Job,
    rows: (usize, usize),
    fill: &FillRow<T>,
) -> Result<(), Fault> {
    write_screened_rows(job, rows, &|number, row| fill(number, row).map(|()| Written::Unknown))
}

/// As [`write_rows`], for a `fill` that may see for itself that a row is finite.
pub(super) fn write_screened_rows<T: Element>(
    Job { output, watch, .. }: Job,
    (row_len, cost): (usize, usize),
    fill: &FillRow<T, Written>,
) -> Result<(), Fault> {
    let (dtype, layout, size) = (output.dtype, output.layout, output.dtype.size());
    if !layout.is_contiguous() {
        let (mut values, packed) =
            (Block::<T>::unspecified(layout.numel())?, &Layout::contiguous(&layout.shape));
        let staged = Output { bytes: cast_slice_mut(&mut values), dtype: T::DTYPE, layout: packed };
        write_screened_rows(Job { inputs: &[], output: staged, watch }, (row_len, cost), fill)?;
        let input = Input { bytes: Some(cast_slice(&values)), dtype: T::DTYPE, layout: packed };
        return elementwise::copy(Job { inputs: &[input], output, watch });
    }
    let rows = rows_per_batch(row_len, cost);
    let (bytes, batch_len) =
        (&mut output.bytes[layout.offset * size..][..layout.numel() * size], rows * row_len * size);
    let fill_batch = |batch: usize, bytes: &mut [u8], stage: &mut Stage| -> Result<(), Fault> {
        let fill_all = |values: &mut [T]| -> Result<Written, Fault> {
            let mut rows = (batch * rows..).zip(values.chunks_mut(row_len));
            rows.try_fold(Written::Finite, |worst, (number, row)| Ok(worst.max(fill(number, row)?)))
        };
        let written = if dtype == T::DTYPE {
            fill_all(cast_slice_mut(bytes))?
        } else {
            let values = stage.room(bytes.len() / size * size_of::<T>())?;
            fill_all(cast_slice_mut(values))?;
            convert((T::DTYPE, values), (dtype, bytes)).max(Written::Finite)
        };
        watch.screen(written, dtype, bytes);
        Ok(())
    };

    // Cheap batches go in groups, which share their stages.
    let (streams, group) = (
        Streamer::pays_for(bytes.len()) && batch_len <= 1 << 16,
        if (rows * row_len).saturating_mul(cost) <= 1 << 13 { 16 } else { 1 },
    );
    let is_long = layout.numel().saturating_mul(cost) >= 4 * PARALLEL_WORK;
    in_batches(bytes, group * batch_len, is_long, watch, &|number, bytes| {
        let (streamer, [mut wide, mut staged]) =
            (streams.then(Streamer::new), <[Stage; 2]>::default());
        for (batch, bytes) in (number * group..).zip(bytes.chunks_mut(batch_len)) {
            let Some(streamer) = &streamer else {
                fill_batch(batch, bytes, &mut wide)?;
                continue;
            };
            fill_batch(batch, staged.room(bytes.len())?, &mut wide)?;
            streamer.copy(staged.room(bytes.len())?, bytes);
        }
        Ok(())
    })
}

/// The size of the last dim; 1 if there is none.
pub(super) fn row_len(layout: &Layout) -> usize {
    layout.shape.last().copied().unwrap_or(1)
}
