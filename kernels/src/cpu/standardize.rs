//! Brings rows to mean 0 and variance 1, by each method of [`Moments`].

use std::array::from_fn;

use smallvec::{SmallVec, smallvec};

use super::number::Number;
use super::scan::{transform_rows, update};
use super::simd::vectorized;
use super::{Job, dense};
use crate::{Fault, Moments};

pub(super) fn standardize<N: Number>(
    (moments, eps): (Moments, f64),
    job: Job,
    extra: Vec<Job>,
) -> Result<(), Fault> {
    let mean_and_scale = |row: &[N]| {
        let [mean, variance] = vectorized(
            #[inline(always)]
            || match moments {
                Moments::Welford { lanes: 4, paired } => by_welford::<N, 4>(row, paired),
                Moments::Welford { paired, .. } => by_welford::<N, 8>(row, paired),
                Moments::SumOfSquares { period, lanes } => by_squares(row, period, lanes),
            },
        );
        [mean, N::constant(1.0).div(variance.add(N::constant(eps)).through(f64::sqrt))]
    };
    let apply = |row: &mut [N], [mean, scale]: [N; 2]| {
        vectorized(
            #[inline(always)]
            || update(row, |value| value.sub(mean).mul(scale)),
        )
    };
    if extra.is_empty() {
        return transform_rows(job, |row: &mut [N]| apply(row, mean_and_scale(row)));
    }
    let values = dense::read::<N>(job.inputs[0], job.watch)?;
    let len = dense::row_len(job.output.layout);
    let statistics = dense::staged(values.len() / len, (1, len), job.watch, &|number, slot| {
        slot[0] = mean_and_scale(&values[number * len..][..len]);
        Ok(())
    })?;
    dense::write_rows(job, (len, 1), &|number, row| {
        row.copy_from_slice(&values[number * len..][..len]);
        apply(row, statistics[number]);
        Ok(())
    })?;
    for (which, job) in extra.into_iter().enumerate() {
        dense::write_each(job, |row| statistics[row][which])?;
    }
    Ok(())
}

/// Adds the second half onto the first until one value remains. The length is a power of two.
#[inline(always)]
fn halved<N: Number>(sums: &mut [N]) -> N {
    let mut half = sums.len() / 2;
    while half > 0 {
        for lane in 0..half {
            sums[lane] = sums[lane].add(sums[lane + half]);
        }
        half /= 2;
    }
    sums[0]
}

fn by_squares<N: Number>(row: &[N], period: usize, lanes: Option<usize>) -> [N; 2] {
    let width = lanes.unwrap_or(period);
    let (mut sums, mut squares) = (vec![N::zeroed(); width], vec![N::zeroed(); width]);
    for vector in row.chunks(period).flat_map(|channels| channels.chunks(width)) {
        for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(vector) {
            *sum = sum.add(value);
            *square = match lanes {
                Some(_) => square.add(value.mul(value)),
                None => square.add_product(value, value),
            };
        }
    }
    let [sum, square] = [sums, squares].map(|mut partials| match lanes {
        Some(_) => halved(&mut partials),
        None => partials.into_iter().fold(N::zeroed(), N::add),
    });
    let share = N::constant(1.0).div(N::constant(row.len() as f64));
    let mean = sum.mul(share);
    let variance = N::zeroed().sub(mean.mul(mean)).add_product(square, share);
    [mean, variance.max(N::zeroed())]
}

/// The steps after which the lanes start afresh, and are merged as the digits of a counter are.
const RUN: usize = 16;

/// The running mean and the sum of squared deviations, of `count` elements in each lane.
#[derive(Clone, Copy)]
struct Lanes<N, const LANES: usize> {
    count: usize,
    means: [N; LANES],
    squares: [N; LANES],
}

impl<N: Number, const LANES: usize> Lanes<N, LANES> {
    #[inline(always)]
    fn new() -> Self {
        Self { count: 0, means: [N::zeroed(); LANES], squares: [N::zeroed(); LANES] }
    }

    /// Takes every `step`-th of `vectors`, of which there are at most [`RUN`].
    // Inlined among the merges, this loop is compiled to scalar instructions.
    #[inline(never)]
    fn of_run(vectors: &[[N; LANES]], step: usize, reciprocals: &[N; RUN]) -> Self {
        vectorized(
            #[inline(always)]
            || {
                let mut lanes = Self::new();
                for (values, &share) in vectors.iter().step_by(step).zip(reciprocals) {
                    lanes.push(values, share);
                }
                lanes
            },
        )
    }

