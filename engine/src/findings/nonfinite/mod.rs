//! `nonfinite`: an op makes NaN or inf from finite inputs, or NaN from inf.

mod fate;
mod levels;
mod story;
mod taint;

pub(super) use fate::Fates;
use levels::{INFINITE, NAN, inherited_levels, level_of, levels};
use taint::Regions;
pub(crate) use taint::Taint;
use tsr_kernels::{Combine, Fold, Function, Kernel, Pooling};

use super::watch::Before;
use super::{Finding, FindingKind, words};
use crate::op::Body;
use crate::run::{Array, Launched, Outermost};
use crate::storage::WeakStorage;
use crate::{Context, Dims, Result, Storage, Tensor};

/// Whether the kernel can give a level that none of its inputs has.
pub(super) fn is_possible(Launched { kernel, inputs, output, .. }: &Launched) -> bool {
    use Function::*;
    let Some(limit) = output.dtype().float_max() else { return false };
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
pub(super) struct Birth {
    level: u8,
    /// Where it lies, and its index for the kernel.
    place: (WeakStorage, usize, Dims),
    /// `None` if this line has been reported before.
    finding: Option<Finding>,
}

impl Context {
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
        let is_sequel = self.outermost.as_ref().is_some_and(|outer| explained_by(outer).is_some());
        for level in [NAN, INFINITE] {
            let is_new = |&nth: &usize| {
                own[nth] == level
                    && inherited[nth] < if is_sequel { INFINITE } else { level }
                    && storage.mark(cell_of(nth)).is_none()
            };
            let is_known = self.suspicions().nonfinite.iter().any(|birth| birth.level == level);
            let Some(nth) = (0..own.len()).find(is_new).filter(|_| !is_known) else { continue };
            let describe = || self.describe_birth(launched, before, nth, (level, inherited[nth]));
            let finding = self.wants(FindingKind::NonFinite).then(describe).transpose()?;
            let place = (storage.downgrade(), cell_of(nth), layout.index_of(nth));
            self.suspicions().nonfinite.push(Birth { level, place, finding });
        }
        Ok(())
    }

    pub(super) fn judge_nonfinite(
        &mut self,
        outer: &Outermost,
        births: Vec<Birth>,
        results: &[&Tensor],
    ) -> Result<()> {
        let earlier = explained_by(outer);
        if births.is_empty() && earlier.is_none() {
            return Ok(());
        }
        let executor = outer.call.executor;
        let level = |tensor: &Tensor| Array::from(tensor).peak(executor).map(level_of);
        // An operand's storage may be far larger than what the op did to it. Only a finding that
        // is still to be told is worth looking at all that a result sees of it.
        let is_told = births.iter().any(|birth| birth.finding.is_some())
            || earlier.is_some_and(|number| self.findings.fates.is_open(number));
        let (mut worst, mut changed) = (0, Vec::new());
        for &result in results {
            let storage = result.storage();
            if !outer.is_given(&storage) {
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
            if outer.writes.iter().any(|(to, _)| to.is(&storage)) {
                let regions = regions_after_write(outer, &storage)?;
                if regions.is_some() && !is_told {
                    worst = NAN;
                }
                changed.push((storage, regions));
            }
        }

        // The steps of a composite may make and mask what the result then has from its operands.
        let mut given = 0;
        if matches!(outer.call.entry.op.body, Body::Composite(_)) && !births.is_empty() {
            let is_kept =
                |tensor: &Tensor| outer.writes.iter().all(|(to, _)| !to.is(&tensor.storage()));
            for (_, operand) in outer.tensors.iter().filter(|(_, operand)| is_kept(operand)) {
                given = given.max(level(operand)?);
            }
        }
        let birth = births.into_iter().find(|birth| given < birth.level && birth.level <= worst);
        let number = match (birth, earlier) {
            (Some(birth), _) => self.report_birth(birth, results)?,
            (None, Some(number)) => {
                self.findings.fates.follow(number, outer, results, worst > 0);
                number
            }
            (None, None) => return Ok(()),
        };
        for (storage, regions) in changed {
            storage.provenance().nonfinite = regions.map(|regions| Taint { number, regions });
        }
        Ok(())
    }

    fn report_birth(
        &mut self,
        Birth { level, place, finding }: Birth,
        results: &[&Tensor],
    ) -> Result<usize> {
        let number = self.findings.fates.next_number();
        let Some(mut finding) = finding.filter(|_| self.wants(FindingKind::NonFinite)) else {
            return Ok(number);
        };
        let (storage, cell, index) = place;
        let storage = storage.upgrade();
        let holder = results.iter().find(|it| storage.iter().any(|own| own.is(&it.storage())));
        let element = match holder {
            Some(result) if result.numel() == 1 => None,
            Some(result) => {
                let count = levels(&Array::from(*result), &self.interrupt)?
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
            None => (!index.is_empty()).then(|| format!("{index:?} of that step")),
        };
        let after_step = finding.story.iter().take_while(|(label, _)| *label == "step").count();
        finding.story.splice(after_step..after_step, element.map(|text| ("element", text)));
        self.findings.fates.open(number, self.findings.pending.len());
        self.report(finding);
        Ok(number)
    }
}

/// The number of the finding that explains the NaN or inf in an operand.
fn explained_by(outer: &Outermost) -> Option<usize> {
    let number = |tensor: &Tensor| Some(tensor.storage().provenance().nonfinite.as_ref()?.number);
    outer.tensors.iter().filter_map(|(_, tensor)| number(tensor)).max()
}

/// Where a storage that the op has written holds NaN or inf, unless it holds none any more.
fn regions_after_write(outer: &Outermost, storage: &Storage) -> Result<Option<Regions>> {
    let known = storage.provenance().nonfinite.clone();
    let mut regions = known.map(|taint| taint.regions).unwrap_or_default();
    for (written, cells) in outer.writes.iter().filter(|(to, _)| to.is(storage)) {
        regions.add(written, cells);
    }
    Ok(regions.has_nonfinite(storage, outer.call.executor)?.then_some(regions))
}
