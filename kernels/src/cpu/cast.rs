//! Copies, and the ways in which hardware turns a float into an integer.

use super::{Job, dense, elementwise};
use crate::{Category, DType, Fault, FloatToInt};

pub(super) fn copy(job: Job, rule: FloatToInt) -> Result<(), Fault> {
    const CHUNK: usize = 4096;
    let (from, to) = (job.inputs[0].dtype, job.output.dtype);
    let truncates = !from.is_integral() && to.category() == Category::Integer;
    if rule == FloatToInt::X86 || !truncates {
        return elementwise::copy(job);
    }
    let values = dense::read::<f64>(job.inputs[0], job.watch)?;
    // On one thread, so that the fault is always that of the first bad value.
    dense::write_rows(job, (CHUNK, 0), &|number, integers: &mut [i64]| {
        for (integer, &value) in integers.iter_mut().zip(&values[number * CHUNK..]) {
            *integer = truncate(value, from, to, rule)?;
        }
        Ok(())
    })
}

fn truncate(value: f64, from: DType, to: DType, rule: FloatToInt) -> Result<i64, Fault> {
    let (least, greatest) = to.integer_range().ok_or(Fault::WrongDomain(to))?;
    let fits = value.trunc() >= least as f64 && value < greatest as f64 + 1.0;
    let saturated = (value as i64).clamp(least, greatest);
    let wide_register = matches!(to, DType::Int64 | DType::UInt8);
    match rule {
        _ if fits => Ok(saturated),
        FloatToInt::Saturate => Ok(saturated),
        FloatToInt::SaturateFinite if value.is_finite() => Ok(saturated),
        FloatToInt::Nvidia if wide_register && value.is_nan() => {
            Err(Fault::DoesNotFit { value, dtype: to })
        }
        FloatToInt::Nvidia if wide_register => Ok(value as i64),
        FloatToInt::Nvidia if from == DType::Float64 && value.is_nan() => Ok(i32::MIN.into()),
        FloatToInt::Nvidia => Ok((value as i32).into()),
        _ => Err(Fault::DoesNotFit { value, dtype: to }),
    }
}
