//! The cache of compiled kernels on disk. Whatever fails here costs only a compilation.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::Nvrtc;
use crate::Fault;

/// The format's version is in the folder's name. A file is the image, and then its hash.
const FOLDER: &str = "tsr/kernels-v1";

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn cached(nvrtc: &Nvrtc, source: &str, architecture: u32) -> Result<Vec<u8>, Fault> {
    let name = format!(
        "sm_{architecture}-{:016x}",
        hash((source, nvrtc.version, env!("CARGO_PKG_VERSION")))
    );
    let path = dirs::cache_dir().map(|cache| cache.join(FOLDER).join(name));
    if let Some(image) = path.as_deref().and_then(read) {
        return Ok(image);
    }
    let image = nvrtc.compile(source, architecture)?;
    path.inspect(|path| _ = write(path, &image));
    Ok(image)
}

/// The driver trusts an image, so one that is damaged or half written must not reach it.
fn read(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (image, check) = bytes.split_last_chunk()?;
    (hash(image) == u64::from_le_bytes(*check)).then(|| image.to_vec())
}

fn write(path: &Path, image: &[u8]) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, [image, &hash(image).to_le_bytes()].concat())
}
