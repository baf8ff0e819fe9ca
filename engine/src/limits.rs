//! Bounds far above real use, which turn a hang or an abort into an error.

use tsr_kernels::budget;

use crate::error::error;
use crate::{Layout, Result};

pub(crate) const MOST_DIMS: usize = 256;
/// A tensor that shows more elements than this is not printed.
pub(crate) const MOST_PRINTED: usize = 10_000_000;
/// Only a view that repeats its elements can have more.
const MOST_VISITED: usize = 1 << 36;
pub(crate) const VAST_VIEW_HINT: &str = "take a slice of the view first";

/// Sets how many bytes the whole process may use. By default it is most of the machine's memory.
pub fn set_memory_limit(bytes: usize) {
    budget::set_limit(bytes);
}

/// Fails unless `bytes` more would be within the limit.
#[doc(hidden)]
pub fn check_memory(bytes: usize) -> Result<()> {
    Ok(budget::check(bytes)?)
}

/// Fails soon after the limit has been passed. It is cheap enough for any loop.
#[doc(hidden)]
#[inline]
pub fn poll_memory() -> Result<()> {
    Ok(budget::poll()?)
}

/// Refuses to go through a view that would take hours.
pub(crate) fn check_visit(layout: &Layout) -> Result<()> {
    match layout.numel() {
        ..=MOST_VISITED => Ok(()),
        count => Err(error!(
            Unsupported,
            "ops that go through {count} elements; the limit is {MOST_VISITED}"
        )
        .with_hint(VAST_VIEW_HINT)),
    }
}
