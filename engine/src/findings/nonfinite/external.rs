//! NaN and inf in a result that someone else computed. No kernel shows where they came from, so
//! the result is held against all of the arguments.

use std::rc::Rc;

use tsr_kernels::Executor;

use super::levels::{INFINITE, level_of, levels};
use super::name_of;
use crate::findings::taint::SPECIAL;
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
        Ok(Some(GivenLevel(given)))
    }

    pub(crate) fn after_external(
        &mut self,
        GivenLevel(given): GivenLevel,
        result: &Value,
    ) -> Result<()> {
        let operands = Vec::from_iter(self.op.tensors.iter().map(|(_, it)| Array::from(it)));
        let mut earlier = None;
        for operand in &operands {
            earlier = earlier.or(operand.nonfinite_source()?);
        }
        for tensor in result.tensors() {
            let storage = tensor.storage();
            let is_view = self.op.is_given(&storage) && !self.op.has_written_to(&storage);
            // What nobody wrote may hold anything.
            if is_view || storage.has_marks() || tensor.dtype().is_integral() {
                continue;
            }
            // A float result that is finite has masked them. Any other kind of bad element may be
            // anywhere in it, and so is left as unused.
            for operand in &operands {
                let mut sources = operand.storage.taint_sources().into_iter();
                if sources.all(|source| source.kind() == FindingKind::NonFinite) {
                    operand.storage.note_use();
                }
            }
            let level = level_of_elements(tensor)?;
            if level == 0 {
                continue;
            }
            let (elements, layout) = (Array::from(tensor), tensor.storage_layout());
            let all = levels(&elements, self.interrupt)?;
            let source = match &earlier {
                Some(source) => Some(Rc::clone(source)),
                None if level <= given => None,
                None => self.source_of_level(level, |this| {
                    let first = all.iter().position(|&own| own == level).unwrap_or(0);
                    let made = name_of(elements.nth(first));
                    let from = if given == INFINITE { "inf" } else { "finite numbers" };
                    let message = format!("{} makes {made} from {from}", this.op_name());
                    Ok(Finding::new(FindingKind::NonFinite, message))
                })?,
            };
            if let Some(source) = source {
                let cells = layout.positions().zip(all).filter(|&(_, level)| level > 0);
                self.findings.suspicions.has_tainted = true;
                storage.taint(&source, &Vec::from_iter(cells.map(|(cell, _)| cell)), SPECIAL)?;
            }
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
