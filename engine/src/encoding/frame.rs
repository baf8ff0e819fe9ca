//! A header of JSON and some blobs of bytes.
//!
//! A frame is [`MAGIC`], the number of its parts, and each part after its length. The header is
//! the first part. Numbers are 64 bits long and little-endian.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;

const MAGIC: &[u8] = b"tsr\0frame";

/// A header and its blobs.
pub struct Frame {
    /// The header is JSON.
    pub header: Vec<u8>,
    /// The header says what each blob holds.
    pub blobs: Vec<Vec<u8>>,
}

impl Frame {
    /// Serializes `header` at once.
    pub fn new(header: &impl Serialize, blobs: Vec<Vec<u8>>) -> Self {
        Self { header: serde_json::to_vec(header).expect("headers are plain data"), blobs }
    }

    /// Writes the whole frame, and flushes `to`.
    pub fn write(&self, to: &mut dyn Write) -> io::Result<()> {
        to.write_all(MAGIC)?;
        to.write_all(&(1 + self.blobs.len() as u64).to_le_bytes())?;
        for part in [&self.header].into_iter().chain(&self.blobs) {
            to.write_all(&(part.len() as u64).to_le_bytes())?;
            to.write_all(part)?;
        }
        to.flush()
    }

    /// Skips whatever comes before the next frame, such as the greeting of a login shell.
    pub fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut window = [0; MAGIC.len()];
        while window != MAGIC {
            window.rotate_left(1);
            from.read_exact(&mut window[MAGIC.len() - 1..])?;
        }
        let (count, header) = (number(from)?, part(from)?);
        Ok(Self { header, blobs: (1..count).map(|_| part(from)).collect::<io::Result<_>>()? })
    }
}

fn number(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; size_of::<u64>()];
    from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

/// A length that is wrong must not be allocated, so the bytes are taken as they come.
fn part(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let (len, mut bytes) = (number(from)?, Vec::new());
    from.take(len).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == len { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
