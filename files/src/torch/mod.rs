//! The files of `torch.save`: a pickle, and beside it the bytes of each storage.

mod opcode;
mod pickle;
mod rebuild;
mod write;

use std::collections::HashMap;

use pickle::{Kind, Pickle};
use rebuild::{Reference, rebuild};
use tsr_engine::{Context, DType};
pub(crate) use write::write;

use crate::archive::Archive;
use crate::contents::Part;
use crate::{Item, Placement, Result, invalid};

/// The first pickle of a file in the older format.
const MAGIC: i128 = 0x1950_a86a_20f9_469c_fc6c;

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
    let member =
        |name: &str| archive.member(&format!("{}/{name}", folder(archive).unwrap_or_default()));
    let pickle = Pickle::read(&mut &*member("data.pkl")?.read()?)?;
    let big_endian =
        member("byteorder").is_ok_and(|order| order.head(3).is_ok_and(|word| *word == *b"big"));
    rebuild(cx, &pickle, place, &|key, dtype, numel| {
        member(&format!("data/{key}"))?.storage(0, dtype, numel, big_endian)
    })
}

/// The format before PyTorch 1.6: five pickles, and then each storage after its length.
pub(crate) fn read_stream(cx: &mut Context, file: &Part, place: Placement) -> Result<Item> {
    let mut rest = file.raw();
    let first = Pickle::read(&mut rest)?;
    if !matches!(first.nodes[first.root].kind, Kind::Int(MAGIC)) {
        return Err(invalid("it is a pickle, but not one that torch.save wrote"));
    }
    let mut next = || Pickle::read(&mut rest);
    let (_version, _system, pickle, keys) = (next()?, next()?, next()?, next()?);

    let references = (0..pickle.nodes.len()).filter_map(|id| Reference::at(&pickle, id));
    let sizes: HashMap<_, _> = references.map(|found| (found.key, found.byte_len())).collect();
    let (mut starts, mut start) = (HashMap::new(), file.len() - rest.len());
    for key in keys.nodes[keys.root].items.iter().filter_map(|&key| keys.str(key)) {
        let size =
            sizes.get(key).ok_or_else(|| invalid("it lists a storage that no tensor uses"))?;
        start = start.saturating_add(size_of::<u64>());
        starts.insert(key, start);
        start = start.saturating_add(*size);
    }
    rebuild(cx, &pickle, place, &|key, dtype, numel| {
        let start = starts.get(key).ok_or_else(|| invalid("it lacks the storage of a tensor"))?;
        file.storage(*start, dtype, numel, false)
    })
}
