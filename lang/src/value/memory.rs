//! Holds Python's values to the same limit on memory as tensors.

use crate::error::{Error, Result};

/// Fails unless there is room for `count` more values of type `T`.
pub(crate) fn check_room<T>(count: usize) -> Result<()> {
    tsr_engine::check_memory(count.saturating_mul(size_of::<T>())).map_err(memory_error)
}

pub(crate) fn poll_memory() -> Result<()> {
    tsr_engine::poll_memory().map_err(memory_error)
}

fn memory_error(refusal: tsr_engine::Error) -> Error {
    Error::exception("MemoryError", refusal.to_string())
        .with_hint(refusal.hint().map(str::to_owned))
}
