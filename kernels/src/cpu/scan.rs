//! Kernels that work along whole rows and keep their length.

use super::dense::{self, Sequence};
use super::number::Number;
use super::simd::{self, vectorized};
use super::{Job, PARALLEL_WORK, complex, order, special};
use crate::element::Element;
use crate::{DType, Fault, Running, Scalar, ScanOrder};

pub(super) fn ramp<N: Number>(line: [Scalar; 2], lanes: usize, job: Job) -> Result<(), Fault> {
    let ([start, step], dtype, len) = (line.map(N::from_scalar), job.output.dtype, 512 * lanes);
    dense::write_rows::<N>(job, (len, 1), &|number, chunk| {
        let firsts = ((number * len) as i64..).step_by(lanes);
        for (group, first) in chunk.chunks_mut(lanes).zip(firsts) {
            if lanes == 1 {
                group[0] = start.add(step.mul(first.cast()));
                continue;
            }
            let base = start.add_product(step, first.cast()).rounded_to(Some(dtype));
            for (slot, lane) in group.iter_mut().zip(0i64..) {
                *slot = base.add_product(step, lane.cast());
            }
        }
        Ok(())
    })
}

pub(super) fn scan<N: Number>(running: Running, order: ScanOrder, job: Job) -> Result<(), Fault> {
    match running {
        Running::Sum => totals(N::constant(0.0), N::add, order, job),
        Running::Product => totals(N::constant(1.0), N::mul, order, job),
        Running::LogSumExp if N::DTYPE.is_complex() => {
            let combine = |a: N, b: N| complex::log_add_exp::<f64>(a.cast(), b.cast()).cast();
            totals(N::constant(f64::NEG_INFINITY), combine, order, job)
        }
        Running::LogSumExp => {
            let combine = |a: N, b: N| a.through(|a| special::log_add_exp(a, b.cast()));
            totals(N::constant(f64::NEG_INFINITY), combine, order, job)
        }
        Running::ArgExtreme { greatest } => running_extremes::<N>(greatest, job),
    }
}

fn running_extremes<N: Number>(greatest: bool, job: Job) -> Result<(), Fault> {
    let (values, watch) = (dense::read::<N>(job.inputs[0], job.watch)?, job.watch);
    let len = dense::row_len(job.output.layout);
    let holds = |best: N, value: N| match (best.is_nan(), value.is_nan()) {
        (_, true) => false,
        (true, _) => true,
        _ if greatest => best.exceeds(value),
        _ => value.exceeds(best),
    };
    dense::write_rows(job, (len, 1), &|number, places: &mut [i64]| {
        let (row, mut best) = (&values[number * len..][..len], 0);
        for (at, place) in places.iter_mut().enumerate() {
            best = if holds(row[best], row[at]) { best } else { at };
            *place = best as i64;
            watch.poll();
        }
        Ok(())
    })
}

fn totals<N: Number>(
    identity: N,
    combine: impl Fn(N, N) -> N + Copy + Sync,
    order: ScanOrder,
    job: Job,
) -> Result<(), Fault> {
    let watch = job.watch;
    let ScanOrder::Tree { chunk } = order else {
        // Converting costs nothing while each step waits for the last.
        return match (N::DTYPE, job.inputs[0].dtype, job.output.dtype) {
            (DType::Float64, DType::Float32, DType::Float32) => {
                in_turn::<N, f32>(identity, combine, job)
            }
            _ => in_turn::<N, N>(identity, combine, job),
        };
    };
    transform_rows(job, |row: &mut [N]| {
        let mut total = identity;
        for chunk in row.chunks_mut(chunk) {
            chunk[0] = combine(total, chunk[0]);
            sklansky(chunk, combine, watch);
            total = chunk[chunk.len() - 1];
        }
    })
}

fn in_turn<N: Number, T: Element>(
    identity: N,
    combine: impl Fn(N, N) -> N + Sync,
    job: Job,
) -> Result<(), Fault> {
    let (watch, len) = (job.watch, dense::row_len(job.output.layout));
    let step = |total: &mut N, value: &mut T| {
        *total = combine(*total, value.cast());
        *value = total.cast();
    };
    // The steps of a second row fit into the waits of the first.
    transform_bands(job, if len <= PARALLEL_WORK { 2 } else { 1 }, |rows: &mut [T]| {
        let ((first, second), mut totals) = (rows.split_at_mut(len), [identity; 2]);
        if second.is_empty() {
            for piece in first.chunks_mut(PARALLEL_WORK) {
                watch.poll();
                piece.iter_mut().for_each(|value| step(&mut totals[0], value));
            }
        }
        for (a, b) in first.iter_mut().zip(second) {
            step(&mut totals[0], a);
            step(&mut totals[1], b);
        }
    })
}

