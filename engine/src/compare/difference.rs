use crate::tensor::Chunk;
use crate::tolerance::{distance, larger_size};
use crate::{Dims, Result, Scalar, Tensor, Tolerance};

/// Two elements that differ.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mismatch {
    /// Where the two stand in their tensors.
    pub index: Dims,
    /// That of the first tensor, and that of the second.
    pub values: [Scalar; 2],
    /// The size of their difference; infinite if only one is NaN.
    pub absolute: f64,
    /// As a fraction of the larger value.
    pub relative: f64,
    /// In steps of the dtype, for finite floats of one dtype.
    pub ulps: Option<u64>,
}

/// Two tensors of one shape, compared element by element.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// Elements that are initialized in both.
    pub compared: usize,
    /// Those of them that differ.
    pub differing: usize,
    /// Elements that are uninitialized in either, and were left out.
    pub left_out: usize,
    /// Those of them that are initialized in the other.
    pub one_sided: usize,
    /// The pair that lies furthest apart.
    pub worst: Option<Mismatch>,
}

impl Difference {
    /// As [`Self::between`], but it refuses views that would take hours to go through.
    pub fn try_between(a: &Tensor, b: &Tensor, tolerance: Tolerance) -> Result<Option<Self>> {
        let Some(pair) = Pair::of(a, b) else { return Ok(None) };
        pair.parts[0].check_visit()?;
        Ok(Some(pair.difference(tolerance)))
    }

    /// `None` if the shapes differ.
    pub fn between(a: &Tensor, b: &Tensor, tolerance: Tolerance) -> Option<Self> {
        Pair::of(a, b).map(|pair| pair.difference(tolerance))
    }

    fn of_each(a: &Tensor, b: &Tensor, tolerance: Tolerance) -> Self {
        let is_float = |tensor: &Tensor| tensor.dtype().is_float();
        let in_chunks = |first, chunks: [Chunk; 2]| {
            let [a, b] = chunks
                .each_ref()
                .map(|chunk| chunk.initialized().map(|value| value.map(Scalar::Float)));
            Tally::of(first, a.zip(b), tolerance)
        };
        let Tally { mut difference, worst } =
            match (is_float(a) && is_float(b)).then(|| Tensor::survey([a, b], in_chunks)) {
                Some(Ok(tallies)) => tallies.into_iter().fold(Tally::default(), Tally::merged),
                _ => Tally::of(0, a.initialized_values().zip(b.initialized_values()), tolerance),
            };
        difference.worst = worst.map(|(nth, [x, y], absolute)| Mismatch {
            index: a.layout().index_of(nth),
            values: [x, y],
            absolute,
            relative: absolute / larger_size(x, y),
            ulps: x.ulps_to(y, a.dtype()).filter(|_| a.dtype() == b.dtype()),
        });
        difference
    }
}

/// Two tensors of one shape, with each dim along which both are expanded cut to one element.
struct Pair {
    parts: [Tensor; 2],
    /// How often the parts repeat in the whole.
    times: usize,
}

impl Pair {
    fn of(a: &Tensor, b: &Tensor) -> Option<Self> {
        if a.shape() != b.shape() {
            return None;
        }
        let [mut first, mut second] = [a, b].map(Tensor::storage_layout);
        for dim in 0..first.rank() {
            if first.strides[dim] == 0 && second.strides[dim] == 0 {
                first.shape[dim] = first.shape[dim].min(1);
            }
        }
        second.shape.clone_from(&first.shape);
        let times = a.numel() / first.numel().max(1);
        let part = |whole: &Tensor, layout| Tensor::new(whole.storage(), layout, whole.device());
        Some(
            if times > 1
                && let (Ok(a), Ok(b)) = (part(a, first), part(b, second))
            {
                Self { parts: [a, b], times }
            } else {
                Self { parts: [a.clone(), b.clone()], times: 1 }
            },
        )
    }

    fn difference(&self, tolerance: Tolerance) -> Difference {
        let Self { parts: [a, b], times } = self;
        let part = Difference::of_each(a, b, tolerance);
        Difference {
            compared: part.compared * times,
            differing: part.differing * times,
            left_out: part.left_out * times,
            one_sided: part.one_sided * times,
            worst: part.worst,
        }
    }
}

/// A difference whose worst pair is still a number, two values and their distance.
#[derive(Default)]
struct Tally {
    difference: Difference,
    worst: Option<(usize, [Scalar; 2], f64)>,
}

impl Tally {
    /// Of the pairs from the `first` on.
    fn of(
        first: usize,
        pairs: impl Iterator<Item = (Option<Scalar>, Option<Scalar>)>,
        tolerance: Tolerance,
    ) -> Self {
        let Self { mut difference, mut worst } = Self::default();
        for (nth, pair) in (first..).zip(pairs) {
            let (Some(x), Some(y)) = pair else {
                difference.left_out += 1;
                difference.one_sided += usize::from(pair.0.is_some() || pair.1.is_some());
                continue;
            };
            difference.compared += 1;
            if x != y && !tolerance.accepts(x, y) {
                difference.differing += 1;
                let distance = distance(x, y);
                worst = worst.filter(|known| known.2 >= distance).or(Some((nth, [x, y], distance)));
            }
        }
        Self { difference, worst }
    }

    fn merged(mut self, later: Self) -> Self {
        self.difference.compared += later.difference.compared;
        self.difference.differing += later.difference.differing;
        self.difference.left_out += later.difference.left_out;
        self.difference.one_sided += later.difference.one_sided;
        self.worst = self
            .worst
            .filter(|known| later.worst.is_none_or(|other| known.2 >= other.2))
            .or(later.worst);
        self
    }
}
