//! What each [`Fold`] computes from a row.

use super::number::Number;
use super::order::{Folder, in_any_order};
use super::simd::vectorized;
use super::{Job, Watch, cascade, dense};
use crate::element::Element;
use crate::{DType, Fault, Fold, Order, Scalar};

pub(super) fn reduce<N: Number>(fold: Fold, order: Order, job: Job) -> Result<(), Fault> {
    let (watch, len) = (job.watch, job.inputs[0].layout.numel() / job.output.layout.numel());
    let count = N::constant(len as f64);
    let finish = |sum: N| match fold {
        Fold::Mean { by_reciprocal: false } => sum.div(count),
        Fold::Mean { by_reciprocal: true } => sum.mul(N::constant(1.0).div(count)),
        _ => sum,
    };
    match (fold, order) {
        (Fold::Sum | Fold::Mean { .. }, Order::Cascade(order)) => {
            return cascade::sums(order, job, finish);
        }
        (Fold::Sum | Fold::Product, _)
            if (job.inputs[0].dtype, N::DTYPE) == (DType::Bool, DType::Int64) =>
        {
            return count_truths(fold, len, job);
        }
        _ => {}
    }
    let values = dense::read::<N>(job.inputs[0], watch)?;
    let row = |number: usize| Row { values: &values[number * len..][..len], number, order, watch };
    match fold {
        Fold::Sum | Fold::Mean { .. } => each(job, len, |n| finish(row(n).sum_of(|value| value))),
        Fold::Product => each(job, len, |n| row(n).fold(N::constant(1.0), N::mul, N::mul)),
        Fold::Extreme { greatest, skip_nan } => {
            each(job, len, |n| row(n).values[row(n).extreme(greatest, skip_nan)])
        }
        Fold::ArgExtreme { greatest, skip_nan } => {
            each(job, len, |n| row(n).extreme(greatest, skip_nan) as i64)
        }
        Fold::RunningMean => each(job, len, |n| row(n).moments().mean),
        Fold::Norm(p) => each(job, len, |n| row(n).norm(p)),
        Fold::Variance { correction, root } => {
            let centre =
                job.inputs.get(1).map(|&input| dense::read::<N>(input, watch)).transpose()?;
            let freedom = N::constant((len as f64 - correction).max(0.0));
            each(job, len, |n| {
                let squares = match &centre {
                    Some(centre) => row(n).squares_around(centre[0]),
                    None => row(n).moments().squares,
                };
                let variance = squares.div(freedom);
                if root { variance.through(f64::sqrt) } else { variance }
            })
        }
    }
}

fn each<T: Element>(
    job: Job,
    cost: usize,
    result: impl Fn(usize) -> T + Sync,
) -> Result<(), Fault> {
    dense::write_rows(job, (1, cost), &|number, slot| {
        slot[0] = result(number);
        Ok(())
    })
}

/// The sum or the product of bools, without widening each.
fn count_truths(fold: Fold, len: usize, job: Job) -> Result<(), Fault> {
    let (bytes, watch) = (dense::Sequence::of(job.inputs[0], job.watch)?.bytes, job.watch);
    let of_few = |few: &[u8]| usize::from(few.iter().map(|&byte| u8::from(byte != 0)).sum::<u8>());
    each(job, len, |number| {
        let pieces = watch.pieces(&bytes[number * len..][..len]);
        let count: usize = pieces.flat_map(|piece| piece.chunks(128)).map(of_few).sum();
        if fold == Fold::Sum { count as i64 } else { (count == len).into() }
    })
}

struct Row<'a, N> {
    values: &'a [N],
    number: usize,
    order: Order,
    watch: Watch<'a>,
}

