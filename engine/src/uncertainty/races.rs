//! Scatters with repeated indices, whose values a GPU's threads deliver in any order.

use tsr_kernels::{Combine, Domain, Executor, Kernel, Lookups};

use super::elements::Wide;
use super::exactness::Grid;
use super::rounding::Noise;
use crate::op::Launched;
use crate::tensor::Array;
use crate::tolerance::spacing;
use crate::{DType, Layout, Result, Storage};

fn whole(storage: &Storage) -> Array {
    Array { storage: storage.clone(), layout: Layout::contiguous(&[storage.numel()]) }
}

/// Whether a replacing scatter, which has run, sent different values to one element.
pub(super) fn has_losers(launched: &Launched, lookups: &Lookups) -> Result<bool> {
    let Launched { inputs, output, interrupt, .. } = launched;
    let operands = Vec::from_iter([*output].into_iter().chain(&inputs[1..]).cloned());
    let gather = Kernel::Gather(lookups.clone());
    let job = (Executor::Cpu, &gather, Domain::Numbers(output.dtype()));
    let winners =
        Array::computed(job, &operands, (output.dtype(), &output.layout.shape), interrupt)?;
    let sent = inputs[0].values().map(|value| value.cast(output.dtype()));
    Ok(winners
        .values()
        .zip(sent)
        .any(|(winner, sent)| !crate::Tolerance::EXACT.accepts(winner, sent)))
}

/// Lets the first value that is sent to each element win, or the greatest, or the least.
pub(super) fn pick_winners(launched: &Launched, lookups: &Lookups, trial: usize) -> Result<()> {
    let Launched { inputs, output, interrupt, .. } = launched;
    let dtype = crate::dtypes::opmath(output.dtype());
    if trial > 1 && !dtype.is_complex() && !dtype.is_storage_only() {
        let combine = if trial == 2 { Combine::Max } else { Combine::Min };
        let scatter = Kernel::Scatter { lookups: lookups.clone(), combine };
        return output.update(&scatter, dtype, inputs, interrupt);
    }
    let sent = launched.scattered()?.into_iter().zip(inputs[0].values());
    let mut writes = Vec::from_iter(sent.filter_map(|(cell, value)| Some((cell?, value))));
    writes.reverse();
    whole(&output.storage).set(&writes)
}

/// How far another order of a combining scatter may move each number of its storage.
pub(super) struct ReorderingError(Wide);

impl ReorderingError {
    /// `before` is the storage as the scatter found it. `None` if the order changes nothing.
    pub(super) fn of(
        launched: &Launched,
        (lookups, combine): (&Lookups, Combine),
        before: &Storage,
        accumulator: DType,
    ) -> Result<Option<Self>> {
        let Launched { inputs, output, interrupt, .. } = launched;
        let total = |term: fn(f64) -> f64| {
            let totals = Wide::mapped(&whole(before), interrupt, term)?;
            let mut operands = inputs.to_vec();
            operands[0] = Wide::mapped(&inputs[0], interrupt, term)?;
            let add = Kernel::Scatter { lookups: lookups.clone(), combine: Combine::Add };
            let region = Array { layout: output.layout.clone(), ..totals.clone() };
            region.update(&add, totals.dtype(), &operands, interrupt)?;
            Wide::of(&totals, interrupt)
        };
        let (counts, mut sizes, step) = if combine == Combine::Add {
            let grid = Grid::of(&whole(before))?.joined(Grid::of(&inputs[0])?);
            (total(|term| f64::from(term != 0.0))?, total(f64::abs)?, grid.step)
        } else {
            let products = Wide::of(&whole(&output.storage), interrupt)?;
            (total(|factor| f64::from(factor.abs() != 1.0))?, products, 0.0)
        };
        for (size, &count) in sizes.numbers_mut().iter_mut().zip(counts.numbers()) {
            // Two terms give the same total in either order.
            let is_open = count > 2.0
                && size.is_finite()
                && !Grid { peak: size.abs(), step }.fits(accumulator);
            *size = if is_open {
                spacing(*size, accumulator) * (1.0 + count.sqrt() / 2.0)
            } else {
                0.0
            };
        }
        Ok(sizes.numbers().iter().any(|&error| error > 0.0).then_some(Self(sizes)))
    }

    pub(super) fn perturb(&self, launched: &Launched, noise: Noise) -> Result<()> {
        let target = whole(&launched.output.storage);
        let mut results = Wide::of(&target, launched.interrupt)?;
        for (result, &error) in results.numbers_mut().iter_mut().zip(self.0.numbers()) {
            if error > 0.0 {
                *result += noise.step(*result) * (error + spacing(*result, target.dtype()));
            }
        }
        results.store_in(&target, launched.interrupt)
    }
}
