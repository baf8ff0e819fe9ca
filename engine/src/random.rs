//! PyTorch's CPU generator: which draws of the Mersenne Twister become which numbers.

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::atomic::AtomicBool;

use tsr_kernels::Buffer;
use tsr_kernels::cpu::{self, Twister};

use crate::error::check_interrupt;
use crate::{DType, Result, Scalar, dtypes};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Distribution {
    Uniform {
        low: f64,
        high: f64,
    },
    /// `in_blocks` selects the method for contiguous tensors of at least [`NORMAL_BLOCK`] elements.
    Normal {
        mean: f64,
        std: f64,
        in_blocks: bool,
    },
    Integers {
        low: i64,
        count: u64,
        /// Whether each takes 64 random bits, and not 32.
        wide: bool,
    },
    /// Ones with this probability, and zeros otherwise.
    Bernoulli(f64),
    Exponential {
        rate: f64,
    },
    /// The number of trials up to the first success, which has this probability.
    Geometric(f64),
    Cauchy {
        median: f64,
        sigma: f64,
    },
    LogNormal {
        mean: f64,
        std: f64,
    },
    Permutation,
}

pub(crate) const NORMAL_BLOCK: usize = 16;
/// How many numbers are drawn between two looks for an interrupt.
const CHUNK: usize = 1 << 19;

/// A source of random numbers, as `torch.Generator` is.
#[derive(Clone)]
pub struct Generator {
    /// What it started from. Changing this does not restart it.
    pub seed: u64,
    twister: Twister,
    /// The Box-Muller transform makes two numbers; the second waits here.
    spare_normal: Option<f64>,
}

impl Generator {
    /// Only the low 32 bits of `seed` decide the numbers, as in PyTorch.
    pub fn new(seed: u64) -> Self {
        Self { seed, twister: Twister::new(seed as u32), spare_normal: None }
    }

    pub(crate) fn draw(
        &mut self,
        distribution: Distribution,
        (dtype, len): (DType, usize),
        interrupt: &AtomicBool,
    ) -> Result<Buffer> {
        if dtype.is_complex() {
            return self.draw(distribution, (dtype.to_real(), len.saturating_mul(2)), interrupt);
        }
        let mut buffer = Buffer::unspecified(dtype, len)?;
        for start in (0..len).step_by(CHUNK) {
            check_interrupt(interrupt)?;
            self.fill(&mut buffer, (dtype, start..len.min(start + CHUNK)), distribution);
        }
        match distribution {
            Distribution::Permutation => {
                self.shuffle(buffer.bytes_mut(), dtype.size(), interrupt)?
            }
            // What fills no block takes the end of one more, which overlaps the last.
            Distribution::Normal { in_blocks: true, .. } if !len.is_multiple_of(NORMAL_BLOCK) => {
                // Full-precision tensors first get a uniform number in every element, used or not.
                if !dtype.is_half() {
                    (0..len % NORMAL_BLOCK).for_each(|_| _ = self.unit(dtype));
                }
                self.fill(&mut buffer, (dtype, len - NORMAL_BLOCK..len), distribution);
            }
            _ => {}
        }
        Ok(buffer)
    }

    fn fill(
        &mut self,
        buffer: &mut Buffer,
        (dtype, range): (DType, Range<usize>),
        distribution: Distribution,
    ) {
        match distribution {
            Distribution::Normal { mean, std, in_blocks: true } => {
                self.fill_normal_blocks(buffer, (dtype, range), mean, std)
            }
            Distribution::Uniform { low: 0.0, high: 1.0 } if dtype == DType::Float32 => {
                self.twister.fill_units(&mut bytemuck::cast_slice_mut(buffer.bytes_mut())[range]);
            }
            // Unlike a cast, a draw goes to 16 bits through float32, and is rounded twice.
            _ if dtype.is_half() => buffer.fill_range(dtype, range, |at| {
                self.number(distribution, dtype, at).cast(DType::Float32)
            }),
            _ => buffer.fill_range(dtype, range, |at| self.number(distribution, dtype, at)),
        }
    }

    /// The one at position `at`.
    fn number(&mut self, distribution: Distribution, dtype: DType, at: usize) -> Scalar {
        let mut unit = || self.unit(DType::Float64);
        match distribution {
            Distribution::Bernoulli(p) => f64::from(unit() < p).into(),
            Distribution::Exponential { rate } => (-rate.recip() * (-unit()).ln_1p()).into(),
            Distribution::Geometric(p) => (unit().ln() / (-p).ln_1p()).ceil().into(),
            Distribution::Cauchy { median, sigma } => {
                (median + sigma * (PI * (unit() - 0.5)).tan()).into()
            }
            Distribution::Uniform { low, high } => self.uniform(low, high, dtype),
            Distribution::Normal { mean, std, .. } => (self.normal() * std + mean).into(),
            Distribution::LogNormal { mean, std } => (self.normal() * std + mean).exp().into(),
            Distribution::Integers { low, count, wide } => {
                let bits = if wide { self.next_u64() } else { self.twister.word().into() };
                low.wrapping_add_unsigned(bits % count).into()
            }
            Distribution::Permutation => Scalar::Int(at as i64),
        }
    }

