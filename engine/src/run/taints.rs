//! Carries the flags of bad elements through a kernel that has run, in the way of marks.

use super::carry;
use super::launch::{Held, Runner};
use crate::findings::FindingKind;
use crate::findings::taint::{distinct_sources, flags_read};
use crate::op::{Call, Launched};
use crate::tensor::Array;
use crate::tensor::storage::Contents;
use crate::{Context, Result, Tensor};

impl Context {
    /// Says that the host shows the elements of `tensor`, which makes the bad ones count.
    pub fn note_printed(&self, tensor: &Tensor) -> Result<()> {
        self.note_output(tensor, "is printed")
    }

    /// As [`Self::note_printed`], for a tensor that goes to a file.
    pub fn note_saved(&mut self, tensor: &Tensor) -> Result<()> {
        self.columns.note_saved(tensor);
        self.note_output(tensor, "is saved to a file")
    }

    pub(crate) fn note_output(&self, tensor: &Tensor, fate: &str) -> Result<()> {
        if !self.is_watching() {
            return Ok(());
        }
        Array::from(tensor).report_taints(fate, self.place())
    }

    pub(super) fn carry_taints(&mut self, call: &Call, launched: &Launched) -> Result<()> {
        let is_watching = self.is_watching();
        if is_watching {
            self.watcher().note_uses(launched)?;
        }
        let runner = Runner::new(call, launched.interrupt);
        for source in distinct_sources(launched.outputs.iter().chain(launched.inputs)) {
            let is_followed =
                is_watching && (source.is_open() || source.kind() == FindingKind::NonFinite);
            for launched in launched.each_output() {
                let Launched { kernel, inputs, output: Array { storage, layout }, .. } = launched;
                if !is_followed {
                    storage.untaint(&source);
                    continue;
                }
                let (mut held, mut read) = (Vec::new(), Vec::new());
                for (nth, input) in inputs.iter().enumerate() {
                    let in_output = launched.reads_from_output(nth);
                    let marks =
                        if in_output { None } else { flags_read(&source, &launched, input)? };
                    read.push(marks.clone());
                    let contents = Contents { marks, ..input.storage.contents() };
                    let contents = (!in_output).then_some(contents);
                    held.push(Held { contents, dtype: input.dtype(), layout: &input.layout });
                }
                storage.update_taint(&source, runner.executor(), |taint| {
                    let output = (&mut taint.flags, storage.dtype(), layout);
                    carry::flags_through(runner, kernel, &held, output)?;
                    self.watcher().mask(taint, &launched, &read)
                })?;
            }
        }
        Ok(())
    }
}
