//! Discrete Fourier transforms, by RustFFT's scalar code, which gives the same bits everywhere.

use std::any::Any;
use std::f64::consts::TAU;
use std::sync::{Arc, Mutex, PoisonError};

use num_complex::Complex;
use num_traits::Zero;
use realfft::RealFftPlanner;
use rustfft::{FftDirection, FftNum, FftPlanner};

use super::Job;
use super::dense::{read, row_len, write_rows};
use crate::element::Element;
use crate::memory::Block;
use crate::{DType, Fault, Fourier, Transform, budget};

/// `dtype` is that of the parts of the numbers.
pub(super) fn transform(fourier: Fourier, dtype: DType, job: Job) -> Result<(), Fault> {
    match dtype {
        DType::Float32 => transform_in(fourier.transform, fourier.scale as f32, job),
        DType::Float64 => transform_in(fourier.transform, fourier.scale, job),
        _ => Err(Fault::WrongDomain(dtype)),
    }
}

fn transform_in<F: FftNum + Element>(transform: Transform, scale: F, job: Job) -> Result<(), Fault>
where
    Complex<F>: Element,
{
    let (input, watch) = (job.inputs[0], job.watch);
    let (given, wanted) = (row_len(input.layout), row_len(job.output.layout));
    let len = given.max(wanted);
    let rows = (wanted, len.ilog2() as usize + 1);
    match transform {
        Transform::Forward | Transform::Inverse => {
            let direction = match transform {
                Transform::Forward => FftDirection::Forward,
                _ => FftDirection::Inverse,
            };
            let plan =
                cached::<F, _>(transform, len, || FftPlanner::<F>::new().plan_fft(len, direction))?;
            let values = read::<Complex<F>>(input, watch)?;
            write_rows(job, rows, &|number, bins: &mut [Complex<F>]| {
                bins.copy_from_slice(&values[number * len..][..len]);
                let mut scratch = Block::unspecified(plan.get_inplace_scratch_len())?;
                // Even a single number would be multiplied, which turns an infinity into NaN.
                if len > 1 {
                    plan.process_with_scratch(bins, &mut scratch);
                }
                bins.iter_mut().for_each(|bin| *bin = bin.scale(scale));
                Ok(())
            })
        }
        Transform::FromReal => {
            let plan = cached::<F, _>(transform, len, || {
                RealFftPlanner::<F>::new().plan_fft_forward(len)
            })?;
            let values = read::<F>(input, watch)?;
            write_rows(job, rows, &|number, bins: &mut [Complex<F>]| {
                let mut samples = copy_of(&values[number * len..][..len])?;
                let mut scratch = Block::unspecified(plan.get_scratch_len())?;
                let (first, mirrored) = bins.split_at_mut(len / 2 + 1);
                if len <= MAX_BY_TERMS && !samples.iter().all(is_finite) {
                    spectrum_by_terms(&samples, first);
                } else {
                    plan.process_with_scratch(&mut samples, first, &mut scratch).expect(FITS);
                }
                // Adding zero drops the negative zeros that RealFFT's last step leaves.
                first.iter_mut().for_each(|bin| *bin = bin.scale(scale) + Complex::zero());
                for (bin, twin) in mirrored.iter_mut().rev().zip(&first[1..]) {
                    *bin = twin.conj();
                }
                Ok(())
            })
        }
        Transform::ToReal => {
            let plan = cached::<F, _>(transform, len, || {
                RealFftPlanner::<F>::new().plan_fft_inverse(len)
            })?;
            let values = read::<Complex<F>>(input, watch)?;
            write_rows(job, rows, &|number, samples: &mut [F]| {
                let mut bins = copy_of(&values[number * given..][..given])?;
                bins[0].im.set_zero();
                if len.is_multiple_of(2) {
                    bins[len / 2].im.set_zero();
                }
                let mut scratch = Block::unspecified(plan.get_scratch_len())?;
                if len <= MAX_BY_TERMS
                    && !bins.iter().flat_map(|it| [&it.re, &it.im]).all(is_finite)
                {
                    signal_by_terms(&bins, samples);
                } else {
                    plan.process_with_scratch(&mut bins, samples, &mut scratch).expect(FITS);
                }
                samples.iter_mut().for_each(|sample| *sample = *sample * scale);
                Ok(())
            })
        }
    }
}

