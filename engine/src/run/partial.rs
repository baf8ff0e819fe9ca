//! An op that fails after it has begun to write, as at Ctrl-C.

use std::mem;
use std::rc::Rc;

use super::Outermost;
use crate::layout::cells::Cells;
use crate::{Context, Error, Remarks, Tensor, Value};

impl Context {
    /// Puts what the op has written on record, and says so in its error.
    pub(super) fn record_partial_write(
        &mut self,
        mut outer: Outermost,
        remarks: Remarks,
        mut error: Error,
    ) -> Error {
        if !outer.has_written.get() {
            return error;
        }
        let written = outer.written_tensors();
        outer = self.update_mirrors(outer, &written);
        outer.is_cut_short = true;
        for (_, cells) in &mut outer.writes {
            if let Cells::Viewed(layout) = cells {
                *cells = Cells::Among(layout.clone());
            }
        }
        for (name, tensor) in &written {
            // Autograd must not use a value that it saved before.
            tensor.state().version.count_write();
            let text = format!("`{name}` may hold any mix of old and new elements");
            error = error.telling("partly written", Some(text));
        }
        let tensors = written.into_iter().map(|(_, tensor)| tensor.into());
        self.record(outer, &Value::Tuple(tensors.collect()), remarks);
        error
    }

    /// The logical views of a storage must show what it holds, even after an interrupt.
    fn update_mirrors(&mut self, outer: Outermost, written: &[(&str, Tensor)]) -> Outermost {
        let (call, interrupt) = (Rc::clone(&outer.call), mem::take(&mut self.interrupt));
        self.outermost = Some(outer);
        for (_, tensor) in written {
            // The op's own error is the one to report.
            let _ = self.propagate(&call, &tensor.storage(), None);
        }
        self.interrupt = interrupt;
        self.outermost.take().expect("copies leave it in place")
    }
}

impl Outermost {
    /// One for each storage that it wrote to. An operand may lie there too, so a target comes first.
    fn written_tensors(&self) -> Vec<(&'static str, Tensor)> {
        let targets = self.call.targets();
        let mut tensors = self.tensors.clone();
        tensors.sort_by_key(|(_, tensor)| !targets.iter().any(|target| target.is(tensor)));
        let mut written: Vec<(_, Tensor)> = Vec::new();
        for (storage, _) in &self.writes {
            let is_on = |(_, tensor): &(_, Tensor)| tensor.state().is_on(storage);
            if !written.iter().any(is_on) {
                written.extend(tensors.iter().find(|given| is_on(given)).cloned());
            }
        }
        written
    }
}