impl<N: Number> Row<'_, N> {
    fn fold<S: Copy + Send + Sync>(
        &self,
        start: S,
        step: impl Fn(S, N) -> S + Sync,
        merge: impl Fn(S, S) -> S + Sync,
    ) -> S {
        Folder { start, step, merge, watch: self.watch }.fold(self.order, self.number, self.values)
    }

    fn sum_of(&self, term: impl Fn(N) -> N + Sync) -> N {
        self.fold(N::zeroed(), |total, value| total.add(term(value)), N::add)
    }

    /// The place of the first element that `keep` chooses over all others, unless one is NaN.
    fn first_kept(&self, keep: impl Fn(N, N) -> N + Copy) -> Option<usize> {
        let of_piece = |piece| {
            vectorized(
                #[inline(always)]
                || in_any_order(piece, keep),
            )
        };
        let best = self
            .watch
            .pieces(self.values)
            .map(of_piece)
            .reduce(keep)
            .filter(|best| !best.is_nan())?;
        let is_best = |value: &N| !best.exceeds(*value) & !value.exceeds(best);
        let chunk = vectorized(
            #[inline(always)]
            || {
                self.values.chunks(64).position(|chunk| {
                    chunk.iter().fold(false, |found, value| found | is_best(value))
                })
            },
        )?;
        Some(64 * chunk + self.values[64 * chunk..].iter().position(is_best)?)
    }

    fn extreme(&self, greatest: bool, skip_nan: bool) -> usize {
        if let Some(place) =
            if greatest { self.first_kept(N::max) } else { self.first_kept(N::min) }
        {
            return place;
        }
        let beats = |value: N, best: N| match (value.is_nan(), best.is_nan()) {
            (false, false) if greatest => value.exceeds(best),
            (false, false) => best.exceeds(value),
            (true, false) => !skip_nan,
            (false, true) => skip_nan,
            (true, true) => false,
        };
        let better = |best, at| if beats(self.values[at], self.values[best]) { at } else { best };
        (1..self.values.len()).fold(0, better)
    }

    fn norm(&self, p: f64) -> N {
        let size = |value: N| value.through(f64::abs);
        let sizes = self.watch.pieces(self.values).flatten().copied().map(size);
        match p {
            0.0 => {
                self.sum_of(|value| N::from_scalar(Scalar::Bool(value.to_scalar().is_nonzero())))
            }
            1.0 => self.sum_of(size),
            2.0 => self.sum_of(|value| value.mul(value)).through(f64::sqrt),
            f64::INFINITY => sizes.fold(N::zeroed(), N::max),
            f64::NEG_INFINITY => {
                let negate = |value: N| value.through(|x| -x);
                negate(sizes.map(negate).fold(N::constant(f64::NEG_INFINITY), N::max))
            }
            _ => self
                .sum_of(|value| value.through(|x| x.abs().powf(p)))
                .through(|x| x.powf(p.recip())),
        }
    }

    fn squares_around(&self, centre: N) -> N {
        self.sum_of(|value| value.sub(centre).mul(value.sub(centre)))
    }

    fn moments(&self) -> Moments<N> {
        let start = Moments { count: 0, mean: N::zeroed(), squares: N::zeroed() };
        self.fold(start, Moments::with, Moments::merge)
    }
}

#[derive(Clone, Copy)]
struct Moments<N> {
    count: usize,
    mean: N,
    /// The sum of the squared deviations from the mean.
    squares: N,
}

impl<N: Number> Moments<N> {
    fn with(self, value: N) -> Self {
        let count = self.count + 1;
        let deviation = value.sub(self.mean);
        let mean = self.mean.add(deviation.div(N::constant(count as f64)));
        Self { count, mean, squares: self.squares.add(deviation.mul(value.sub(mean))) }
    }

    fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let count = self.count + other.count;
        let gap = other.mean.sub(self.mean);
        let share = N::constant(other.count as f64).div(N::constant(count as f64));
        let between = gap.mul(gap).mul(N::constant(self.count as f64)).mul(share);
        Self {
            count,
            mean: self.mean.add(gap.mul(share)),
            squares: self.squares.add(other.squares).add(between),
        }
    }
}
