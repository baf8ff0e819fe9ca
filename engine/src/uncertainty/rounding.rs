//! Moves the results of a kernel as far as another order or another library might.
//!
//! The distance comes from running the kernel once more in float64, on inputs that carry rounding
//! errors of their own. That measures both the model's error and how much cancels.

use tsr_kernels::{Convolution, Fold, Kernel, Order};

use super::elements::Wide;
use super::exactness::{Grid, term_count};
use super::knowledge::is_basic;
use super::{bases, hash};
use crate::op::Launched;
use crate::tensor::Array;
use crate::tolerance::spacing;
use crate::{DType, Result};

/// No library adds more terms than this in a row, so longer sums get no less accurate.
const LONGEST_RUN: usize = 4096;

/// The dtypes in which a device might round.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub accumulator: DType,
    pub result: DType,
    /// Of the positions from which a resampling takes its weights.
    pub positions: DType,
}

/// Which way each number moves in one trial. Equal numbers move alike, as they do on a device.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    pub seed: u64,
    /// 1 or -1. Trials come in pairs with one seed, so that each number moves both ways.
    pub sign: f64,
}

impl Noise {
    /// From -1 to 1.
    fn uniform(self, number: f64) -> f64 {
        self.sign * hash((self.seed, number.to_bits())) as i64 as f64 / i64::MAX as f64
    }

    /// About 1 in size. Sizes vary, so that the errors of two kernels seldom cancel.
    pub(super) fn step(self, number: f64) -> f64 {
        let uniform = self.uniform(number);
        uniform.signum() * (0.8 + 0.6 * uniform.abs())
    }
}

/// A kernel's results beside those of float64.
pub(super) struct Rounding<'a> {
    launched: &'a Launched<'a>,
    results: Wide,
    reference: Wide,
}

impl<'a> Rounding<'a> {
    pub(super) fn of(launched: &'a Launched<'a>) -> Result<Self> {
        Self::beside(launched, launched.inputs)
    }

    /// The errors of a total's partial sums act as errors of its terms.
    pub(super) fn of_noisy_terms(
        launched: &'a Launched<'a>,
        precision: Precision,
        noise: Noise,
    ) -> Result<Self> {
        let growth = match launched.kernel {
            // Subtracting the greatest element is exact, however large they all are.
            Kernel::Softmax { .. } => return Self::of(launched),
            _ if is_mean(launched) => growth(launched),
            Kernel::Standardize { .. } | Kernel::Reduce { fold: Fold::Variance { .. }, .. } => 0.0,
            _ => growth(launched),
        };
        let error = (1.0 + growth) * spacing(1.0, precision.accumulator);
        let mut inputs = launched.inputs.to_vec();
        inputs[0] = Wide::mapped(&inputs[0], launched.interrupt, |term| {
            term * (1.0 + error * noise.uniform(term))
        })?;
        Self::beside(launched, &inputs)
    }

    fn beside(launched: &'a Launched<'a>, inputs: &[Array]) -> Result<Self> {
        let Launched { kernel, output, interrupt, .. } = launched;
        let kernel = match kernel {
            Kernel::Reduce { fold, .. } => Kernel::Reduce { fold: *fold, order: Order::Sequential },
            Kernel::Matmul { .. } => Kernel::Matmul { tf32: false },
            Kernel::Softmax { log, .. } => Kernel::Softmax { log: *log, steps: None },
            Kernel::Convolve(convolution) => {
                Kernel::Convolve(Convolution { tf32: false, carry: None, ..convolution.clone() })
            }
            other => Kernel::clone(other),
        };
        let results = Wide::of(output, interrupt)?;
        let mut reference = Wide::recomputed(launched, &kernel, inputs)?;
        bases::align(launched, results.numbers(), reference.numbers_mut());
        Ok(Self { launched, results, reference })
    }

    /// Whether no result was rounded.
    pub(super) fn is_exact(&self) -> bool {
        let mut pairs = self.results.numbers().iter().zip(self.reference.numbers());
        pairs.all(|(&result, &reference)| is_settled(self.launched, result, reference))
    }

