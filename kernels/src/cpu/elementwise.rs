//! The loop behind copies and maps: tile by tile, load each input, compute, and store. An array
//! that already lies as the computation needs it is used where it is.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;

use super::convert::convert;
use super::simd::Streamer;
use super::tile::{Grid, Stage, TILE_BYTES, Tile};
use super::walk::Walk;
use super::{Input, Job, Output, PARALLEL_WORK, Watch, threads};
use crate::element::Element;
use crate::{DType, Fault, Layout, Written};

/// The length of a tile's rows if an input is transposed. Its cache lines then serve many rows.
const TRANSPOSED: usize = 128;

/// Gets the elements of each input, and sets as many results.
type Compute<'a> = dyn Fn(&[&[u8]], &mut [u8]) -> Result<Written, Fault> + Sync + 'a;

/// `compute` is given all inputs as `T`.
pub(super) fn map<T: Element>(
    job: Job,
    compute: impl Fn(&[&[T]], &mut [T]) -> Result<Written, Fault> + Sync,
) -> Result<(), Fault> {
    let on_bytes = |inputs: &[&[u8]], results: &mut [u8]| {
        let typed: [&[T]; 3] =
            std::array::from_fn(|nth| inputs.get(nth).map_or(&[][..], |it| cast_slice(it)));
        compute(&typed[..inputs.len()], cast_slice_mut(results))
    };
    run(job, T::DTYPE, Some(&on_bytes))
}

/// With the host's own conversions.
pub(super) fn copy(job: Job) -> Result<(), Fault> {
    let dtype = job.inputs[0].dtype;
    let watch = if dtype == job.output.dtype { job.watch.unscreened() } else { job.watch };
    run(Job { watch, ..job }, dtype, None)
}

fn run(
    Job { inputs, output, watch }: Job,
    work: DType,
    compute: Option<&Compute>,
) -> Result<(), Fault> {
    let most = TILE_BYTES / work.size().max(size_of::<f32>());
    if let Some(compute) = compute
        && let numel = output.layout.numel()
        && numel <= most
        && let Some(operands) = as_one_tile(inputs, &output, (work, numel))
    {
        let results = &mut output.bytes[span(output.layout, (work, numel))];
        let written = compute(&operands[..inputs.len()], results)?;
        watch.screen(written, work, results);
        return Ok(());
    }
    in_tiles(Job { inputs, output, watch }, (work, most), compute)
}

/// `most` is the number of elements in a tile.
#[inline(never)]
fn in_tiles(
    Job { inputs, output, watch }: Job,
    (work, most): (DType, usize),
    compute: Option<&Compute>,
) -> Result<(), Fault> {
    let layouts = [output.layout].into_iter().chain(inputs.iter().map(|input| input.layout));
    let walk =
        Walk::new(&layouts.collect::<SmallVec<[&Layout; 4]>>(), output.layout.dims_by_stride());
    let ((len, steps), (rows, row_steps)) = (walk.dim(0), walk.dim(1));

    // Where a write can change a later read, only one element at a time gives the answer of
    // a plain loop.
    let mut aliases = inputs.iter().filter(|input| input.bytes.is_none()).peekable();
    let (ascends, has_alias) = (walk.ascends(), aliases.peek().is_some());
    let is_independent = !has_alias || (ascends && aliases.all(|it| it.layout == output.layout));
    let is_transposed =
        ascends && steps.iter().zip(row_steps).any(|(step, next)| (1..*step).contains(next));
    let len = len.min(if is_transposed { TRANSPOSED.max(most / rows) } else { most });
    let largest = if is_independent {
        Tile { len, rows: rows.min(most / len) }
    } else {
        Tile { len: 1, rows: 1 }
    };
    let is_divisible = is_independent && ascends;
    let streams = is_divisible
        && !has_alias
        && Streamer::pays_for(output.layout.numel().saturating_mul(output.dtype.size()));
    let is_square = matches!(inputs, [a, b, ..] if a.is_same_array(b));
    let task = Task {
        inputs,
        dtypes: (work, output.dtype),
        compute,
        largest,
        is_divisible,
        streams,
        is_square,
        walk,
        watch,
    };
    task.divide(0..task.tiles(output.layout.numel()), output.bytes, 0)
}

