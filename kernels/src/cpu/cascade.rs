//! Sums in the order of a [`Cascade`]. Its partial sums are independent, so threads and vectors
//! can share the work without changing a bit.

use std::ops::Range;

use bytemuck::cast_slice;

use super::dense::{self, Dense, Sequence};
use super::number::Number;
use super::simd::{self, vectorized};
use super::{Input, Job, PARALLEL_WORK, Watch, survey, threads};
use crate::element::Element;
use crate::{Cascade, DType, Fault, Layout};

const STREAMS: usize = 4;
/// The totals of one run that are kept side by side: one for each lane of each stream.
const LANES: usize = STREAMS * 8;
/// How many sums of neighbouring columns are taken together.
const COLUMNS: usize = 512;
/// How many spans or rows are on their way from memory while one is summed.
const AHEAD: usize = 6;

/// `finish` turns each sum into its result.
pub(super) fn sums<N: Number>(
    cascade: Cascade,
    job: Job,
    finish: impl Fn(N) -> N + Sync,
) -> Result<(), Fault> {
    let (input, watch, count) = (job.inputs[0], job.watch, job.output.layout.numel());
    let (summer, len) = (Summer { cascade, watch }, input.layout.numel() / count);
    if let Some(columns) = Columns::of(input, summer, count) {
        return dense::write_rows(job, (COLUMNS, len), &|number, results: &mut [N]| {
            columns.sum(number * COLUMNS, results);
            results.iter_mut().for_each(|result| *result = finish(*result));
            Ok(())
        });
    }
    let values = Sequence::of(input, watch)?;
    dense::write_rows(job, (1, len), &|number, result: &mut [N]| {
        result[0] = finish(summer.row(&values, number * len..(number + 1) * len, number));
        Ok(())
    })
}

#[derive(Clone, Copy)]
struct Summer<'a> {
    cascade: Cascade,
    watch: Watch<'a>,
}

impl Summer<'_> {
    /// Of the `number`th row, which lies in `range`.
    fn row<N: Number>(self, values: &Sequence, range: Range<usize>, number: usize) -> N {
        let Cascade { run, period, plain, .. } = self.cascade;
        let runs = range.clone().step_by(run).zip(number * (range.len() / run)..);
        runs.fold(N::zeroed(), |total, (start, nth)| {
            self.watch.poll();
            total.add(if nth % period < plain {
                self.plainly(values, start)
            } else {
                self.as_vectors(values, start)
            })
        })
    }

    fn plainly<N: Number>(self, values: &Sequence, start: usize) -> N {
        let of_span = |items: Range<usize>| {
            let mut total = N::zeroed();
            values.each_piece(start + items.start..start + items.end, |piece| {
                total = piece.iter().copied().fold(total, N::add)
            });
            [total]
        };
        self.through_levels(self.cascade.run, &|items, span| in_spans(items, span, of_span))[0]
    }

    /// Deals vectors round-robin to the streams.
    fn as_vectors<N: Number>(self, values: &Sequence, start: usize) -> N {
        let Cascade { run, lanes, paired, .. } = self.cascade;
        let loaded = if paired { 2 * lanes } else { lanes };
        let round = STREAMS * loaded;
        let mut totals = self.through_levels(run / round, &|rounds, span| {
            let range = start + rounds.start * round..start + rounds.end * round;
            sum_rounds(values, range, span * round, (lanes, loaded))
        });

        let rest = &mut [N::zeroed(); 2 * LANES][..run % round];
        values.load(start + run - rest.len(), rest);
        let (vectors, leftovers) = rest.split_at(rest.len() - rest.len() % loaded);
        let (first, others) = totals[..STREAMS * lanes].split_at_mut(lanes);
        vectors
            .chunks(loaded)
            .chain(others.chunks(lanes))
            .for_each(|vector| add_vector(first, vector));
        leftovers.iter().chain(&*first).copied().fold(N::zeroed(), N::add)
    }

    /// Sums `count` items, given the sum of a few spans of them. Every level takes over the total
    /// of the one below after a fixed number of additions.
    fn through_levels<N: Number, const WIDTH: usize>(
        self,
        count: usize,
        spans: &Spans<N, WIDTH>,
    ) -> [N; WIDTH] {
        let bits = (count.next_power_of_two().ilog2() / 4).max(4);
        let done = |level: u32| count >> (bits * level) << (bits * level);
        let mut total = spans(done(1)..count, 1 << bits);
        for level in (1..=3).take_while(|&level| done(level) > 0) {
            let first = if level == 3 { 0 } else { done(level + 1) };
            let starts = (first..done(level)).step_by(1 << (bits * level));
            let full = |start| self.full(spans, start, (level, bits));
            let partial = if level == 3 && count * WIDTH >= 4 * PARALLEL_WORK {
                in_turn(threads::map(Vec::from_iter(starts), full))
            } else {
                in_turn(starts.map(full))
            };
            add_vector(&mut total, &partial);
        }
        total
    }

    /// The total that `level` takes over, of the items from `start`.
    fn full<N: Number, const WIDTH: usize>(
        self,
        spans: &Spans<N, WIDTH>,
        start: usize,
        (level, bits): (u32, u32),
    ) -> [N; WIDTH] {
        self.watch.poll();
        if level <= 2 {
            return spans(start..start + (1 << (bits * level)), 1 << bits);
        }
        let starts = (0..1 << bits).map(|nth| start + (nth << (bits * (level - 1))));
        in_turn(starts.map(|start| self.full(spans, start, (level - 1, bits))))
    }
}

