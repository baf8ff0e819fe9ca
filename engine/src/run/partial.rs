//! An op that fails after it has begun to write, as at Ctrl-C.

use std::mem;

use crate::layout::cells::Cells;
use crate::{Context, Error, Tensor, Value};

impl Context {
    /// Gives the tensors that the failed op has written, for the history. Its error names them.
    pub(super) fn after_failure(&mut self, mut error: Error) -> (Value, Option<Error>) {
        let mut written = Vec::new();
        if self.active_op().has_written.get() {
            written = self.active_op().written_tensors();
            self.update_mirrors(&written);
        }
        self.findings.clear_suspicions();

        let op = self.active_op();
        op.is_cut_short = true;
        for (_, cells) in &mut op.writes {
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
        (Value::Tuple(tensors.collect()), Some(error))
    }

    /// The logical views of a storage must show what it holds, even after an interrupt.
    fn update_mirrors(&mut self, written: &[(&str, Tensor)]) {
        let Some(call) = self.active_op().call.clone() else { return };
        let interrupt = mem::take(&mut self.interrupt);
        let mut cx = scopeguard::guard(self, |cx| cx.interrupt = interrupt);
        for (_, tensor) in written {
            // The op's own error is the one to report.
            let _ = cx.propagate(&call, &tensor.storage(), None);
        }
    }
}
