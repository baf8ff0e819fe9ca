//! What each [`Fold`] computes from a row.

use bytemuck::Pod;

use super::number::Number;
use super::order::{self, Folder};
use super::simd::vectorized;
use super::{Job, Watch, cascade, dense};
use crate::element::Element;
use crate::memory::Block;
use crate::{DType, Fault, Fold, Order, Scalar};

pub(super) fn reduce<N: Number>(
    fold: Fold,
    order: Order,
    job: Job,
    extra: Option<Job>,
) -> Result<(), Fault> {
    let (watch, len) = (job.watch, job.inputs[0].layout.numel() / job.output.layout.numel());
    let count = N::constant(len as f64);
    let finish = |sum: N| match fold {
        Fold::Mean { factor: None } => sum.div(count),
        Fold::Mean { factor: Some(factor) } => sum.mul(N::constant(factor)),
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
    let layout = job.inputs[0].layout;
    let row = |number: usize| {
        let is_vectorized = matches!(order, Order::Block(block) if block.vectorized);
        let first = if is_vectorized { layout.position(&layout.index_of(number * len)) } else { 0 };
        Row { values: &values[number * len..][..len], first, order, watch }
    };
    match fold {
        Fold::Sum | Fold::Mean { .. } => each(job, len, |n| finish(row(n).sum_of(|value| value))),
        Fold::Product => each(job, len, |n| row(n).fold(N::constant(1.0), N::mul, N::mul)),
        Fold::Extreme { greatest, skip_nan } => {
            let place = |n| row(n).extreme(greatest, skip_nan);
            let Some(indices) = extra else { return each(job, len, |n| row(n).values[place(n)]) };
            let places = stage_each(&job, len, place)?;
            dense::write_each(job, |n| values[n * len + places[n]])?;
            dense::write_each(indices, |n| places[n] as i64)
        }
        Fold::ArgExtreme { greatest, skip_nan } => {
            each(job, len, |n| row(n).extreme(greatest, skip_nan) as i64)
        }
        Fold::Norm(p) => each(job, len, |n| row(n).norm(p)),
        Fold::Variance { correction, root } => {
            let centre =
                job.inputs.get(1).map(|&input| dense::read::<N>(input, watch)).transpose()?;
            let spread_and_mean = |n| {
                let (squares, weight, mean) = if let Some(centre) = &centre {
                    (row(n).squares_around(centre[0]), count, centre[0])
                } else {
                    let moments = row(n).moments();
                    (moments.squares, moments.weight, moments.mean)
                };
                let variance = squares.div(weight.sub(N::constant(correction)).max(N::zeroed()));
                [if root { variance.through(f64::sqrt) } else { variance }, mean]
            };
            let Some(means) = extra else { return each(job, len, |n| spread_and_mean(n)[0]) };
            let results = stage_each(&job, len, spread_and_mean)?;
            dense::write_each(job, |n| results[n][0])?;
            dense::write_each(means, |n| results[n][1])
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

/// As [`each`], for results that go to several outputs.
fn stage_each<T: Pod + Send>(
    job: &Job,
    cost: usize,
    result: impl Fn(usize) -> T + Sync,
) -> Result<Block<T>, Fault> {
    dense::staged(job.output.layout.numel(), (1, cost), job.watch, &|number, slot| {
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
    /// Its position in the buffer, if the order depends on that.
    first: usize,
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
        Folder { start, step, merge, watch: self.watch }.fold(self.order, self.first, self.values)
    }

    fn sum_of(&self, term: impl Fn(N) -> N + Sync) -> N {
        self.fold(N::zeroed(), |total, value| total.add(term(value)), N::add)
    }

    /// The place of the first element that `keep` chooses over all others, unless one is NaN.
    fn first_kept(&self, keep: impl Fn(N, N) -> N + Copy) -> Option<usize> {
        let of_piece = |piece| {
            vectorized(
                #[inline(always)]
                || order::extreme(piece, keep),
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
            2.0 => {
                let fused = self.is_fused();
                let step = |total, value| add_product(total, value, value, fused);
                self.fold(N::zeroed(), step, N::add).through(f64::sqrt)
            }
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

    fn is_fused(&self) -> bool {
        matches!(self.order, Order::Block(_))
    }

    fn moments(&self) -> Moments<N> {
        let (zero, fused) = (N::zeroed(), self.is_fused());
        let start = Moments { count: 0, weight: zero, mean: zero, squares: zero };
        self.fold(start, |moments, value| moments.with(value, fused), |a, b| a.merge(b, fused))
    }
}

#[inline(always)]
fn add_product<N: Number>(total: N, a: N, b: N, fused: bool) -> N {
    if fused { total.add_product(a, b) } else { total.add(a.mul(b)) }
}

#[derive(Clone, Copy)]
struct Moments<N> {
    count: usize,
    /// The count as the arithmetic has it, which each merge rounds.
    weight: N,
    mean: N,
    /// The sum of the squared deviations from the mean.
    squares: N,
}

impl<N: Number> Moments<N> {
    fn with(self, value: N, fused: bool) -> Self {
        let count = self.count + 1;
        let (weight, deviation) = (N::constant(count as f64), value.sub(self.mean));
        let mean = self.mean.add(deviation.div(weight));
        let squares = add_product(self.squares, deviation, value.sub(mean), fused);
        Self { count, weight, mean, squares }
    }

    fn merge(self, other: Self, fused: bool) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let (weight, gap) = (self.weight.add(other.weight), other.mean.sub(self.mean));
        let (share, between) = (other.weight.div(weight), gap.mul(gap).mul(self.weight));
        Self {
            count: self.count + other.count,
            weight,
            mean: add_product(self.mean, gap, share, fused),
            squares: add_product(self.squares.add(other.squares), between, share, fused),
        }
    }
}
