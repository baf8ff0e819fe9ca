//! What happens between expressions: dropped generators are closed, and cycles are collected.

use std::cell::RefCell;

use super::generator::Generator;
use super::{Interpreter, Iter};
use crate::Document;
use crate::error::Result;
use crate::value::{Epoch, collector, shared};

/// The key in the library's state under which `gc.disable()` is noted.
pub(crate) const GC_DISABLED: &str = "gc disabled";

thread_local! {
    /// A `Drop` has no interpreter, so the generators that it finds wait here.
    static ABANDONED: RefCell<Vec<(Epoch, Generator)>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn close_later(epoch: Epoch, generator: Generator) {
    // While the thread ends, there may be no list any more.
    let _ = ABANDONED.try_with(|abandoned| abandoned.borrow_mut().push((epoch, generator)));
    collector::request_cleanup();
}

/// Takes the generators that are to be closed now. A column that has ended takes its own with it,
/// and one that is running must not close the session's, since that would be undone.
fn take_abandoned() -> Vec<Generator> {
    let mut due = Vec::new();
    for (epoch, generator) in ABANDONED.take() {
        if epoch == Epoch::current() {
            due.push(generator);
        } else if epoch.is_suspended() {
            ABANDONED.with_borrow_mut(|abandoned| abandoned.push((epoch, generator)));
        }
    }
    due
}

impl Interpreter {
    /// Passes on the result of an expression or a statement, once what it dropped is closed.
    #[inline]
    pub(super) fn cleaned_up<T>(&mut self, result: Result<T>) -> Result<T> {
        if collector::take_cleanup_request() {
            self.clean_up()?;
        }
        result
    }

    #[cold]
    fn clean_up(&mut self) -> Result<()> {
        if collector::is_due() && self.library.state.borrow().named(GC_DISABLED).is_none() {
            collector::collect();
        }
        self.close_abandoned().map(drop)
    }

    /// `gc.collect()`
    pub(crate) fn collect_garbage(&mut self) -> Result<usize> {
        let mut count = collector::collect().freed;
        if self.close_abandoned()? {
            count += collector::collect().freed;
        }
        Ok(count)
    }

    /// Returns true if there were any generators to close.
    fn close_abandoned(&mut self) -> Result<bool> {
        let generators = take_abandoned();
        if generators.is_empty() {
            return Ok(false);
        }
        // This may be within a `yield`, or between an op's place being noted and the op.
        let (resumption, located) = (std::mem::take(&mut self.resumption), self.located.clone());
        let mut this = self.guard(|this| {
            this.resumption = resumption;
            if let Some(span) = located {
                this.locate_at(span);
            }
        });
        let mut outcome = Ok(true);
        for generator in generators {
            // After Ctrl-C it must still run, or a mode such as `no_grad` would stay on.
            let closed = this.despite_interrupt(|this| this.close_dropped(generator));
            outcome = outcome.and_then(|any| closed.map(|()| any));
        }
        outcome
    }

    /// No code could catch an exception from here, so it is only shown, as in CPython.
    fn close_dropped(&mut self, generator: Generator) -> Result<()> {
        let heading = format!("Exception ignored in the dropped generator {}:", generator.name());
        let iterator = shared(Iter::Suspended(generator));
        let closed = self.close(&iterator);
        // A generator that has yielded again must not come back.
        iterator.take();
        match closed {
            Err(error) if error.as_exception().is_some() => {
                let mut report = Document::of_prose(heading);
                report.append(self.failure(&error).report);
                if !self.output.is_captured() {
                    self.output.diagnose(&report);
                }
                Ok(())
            }
            other => other,
        }
    }
}

/// As the interpreter's last field, it frees the cycles and generators that the others leave.
pub(super) struct FinalCollection;

impl Drop for FinalCollection {
    fn drop(&mut self) {
        loop {
            collector::collect();
            if ABANDONED.try_with(RefCell::take).unwrap_or_default().is_empty() {
                break;
            }
        }
    }
}
