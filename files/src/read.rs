//! Reading all that a file holds, whatever its format.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Weak};

use tsr_engine::{Context, Device};

use crate::archive::Archive;
use crate::part::Part;
use crate::source::OpenFile;
use crate::{Error, Item, Result, invalid, numpy, safetensors, torch};

/// If a file's tensors take no more than this, loading reads them all.
const MAX_EAGER_BYTES: usize = 256 << 20;

const TORCH: &str = "PyTorch";
const OLD_TORCH: &str = "PyTorch before 1.6";

/// Gives the device for a tensor that was saved from the named one.
pub type Placement<'a> = &'a dyn Fn(&str) -> tsr_engine::Result<Device>;

/// What a file holds.
#[derive(Debug)]
pub struct Contents {
    /// A list, if several objects were saved to the file one after another.
    pub item: Item,
    /// How many objects there are.
    pub count: usize,
    /// Whether the format keeps Python's containers and the types of keys.
    pub is_pickled: bool,
    /// The names of the formats.
    pub formats: BTreeSet<&'static str>,
    /// How many files it comes from.
    pub files: usize,
    /// The files of a folder that hold no tensors.
    pub skipped: Vec<String>,
    /// It is there while tensors depend on a file that other programs are free to change.
    pub hold: Option<FileHold>,
}

/// Ties the tensors that have not been read yet to their files. If a file changes meanwhile, using
/// them is an error.
#[derive(Debug)]
pub struct FileHold(Vec<Weak<OpenFile>>);

impl FileHold {
    /// Copies the bytes of those that are still alive, if there is memory for them.
    pub fn release(self) {
        for source in self.0.iter().filter_map(Weak::upgrade) {
            source.detach();
        }
    }

    pub(crate) fn joined(holds: impl Iterator<Item = Self>) -> Self {
        Self(holds.flat_map(|hold| hold.0).collect())
    }

    pub(crate) fn close_between_reads(&self) {
        for source in self.0.iter().filter_map(Weak::upgrade) {
            source.close_between_reads();
        }
    }
}

/// Reads a file's structure. Each storage is read when it is first used.
pub fn open(cx: &mut Context, path: &Path, place: Placement) -> Result<Contents> {
    let file = Part::open(path)?;
    let mut reader = Reader {
        cx,
        file: &file,
        place,
        objects: Vec::new(),
        unknown: Vec::new(),
        formats: BTreeSet::new(),
    };
    reader.read(0..file.len())?;
    let Reader { mut objects, unknown, formats, .. } = reader;
    let count = objects.len();
    let item = match count {
        0 => return Err(invalid("it is empty")),
        1 => objects.remove(0),
        _ => Item::List(objects),
    };
    Ok(Contents {
        item: item.with("other bytes", Item::List(unknown)),
        count,
        is_pickled: formats.contains(TORCH) || formats.contains(OLD_TORCH),
        formats,
        files: 1,
        skipped: Vec::new(),
        hold: Some(FileHold(vec![Arc::downgrade(file.source())])),
    })
}

/// This is like [`open`], for tensors that must keep their values whatever becomes of the file. The
/// caller releases the [`FileHold`], if one is left, once it has dropped the tensors that it does
/// not need.
pub fn load(cx: &mut Context, path: &Path, place: Placement) -> Result<Contents> {
    secure(open(cx, path, place)?)
}

/// Reads the tensors if they are small, and otherwise asks for leases on their files.
pub(crate) fn secure(mut contents: Contents) -> Result<Contents> {
    let (mut bytes, mut counted) = (0usize, HashSet::new());
    for storage in contents.item.tensors().into_iter().map(|tensor| tensor.storage()) {
        if counted.insert(storage.identity()) {
            bytes = bytes.saturating_add(storage.nbytes());
        }
    }
    if bytes <= MAX_EAGER_BYTES && tsr_engine::check_memory(bytes).is_ok() {
        contents.item.fetch().map_err(Error::Unreadable)?;
    }
    contents.hold.take_if(|FileHold(sources)| {
        sources.retain(|source| source.upgrade().is_some_and(|source| !source.lease()));
        sources.is_empty()
    });
    Ok(contents)
}

struct Reader<'a> {
    cx: &'a mut Context,
    file: &'a Part,
    place: Placement<'a>,
    objects: Vec<Item>,
    /// What lies between the objects, or after the last.
    unknown: Vec<Item>,
    formats: BTreeSet<&'static str>,
}

impl Reader<'_> {
    /// The first bytes decide each object's format, since PyTorch's files go by many extensions.
    fn read(&mut self, mut range: Range<usize>) -> Result<()> {
        while !range.is_empty() {
            let rest = self.file.slice(range.clone())?;
            let (item, len) = match &rest.head(32)?[..] {
                [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
                    self.formats.insert("NumPy");
                    let (tensor, len) = numpy::read_array(&rest, (self.place)("cpu")?)?;
                    (tensor.into(), len)
                }
                [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                    return self.read_archives(range);
                }
                [_, _, _, _, 0, 0, 0, 0, b'{', ..] => {
                    self.formats.insert("safetensors");
                    (safetensors::read(&rest, (self.place)("cpu")?)?, rest.len())
                }
                head if torch::starts_stream(head) => {
                    self.formats.insert(OLD_TORCH);
                    torch::read_stream(self.cx, &rest, self.place)?
                }
                _ if range.start > 0 => {
                    self.unknown.push(rest.to_item()?);
                    return Ok(());
                }
                head => return Err(unknown_format(head)),
            };
            self.objects.push(item);
            range.start += len;
        }
        Ok(())
    }

    fn read_archives(&mut self, range: Range<usize>) -> Result<()> {
        let mut end_of_last = range.start;
        for archive in Archive::all_in(self.file, range.clone())? {
            self.read(end_of_last..archive.range.start)?;
            let item = if torch::is_torch(&archive) {
                self.formats.insert(TORCH);
                torch::read_archive(self.cx, &archive, self.place)?
            } else {
                self.formats.insert("NumPy");
                numpy::read_archive(&archive, (self.place)("cpu")?)?
            };
            self.objects.push(item);
            end_of_last = archive.range.end;
        }
        self.read(end_of_last..range.end)
    }
}

fn unknown_format(head: &[u8]) -> Error {
    invalid(match head {
        [0x80, 2..=5, ..] => "it is a pickle, but not one that torch.save wrote",
        _ if head.starts_with(b"version https://git-lfs") => {
            "it is a Git LFS pointer; `git lfs pull` fetches the file itself"
        }
        _ => "it is not a .pt, .safetensors, .npy or .npz file",
    })
}
