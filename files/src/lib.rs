//! Tensors in files: PyTorch's, safetensors, and NumPy's.
//!
//! A file is data from a stranger. Nothing in it is executed, and no size that it states is
//! believed before it has been held against the bytes that are there.
//!
//! This crate is a part of the `tsr` program, and its interface changes with it.

mod archive;
mod atomic;
mod contents;
mod item;
mod numpy;
mod safetensors;
mod torch;

use std::io;
use std::path::Path;

use archive::Archive;
pub use atomic::write_atomically;
use contents::Part;
pub use item::Item;
use tsr_engine::{Context, Device};

/// With the errors of reading and writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is damaged, or the format cannot hold what was to be saved.
    #[error("{0}")]
    Invalid(String),
    /// Names what tsr lacks.
    #[error("{0}")]
    Unsupported(String),
    #[error(transparent)]
    Engine(#[from] tsr_engine::Error),
}

fn invalid(cause: impl Into<String>) -> Error {
    Error::Invalid(cause.into())
}

/// What [`save`] can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Torch,
    Safetensors,
    Npy,
    Npz,
}

impl Format {
    /// The one that such a name usually has.
    pub fn of_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "pt" | "pth" => Some(Self::Torch),
            "safetensors" => Some(Self::Safetensors),
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            _ => None,
        }
    }
}

/// Gives the device for a tensor that was saved from the named one.
pub type Placement<'a> = &'a dyn Fn(&str) -> tsr_engine::Result<Device>;

/// The first bytes decide the format, since PyTorch's files go by many extensions.
pub fn load(cx: &mut Context, path: &Path, place: Placement) -> Result<Item> {
    let file = Part::open(path)?;
    match file.raw() {
        [] => Err(invalid("it is empty")),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            numpy::read_array(&file, place("cpu")?).map(Item::from)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => match Archive::open(&file)? {
            archive if torch::is_torch(&archive) => torch::read_archive(cx, &archive, place),
            archive => numpy::read_archive(&archive, place("cpu")?),
        },
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => safetensors::read(&file, place("cpu")?),
        [0x80, 2..=5, ..] => torch::read_stream(cx, &file, place),
        text if text.starts_with(b"version https://git-lfs") => {
            Err(invalid("it is a Git LFS pointer; `git lfs pull` fetches the file itself"))
        }
        _ => Err(invalid("it does not start as a .pt, .safetensors, .npy or .npz file does")),
    }
}

/// Either the whole file is written, or what was there stays.
pub fn save(cx: &mut Context, item: &Item, path: &Path, format: Format) -> Result<()> {
    write_atomically(path, |file| match format {
        Format::Torch => torch::write(item, file),
        Format::Safetensors => safetensors::write(cx, item, file),
        Format::Npy => numpy::write_array(cx, item, file),
        Format::Npz => numpy::write_archive(cx, item, file),
    })
}
