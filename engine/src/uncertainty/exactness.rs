//! Totals that come out the same in every order, such as those of small whole numbers.

use tsr_kernels::{Executor, Fold, Kernel, Pooling, Running};

use crate::op::Launched;
use crate::tensor::Array;
use crate::tolerance::spacing;
use crate::{DType, Result};

/// The greatest size among some numbers, and the greatest power of two that divides them all.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub peak: f64,
    pub step: f64,
}

impl Grid {
    const ONE: Self = Self { peak: 1.0, step: 1.0 };
    const ZERO: Self = Self { peak: 0.0, step: f64::INFINITY };

    pub(super) fn of(array: &Array) -> Result<Self> {
        if array.dtype().is_complex() {
            return Ok(Self { peak: array.peak(Executor::Cpu)?, step: 0.0 });
        }
        let distinct = Array { layout: array.layout.without_repeats(), ..array.clone() };
        let chunks = distinct.in_chunks(|numbers| Self::of_numbers(numbers.iter().copied()))?;
        Ok(chunks.into_iter().fold(Self::ZERO, Self::joined))
    }

    /// NaN and infinities are left out, since no rounding changes what they do to a total.
    fn of_numbers(numbers: impl Iterator<Item = f64>) -> Self {
        let of_one = |number: f64| {
            let zeros = (number.to_bits() | 1 << 52).trailing_zeros();
            Self {
                peak: number.abs(),
                step: spacing(number, DType::Float64) * (1u64 << zeros) as f64,
            }
        };
        numbers
            .filter(|number| number.is_finite() && *number != 0.0)
            .map(of_one)
            .fold(Self::ZERO, Self::joined)
    }

    pub(super) fn joined(self, other: Self) -> Self {
        Self { peak: self.peak.max(other.peak), step: self.step.min(other.step) }
    }

    fn times(self, other: Self) -> Self {
        Self { peak: self.peak * other.peak, step: self.step * other.step }
    }

    /// The grid of every partial sum of `count` of these numbers.
    fn summed(self, count: usize) -> Self {
        Self { peak: self.peak * count as f64, ..self }
    }

    /// Whether `dtype` holds every number on the grid.
    pub(super) fn fits(self, dtype: DType) -> bool {
        self.peak == 0.0 || spacing(self.peak, dtype) <= self.step
    }
}

/// How many terms one result of an accumulating kernel has, at most.
pub(super) fn term_count(Launched { kernel, inputs, output, .. }: &Launched) -> usize {
    let last = |array: &Array| array.layout.shape.last().copied().unwrap_or(1);
    match kernel {
        Kernel::Reduce { .. } => inputs[0].layout.numel() / output.layout.numel(),
        Kernel::Convolve(convolution) => {
            let weight = &inputs[1].layout;
            weight.numel() / weight.shape[usize::from(convolution.transposed)].max(1)
        }
        Kernel::Pool { slides, .. } => {
            slides.iter().map(|slide| slide.size).fold(1, usize::saturating_mul)
        }
        Kernel::Blend(dims) => {
            dims.iter().map(|rows| rows.iter().map(Vec::len).max().unwrap_or(1)).product()
        }
        _ if kernel.accumulates() => last(&inputs[0]),
        _ => 1,
    }
}

/// The grid of the partial sums, for a kernel that adds up its inputs or their products.
pub(super) fn partial_sums(launched: &Launched) -> Result<Option<Grid>> {
    let Launched { kernel, inputs, .. } = launched;
    let (factor, addend) = match kernel {
        Kernel::Reduce { fold: Fold::Sum | Fold::Mean { .. }, .. }
        | Kernel::Scan { running: Running::Sum, .. }
        | Kernel::Pool { .. } => (Grid::ONE, None),
        Kernel::Matmul { .. } | Kernel::Convolve(_) => (Grid::of(&inputs[1])?, inputs.get(2)),
        Kernel::Blend(dims) => {
            let of_dim = |rows: &Vec<Vec<tsr_kernels::Tap>>| {
                Grid::of_numbers(rows.iter().flatten().map(|tap| tap.weight))
            };
            (dims.iter().map(of_dim).fold(Grid::ONE, Grid::times), None)
        }
        _ => return Ok(None),
    };
    let sums = Grid::of(&inputs[0])?.times(factor).summed(term_count(launched));
    let addend = addend.map_or(Ok(Grid::ZERO), Grid::of)?;
    Ok(Some(Grid { peak: sums.peak + addend.peak, ..sums.joined(addend) }))
}

/// Whether an accumulating kernel gives these bits in any order, if it works in `accumulator`.
/// In a formula, the step that makes its terms may be fused with their addition.
pub(super) fn is_same_in_any_order(
    launched: &Launched,
    accumulator: DType,
    is_in_formula: bool,
) -> Result<bool> {
    let Launched { kernel, inputs, output, .. } = launched;
    let count = term_count(launched);
    let is_tf32 = match kernel {
        Kernel::Matmul { tf32 } => *tf32,
        Kernel::Convolve(convolution) => convolution.tf32,
        _ => false,
    };
    if is_tf32 {
        // A factor of TF32 has as many bits as a float16.
        for factor in &inputs[..2] {
            if !Grid::of(factor)?.fits(DType::Float16) {
                return Ok(false);
            }
        }
    }
    Ok(match kernel {
        Kernel::Reduce { fold: Fold::Sum | Fold::Product, .. }
            if count <= 1 || (count == 2 && !is_in_formula) =>
        {
            true
        }
        Kernel::Reduce { fold: Fold::Product, .. }
        | Kernel::Scan { running: Running::Product, .. } => {
            let [factors, products] = [Grid::of(&inputs[0])?, Grid::of(output)?];
            let is_whole = factors.step >= 1.0 && output.peak(launched.executor)?.is_finite();
            is_whole && Grid { step: 1.0, ..products }.fits(accumulator)
        }
        // A device may divide, or multiply by a rounded reciprocal.
        Kernel::Reduce { fold: Fold::Mean { .. }, .. } if !count.is_power_of_two() => false,
        Kernel::Pool { slides, pooling: Pooling::Average { divisor, .. } }
            if !count.is_power_of_two()
                || divisor.is_some()
                || slides.iter().any(|slide| slide.adaptive || slide.padding > 0) =>
        {
            false
        }
        _ => partial_sums(launched)?.is_some_and(|sums| sums.fits(accumulator)),
    })
}
