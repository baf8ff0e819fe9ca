//! The files that a comparison's code writes. They go to a temporary folder, where only that code
//! finds them again. A test also finds files that lie beside it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// Where the code's paths really lead.
#[derive(Default)]
pub(crate) struct ScratchFolders {
    /// There is one scratch folder for each run under way whose writes must not last.
    runs: Vec<Scratch>,
    /// Where a test's data is, if it is not in the working folder.
    data_folders: Vec<PathBuf>,
}

impl ScratchFolders {
    pub(crate) fn push(&mut self) {
        self.runs.push(Scratch::default());
    }

    /// Deletes the innermost folder, with its files.
    pub(crate) fn pop(&mut self) {
        self.runs.pop();
    }

    /// Has reads look beside this test too, and at the root of its repository.
    pub(crate) fn look_beside(&mut self, test: &Path) {
        let Ok(test) = test.canonicalize() else { return };
        let root = test.ancestors().find(|folder| folder.join(".git").exists());
        self.data_folders = test.parent().into_iter().chain(root).map(PathBuf::from).collect();
    }

    /// Returns where a write to `path` really goes.
    pub(crate) fn path_to_write(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.runs.last_mut().map_or(Ok(path.to_owned()), |scratch| scratch.place_for(path))
    }

    /// Returns where `path` is read from, so that code finds what it has written, and a test its
    /// data.
    pub(crate) fn path_to_read(&self, path: &Path) -> PathBuf {
        if let Some(written) = self.runs.iter().rev().find_map(|scratch| scratch.find(path)) {
            return written.to_owned();
        }
        let mut elsewhere = self.data_folders.iter().map(|folder| folder.join(path));
        elsewhere.find(|place| !path.exists() && place.exists()).unwrap_or(path.to_owned())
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
