//! Bounds far above real use, which turn a hang or an abort into an error.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, Result};

/// The longest script or input.
pub const MOST_SOURCE_BYTES: usize = 32 << 20;

/// The text of a script. A file without an end is refused.
pub fn read_source(path: &Path) -> io::Result<String> {
    read_source_from(File::open(path)?)
}

/// As [`read_source`], from a stream.
pub fn read_source_from(stream: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if stream.take(MOST_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MOST_SOURCE_BYTES {
        return Err(io::Error::other(format!("it is longer than {} MiB", MOST_SOURCE_BYTES >> 20)));
    }
    io::read_to_string(&bytes[..])
}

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
