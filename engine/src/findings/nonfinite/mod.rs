//! `nonfinite`: an op makes NaN or inf from finite inputs, or NaN from inf.

mod external;
mod levels;
mod propagation;
mod story;

use levels::{INFINITE, NAN, inherited_levels, level_of, levels};
pub(super) use propagation::Propagations;
use tsr_kernels::{Combine, Fold, Function, Kernel, Pooling};

use super::watcher::Before;
use super::{Finding, FindingKind, Watcher, words};
use crate::op::{ActiveOp, Launched};
use crate::tensor::storage::WeakStorage;
use crate::tensor::{Array, Regions, Taint};
use crate::{Dims, Result, Storage, Tensor};

/// Whether the kernel can give a level that none of its inputs has.
pub(super) fn is_possible(launched: &Launched) -> bool {
    use Function::*;
    let Launched { kernel, inputs, output, .. } = launched;
    let Some(limit) = output.dtype().float_max().filter(|_| launched.has_data()) else {
        return false;
    };
    match kernel {
        Kernel::Copy(_) => {
            let from = inputs[0].dtype();
            let reach =
                from.integer_range().map(|(_, greatest)| greatest as f64).or(from.float_max());
            reach.is_some_and(|reach| reach > limit)
        }
        Kernel::Map { function, .. } => !matches!(
            function,
            Neg | Select
                | Maximum
                | Minimum
                | Clamp { .. }
                | Activation(tsr_kernels::Activation::Relu)
        ),
        Kernel::Scatter { combine, .. } => matches!(combine, Combine::Add | Combine::Multiply),
        Kernel::Reduce { fold: Fold::Extreme { .. }, .. }
        | Kernel::Pool { pooling: Pooling::Max, .. }
        | Kernel::Ramp { .. } => false,
        _ => kernel.computes(),
    }
}

/// The first element of a new level that some kernel of the user's op made.
pub(super) struct FirstNonFinite {
    level: u8,
    /// Where it lies, and its index for the kernel.
    place: (WeakStorage, usize, Dims),
    /// `None` if this line has been reported before.
    finding: Option<Finding>,
}