/// Cuts a range of items into spans of some length, sums each, and adds those sums in turn.
type Spans<'a, N, const WIDTH: usize> = dyn Fn(Range<usize>, usize) -> [N; WIDTH] + Sync + 'a;

fn in_spans<N: Number, const WIDTH: usize>(
    items: Range<usize>,
    span: usize,
    sum: impl Fn(Range<usize>) -> [N; WIDTH],
) -> [N; WIDTH] {
    in_turn(items.clone().step_by(span).map(|start| sum(start..items.end.min(start + span))))
}

/// The [`Spans`] of whole rounds of vectors, counted in elements.
fn sum_rounds<N: Number>(
    values: &Sequence,
    range: Range<usize>,
    span: usize,
    (lanes, loaded): (usize, usize),
) -> [N; LANES] {
    if values.dtype == N::DTYPE && lanes == loaded {
        let values = &cast_slice(&values.bytes)[range];
        // Constants let the common cases keep their totals in registers.
        return vectorized(
            #[inline(always)]
            || match lanes {
                8 => sum_in_place(values, span, 8),
                4 => sum_in_place(values, span, 4),
                _ => sum_in_place(values, span, lanes),
            },
        );
    }
    if (values.dtype, N::DTYPE, loaded) == (DType::Float16, DType::Float32, 16)
        && let Some(totals) = simd::sum_f16_pairs(&cast_slice(&values.bytes)[range.clone()], span)
    {
        return totals.map(Element::cast);
    }
    in_spans(range, span, |span| {
        let mut totals = [N::zeroed(); LANES];
        values.prefetch(span.start + AHEAD * span.len()..span.end + AHEAD * span.len());
        values.each_piece(span, |piece| {
            totals = vectorized(
                #[inline(always)]
                || match (lanes, loaded) {
                    (8, 16) => add_rounds(totals, piece, 8, 16),
                    _ => add_rounds(totals, piece, lanes, loaded),
                },
            );
        });
        totals
    })
}

#[inline(always)]
fn sum_in_place<N: Number>(values: &[N], span: usize, lanes: usize) -> [N; LANES] {
    let mut totals = [N::zeroed(); LANES];
    for span in values.chunks(span) {
        let mut sums = [N::zeroed(); LANES];
        for round in span.chunks_exact(STREAMS * lanes) {
            simd::prefetch_beyond(round);
            add_vector(&mut sums[..round.len()], round);
        }
        add_vector(&mut totals, &sums);
    }
    totals
}