/// The inputs' elements, if all arrays lie as the computation needs them. For small ones, planning a
/// walk would take longer than the work.
fn as_one_tile<'a>(
    inputs: &[Input<'a>],
    output: &Output,
    (work, numel): (DType, usize),
) -> Option<[&'a [u8]; 3]> {
    let is_ready = |dtype: DType, layout: &Layout| dtype == work && layout.is_contiguous();
    if !is_ready(output.dtype, output.layout) {
        return None;
    }
    let mut operands: [&[u8]; 3] = [&[]; 3];
    for (operand, input) in operands.iter_mut().zip(inputs) {
        *operand = &input.bytes.filter(|_| is_ready(input.dtype, input.layout))?
            [span(input.layout, (work, numel))];
    }
    Some(operands)
}

/// The bytes of a contiguous array.
fn span(layout: &Layout, (dtype, numel): (DType, usize)) -> Range<usize> {
    layout.offset * dtype.size()..(layout.offset + numel) * dtype.size()
}

struct Task<'a> {
    inputs: &'a [Input<'a>],
    /// That of the computation, and that of the output.
    dtypes: (DType, DType),
    compute: Option<&'a Compute<'a>>,
    walk: Walk,
    largest: Tile,
    /// Whether later elements lie later in the output, so that threads can each own a slice.
    is_divisible: bool,
    streams: bool,
    /// Whether the second input is the first again, as in `x * x`.
    is_square: bool,
    watch: Watch<'a>,
}

/// An input's tile, in the dtype of the computation.
#[derive(Default)]
struct Loaded {
    stage: Stage,
    /// Where it is from, and its length. A number, or a row that is repeated, is loaded once.
    from: Option<(Grid, usize, usize)>,
}