/// At each level, the second half of every group takes on the total of its first half.
#[inline]
fn sklansky<N: Copy>(values: &mut [N], combine: impl Fn(N, N) -> N, watch: super::Watch) {
    let mut half = 1;
    while half < values.len() {
        for group in values.chunks_mut(2 * half).filter(|group| group.len() > half) {
            let total = group[half - 1];
            group[half..].iter_mut().for_each(|value| *value = combine(total, *value));
        }
        half *= 2;
        watch.poll();
    }
}

pub(super) fn softmax<N: Number>(log: bool, steps: Option<DType>, job: Job) -> Result<(), Fault> {
    const PIECE: usize = 256;
    let watch = job.watch;
    transform_rows(job, |row: &mut [N]| {
        vectorized(
            #[inline(always)]
            || {
                let greatest = order::extreme(row, N::max);
                let (mut room, mut sum) = ([N::zeroed(); PIECE], SumIn16Lanes::new());
                for piece in row.chunks_mut(PIECE) {
                    watch.poll();
                    let other = &mut room[..piece.len()];
                    let (shifted, powers) = if log { (piece, other) } else { (other, piece) };
                    if log {
                        update(shifted, |value| value.sub(greatest));
                    } else {
                        for (slot, value) in shifted.iter_mut().zip(&*powers) {
                            *slot = value.sub(greatest);
                        }
                    }
                    N::exp_of_all(shifted, powers);
                    sum.add(powers);
                }
                if log {
                    let logarithm =
                        sum.total().rounded_to(steps).through(f64::ln).rounded_to(steps);
                    update(row, |value| value.sub(logarithm));
                } else {
                    let scale = N::constant(1.0).div(sum.total());
                    update(row, |value| value.mul(scale));
                }
            },
        )
    })
}

#[inline(always)]
pub(super) fn update<N: Copy>(row: &mut [N], change: impl Fn(N) -> N) {
    for value in row {
        *value = change(*value);
    }
}

/// Deals values round-robin to 16 totals. Those that fill no round are added after all totals.
struct SumIn16Lanes<N> {
    totals: [N; 16],
    leftovers: [N; 16],
}

impl<N: Number> SumIn16Lanes<N> {
    #[inline(always)]
    fn new() -> Self {
        Self { totals: [N::zeroed(); 16], leftovers: [N::zeroed(); 16] }
    }

    /// Only the last `values` may end within a round.
    #[inline(always)]
    fn add(&mut self, values: &[N]) {
        let (rounds, leftovers) = values.as_chunks::<16>();
        for round in rounds {
            for (total, &value) in self.totals.iter_mut().zip(round) {
                *total = total.add(value);
            }
        }
        self.leftovers[..leftovers.len()].copy_from_slice(leftovers);
    }

    #[inline(always)]
    fn total(&self) -> N {
        self.totals.into_iter().chain(self.leftovers).fold(N::zeroed(), N::add)
    }
}

pub(super) fn transform_rows<N: Element>(
    job: Job,
    transform: impl Fn(&mut [N]) + Sync,
) -> Result<(), Fault> {
    transform_bands(job, 1, transform)
}

/// `transform` gets that many `rows` at a time, and at the end perhaps fewer.
fn transform_bands<N: Element>(
    job: Job,
    rows: usize,
    transform: impl Fn(&mut [N]) + Sync,
) -> Result<(), Fault> {
    let (values, watch) = (Sequence::of(job.inputs[0], job.watch)?, job.watch);
    const AHEAD: usize = 2048;
    let len = rows * dense::row_len(job.output.layout);
    dense::write_rows(job, (len, 2), &|number, row| {
        for (start, piece) in
            (number * len..).step_by(PARALLEL_WORK).zip(row.chunks_mut(PARALLEL_WORK))
        {
            watch.poll();
            values.load(start, piece);
        }
        // The next row comes from memory while this one is worked on, and so does its place.
        values.prefetch((number + 1) * len..(number + 1) * len + len.min(AHEAD));
        simd::prefetch_after(row, len.min(AHEAD));
        transform(row);
        Ok(())
    })
}
