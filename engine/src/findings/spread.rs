//! Marks and wrong elements through an op that the engine lacks. Any of them may be anywhere in
//! its results.

use super::Watcher;
use super::taint::WRONG;
use crate::tensor::Array;
use crate::{Result, Tensor};

impl Watcher<'_> {
    /// The op has computed `results` from all the elements of `read`.
    pub(crate) fn spread(&mut self, read: &[Tensor], results: &[Tensor]) -> Result<()> {
        let (mut sources, mut mark) = (Vec::new(), None);
        for operand in read {
            let elements = Array::from(operand);
            sources.extend(elements.wrong_sources()?);
            for (own, count) in operand.mark_counts() {
                sources.extend(self.source_of_read(&elements, &own, count));
                mark.get_or_insert(own.passed_on());
            }
        }
        // Without a result to wait in, they stay unused where they are.
        if results.is_empty() || (sources.is_empty() && mark.is_none()) {
            return Ok(());
        }
        read.iter().for_each(|operand| operand.storage().note_use());
        self.findings.suspicions.has_tainted = true;
        for result in results {
            let (storage, layout) = (result.storage(), result.storage_layout());
            let cells = Vec::from_iter(layout.without_repeats().positions());
            if let Some(mark) = &mark {
                storage.add_mark(&cells, mark)?;
            }
            sources.iter().try_for_each(|source| storage.taint(source, &cells, WRONG))?;
        }
        Ok(())
    }
}