    /// The four parts of some whole runs. Each step waits for the last, so they go together.
    #[inline(never)]
    fn of_parts(
        vectors: &[[N; LANES]; 4 * RUN],
        paired: bool,
        reciprocals: &[N; RUN],
    ) -> [Self; 4] {
        vectorized(
            #[inline(always)]
            || {
                let (second, step) = if paired { (1, 2) } else { (RUN, 1) };
                let [mut a, mut b, mut c, mut d] = [Self::new(); 4];
                for (at, &share) in (0..).step_by(step).zip(reciprocals) {
                    a.push(&vectors[at], share);
                    b.push(&vectors[at + second], share);
                    c.push(&vectors[at + 2 * RUN], share);
                    d.push(&vectors[at + 2 * RUN + second], share);
                }
                [a, b, c, d]
            },
        )
    }

    /// `share` is the reciprocal of the new count.
    #[inline(always)]
    fn push(&mut self, values: &[N; LANES], share: N) {
        let deviations: [N; LANES] = from_fn(|lane| values[lane].sub(self.means[lane]));
        self.means = from_fn(|lane| self.means[lane].add_product(share, deviations[lane]));
        self.squares = from_fn(|lane| {
            self.squares[lane].add_product(deviations[lane], values[lane].sub(self.means[lane]))
        });
        self.count += 1;
    }

    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        let (share, weight) = shares::<N>(self.count, other.count);
        let gaps: [N; LANES] = from_fn(|lane| other.means[lane].sub(self.means[lane]));
        self.means = from_fn(|lane| self.means[lane].add_product(share, gaps[lane]));
        self.squares = from_fn(|lane| {
            let squares = self.squares[lane].add(other.squares[lane]);
            squares.add_product(gaps[lane].mul(weight), share.mul(gaps[lane]))
        });
        self.count += other.count;
    }
}

/// The share that `added` elements have among them and `present` ones, and the latter's number.
#[inline(always)]
fn shares<N: Number>(present: usize, added: usize) -> (N, N) {
    let all = N::constant((present + added).max(1) as f64);
    (N::constant(added as f64).div(all), N::constant(present as f64))
}

/// Merges each level that is full after this many `runs` into the next.
#[inline(always)]
fn carry<N: Number, const LANES: usize>(levels: &mut [Lanes<N, LANES>], runs: usize) {
    for level in 1..levels.len().min(1 + runs.trailing_zeros() as usize) {
        let full = std::mem::replace(&mut levels[level - 1], Lanes::new());
        levels[level].merge(&full);
    }
}

#[inline(always)]
fn by_welford<N: Number, const LANES: usize>(row: &[N], paired: bool) -> [N; 2] {
    let streams = 1 + usize::from(paired);
    let (body, leftovers) = row.split_at(row.len() - row.len() % (streams * LANES));
    let vectors = body.as_chunks::<LANES>().0;
    let depth = vectors.len().div_ceil(RUN * streams).next_power_of_two().ilog2().max(1) as usize;
    let reciprocals: [N; RUN] =
        from_fn(|step| N::constant(1.0).div(N::constant((step + 1) as f64)));

    // A part is one stream of one run.
    let mut levels: SmallVec<[Lanes<N, LANES>; 8]> = smallvec![Lanes::new(); depth];
    let ((fours, rest), mut runs) = (vectors.as_chunks(), 0);
    for vectors in fours {
        for run in Lanes::of_parts(vectors, paired, &reciprocals).chunks(streams) {
            for part in run {
                levels[0].merge(part);
            }
            runs += 1;
            carry(&mut levels, runs);
        }
    }
    for run in rest.chunks(RUN * streams) {
        for stream in 0..streams {
            levels[0].merge(&Lanes::of_run(&run[stream..], streams, &reciprocals));
        }
        runs += 1;
        carry(&mut levels, runs);
    }
    let mut lanes = levels[0];
    for level in &levels[1..] {
        lanes.merge(level);
    }

    let (mut mean, mut squares, mut count) = (N::zeroed(), N::zeroed(), 0);
    for value in leftovers {
        let deviation = value.sub(mean);
        count += 1;
        mean = mean.add(deviation.div(N::constant(count as f64)));
        squares = squares.add_product(deviation, value.sub(mean));
    }
    // Lanes that hold nothing are merged too. So a mean whose square overflows gives NaN.
    for lane in 0..LANES {
        let (share, weight) = shares::<N>(count, lanes.count);
        let gap = lanes.means[lane].sub(mean);
        mean = mean.add_product(share, gap);
        squares = squares.add(lanes.squares[lane].add_product(gap.mul(gap).mul(share), weight));
        count += lanes.count;
    }
    [mean, squares.div(N::constant(row.len() as f64))]
}
