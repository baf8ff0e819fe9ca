//! Marks and wrong elements through an op that the engine lacks.

use super::Watcher;
use super::taint::WRONG;
use crate::layout::shape;
use crate::tensor::Array;
use crate::{Result, Tensor};

impl Watcher<'_> {
    /// The op has computed `results` from the elements of `read`: each from all of them, or if it
    /// `is_pointwise` from those at its own index.
    pub(crate) fn spread(
        &mut self,
        (read, results): (&[Tensor], &[Tensor]),
        is_pointwise: bool,
    ) -> Result<()> {
        // Without a result to wait in, they stay unused where they are.
        for result in results {
            let to = result.storage();
            for operand in read {
                let (from, elements) = (operand.storage(), Array::from(operand));
                let reached = |is_bad: &dyn Fn(usize) -> bool| {
                    reached_cells(&elements, result, is_pointwise, is_bad)
                };
                for source in elements.wrong_sources()? {
                    let Some(flags) = from.flags_of(&source)? else { continue };
                    let cells = reached(&|cell| flags.code(cell, from.dtype()) == WRONG);
                    to.taint(&source, &cells, WRONG)?;
                }
                for (mark, count) in operand.mark_counts() {
                    let cells = reached(&|cell| from.mark(cell).as_ref() == Some(&mark));
                    if let Some(source) = self.source_of_read(&elements, &mark, count) {
                        to.taint(&source, &cells, WRONG)?;
                    }
                    to.add_mark(&cells, &mark.passed_on())?;
                }
            }
            if to.is_tainted() {
                self.findings.suspicions.has_tainted = true;
                read.iter().for_each(|operand| operand.storage().note_use());
            }
        }
        Ok(())
    }
}

/// The cells of `result` that depend on a bad cell of `operand`, which has one.
fn reached_cells(
    operand: &Array,
    result: &Tensor,
    is_pointwise: bool,
    is_bad: &dyn Fn(usize) -> bool,
) -> Vec<usize> {
    let layout = result.storage_layout();
    match shape::broadcast_to(&operand.layout, &layout.shape) {
        Ok(aligned) if is_pointwise => {
            let cells = aligned.positions().zip(layout.positions());
            cells.filter(|&(from, _)| is_bad(from)).map(|(_, to)| to).collect()
        }
        _ => layout.without_repeats().positions().collect(),
    }
}
