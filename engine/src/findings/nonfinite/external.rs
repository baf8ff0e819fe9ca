//! NaN and inf in a result that someone else computed. No kernel shows where they came from, so
//! the result is held against all of the arguments.

use tsr_kernels::Executor;

use super::levels::{INFINITE, NAN, level_of, levels};
use super::{FirstNonFinite, explained_by};
use crate::findings::{Finding, FindingKind, Watcher};
use crate::tensor::Array;
use crate::{Args, Result, Tensor, Value};

/// The worst that the arguments of a call held, before it wrote to any of them.
pub(crate) struct GivenLevel(u8);

impl Watcher<'_> {
    /// Gives nothing if there is no need to look at the result.
    pub(crate) fn before_external(&self, args: &Args) -> Result<Option<GivenLevel>> {
        if !self.is_on || self.is_in_backward || self.op.tensors.is_empty() {
            return Ok(None);
        }
        let mut given = args.values().map(level_of_numbers).max().unwrap_or(0);
        for (_, tensor) in &self.op.tensors {
            if tensor.check_comparable().is_err() || !tensor.storage().has_data() {
                return Ok(None);
            }
            given = given.max(level_of_elements(tensor)?);
        }
        // NaN from an infinity that has been reported is the same story.
        let is_sequel = given > 0 && explained_by(self.op).is_some();
        Ok((!is_sequel).then_some(GivenLevel(given)))
    }

    pub(crate) fn after_external(
        &mut self,
        GivenLevel(given): GivenLevel,
        result: &Value,
    ) -> Result<()> {
        for tensor in result.tensors() {
            let storage = tensor.storage();
            let is_view = self.op.is_given(&storage) && !self.op.has_written_to(&storage);
            // What nobody wrote may hold anything.
            if is_view || storage.has_marks() {
                continue;
            }
            let level = level_of_elements(tensor)?;
            if level <= given {
                continue;
            }
            let all = levels(&tensor.into(), self.interrupt)?;
            let layout = tensor.storage_layout();
            let index = layout.index_of(all.iter().position(|&own| own == level).unwrap_or(0));
            let made = if level == NAN { "NaN" } else { "inf" };
            let source = if given == INFINITE { "inf" } else { "finite numbers" };
            let message = format!("{} makes {made} from {source}", self.op_name());
            self.findings.suspicions.nonfinite.push(FirstNonFinite {
                level,
                place: (storage.downgrade(), layout.position(&index), index),
                finding: Some(Finding::new(FindingKind::NonFinite, message)),
            });
        }
        Ok(())
    }
}

fn level_of_elements(tensor: &Tensor) -> Result<u8> {
    let layout = tensor.storage_layout().without_repeats();
    Array { storage: tensor.storage(), layout }.peak(Executor::Cpu).map(level_of)
}

fn level_of_numbers(value: &Value) -> u8 {
    match value {
        Value::Scalar(number) => {
            level_of(number.to_complex().re).max(level_of(number.to_complex().im))
        }
        Value::List(items) | Value::Tuple(items) => {
            items.iter().map(level_of_numbers).max().unwrap_or(0)
        }
        _ => 0,
    }
}
