//! `nonfinite`: an op makes NaN or inf from finite inputs, or NaN from inf.

mod external;
mod levels;
mod story;

use std::rc::Rc;

pub(crate) use external::GivenLevel;
use levels::{INFINITE, NAN, inherited_levels, level_of, levels};
use tsr_kernels::{Combine, Fold, Function, Kernel, Pooling};

use super::taint::{SPECIAL, TaintSource};
use super::watcher::Before;
use super::{Finding, FindingKind, Watcher};
use crate::Result;
use crate::op::Launched;
use crate::tensor::Array;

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

impl Watcher<'_> {
    /// Some of the kernel's `results` are not finite. Those that an earlier op's bad elements have
    /// led to are tainted already, so a NaN belongs to the finding of the first infinity.
    pub(super) fn suspect_nonfinite(
        &mut self,
        launched: &Launched,
        before: &Before,
        results: &Array,
    ) -> Result<()> {
        launched.fetch()?;
        let storage = &launched.output.storage;
        let (own, is_tainted) = (levels(results, launched.interrupt)?, storage.tainted_cells()?);
        let mut unexplained = launched.written_cells()?;
        unexplained.retain(|&(nth, cell)| {
            own[nth] > 0 && !is_tainted(cell) && storage.mark(cell).is_none()
        });
        if unexplained.is_empty() {
            return Ok(());
        }
        let inherited = inherited_levels(launched, before)?;
        for level in [NAN, INFINITE] {
            let is_new = |&&(nth, _): &&(usize, usize)| own[nth] == level && inherited[nth] < level;
            let Some(&(nth, _)) = unexplained.iter().find(is_new) else { continue };
            let describe = |this: &Self| {
                this.describe_first(launched, before, (results, nth), (level, inherited[nth]))
            };
            if let Some(source) = self.source_of_level(level, describe)? {
                let cells =
                    Vec::from_iter(unexplained.iter().filter(is_new).map(|&(_, cell)| cell));
                storage.taint(&source, &cells, SPECIAL)?;
            }
        }
        Ok(())
    }

    /// What accounts for new elements of `level`, if anything needs to.
    fn source_of_level(
        &mut self,
        level: u8,
        describe: impl FnOnce(&Self) -> Result<Finding>,
    ) -> Result<Option<Rc<TaintSource>>> {
        self.findings.suspicions.has_tainted = true;
        // The steps of a composite may mask what an operand holds, and then make it again.
        let op = self.op;
        for (_, operand) in op.tensors.iter().filter(|_| op.is_composite()) {
            let operand = Array::from(operand);
            if !op.has_written_to(&operand.storage) && level_of(operand.peak(op.executor)?) >= level
            {
                return operand.nonfinite_source();
            }
        }
        if !self.wants(FindingKind::NonFinite) {
            return Ok(Some(self.findings.open(None)));
        }
        let finding = Finding { makes_nan: level == NAN, ..describe(self)? };
        Ok(Some(self.open(finding)))
    }
}

/// `NaN`, `inf` or `-inf`.
pub(crate) fn name_of(value: crate::Scalar) -> &'static str {
    let value = value.to_complex();
    match value {
        _ if value.is_nan() => "NaN",
        _ if value.re == f64::NEG_INFINITY => "-inf",
        _ => "inf",
    }
}
