//! Parts of a file, and storages that read them when they are first needed.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use tsr_engine::{DType, Loader, Storage};

use crate::source::{OpenFile, Stretch};
use crate::{Error, Item, Result, invalid};

/// Deflate cannot do better than this.
const MAX_COMPRESSION_RATIO: usize = 1032;

/// A stretch of a file, or a member of an archive.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    stretch: Arc<Stretch>,
    range: Range<usize>,
    /// Its length when inflated, if it is deflated.
    inflated_len: Option<usize>,
    checksum: Option<u32>,
}

impl Part {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let stretch = Stretch::open(path)?;
        Ok(Self { range: 0..stretch.len(), stretch, inflated_len: None, checksum: None })
    }

    pub(crate) fn source(&self) -> &Arc<OpenFile> {
        &self.stretch.source
    }

    pub(crate) fn len(&self) -> usize {
        self.inflated_len.unwrap_or(self.range.len())
    }

    /// Some of its bytes as they are stored.
    pub(crate) fn slice(&self, range: Range<usize>) -> Result<Self> {
        let (Range { start, end }, present) = (range, self.range.len());
        if end > present {
            return Err(invalid(format!(
                "it is truncated: it has {present} bytes, and needs {end}"
            )));
        }
        let range = self.range.start + start.min(end)..self.range.start + end;
        Ok(Self { stretch: Arc::clone(&self.stretch), range, inflated_len: None, checksum: None })
    }

    /// These bytes as a member of an archive.
    pub(crate) fn member(self, inflated_len: Option<usize>, checksum: Option<u32>) -> Result<Self> {
        let len = self.range.len();
        if let Some(claimed) = inflated_len.filter(|&claimed| claimed / MAX_COMPRESSION_RATIO > len)
        {
            return Err(invalid(format!(
                "{len} compressed bytes cannot hold the {claimed} that it claims"
            )));
        }
        Ok(Self { inflated_len, checksum, ..self })
    }

    /// Reads its bytes as they are stored.
    pub(crate) fn raw(&self) -> Cursor<'_> {
        Cursor { part: self, position: 0 }
    }

    fn inflated(&self) -> Box<dyn Read + '_> {
        match self.inflated_len {
            Some(len) => Box::new(DeflateDecoder::new(self.raw()).take(len as u64)),
            None => Box::new(self.raw()),
        }
    }

    /// Up to `len` of its first bytes, without verifying the checksum.
    pub(crate) fn head(&self, len: usize) -> Result<Vec<u8>> {
        let mut head = vec![0; len.min(self.len())];
        self.inflated().read_exact(&mut head).map_err(explain)?;
        Ok(head)
    }

    pub(crate) fn read(&self) -> Result<Vec<u8>> {
        tsr_engine::check_memory(self.len())?;
        let mut bytes = bytemuck::allocation::try_zeroed_vec(self.len())
            .map_err(|()| invalid(format!("cannot allocate {} bytes", self.len())))?;
        self.read_into(0, &mut bytes)?;
        Ok(bytes)
    }

    /// Fills `bytes` with those that follow the first `skip`.
    fn read_into(&self, skip: usize, bytes: &mut [u8]) -> Result<()> {
        let Some(checksum) = self.checksum else {
            return read_through(self.inflated(), skip, bytes).map_err(explain);
        };
        let mut reader = CrcReader::new(self.inflated());
        read_through(&mut reader, skip, bytes).map_err(explain)?;
        if reader.crc().sum() != checksum {
            return Err(invalid("it is corrupt: a member does not match its checksum"));
        }
        Ok(())
    }

    /// The `numel` elements that follow the first `skip` bytes.
    pub(crate) fn storage(
        &self,
        skip: usize,
        dtype: DType,
        numel: usize,
        big_endian: bool,
    ) -> Result<Storage> {
        let (needed, present) =
            (numel.saturating_mul(dtype.size()), self.len().saturating_sub(skip));
        if needed > present || skip > self.len() {
            return Err(invalid(format!(
                "it is truncated: {numel} elements of {dtype} do not fit in {present} bytes"
            )));
        }
        // A member of an archive can only be read as a whole.
        let is_member = self.inflated_len.is_some() || self.checksum.is_some();
        let (part, skip) =
            if is_member { (self.clone(), skip) } else { (self.slice(skip..skip + needed)?, 0) };
        let stretch = part.stretch.reserve(part.range.clone());
        let elements = Elements {
            part: Self { range: 0..stretch.len(), stretch, ..part },
            skip,
            dtype,
            big_endian,
        };
        Ok(Storage::deferred(dtype, numel, Box::new(elements)))
    }

    /// Keeps the raw bytes of a part that tsr cannot interpret.
    pub(crate) fn to_item(&self) -> Result<Item> {
        Item::bytes(self.storage(0, DType::UInt8, self.len(), false)?)
    }
}

/// Reads to the end, and keeps the bytes that follow the first `skip`.
fn read_through(mut reader: impl Read, skip: usize, bytes: &mut [u8]) -> io::Result<()> {
    io::copy(&mut (&mut reader).take(skip as u64), &mut io::sink())?;
    reader.read_exact(bytes)?;
    io::copy(&mut reader, &mut io::sink()).map(drop)
}

fn explain(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("a member has fewer bytes than it claims"),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            invalid(format!("its compressed data is damaged: {error}"))
        }
        _ => error.into(),
    }
}

pub(crate) struct Cursor<'a> {
    part: &'a Part,
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let Part { stretch, range, .. } = self.part;
        let position = range.len().min(self.position as usize);
        let len = bytes.len().min(range.len() - position);
        stretch.read_at(range.start + position, &mut bytes[..len])?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => (self.part.range.len() as u64).checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[derive(Debug)]
struct Elements {
    part: Part,
    skip: usize,
    dtype: DType,
    big_endian: bool,
}

impl Loader for Elements {
    fn read_into(&self, bytes: &mut [u8]) -> Result<(), String> {
        let path = self.part.source().path.display();
        let outcome = self.part.read_into(self.skip, bytes);
        outcome.map_err(|error| format!("cannot load {path}: {error}"))?;
        if self.big_endian != cfg!(target_endian = "big") {
            bytes.chunks_mut(self.dtype.to_real().size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}
