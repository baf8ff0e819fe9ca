//! A summary of a tensor's values, and their histogram.

use crate::tensor::Chunk;
use crate::{Context, DType, Device, Dims, Tensor, args, op};

const BINS: usize = 40;
/// A view whose elements take longer than this to visit has no statistics.
const MAX_VISITS: usize = 1 << 30;

/// Elements of one kind: how many, and the first of them in row-major order.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: usize,
    first: Option<usize>,
}

impl Tally {
    fn add(&mut self, nth: usize) {
        self.count += 1;
        self.first.get_or_insert(nth);
    }

    fn merged(self, later: Self) -> Self {
        Self { count: self.count + later.count, first: self.first.or(later.first) }
    }
}

/// The range of a tensor's values, and how many of them are special.
pub struct Statistics {
    /// The tensor without the repeats of its expanded dims, which are not visited. Complex
    /// numbers have given way to their sizes.
    distinct: Tensor,
    repeats: usize,
    census: Census,
}

/// What a first pass over some elements finds.
#[derive(Clone, Copy)]
struct Census {
    unwritten: Tally,
    nan: Tally,
    infinite: Tally,
    negative_infinities: usize,
    zeros: usize,
    finite: usize,
    /// Each with its place in row-major order.
    least: (f64, usize),
    greatest: (f64, usize),
}

impl Census {
    const EMPTY: Self = {
        let none = Tally { count: 0, first: None };
        let (least, greatest) = ((f64::INFINITY, 0), (f64::NEG_INFINITY, 0));
        Self {
            unwritten: none,
            nan: none,
            infinite: none,
            negative_infinities: 0,
            zeros: 0,
            finite: 0,
            least,
            greatest,
        }
    };

    fn of(first: usize, [chunk]: [Chunk; 1]) -> Self {
        if let Some(count) = chunk.all_unwritten() {
            return Self { unwritten: Tally { count, first: Some(first) }, ..Self::EMPTY };
        }
        let mut census = Self::EMPTY;
        for (nth, level) in (first..).zip(chunk.initialized()) {
            match level {
                Some(level) if level.is_finite() => {
                    census.finite += 1;
                    census.zeros += usize::from(level == 0.0);
                    if level < census.least.0 || level > census.greatest.0 {
                        census = census.merged(Self {
                            least: (level, nth),
                            greatest: (level, nth),
                            ..Self::EMPTY
                        });
                    }
                }
                Some(level) if level.is_nan() => census.nan.add(nth),
                Some(level) => {
                    census.infinite.add(nth);
                    census.negative_infinities += usize::from(level < 0.0);
                }
                None => census.unwritten.add(nth),
            }
        }
        census
    }

    fn merged(self, later: Self) -> Self {
        Self {
            unwritten: self.unwritten.merged(later.unwritten),
            nan: self.nan.merged(later.nan),
            infinite: self.infinite.merged(later.infinite),
            negative_infinities: self.negative_infinities + later.negative_infinities,
            zeros: self.zeros + later.zeros,
            finite: self.finite + later.finite,
            least: if later.least.0 < self.least.0 { later.least } else { self.least },
            greatest: if later.greatest.0 > self.greatest.0 {
                later.greatest
            } else {
                self.greatest
            },
        }
    }
}

/// What a second pass over the finite values finds.
pub(crate) struct Spread {
    pub mean: f64,
    pub deviation: f64,
    /// The number of values in each equal part of the range.
    pub bins: [usize; BINS],
}

impl Statistics {
    /// Returns `None` if the tensor has too many elements to visit.
    pub fn of(tensor: &Tensor) -> Option<Self> {
        let layout = tensor.storage_layout().without_repeats();
        let mut distinct = Tensor::new(tensor.storage(), layout, Device::CPU).ok()?;
        if distinct.numel() > MAX_VISITS {
            return None;
        }
        let repeats = tensor.numel() / distinct.numel().max(1);
        if tensor.dtype().is_complex() {
            let cx = &mut Context::new();
            let wide = cx.invoke(op!(to), args![distinct, DType::Complex128]).ok()?;
            distinct = cx.invoke_tensor(op!(abs), args![wide]).ok()?;
        }
        let census = Tensor::survey([&distinct], Census::of)
            .ok()?
            .into_iter()
            .fold(Census::EMPTY, Census::merged);
        Some(Self { distinct, repeats, census })
    }

