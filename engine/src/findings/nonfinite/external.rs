//! NaN and inf in a result that someone else computed. No kernel shows where they came from, so
//! the result is held against all of the arguments.

use std::rc::Rc;

use tsr_kernels::Executor;

use super::levels::{INFINITE, NAN, level_of, levels};
use super::name_of;
use super::story::blaming;
use crate::findings::taint::SPECIAL;
use crate::findings::{Finding, FindingKind, Findings, Watcher};
use crate::tensor::Array;
use crate::{Args, Result, Tensor, Value};

/// The worst that the arguments of a call held, before it wrote to any of them.
#[derive(Clone, Copy)]
pub(crate) struct GivenLevel(u8);

impl GivenLevel {
    /// Of the numbers among `args`, and the elements of `operands`. Absent ones count as finite.
    pub(crate) fn of<'a>(
        args: &Args,
        operands: impl IntoIterator<Item = &'a Tensor>,
    ) -> Result<Self> {
        let mut given = args.values().map(level_of_numbers).max().unwrap_or(0);
        for tensor in operands {
            given = given.max(level_of_elements(tensor)?);
        }
        Ok(Self(given))
    }

    /// Whether a result holds worse, and no finding accounts for that.
    pub(crate) fn is_exceeded_by(self, results: &[Tensor]) -> Result<bool> {
        for result in results {
            if !result.storage().is_tainted() && level_of_elements(result)? > self.0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Findings {
    /// The NaN and inf of `tensor` come from a finding that has been reported, and need no other.
    pub(crate) fn excuse_nonfinite(&mut self, tensor: &Tensor) -> Result<()> {
        let (storage, layout) = (tensor.storage(), tensor.storage_layout().without_repeats());
        if level_of_elements(tensor)? == 0 {
            return Ok(());
        }
        let is_bad = |&cell: &usize| !storage.get(cell).to_complex().is_finite();
        storage.taint(&self.open(None), &Vec::from_iter(layout.positions().filter(is_bad)), SPECIAL)
    }
}

impl Watcher<'_> {
    /// Gives nothing if there is no need to look at the result.
    pub(crate) fn before_external(&self, args: &Args) -> Result<Option<GivenLevel>> {
        if !self.is_on || self.op.tensors.is_empty() {
            return Ok(None);
        }
        let operands = || self.op.tensors.iter().map(|(_, tensor)| tensor);
        if operands().any(|it| it.check_comparable().is_err() || !it.storage().has_data()) {
            return Ok(None);
        }
        if self.is_in_backward {
            // The node has a check of its own for new ones, so earlier ones are only followed.
            return Ok(Some(GivenLevel(NAN)));
        }
        GivenLevel::of(args, operands()).map(Some)
    }

    /// As [`Self::after_external`], for the results of a watched program's call.
    pub(crate) fn after_seen(&mut self, given: GivenLevel, results: &[Tensor]) -> Result<()> {
        self.after_external(given, &results.to_vec().into())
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
                    let finding = Finding::new(FindingKind::NonFinite, message);
                    Ok(match this.recent_underflow() {
                        Some(underflow) => blaming(finding, underflow),
                        None => finding,
                    })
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
