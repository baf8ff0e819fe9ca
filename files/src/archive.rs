//! Zip archives, whose members are read in place.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, BufReader, Seek, Write};
use std::ops::Range;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::part::Part;
use crate::{Error, Result, invalid};

/// Members start at a multiple of this, so that readers can map them.
const ALIGNMENT: u16 = 64;

/// The record that ends an archive, without the comment that may follow it.
const END_LEN: usize = 22;
/// The two records that stand before it in the 64-bit form of the format.
const ZIP64_END_LEN: usize = 56 + 20;

pub(crate) struct Archive {
    /// Where it lies in the file.
    pub range: Range<usize>,
    /// The names are in the archive's order.
    pub names: Vec<String>,
    members: HashMap<String, Part>,
}

fn damaged(cause: impl Display) -> Error {
    invalid(format!("its zip archive is truncated or damaged ({cause})"))
}

/// What the last records of an archive say. The zip crate cannot tell where an archive starts if
/// another lies before it.
struct End {
    /// This starts where the archive's offsets count from, and ends with the archive.
    range: Range<usize>,
    directory_offset: usize,
}

impl End {
    fn last_in(file: &Part, range: Range<usize>) -> Result<Self> {
        let reach = ZIP64_END_LEN + END_LEN + usize::from(u16::MAX);
        let start = range.end.saturating_sub(reach).max(range.start);
        let tail = file.slice(start..range.end)?.read()?;
        let number = |at: usize, len: usize| {
            tail[at..at + len].iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
        };
        let end = tail.windows(END_LEN).rposition(|record| record.starts_with(b"PK\x05\x06"));
        let end = end.ok_or_else(|| damaged("it has no end"))?;
        let zip64 =
            end.checked_sub(ZIP64_END_LEN).filter(|&at| tail[at..].starts_with(b"PK\x06\x06"));
        let (directory_end, directory_len, directory_offset) = match zip64 {
            Some(at) => (at, number(at + 40, 8), number(at + 48, 8)),
            None => (end, number(end + 12, 4), number(end + 16, 4)),
        };
        let base =
            (start + directory_end).checked_sub(directory_len.saturating_add(directory_offset));
        let base = base.ok_or_else(|| damaged("its directory lies outside it"))?;
        let comment_len = number(end + 20, 2);
        let end = range.end.min(start + end + END_LEN + comment_len);
        Ok(Self { range: base..end, directory_offset })
    }
}

impl Archive {
    /// The archives that lie in `range`, which starts with one. Each is found from its end.
    pub(crate) fn all_in(file: &Part, mut range: Range<usize>) -> Result<Vec<Self>> {
        let mut archives = Vec::new();
        while !range.is_empty() {
            let archive = Self::open(file, End::last_in(file, range.clone())?)?;
            if archive.range.start < range.start {
                return Err(damaged("a member lies outside it"));
            }
            range.end = archive.range.start;
            archives.push(archive);
        }
        archives.reverse();
        Ok(archives)
    }

    fn open(file: &Part, End { range, directory_offset }: End) -> Result<Self> {
        let (base, file) = (range.start, file.slice(range.clone())?);
        let mut zip = ZipArchive::new(BufReader::new(file.raw())).map_err(damaged)?;
        if zip.central_directory_start() != directory_offset as u64 {
            return Err(damaged("its directory cannot be read"));
        }
        let range = base + directory_offset..range.end;
        let mut archive = Self { range, names: Vec::new(), members: HashMap::new() };
        for nth in 0..zip.len() {
            let member = zip.by_index_raw(nth).map_err(damaged)?;
            let inflated_len = match member.compression() {
                _ if member.encrypted() => {
                    return Err(Error::Unsupported("encrypted archives".into()));
                }
                CompressionMethod::STORE => None,
                CompressionMethod::DEFLATE => Some(member.size() as usize),
                other => return Err(Error::Unsupported(format!("the zip compression {other}"))),
            };
            // PyTorch can be told to leave the checksums at zero.
            let checksum = Some(member.crc32()).filter(|&checksum| checksum != 0);
            let start = member.data_start().unwrap_or(u64::MAX) as usize;
            let stored =
                file.slice(start..start.saturating_add(member.compressed_size() as usize))?;
            let name = member.name().map_err(damaged)?.into_owned();
            archive.range.start = archive.range.start.min(base + member.header_start() as usize);
            archive.members.insert(name.clone(), stored.member(inflated_len, checksum)?);
            archive.names.push(name);
        }
        Ok(archive)
    }

    pub(crate) fn member(&self, name: &str) -> Result<&Part> {
        self.members
            .get(name)
            .ok_or_else(|| invalid(format!("its archive lacks the member {name:?}")))
    }
}

pub(crate) fn write(
    file: impl Write + Seek,
    members: impl IntoIterator<Item = Result<(String, Vec<u8>)>>,
) -> Result<()> {
    let mut zip = ZipWriter::new(file);
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::STORE);
    for member in members {
        let (name, bytes) = member?;
        let options = stored.with_alignment(ALIGNMENT).large_file(bytes.len() >= u32::MAX as usize);
        zip.start_file(name, options).map_err(io::Error::from)?;
        zip.write_all(&bytes)?;
    }
    Ok(zip.finish().map(drop).map_err(io::Error::from)?)
}
