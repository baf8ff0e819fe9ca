//! Tensors in files: PyTorch's, safetensors, and NumPy's.
//!
//! A file is data from a stranger. Nothing in it is executed, and no size that it states is
//! believed before it has been checked against the bytes that are there.
//!
//! This crate is a part of the `tsr` program, and its interface changes with it.

mod archive;
mod atomic;
mod checkpoint;
mod entry;
mod item;
mod numpy;
mod part;
mod read;
mod safetensors;
mod source;
mod system;
mod torch;

use std::io;
use std::path::Path;

pub use atomic::write_atomically;
pub use checkpoint::{load_checkpoint, open_checkpoint};
pub use entry::Entry;
pub use item::{DictClass, Extra, Item};
pub use read::{Contents, FileHold, Placement, load, open};
use tsr_engine::Context;

/// A result whose error is one of reading or writing.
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
    /// A tensor's elements could not be read. The message names the file.
    #[error(transparent)]
    Unreadable(tsr_engine::Error),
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

/// Either the whole file is written, or what was there stays.
pub fn save(cx: &mut Context, item: &Item, path: &Path, format: Format) -> Result<()> {
    write_atomically(path, |file| match format {
        Format::Torch => torch::write(item, file),
        Format::Safetensors => safetensors::write(cx, item, file),
        Format::Npy => numpy::write_array(cx, item, file),
        Format::Npz => numpy::write_archive(cx, item, file),
    })
}
