//! The files of `torch.save`: a pickle, and beside it the bytes of each storage.

mod arrays;
mod opcode;
mod pickle;
mod rebuild;
mod write;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::{BufReader, Seek};

use pickle::{Kind, Pickle};
use rebuild::{Reference, rebuild};
use tsr_engine::{Context, DType};
pub(crate) use write::write;

use crate::archive::Archive;
use crate::part::Part;
use crate::{Item, Placement, Result, invalid};

/// The first pickle of a file in the older format.
const MAGIC: i128 = 0x1950_a86a_20f9_469c_fc6c;

/// The members that describe the archive, and not what it holds.
const RECORDS: [&str; 7] = [
    "data.pkl",
    "byteorder",
    "version",
    ".format_version",
    ".storage_alignment",
    ".data/version",
    ".data/serialization_id",
];

/// The dtypes that have a class of storage. The others are saved as bytes.
const STORAGE_CLASSES: [(&str, DType); 12] = [
    ("BoolStorage", DType::Bool),
    ("ByteStorage", DType::UInt8),
    ("CharStorage", DType::Int8),
    ("ShortStorage", DType::Int16),
    ("IntStorage", DType::Int32),
    ("LongStorage", DType::Int64),
    ("HalfStorage", DType::Float16),
    ("BFloat16Storage", DType::BFloat16),
    ("FloatStorage", DType::Float32),
    ("DoubleStorage", DType::Float64),
    ("ComplexFloatStorage", DType::Complex64),
    ("ComplexDoubleStorage", DType::Complex128),
];

/// The one folder that holds the archive's members.
fn folder(archive: &Archive) -> Option<&str> {
    let mut folders = archive.names.iter().filter_map(|name| name.strip_suffix("/data.pkl"));
    folders.find(|folder| !folder.contains('/'))
}

pub(crate) fn is_torch(archive: &Archive) -> bool {
    folder(archive).is_some()
}

pub(crate) fn read_archive(cx: &mut Context, archive: &Archive, place: Placement) -> Result<Item> {
    let folder = format!("{}/", folder(archive).unwrap_or_default());
    let member = |name: &str| archive.member(&format!("{folder}{name}"));
    let pickle = Pickle::read(&mut &*member("data.pkl")?.read()?)?;
    let big_endian = match member("byteorder") {
        Ok(order) => order.read()? == b"big",
        Err(_) => false,
    };
    let used = RefCell::new(HashSet::from(RECORDS.map(str::to_owned)));
    let item = rebuild(cx, &pickle, place, &|key, dtype, numel| {
        let name = format!("data/{key}");
        let storage = member(&name)?.storage(0, dtype, numel, big_endian);
        used.borrow_mut().insert(name);
        storage
    })?;

    // TorchScript keeps its code and its constants in these.
    let mut others = Vec::new();
    for name in &archive.names {
        let short = name.strip_prefix(&folder).unwrap_or(name);
        if !used.borrow().contains(short) {
            others.push((short.into(), archive.member(name)?.to_item()?));
        }
    }
    Ok(item.with("members", Item::dict(others)))
}

/// Whether `head` starts with the first pickle of a file in the older format.
pub(crate) fn starts_stream(mut head: &[u8]) -> bool {
    Pickle::read(&mut head)
        .is_ok_and(|first| matches!(first.nodes[first.root].kind, Kind::Int(MAGIC)))
}

/// The format before PyTorch 1.6: five pickles, and then each storage after its length. Also gives
/// how many of the file's bytes it takes.
pub(crate) fn read_stream(
    cx: &mut Context,
    file: &Part,
    place: Placement,
) -> Result<(Item, usize)> {
    let mut rest = BufReader::new(file.raw());
    let mut next = || Pickle::read(&mut rest);
    let (_magic, _version, _system) = (next()?, next()?, next()?);
    let (pickle, keys) = (next()?, next()?);

    let references = (0..pickle.nodes.len()).filter_map(|id| Reference::at(&pickle, id));
    let sizes: HashMap<_, _> = references.map(|found| (found.key, found.byte_len())).collect();
    let (mut starts, mut start) = (HashMap::new(), rest.stream_position()? as usize);
    for key in keys.nodes[keys.root].items.iter().filter_map(|&key| keys.str(key)) {
        let size =
            sizes.get(key).ok_or_else(|| invalid("it lists a storage that no tensor uses"))?;
        start = start.saturating_add(size_of::<u64>());
        starts.insert(key, start);
        start = start.saturating_add(*size);
    }
    let item = rebuild(cx, &pickle, place, &|key, dtype, numel| {
        let start = starts.get(key).ok_or_else(|| invalid("it lacks the storage of a tensor"))?;
        file.storage(*start, dtype, numel, false)
    })?;
    Ok((item, file.slice(0..start)?.len()))
}
