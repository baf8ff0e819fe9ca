//! Which elements of a result are worth adding up again, to see whether they have lost precision.

use foldhash::HashMap;
use tsr_kernels::{Domain, Executor, Function, Kernel};

use super::watcher::Before;
use crate::op::Launched;
use crate::tensor::Array;
use crate::tolerance::{MAX_ULPS, spacing};
use crate::{DType, Result, Storage};

/// Of a result with no more elements than this, all are suspects.
const MAX_SUSPECTS: usize = 16;

/// The greatest and the least of a sample, and the last element.
pub(super) fn by_sample(results: &Array) -> Vec<usize> {
    const MAX_SAMPLED: usize = 64;
    let count = results.layout.numel();
    if count <= MAX_SUSPECTS {
        return (0..count).rev().collect();
    }
    let sampled = || (0..count).step_by(count.div_ceil(MAX_SAMPLED) | 1);
    let size = |&nth: &usize| results.nth(nth).to_f64().abs().to_bits();
    [Some(count - 1), sampled().max_by_key(size), sampled().min_by_key(size)]
        .into_iter()
        .flatten()
        .collect()
}

/// The worst of all elements, by the same kernel in float64. A stall shows against the sizes of
/// the terms, and a cancellation against the result.
pub(super) fn by_error(
    launched: &Launched,
    before: &Before,
    results: &Array,
) -> Result<Vec<usize>> {
    let inputs: Option<Vec<Array>> = before.inputs.iter().cloned().collect();
    let Some(inputs) = inputs.filter(|_| results.layout.numel() > MAX_SUSPECTS) else {
        return Ok(by_sample(results));
    };
    let dtype = results.dtype();
    let exact = sums(launched, &inputs, before.met.as_ref())?;
    let errors = results.floats()?.into_iter().zip(&exact).map(|(got, exact)| (got - exact).abs());
    let mut errors = Vec::from_iter(errors.enumerate());
    errors.retain(|&(nth, error)| error > 0.0 && error > MAX_ULPS * spacing(exact[nth], dtype));
    if errors.is_empty() {
        return Ok(Vec::new());
    }

    let sizes_of = |array: &Array| {
        let abs = &Kernel::Map { function: Function::Abs, flush_subnormals: false };
        let (job, wide) = ((Executor::Cpu, abs, Domain::Numbers(DType::Float64)), DType::Float64);
        let inputs = std::slice::from_ref(array);
        Array::computed(job, inputs, (wide, &array.layout.shape), launched.interrupt)
    };
    let terms = inputs.iter().enumerate().filter(|&(nth, _)| !launched.kernel.controls(nth));
    let terms = terms.map(|(_, input)| sizes_of(input)).collect::<Result<Vec<_>>>()?;
    let sizes = sums(launched, &terms, before.met.as_ref().map(sizes_of).transpose()?.as_ref())?;

    let mut suspects = Vec::new();
    for scales in [&sizes, &exact] {
        let relative = |&(nth, error): &(usize, f64)| (error / scales[nth].abs(), nth);
        let mut ranked = Vec::from_iter(errors.iter().map(relative));
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        suspects.extend(ranked.iter().take(MAX_SUSPECTS / 2).map(|&(_, nth)| nth));
    }
    Ok(suspects)
}

/// What the kernel makes of `inputs` in float64. For a scatter, `met` is what each value found in
/// its cell, and each value gets the sum of that cell.
fn sums(launched: &Launched, inputs: &[Array], met: Option<&Array>) -> Result<Vec<f64>> {
    let Some(met) = met else {
        let wide = launched.recompute((launched.kernel, DType::Float64), inputs, DType::Float64)?;
        let layout = crate::Layout::contiguous(&launched.output.layout.shape);
        return Array { storage: Storage::new(DType::Float64, wide), layout }.floats();
    };
    let (cells, mut by_cell) = (launched.scattered()?, HashMap::default());
    for ((cell, value), start) in cells.iter().zip(inputs[0].floats()?).zip(met.floats()?) {
        *by_cell.entry(cell).or_insert(start) += value;
    }
    Ok(cells.iter().map(|cell| by_cell[cell]).collect())
}