    /// Writes the float64 results to the kernel's output, wherever both are finite.
    pub(super) fn correct(mut self) -> Result<()> {
        for (result, &reference) in
            self.results.numbers_mut().iter_mut().zip(self.reference.numbers())
        {
            if result.is_finite() && reference.is_finite() {
                *result = reference;
            }
        }
        self.results.store_in(self.launched.output, self.launched.interrupt)
    }

    /// Writes the moved results to the kernel's output.
    pub(super) fn perturb(mut self, precision: Precision, noise: Noise) -> Result<()> {
        let (launched, parts) = (self.launched, self.results.parts());
        let ulps = 1.0 + growth(launched);
        let largest = launched.output.dtype().to_real().float_max().unwrap_or(f64::MAX);
        let of_weights = misplacement(launched, precision)?;
        let elements = self.results.numbers_mut().chunks_mut(parts);
        for (results, references) in elements.zip(self.reference.numbers().chunks(parts)) {
            let size = results.iter().fold(0.0, |size: f64, part| size.max(part.abs()));
            let floor = of_weights
                + ulps * spacing(size, precision.accumulator)
                + spacing(size, precision.result);
            for (result, &reference) in results.iter_mut().zip(references) {
                if !is_settled(launched, *result, reference) {
                    let shift = noise.step(*result) * (floor + 2.0 * (reference - *result).abs());
                    *result = moved(launched, *result, shift).clamp(-largest, largest);
                }
            }
        }
        self.results.store_in(launched.output, launched.interrupt)
    }
}

/// The error of a resampling whose last position is off by one ULP.
fn misplacement(launched: &Launched, precision: Precision) -> Result<f64> {
    let Kernel::Blend(dims) = launched.kernel else { return Ok(0.0) };
    let last = dims.iter().flatten().flatten().map(|tap| tap.source).max().unwrap_or(0);
    let error = spacing(last.max(1) as f64, precision.positions).min(1.0);
    Ok(error * Grid::of(&launched.inputs[0])?.peak)
}

/// Whether the output is the mean that comes with a variance or with standardized rows.
fn is_mean(launched: &Launched) -> bool {
    let has_mean = matches!(
        launched.kernel,
        Kernel::Standardize { .. } | Kernel::Reduce { fold: Fold::Variance { .. }, .. }
    );
    has_mean && launched.output_number() == 1
}

/// Rounding errors add up as a random walk does.
fn growth(launched: &Launched) -> f64 {
    let count = term_count(launched).min(LONGEST_RUN);
    if count > 1 { (count as f64).sqrt() / 4.0 } else { 0.0 }
}

/// Whether every device gives this result, as far as rounding goes.
fn is_settled(launched: &Launched, result: f64, reference: f64) -> bool {
    if !result.is_finite() || !reference.is_finite() {
        return true;
    }
    // In float64 there is nothing wider to ask, but a rounded result seldom ends in many zeros.
    let is_short = result.to_bits().trailing_zeros() >= 20;
    match launched.kernel {
        _ if result != reference => false,
        Kernel::Map { function, .. } if is_basic(*function) => is_short,
        Kernel::Ramp { .. } => is_short,
        Kernel::Map { .. } | Kernel::Softmax { .. } => result == 0.0 || result.abs() == 1.0,
        _ => result == 0.0,
    }
}

/// No device gives a negative variance or a cosine above 1, and the next op may count on that.
fn moved(launched: &Launched, result: f64, shift: f64) -> f64 {
    let moved = result + shift;
    let (keeps_sign, is_bounded) = match launched.kernel {
        _ if is_mean(launched) => (false, false),
        Kernel::Map { function, .. } => (true, !is_basic(*function)),
        Kernel::Softmax { .. } => (true, true),
        Kernel::Reduce { fold: Fold::Norm(_) | Fold::Variance { .. }, .. } => (true, false),
        _ => (false, false),
    };
    let turns = (keeps_sign && (moved < 0.0) != (result < 0.0))
        || (is_bounded && result.abs() <= 1.0 && moved.abs() > 1.0);
    if turns { result - shift } else { moved }
}
