//! The files that a comparison's code writes. They go to a temporary folder, where only that code
//! finds them again.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// There is one scratch folder for each run under way whose writes must not last.
#[derive(Default)]
pub(crate) struct ScratchFolders(Vec<Scratch>);

impl ScratchFolders {
    pub(crate) fn push(&mut self) {
        self.0.push(Scratch::default());
    }

    /// Deletes the innermost folder, with its files.
    pub(crate) fn pop(&mut self) {
        self.0.pop();
    }

    /// Returns where a write to `path` really goes.
    pub(crate) fn path_to_write(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.0.last_mut().map_or(Ok(path.to_owned()), |scratch| scratch.place_for(path))
    }

    /// Returns where `path` is read from, so that code finds what it has written.
    pub(crate) fn path_to_read(&self, path: &Path) -> PathBuf {
        self.0.iter().rev().find_map(|scratch| scratch.find(path)).unwrap_or(path).to_owned()
    }
}

#[derive(Default)]
struct Scratch {
    /// Made when the first file is.
    folder: Option<TempDir>,
    /// Where each file really is, by its absolute path.
    files: HashMap<PathBuf, PathBuf>,
}

/// Returns the same path for every way to name a file, whether or not it exists.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(folder), Some(name)) => Ok(folder.canonicalize()?.join(name)),
        (existing, ..) => existing,
    }
}

impl Scratch {
    /// Where to write instead of `path`. It fails as the real write would if the folder is missing.
    fn place_for(&mut self, path: &Path) -> io::Result<PathBuf> {
        let real = resolved(path)?;
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(TempDir::new()?),
        };
        // The name stays, since it goes into the file and tells its format.
        let own = folder.path().join(self.files.len().to_string());
        std::fs::create_dir_all(&own)?;
        let place = own.join(path.file_name().unwrap_or_default());
        Ok(self.files.entry(real).or_insert(place).clone())
    }

    /// Where the code has written `path`, if it has.
    fn find(&self, path: &Path) -> Option<&Path> {
        self.files.get(&resolved(path).ok()?).map(PathBuf::as_path)
    }
}