impl Task<'_> {
    /// How many tiles cover a row, and how many the rows of a plane.
    fn counts(&self) -> (usize, usize) {
        (
            self.walk.dim(0).0.div_ceil(self.largest.len),
            self.walk.dim(1).0.div_ceil(self.largest.rows),
        )
    }

    fn tiles(&self, numel: usize) -> usize {
        let (across, down) = self.counts();
        numel / (self.walk.dim(0).0 * self.walk.dim(1).0) * down * across
    }

    /// The `nth` tile, and where it starts in the output and in each input.
    fn tile(&self, nth: usize, (across, down): (usize, usize)) -> (Tile, crate::Dims) {
        let (width, height) = (self.walk.dim(0).0, self.walk.dim(1).0);
        let (column, row) =
            (nth % across * self.largest.len, nth / across % down * self.largest.rows);
        let tile = Tile {
            len: self.largest.len.min(width - column),
            rows: self.largest.rows.min(height - row),
        };
        (tile, self.walk.positions((nth / across / down * height + row) * width + column))
    }

    /// `bytes` is the output from position `base` on.
    fn divide(&self, tiles: Range<usize>, bytes: &mut [u8], base: usize) -> Result<(), Fault> {
        if !self.is_divisible || tiles.len() * self.largest.numel() < 4 * PARALLEL_WORK {
            return self.sweep(tiles, bytes, base);
        }
        // Tiles of several rows interleave with their neighbours.
        let together = if self.largest.rows == 1 { 1 } else { self.counts().0 };
        let middle = tiles.start + tiles.len() / 2 / together * together;
        if middle == tiles.start {
            return self.sweep(tiles, bytes, base);
        }
        let border = self.tile(middle, self.counts()).1[0];
        let (low, high) = bytes.split_at_mut((border - base) * self.dtypes.1.size());
        let (first, second) = threads::shared(|| {
            rayon::join(
                || self.divide(tiles.start..middle, low, base),
                || self.divide(middle..tiles.end, high, border),
            )
        });
        first.and(second)
    }

    fn sweep(&self, tiles: Range<usize>, bytes: &mut [u8], base: usize) -> Result<(), Fault> {
        let ((work, dtype), counts) = (self.dtypes, self.counts());
        let (steps, row_steps) = (self.walk.dim(0).1, self.walk.dim(1).1);
        let (mut loaded, [mut computed, mut staged]) =
            (<[Loaded; 3]>::default(), <[Stage; 2]>::default());
        let streamer = self.streams.then(Streamer::new);
        for nth in tiles {
            self.watch.poll();
            let (tile, starts) = self.tile(nth, counts);
            let grid = |array: usize, base: usize| Grid {
                start: starts[array] - base,
                step: steps[array],
                row_step: row_steps[array],
            };
            let (to, size) = (grid(0, base), dtype.size());
            let (span, is_move) = (tile.span(to, size), self.compute.is_none() && work == dtype);
            if let Some(source) = self.inputs[0].bytes.filter(|_| is_move && streamer.is_none()) {
                tile.copy(size, (source, grid(1, 0)), (bytes, to));
                continue;
            }

            let mut operands: [&[u8]; 3] = [&[]; 3];
            for (nth, (input, loaded)) in self.inputs.iter().zip(&mut loaded).enumerate() {
                let from = grid(nth + 1, if input.bytes.is_none() { base } else { 0 });
                operands[nth] = match (input.bytes, tile.span(from, work.size())) {
                    _ if nth == 1 && self.is_square => operands[0],
                    (Some(source), Some(span)) if input.dtype == work => &source[span],
                    (source, _) => {
                        let room = loaded.stage.room(tile.numel() * work.size())?;
                        let wanted = source.map(|_| (from, tile.len, tile.rows));
                        if std::mem::replace(&mut loaded.from, wanted)
                            .is_none_or(|held| Some(held) != wanted)
                        {
                            load(
                                tile,
                                (input.dtype, source.unwrap_or(bytes), from),
                                (work, room),
                                &mut staged,
                            )?;
                        }
                        room
                    }
                };
            }

            let operands = &operands[..self.inputs.len()];
            let results = match (span, &streamer) {
                (Some(span), None) => {
                    self.finish(operands, &mut bytes[span], &mut computed)?;
                    continue;
                }
                _ if is_move => operands[0],
                _ => {
                    let results = staged.room(tile.numel() * size)?;
                    self.finish(operands, results, &mut computed)?;
                    results
                }
            };
            tile.store(size, results, (bytes, to), streamer.as_ref());
        }
        Ok(())
    }

    fn finish(
        &self,
        operands: &[&[u8]],
        results: &mut [u8],
        stage: &mut Stage,
    ) -> Result<(), Fault> {
        let (work, dtype) = self.dtypes;
        let written = match self.compute {
            None => convert((work, operands[0]), (dtype, results)),
            Some(compute) if work == dtype => compute(operands, results)?,
            Some(compute) => {
                let computed = stage.room(operands[0].len())?;
                compute(operands, computed)?;
                convert((work, computed), (dtype, results)).max(Written::Finite)
            }
        };
        self.watch.screen(written, dtype, results);
        Ok(())
    }
}

fn load(
    tile: Tile,
    (dtype, source, from): (DType, &[u8], Grid),
    to: (DType, &mut [u8]),
    stage: &mut Stage,
) -> Result<(), Fault> {
    match tile.span(from, dtype.size()) {
        Some(span) => _ = convert((dtype, &source[span]), to),
        None if dtype == to.0 => tile.copy(dtype.size(), (source, from), (to.1, tile.packed())),
        None => {
            let packed = stage.room(tile.numel() * dtype.size())?;
            tile.copy(dtype.size(), (source, from), (packed, tile.packed()));
            convert((dtype, packed), to);
        }
    }
    Ok(())
}
