//! An undo log. While one is open, each older cell is copied before its first change.

use std::cell::{Cell, RefCell};

/// One run of code that will be undone. Later runs are greater, and the session's own is 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Epoch(u64);

struct Log {
    /// The epoch that goes on when this log is closed.
    outer: Epoch,
    undo: Vec<Box<dyn FnOnce()>>,
}

thread_local! {
    static CURRENT: Cell<Epoch> = const { Cell::new(Epoch(0)) };
    static EPOCHS: Cell<u64> = const { Cell::new(0) };
    /// The innermost comes last.
    static LOGS: RefCell<Vec<Log>> = const { RefCell::new(Vec::new()) };
}

impl Epoch {
    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    /// Whether it waits for the current one to end.
    pub(crate) fn is_suspended(self) -> bool {
        LOGS.with_borrow(|logs| logs.iter().any(|log| log.outer == self))
    }

    fn start() {
        EPOCHS.set(EPOCHS.get() + 1);
        CURRENT.set(Self(EPOCHS.get()));
    }
}

pub(super) fn record(undo: impl FnOnce() + 'static) {
    LOGS.with_borrow_mut(|logs| {
        logs.last_mut().expect("only an open log starts an epoch").undo.push(Box::new(undo));
    });
}

/// An open log. They nest, and the innermost is dropped first.
pub(crate) struct Journal(());

impl Journal {
    pub(crate) fn open() -> Self {
        LOGS.with_borrow_mut(|logs| logs.push(Log { outer: Epoch::current(), undo: Vec::new() }));
        Epoch::start();
        Self(())
    }

    /// Whether any older cell has changed since the last [`Self::undo`].
    pub(crate) fn has_changes(&self) -> bool {
        LOGS.with_borrow(|logs| logs.last().is_some_and(|log| !log.undo.is_empty()))
    }

    /// Puts back every cell that is older than the log, and goes on recording.
    pub(crate) fn undo(&self) {
        while let Some(undo) = LOGS.with_borrow_mut(|logs| logs.last_mut()?.undo.pop()) {
            undo();
        }
        Epoch::start();
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.undo();
        }
        let Some(log) = LOGS.with_borrow_mut(Vec::pop) else { return };
        CURRENT.set(log.outer);
        // What has not been undone here is still a change for the log around this one.
        let mut changes = log.undo;
        LOGS.with_borrow_mut(|logs| {
            if let Some(outer) = logs.last_mut() {
                outer.undo.append(&mut changes);
            }
        });
        // Generators from before this log may be waiting to be closed.
        super::collector::request_cleanup();
    }
}
