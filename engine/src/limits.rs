//! Bounds far above real use, which turn a hang or an abort into an error.

use tsr_kernels::budget;

use crate::{Error, Layout, Result};

const MAX_DIMS: usize = 256;
/// A tensor that shows more elements than this is not printed.
pub(crate) const MAX_PRINTED: usize = 10_000_000;
/// Only a view that repeats its elements can have more.
const MAX_VISITED: usize = 1 << 36;

/// Sets how many bytes the whole process may use. By default it is most of the machine's memory.
pub fn set_memory_limit(bytes: usize) {
    budget::set_limit(bytes);
}

/// Sets what frees the host's garbage when memory grows or runs out.
#[doc(hidden)]
pub fn set_garbage_collector(collect: budget::Collector) {
    budget::set_collector(collect);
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

pub(crate) fn check_rank(layout: &Layout) -> Result<()> {
    match layout.rank() {
        ..=MAX_DIMS => Ok(()),
        _ => Err(Error::past_limit(format!("tensors of more than {MAX_DIMS} dims"))),
    }
}

/// Refuses to go through a view that would take hours.
pub(crate) fn check_visit(layout: &Layout) -> Result<()> {
    let count = layout.numel();
    if count <= MAX_VISITED {
        return Ok(());
    }
    let what = format!("ops that go through {count} elements; the limit is {MAX_VISITED}");
    Err(Error::past_limit(what).with_hint("take a slice of the view first"))
}
