//! Starting a program so that it, and each Python that it starts, is watched.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use tsr_lang::Warning;

use crate::journal::Journal;
use crate::protocol::{Checks, Run};

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../", $path)))),*]
    };
}

/// The Python packages, so that a `tsr` from cargo needs none installed.
const FILES: &[(&str, &str)] = embedded![
    "_tsr/__init__.py",
    "_tsr/audit.py",
    "_tsr/calls.py",
    "_tsr/columns.py",
    "_tsr/comparing.py",
    "_tsr/elements.py",
    "_tsr/facts.py",
    "_tsr/handing.py",
    "_tsr/hiding.py",
    "_tsr/history.py",
    "_tsr/importing.py",
    "_tsr/judge.py",
    "_tsr/leaving.py",
    "_tsr/ledger.py",
    "_tsr/lifetime.py",
    "_tsr/magics.py",
    "_tsr/mode.py",
    "_tsr/older.py",
    "_tsr/owners.py",
    "_tsr/plugin.py",
    "_tsr/porting.py",
    "_tsr/questions.py",
    "_tsr/recording.py",
    "_tsr/rerunning.py",
    "_tsr/routine.py",
    "_tsr/sandbox.py",
    "_tsr/screens.py",
    "_tsr/shrinking.py",
    "_tsr/sites.py",
    "_tsr/startup/sitecustomize.py",
    "_tsr/streaks.py",
    "_tsr/tracing.py",
    "_tsr/watcher.py",
    "tsr/__init__.py",
];

/// One run of `tsr python`.
pub struct Launch(Run);

impl Launch {
    /// `color` is `None` if a terminal is to get colour, and nothing else. If the launch
    /// `is_awaited`, the caller must take its [findings](Self::findings) at the end.
    pub fn new(checks: Checks, color: Option<bool>, is_awaited: bool) -> io::Result<Self> {
        // The file is only made once there is something to put in it.
        let journal = tempfile::Builder::new().prefix("tsr-").rand_bytes(16).tempfile()?;
        Ok(Self(Run {
            binary: env::current_exe()?,
            journal: journal.path().to_owned(),
            checks,
            color,
            is_awaited,
        }))
    }

    /// Gives `python` the environment in which it starts to watch when it imports torch.
    pub fn prepare(&self, python: &mut Command) -> io::Result<()> {
        let packages = unpacked()?;
        let inherited = env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
        let paths = [packages.join("_tsr/startup"), packages];
        let paths = paths.into_iter().chain(inherited.iter().flat_map(env::split_paths));
        python.env("PYTHONPATH", env::join_paths(paths).map_err(io::Error::other)?);
        python.env("TSR_WATCH", serde_json::to_string(&self.0)?);
        Ok(())
    }

    /// What the processes of an awaited launch have found.
    pub fn findings(self) -> io::Result<Vec<Warning>> {
        let journal = Journal(&self.0.journal);
        let summary = journal.summary();
        journal.remove();
        Ok(summary?.findings)
    }
}

/// The folder with the packages. It is kept, since processes may outlive the run that started them.
fn unpacked() -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    let cached =
        dirs::cache_dir().map(|cache| cache.join(format!("tsr/python-{:x}", hasher.finish())));
    match cached {
        Some(folder) if folder.is_dir() || unpack_at(&folder).is_ok() => Ok(folder),
        // A container's home is often read-only.
        _ => Ok(unpack_in(&env::temp_dir())?.keep()),
    }
}

/// Other runs see either no folder or a whole one.
fn unpack_at(folder: &Path) -> io::Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    fs::create_dir_all(parent)?;
    let unpacked = unpack_in(parent)?;
    fs::rename(&unpacked, folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
}

fn unpack_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("tsr-").tempdir_in(parent)?;
    fs::create_dir_all(folder.path().join("_tsr/startup"))?;
    fs::create_dir(folder.path().join("tsr"))?;
    for (path, text) in FILES {
        fs::write(folder.path().join(path), text)?;
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_python_file_is_embedded() {
        let root = env!("CARGO_MANIFEST_DIR");
        let found = glob::glob(&format!("{}/*tsr/**/*.py", glob::Pattern::escape(root))).unwrap();
        let found = found.map(|path| path.unwrap().strip_prefix(root).unwrap().to_owned());
        let listed = super::FILES.iter().map(|(path, _)| path.into());
        assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(listed));
    }
}
