//! State that holds for the length of a call. A guard restores it however the call ends, so nothing
//! has to be repaired after a panic.

use std::sync::atomic::Ordering;

use scopeguard::ScopeGuard;
use tsr_engine::Context;

use super::Interpreter;
use crate::error::{Result, raise};
use crate::output::Capture;

/// Evaluation nests at most this deep, which bounds the use of the Rust stack.
const MAX_DEPTH: usize = 20_000;

/// The engine's modes lend the whole interpreter back to the code that runs in them.
impl AsMut<Context> for Interpreter {
    fn as_mut(&mut self) -> &mut Context {
        &mut self.engine
    }
}

impl Interpreter {
    /// Lends the interpreter, and calls `restore` when the loan is dropped.
    pub(crate) fn guard<F: FnOnce(&mut Self)>(&mut self, restore: F) -> ScopeGuard<&mut Self, F> {
        scopeguard::guard(self, restore)
    }

    /// Runs one level deeper, for anything that recurses as far as the user's code or data does.
    pub(crate) fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            raise!(RecursionError, "this nests too deeply");
        }
        self.depth += 1;
        run(&mut self.guard(|this| this.depth -= 1))
    }

    /// Keeps what `run` prints from the console, and returns it.
    pub(crate) fn captured<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Capture) {
        let mut capture = Capture::default();
        self.output.begin_capture();
        let result = run(&mut self.guard(|this| capture = this.output.end_capture()));
        (result, capture)
    }

    /// Returns a copy of what `run` prints, unless that is too long to keep.
    pub(crate) fn tapped<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Option<String>) {
        let mut text = None;
        self.output.begin_tap();
        let result = run(&mut self.guard(|this| text = this.output.end_tap()));
        (result, text)
    }

    /// Holds a pending Ctrl-C back until `run` has ended.
    pub(super) fn despite_interrupt<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let was_set = self.interrupt.swap(false, Ordering::Relaxed);
        run(&mut self.guard(|this| _ = this.interrupt.fetch_or(was_set, Ordering::Relaxed)))
    }
}
