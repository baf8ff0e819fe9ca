//! Reads source text. Its length is bounded, so that an endless file is an error and no hang.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The longest script or input.
pub const MAX_SOURCE_BYTES: usize = 32 << 20;

/// The text of a script: UTF-8, or UTF-16 after a byte order mark. An endless file is refused.
pub fn read_source(path: &Path) -> io::Result<String> {
    read_source_from(File::open(path)?)
}

/// This is like [`read_source`], but reads a stream.
pub fn read_source_from(stream: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if stream.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_SOURCE_BYTES {
        return Err(io::Error::other(format!("it is longer than {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let fault = text.find(|character| character == '\0' || (is_damaged && character == '\u{fffd}'));
    let Some(at) = fault else { return Ok(text.into_owned()) };
    let (line, encoding) = (text[..at].matches('\n').count() + 1, encoding.name());
    let message = format!("line {line} is not text in {encoding}; save the file as UTF-8");
    Err(io::Error::new(io::ErrorKind::InvalidData, message))
}