    /// The min and the max of the finite values. Complex numbers count by their absolute values.
    pub fn range(&self) -> Option<(f64, f64)> {
        (self.census.finite > 0).then_some((self.census.least.0, self.census.greatest.0))
    }

    /// The number of elements that are NaN.
    pub fn nan_count(&self) -> usize {
        self.census.nan.count * self.repeats
    }

    pub(crate) fn zero_count(&self) -> usize {
        self.census.zeros * self.repeats
    }

    pub(crate) fn negative_infinite_count(&self) -> usize {
        self.census.negative_infinities * self.repeats
    }

    pub(crate) fn unwritten_count(&self) -> usize {
        self.census.unwritten.count * self.repeats
    }

    /// The number of elements that are infinite.
    pub fn infinite_count(&self) -> usize {
        self.census.infinite.count * self.repeats
    }

    /// Works on values scaled to [-1, 1] about the middle of the range, so that nothing
    /// overflows and a large mean does not swamp a small spread.
    pub(crate) fn spread(&self) -> Spread {
        if self.census.least.0 == self.census.greatest.0 && self.census.finite * self.repeats > 1 {
            return Spread { mean: self.census.least.0, deviation: 0.0, bins: [0; BINS] };
        }
        let (least, greatest) = (self.census.least.0 / 2.0, self.census.greatest.0 / 2.0);
        let (middle, radius) = (least + greatest, (greatest - least).max(f64::MIN_POSITIVE));
        let scale = radius.recip();
        let (mut sum, mut squares, mut bins) = (0.0, 0.0, [0; BINS]);
        let of_chunk = |_, [chunk]: [Chunk; 1]| {
            let (mut sum, mut squares, mut bins) = (0.0, 0.0, [0u32; BINS]);
            if chunk.all_unwritten().is_some() {
                return (sum, squares, bins);
            }
            for level in chunk.initialized().flatten().filter(|level| level.is_finite()) {
                let scaled = (level - middle) * scale;
                (sum, squares) = (sum + scaled, squares + scaled * scaled);
                bins[(((scaled + 1.0) * (BINS / 2) as f64) as u32 as usize).min(BINS - 1)] += 1;
            }
            (sum, squares, bins)
        };
        for part in Tensor::survey([&self.distinct], of_chunk).unwrap_or_default() {
            (sum, squares) = (sum + part.0, squares + part.1);
            for (bin, count) in bins.iter_mut().zip(part.2) {
                *bin += count as usize * self.repeats;
            }
        }
        let visited = self.census.finite as f64;
        let count = (self.census.finite * self.repeats) as f64;
        let variance = (squares / visited - (sum / visited).powi(2)).max(0.0);
        let deviation = radius * (variance * count / (count - 1.0)).sqrt();
        Spread { mean: middle + radius * (sum / visited), deviation, bins }
    }

    /// The elements that most deserve a look, the gravest first.
    pub(crate) fn landmarks(&self) -> impl Iterator<Item = Dims> {
        let largest = if -self.census.least.0 > self.census.greatest.0 {
            self.census.least
        } else {
            self.census.greatest
        };
        let largest = (self.census.finite > 0).then_some(largest.1);
        let places = [
            self.census.unwritten.first,
            self.census.nan.first,
            self.census.infinite.first,
            largest,
        ];
        places.into_iter().flatten().map(|nth| self.distinct.layout().index_of(nth))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finite_written_values_are_measured() {
        let mut cx = Context::new();
        let values = vec![2.0, f64::NAN, 4.0, f64::INFINITY, 0.0, -10.0];
        let x = cx.tensor("tensor", args![values]).unwrap();
        cx.call("resize_", args![&x, 8]).unwrap();
        let found = Statistics::of(&x).unwrap();

        assert_eq!((found.census.least.0, found.census.greatest.0), (-10.0, 4.0));
        assert!((found.spread().mean + 1.0).abs() < 1e-12);
        assert!((found.spread().deviation - (116.0f64 / 3.0).sqrt()).abs() < 1e-12);
        assert_eq!(found.spread().bins.iter().sum::<usize>(), 4);
        assert_eq!(Vec::from_iter(found.landmarks().flatten()), [6, 1, 3, 5]);
    }
}
