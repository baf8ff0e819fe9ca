//! Copies, which may turn floats into integers as some hardware does.

use super::{Job, dense, elementwise};
use crate::{Category, Fault, FloatToInt};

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
            *integer = rule.truncate(value, from, to)?;
        }
        Ok(())
    })
}
