//! Where a machine may keep NVRTC.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use super::Nvrtc;

/// Folders that may hold NVRTC: the variable that names each root, and a pattern below it.
const PLACES: [(&str, &str); 6] = [
    ("VIRTUAL_ENV", "lib/python3*/site-packages/nvidia/*/lib"),
    ("CONDA_PREFIX", "lib/python3*/site-packages/nvidia/*/lib"),
    ("CONDA_PREFIX", "lib"),
    ("CUDA_HOME", "lib64"),
    ("CUDA_PATH", "lib64"),
    ("HOME", ".local/lib/python3*/site-packages/nvidia/*/lib"),
];

/// What the system's loader is asked for.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"]
};

impl Nvrtc {
    /// Every one on this machine, the preferred first. Each is loaded when its turn comes.
    pub fn all() -> impl Iterator<Item = Self> {
        let chosen = env::var_os("TSR_NVRTC").filter(|folder| !folder.is_empty());
        let chosen = chosen.into_iter().flat_map(|folder| libraries_in(folder.into()));
        let paths = chosen.chain(NAMES.iter().map(PathBuf::from));
        // Several variables often lead to one environment.
        let mut seen = HashSet::new();
        paths
            .chain(folders().flat_map(libraries_in))
            .filter(move |path| seen.insert(path.clone()))
            .filter_map(|path| Self::open(&path))
    }
}

pub(super) fn matching(root: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten()
}

fn libraries_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    folder.canonicalize().into_iter().flat_map(|folder| matching(&folder, "libnvrtc.so.1[0-9]"))
}

fn folders() -> impl Iterator<Item = PathBuf> {
    let named = PLACES
        .iter()
        .filter_map(|(variable, pattern)| Some(matching(env::var_os(variable)?.as_ref(), pattern)));
    // The packages of any Python on the path, whether or not its environment is active.
    let programs: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect();
    let packages = programs
        .into_iter()
        .flat_map(|folder| matching(&folder, "../lib/python3*/*-packages/nvidia/*/lib"));
    named.flatten().chain(packages).chain([PathBuf::from("/usr/local/cuda/lib64")])
}