impl Watcher<'_> {
    /// Some of the kernel's `results` are not finite.
    pub(super) fn suspect_nonfinite(
        &mut self,
        launched: &Launched,
        before: &Before,
        results: &Array,
    ) -> Result<()> {
        launched.fetch()?;
        let own = levels(results, launched.interrupt)?;
        let inherited = inherited_levels(launched, before)?;
        let Array { storage, layout } = launched.output;
        let scattered = launched.scattered()?;
        let cell_of = |nth: usize| match scattered.get(nth) {
            Some(cell) => cell.unwrap_or(layout.offset),
            None => layout.position(&layout.index_of(nth)),
        };
        // NaN from an infinity that has been reported is the same story.
        let is_sequel = explained_by(self.op).is_some();
        for level in [NAN, INFINITE] {
            let is_new = |&nth: &usize| {
                own[nth] == level
                    && inherited[nth] < if is_sequel { INFINITE } else { level }
                    && storage.mark(cell_of(nth)).is_none()
            };
            let is_known =
                self.findings.suspicions.nonfinite.iter().any(|first| first.level == level);
            let Some(nth) = (0..own.len()).find(is_new).filter(|_| !is_known) else { continue };
            let describe = || self.describe_first(launched, before, nth, (level, inherited[nth]));
            let finding = self.wants(FindingKind::NonFinite).then(describe).transpose()?;
            let place = (storage.downgrade(), cell_of(nth), layout.index_of(nth));
            self.findings.suspicions.nonfinite.push(FirstNonFinite { level, place, finding });
        }
        Ok(())
    }

    pub(super) fn confirm_nonfinite(
        &mut self,
        firsts: Vec<FirstNonFinite>,
        results: &[&Tensor],
    ) -> Result<()> {
        let op = self.op;
        let earlier = explained_by(op);
        if firsts.is_empty() && earlier.is_none() {
            return Ok(());
        }
        let executor = op.executor;
        let level = |tensor: &Tensor| Array::from(tensor).peak(executor).map(level_of);
        // An operand's storage may be far larger than what the op did to it. Only a finding that
        // is still to be told is worth looking at all that a result sees of it.
        let is_told = firsts.iter().any(|first| first.finding.is_some())
            || earlier.is_some_and(|number| self.findings.propagations.is_open(number));
        let (mut worst, mut changed) = (0, Vec::new());
        for &result in results {
            let storage = result.storage();
            if !op.is_given(&storage) {
                let own = level(result)?;
                worst = worst.max(own);
                if own > 0 {
                    changed.push((storage, Some(Regions::of(result))));
                }
                continue;
            }
            if is_told {
                worst = worst.max(level(result)?);
            }
            if op.has_written_to(&storage) {
                let regions = regions_after_write(op, &storage)?;
                if regions.is_some() && !is_told {
                    worst = NAN;
                }
                changed.push((storage, regions));
            }
        }

        // The inner ops of a composite may make and mask what the result then has from its operands.
        let mut given = 0;
        if op.is_composite() && !firsts.is_empty() {
            let is_kept = |tensor: &Tensor| !op.has_written_to(&tensor.storage());
            for (_, operand) in op.tensors.iter().filter(|(_, operand)| is_kept(operand)) {
                given = given.max(level(operand)?);
            }
        }
        let first = firsts.into_iter().find(|first| given < first.level && first.level <= worst);
        let number = match (first, earlier) {
            (Some(first), _) => self.report_first(first, results)?,
            (None, Some(number)) => {
                self.findings.propagations.follow(number, op, results, worst > 0);
                number
            }
            (None, None) => return Ok(()),
        };
        for (storage, regions) in changed {
            *storage.taint() = regions.map(|regions| Taint { number, regions });
        }
        Ok(())
    }

    fn report_first(
        &mut self,
        FirstNonFinite { level, place, finding }: FirstNonFinite,
        results: &[&Tensor],
    ) -> Result<usize> {
        let number = self.findings.propagations.next_number();
        let Some(mut finding) = finding.filter(|_| self.wants(FindingKind::NonFinite)) else {
            return Ok(number);
        };
        let (storage, cell, index) = place;
        let storage = storage.upgrade();
        let holder = results.iter().find(|it| storage.iter().any(|own| own.is(&it.storage())));
        let element = match holder {
            Some(result) if result.numel() == 1 => None,
            Some(result) => {
                let count = levels(&Array::from(*result), self.interrupt)?
                    .iter()
                    .filter(|&&own| own == level)
                    .count();
                let index = result.storage_layout().index_at(cell).unwrap_or(index);
                let others = (count > 1).then(|| format!(", the first of {count}"));
                Some(format!(
                    "{index:?}{} among {}",
                    others.unwrap_or_default(),
                    words::elements(result.numel())
                ))
            }
            None => (!index.is_empty()).then(|| format!("{index:?} of that intermediate result")),
        };
        let after_step = finding.story.iter().take_while(|(label, _)| *label == "step").count();
        finding.story.splice(after_step..after_step, element.map(|text| ("element", text)));
        self.findings.propagations.open(number, self.findings.pending.len());
        self.report(finding);
        Ok(number)
    }
}

/// The number of the finding that explains the NaN or inf in an operand.
fn explained_by(op: &ActiveOp) -> Option<usize> {
    let number = |tensor: &Tensor| Some(tensor.storage().taint().as_ref()?.number);
    op.tensors.iter().filter_map(|(_, tensor)| number(tensor)).max()
}

/// Where a storage that the op has written holds NaN or inf, unless it holds none any more.
fn regions_after_write(op: &ActiveOp, storage: &Storage) -> Result<Option<Regions>> {
    let known = storage.taint().clone();
    let mut regions = known.map(|taint| taint.regions).unwrap_or_default();
    for (written, cells) in op.writes.iter().filter(|(to, _)| to.is(storage)) {
        regions.add(written, cells);
    }
    Ok(regions.has_nonfinite(storage, op.executor)?.then_some(regions))
}

#[cfg(test)]
mod tests {
    use super::Regions;
    use crate::{Context, Tensor, args};

    /// How many elements the next write to `cache` will look at first, if it is tainted.
    fn witness(cache: &Tensor) -> Option<usize> {
        Some(cache.storage().taint().as_ref()?.regions.first_size())
    }

    #[test]
    fn a_cache_is_tainted_until_its_last_nan_is_overwritten() {
        let mut cx = Context::default();
        let cache = cx.tensor("zeros", args![300, 5000]).unwrap();
        let zeros = cx.tensor("zeros", args![5000]).unwrap();
        let nan = cx.tensor("div", args![&zeros, &zeros]).unwrap();
        for row in 0..300 {
            cx.call("__setitem__", args![&cache, row, &nan]).unwrap();
            assert!(witness(&cache).is_some_and(|size| size <= Regions::MAX_WITNESS));
        }
        for row in (0..300).map(|nth| nth * 7 % 300) {
            assert!(witness(&cache).is_some());
            cx.call("__setitem__", args![&cache, row, &zeros]).unwrap();
        }
        assert_eq!(witness(&cache), None);
    }
}