fn in_turn<N: Number, const WIDTH: usize>(
    parts: impl IntoIterator<Item = [N; WIDTH]>,
) -> [N; WIDTH] {
    let mut total = [N::zeroed(); WIDTH];
    parts.into_iter().for_each(|part| add_vector(&mut total, &part));
    total
}

#[inline(always)]
fn add_rounds<N: Number>(
    mut totals: [N; LANES],
    values: &[N],
    lanes: usize,
    loaded: usize,
) -> [N; LANES] {
    for round in values.chunks_exact(STREAMS * loaded) {
        for stream in 0..STREAMS {
            add_vector(&mut totals[stream * lanes..][..lanes], &round[stream * loaded..][..loaded]);
        }
    }
    totals
}

/// A vector that is twice as long as the totals is a pair, whose halves are added first.
#[inline(always)]
fn add_vector<N: Number>(totals: &mut [N], vector: &[N]) {
    let (low, high) = vector.split_at(totals.len());
    if high.is_empty() {
        totals.iter_mut().zip(low).for_each(|(total, &value)| *total = total.add(value));
    } else {
        for (total, (&low, &high)) in totals.iter_mut().zip(low.iter().zip(high)) {
            *total = total.add(low.add(high));
        }
    }
}

/// Rows that are one strided run each, and whose neighbours lie next to them.
struct Columns<'a> {
    summer: Summer<'a>,
    input: Input<'a>,
    /// Where each starts.
    kept: Layout,
    stride: usize,
}

impl<'a> Columns<'a> {
    fn of(input: Input<'a>, summer: Summer<'a>, count: usize) -> Option<Self> {
        let (layout, Cascade { run, plain, period, .. }) = (input.layout, summer.cascade);
        let rank = (0..=layout.rank())
            .find(|&rank| layout.shape[..rank].iter().product::<usize>() == count)?;
        let kept = layout.select_dims(0..rank);
        let &[(len, stride)] = &layout.select_dims(rank..layout.rank()).merged_dims()[..] else {
            return None;
        };
        let fits = len == run && plain >= 8 && kept.merged_dims().first() == Some(&(period, 1));
        fits.then_some(Self { summer, input, kept, stride })
    }

    /// The sums from the `first` on.
    fn sum<N: Number>(&self, mut first: usize, mut results: &mut [N]) {
        let Cascade { run, plain, period, .. } = self.summer.cascade;
        let sequence = |bytes| Sequence { dtype: self.input.dtype, bytes: Dense::Borrowed(bytes) };
        while !results.is_empty() {
            let start = self.kept.position(&self.kept.index_of(first));
            let count = plain.saturating_sub(first % period).min(results.len());
            if count > 0 {
                let totals = self.together::<N>(
                    &sequence(self.input.bytes.unwrap_or_default()),
                    start..start + count,
                );
                results[..count]
                    .iter_mut()
                    .zip(totals)
                    .for_each(|(result, total)| *result = N::zeroed().add(total));
            } else {
                let (layout, mut copy) =
                    (Layout::from_dims([(run, self.stride)], start), Vec::new());
                let column =
                    survey::neighbours(&Input { layout: &layout, ..self.input }, 0..run, &mut copy);
                results[0] = self.summer.row(
                    &Sequence { dtype: self.input.dtype, bytes: Dense::Borrowed(column) },
                    0..run,
                    first,
                );
            }
            (first, results) = (first + count.max(1), &mut results[count.max(1)..]);
        }
    }

    fn together<N: Number>(&self, storage: &Sequence, tops: Range<usize>) -> [N; COLUMNS] {
        let of_span = |rows: Range<usize>| {
            let mut totals = [N::zeroed(); COLUMNS];
            for shift in rows.map(|row| row * self.stride) {
                let ahead = shift + AHEAD * self.stride;
                storage.prefetch(tops.start + ahead..tops.end + ahead);
                storage.each_piece(tops.start + shift..tops.end + shift, |row| {
                    vectorized(
                        #[inline(always)]
                        || add_vector(&mut totals[..row.len()], row),
                    );
                });
            }
            totals
        };
        self.summer
            .through_levels(self.summer.cascade.run, &|rows, span| in_spans(rows, span, of_span))
    }
}
