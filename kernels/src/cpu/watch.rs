//! What a kernel keeps an eye on while it runs: Ctrl-C, and whether its results are finite.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use super::peak;
use crate::{DType, Fault, Written};

#[derive(Clone, Copy)]
pub(super) struct Watch<'a> {
    cancel: &'a AtomicBool,
    /// 0 until results are screened, and then one more than the worst [`Written`].
    worst: Option<&'a AtomicU8>,
}

/// What a cancelled kernel unwinds with. So any loop can stop, even within the standard sort.
struct Cancelled;

impl Watch<'_> {
    pub(super) fn over(
        cancel: &AtomicBool,
        screens: bool,
        kernel: impl FnOnce(Watch) -> Result<(), Fault>,
    ) -> Result<Written, Fault> {
        let worst = AtomicU8::new(0);
        let watch = Watch { cancel, worst: screens.then_some(&worst) };
        match panic::catch_unwind(AssertUnwindSafe(|| kernel(watch))) {
            Ok(ended) => ended.map(|()| match worst.into_inner() {
                1 => Written::Intact,
                2 => Written::Finite,
                _ => Written::Unknown,
            }),
            Err(payload) if payload.is::<Cancelled>() => Err(Fault::Cancelled),
            Err(payload) => panic::resume_unwind(payload),
        }
    }

    /// Leaves the kernel if it has been cancelled.
    #[inline]
    pub(super) fn poll(self) {
        if self.cancel.load(Relaxed) {
            panic::resume_unwind(Box::new(Cancelled));
        }
    }

    /// A long row, with a poll before each piece.
    pub(super) fn pieces<T>(self, row: &[T]) -> impl Iterator<Item = &[T]> {
        row.chunks(super::PARALLEL_WORK).inspect(move |_| self.poll())
    }

    /// For the copies that a kernel makes for itself.
    pub(super) fn unscreened(self) -> Self {
        Self { worst: None, ..self }
    }

    /// Looks at results while they are in the cache, unless their loop knows what it has `written`.
    /// A kernel shows all of its results, or none.
    pub(super) fn screen(self, written: Written, dtype: DType, results: &[u8]) {
        if let Some(worst) = self.worst {
            let written = match written {
                Written::Unknown => Written::finite_if(
                    dtype.is_integral() || peak::of_run(dtype, results).is_finite(),
                ),
                known => known,
            };
            let level = written as u8 + 1;
            // Reading first spares the threads a fight over the cache line.
            if worst.load(Relaxed) < level {
                worst.fetch_max(level, Relaxed);
            }
        }
    }
}
