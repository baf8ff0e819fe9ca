//! Ending taints where the elements have changed outside the engine.

use super::{SPECIAL, WRONG};
use crate::{Layout, Result, Storage};

impl Storage {
    /// Every element of a view has been overwritten.
    pub(crate) fn clear_taints(&self, layout: &Layout) -> Result<()> {
        self.clear_flags(|| layout.positions(), |_, _| true)
    }

    /// These cells have other values now. NaN and inf are known by their values instead.
    pub(crate) fn clear_wrong(&self, cells: &[usize]) -> Result<()> {
        self.clear_flags(|| cells.iter().copied(), |_, flag| flag == WRONG)
    }

    /// Clears the elements of a view that were taken for NaN or inf, and are finite.
    pub(crate) fn clear_finite(&self, layout: &Layout) -> Result<()> {
        if self.dtype().is_integral() {
            return Ok(());
        }
        let is_finite = |cell, flag| flag == SPECIAL && self.get(cell).to_complex().is_finite();
        self.clear_flags(|| layout.without_repeats().positions(), is_finite)
    }

    /// Stops following its elements, without a finding.
    pub(crate) fn untaint_all(&self) {
        self.taint_sources().iter().for_each(|source| self.untaint(source));
    }

    fn clear_flags<I: Iterator<Item = usize>>(
        &self,
        cells: impl Fn() -> I,
        is_cleared: impl Fn(usize, u8) -> bool,
    ) -> Result<()> {
        for source in self.taint_sources() {
            self.update_taint(&source, tsr_kernels::Executor::Cpu, |taint| {
                taint.flags.edit(self.dtype(), |codes| {
                    for cell in cells() {
                        if codes[cell] != 0 && is_cleared(cell, codes[cell]) {
                            codes[cell] = 0;
                        }
                    }
                })?;
                taint.end_if_clean()?;
                Ok(self.numel())
            })?;
        }
        Ok(())
    }
}