const FITS: &str = "the rows are as the plan expects them";

/// A real transform works in the memory of its input.
fn copy_of<T: Element>(values: &[T]) -> Result<Block<T>, Fault> {
    let mut copy = Block::unspecified(values.len())?;
    copy.copy_from_slice(values);
    Ok(copy)
}

/// Up to this length, PyTorch's real transforms seldom make NaN of one infinity, as RealFFT
/// would. So rows that are not finite are added up term by term, and get no needless NaN.
const MAX_BY_TERMS: usize = 16;

fn is_finite<F: FftNum>(&value: &F) -> bool {
    (value * F::zero()).is_zero()
}

/// `value` times the cosine and the sine of `steps / len` turns. A factor of zero gives zero.
fn turned<F: FftNum>(value: F, steps: usize, len: usize) -> [F; 2] {
    let angle = TAU * (steps % len) as f64 / len as f64;
    [libm::cos(angle), libm::sin(angle)].map(|factor| match F::from_f64(factor) {
        Some(narrow) if factor.abs() > 1e-9 => value * narrow,
        _ => F::zero(),
    })
}

fn spectrum_by_terms<F: FftNum>(samples: &[F], bins: &mut [Complex<F>]) {
    for (frequency, bin) in bins.iter_mut().enumerate() {
        let term = |(time, &sample): (usize, &F)| {
            let [re, im] = turned(sample, time * frequency, samples.len());
            Complex::new(re, -im)
        };
        *bin = samples.iter().enumerate().map(term).sum();
    }
}

fn signal_by_terms<F: FftNum>(bins: &[Complex<F>], samples: &mut [F]) {
    let len = samples.len();
    for (time, sample) in samples.iter_mut().enumerate() {
        *sample = (0..len).fold(F::zero(), |total, frequency| {
            let bin = bins.get(frequency).copied().unwrap_or_else(|| bins[len - frequency].conj());
            let steps = time * frequency;
            total + turned(bin.re, steps, len)[0] - turned(bin.im, steps, len)[1]
        });
    }
}

struct Kept {
    key: (Transform, usize),
    bytes: usize,
    /// Its type tells the precision.
    plan: Box<dyn Any + Send>,
}

/// The latest plans, the newest last. Making one takes several times as long as running it.
static PLANS: Mutex<Vec<Kept>> = Mutex::new(Vec::new());
const MAX_PLANS: usize = 32;
const MAX_KEPT_BYTES: usize = 64 << 20;

fn cached<F, P: ?Sized + Send + Sync + 'static>(
    transform: Transform,
    len: usize,
    make: impl FnOnce() -> Arc<P>,
) -> Result<Arc<P>, Fault> {
    let (key, plans) = ((transform, len), || PLANS.lock().unwrap_or_else(PoisonError::into_inner));
    let known = plans()
        .iter()
        .find_map(|kept| kept.plan.downcast_ref::<Arc<P>>().filter(|_| kept.key == key).cloned());
    if let Some(plan) = known {
        return Ok(plan);
    }
    // The planner aborts if memory runs out, so room for its tables is asked for beforehand.
    let bytes = len.saturating_mul(table_entries_per_sample(len) * size_of::<Complex<F>>());
    budget::check(bytes)?;
    let plan = make();
    if bytes <= MAX_KEPT_BYTES {
        let mut plans = plans();
        plans.push(Kept { key, bytes, plan: Box::new(Arc::clone(&plan)) });
        let total = |plans: &[Kept]| plans.iter().map(|kept| kept.bytes).sum::<usize>();
        while plans.len() > MAX_PLANS || total(&plans) > MAX_KEPT_BYTES {
            plans.remove(0);
        }
    }
    Ok(plan)
}

/// An upper estimate. A large prime factor takes a convolution of up to four times its length.
fn table_entries_per_sample(mut len: usize) -> usize {
    for prime in [2, 3, 5, 7, 11, 13] {
        while len.is_multiple_of(prime) {
            len /= prime;
        }
    }
    if len == 1 { 3 } else { 16 }
}