    fn next_u64(&mut self) -> u64 {
        let high = u64::from(self.twister.word());
        high << 32 | u64::from(self.twister.word())
    }

    /// In `[0, 1)`, with as many random bits as `precision` has digits.
    fn unit(&mut self, precision: DType) -> f64 {
        let (bits, digits) = match precision {
            DType::Float64 => (self.next_u64(), f64::MANTISSA_DIGITS),
            _ => (self.twister.word().into(), f32::MANTISSA_DIGITS),
        };
        (bits % (1 << digits)) as f64 / (1u64 << digits) as f64
    }

    fn uniform(&mut self, low: f64, high: f64, dtype: DType) -> Scalar {
        let precision = dtypes::opmath(dtype);
        let round = |value: f64| Scalar::Float(value).cast(precision).to_f64();
        let width = round(round(high) - round(low));
        let value =
            Scalar::Float(round(self.unit(precision).mul_add(width, round(low)))).cast(dtype);
        // Rounding must not reach the open end.
        if value == Scalar::Float(high).cast(dtype) { low.into() } else { value }
    }

    fn normal(&mut self) -> f64 {
        self.spare_normal.take().unwrap_or_else(|| {
            let angle = TAU * self.unit(DType::Float64);
            let radius = (-2.0 * (-self.unit(DType::Float64)).ln_1p()).sqrt();
            self.spare_normal = Some(radius * angle.sin());
            radius * angle.cos()
        })
    }

    /// By Knuth's product of uniform numbers, or for large rates by Hörmann's transformed rejection.
    pub(crate) fn poisson(&mut self, rate: f64) -> i64 {
        let mut unit = || self.unit(DType::Float64);
        if rate < 10.0 {
            let (mut count, mut product) = (0, if rate == 0.0 { 0.0 } else { unit() });
            while product > (-rate).exp() {
                count += 1;
                product *= unit();
            }
            return count;
        }
        let b = 0.931 + 2.53 * rate.sqrt();
        let a = -0.059 + 0.02483 * b;
        let (scale, squeeze) = (1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0));
        loop {
            let (offset, height) = (unit() - 0.5, unit());
            let margin = 0.5 - offset.abs();
            let count = ((2.0 * a / margin + b) * offset + rate + 0.43).floor();
            let is_under_density = || {
                let hat = height.ln() + scale.ln() - (a / (margin * margin) + b).ln();
                hat <= -rate + count * rate.ln() - tsr_kernels::lgamma(count + 1.0)
            };
            let is_out = count < 0.0 || (margin < 0.013 && height > margin);
            if (margin >= 0.07 && height <= squeeze) || (!is_out && is_under_density()) {
                return count as i64;
            }
        }
    }

    /// Box-Muller, with the radii from the first half of a block's draws and the angles from the
    /// second. It fills only whole blocks.
    fn fill_normal_blocks(
        &mut self,
        buffer: &mut Buffer,
        (dtype, range): (DType, Range<usize>),
        mean: f64,
        std: f64,
    ) {
        let range = range.start..range.end - range.len() % NORMAL_BLOCK;
        let mut fill = |singles: &mut [f32]| {
            cpu::draw_normal(&mut self.twister, singles.as_chunks_mut().0, mean as f32, std as f32);
        };
        match dtype {
            DType::Float32 => fill(&mut bytemuck::cast_slice_mut(buffer.bytes_mut())[range]),
            DType::Float64 => {
                let doubles = &mut bytemuck::cast_slice_mut(buffer.bytes_mut())[range];
                doubles
                    .as_chunks_mut()
                    .0
                    .fill_with(|| self.double_block().map(|it| it.mul_add(std, mean)));
            }
            _ => {
                let mut singles = vec![0.0; range.len()];
                fill(&mut singles);
                buffer.fill_range(dtype, range.clone(), |at| {
                    f64::from(singles[at - range.start]).into()
                });
            }
        }
    }

    fn double_block(&mut self) -> [f64; NORMAL_BLOCK] {
        let mut block: [f64; NORMAL_BLOCK] = std::array::from_fn(|_| self.unit(DType::Float64));
        let (first, second) = block.split_at_mut(NORMAL_BLOCK / 2);
        for (a, b) in first.iter_mut().zip(second) {
            let (radius, (sin, cos)) = ((-2.0 * (1.0 - *a).ln()).sqrt(), (TAU * *b).sin_cos());
            (*a, *b) = (radius * cos, radius * sin);
        }
        block
    }

    fn shuffle(
        &mut self,
        bytes: &mut [u8],
        element_size: usize,
        interrupt: &AtomicBool,
    ) -> Result<()> {
        let len = bytes.len() / element_size;
        for at in 0..len.saturating_sub(1) {
            check_interrupt(interrupt)?;
            let other = at + self.twister.word() as usize % (len - at);
            (0..element_size)
                .for_each(|byte| bytes.swap(at * element_size + byte, other * element_size + byte));
        }
        Ok(())
    }
}
