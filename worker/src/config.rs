//! How a worker is started.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// How to start a Python that has PyTorch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerConfig {
    /// A program and its arguments, to which `-c CODE` is added.
    pub command: Vec<OsString>,
    /// Variables that it gets on top of this process's own.
    pub environment: Vec<(String, String)>,
    /// What it passes to `torch.set_num_threads`.
    pub threads: usize,
    /// How long one op may take.
    pub timeout: Duration,
}

/// The Python of the active virtual or conda environment, or else the one on the path.
impl Default for WorkerConfig {
    fn default() -> Self {
        let prefix = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(std::env::var_os);
        let python = prefix.map(|prefix| PathBuf::from(prefix).join("bin/python"));
        let python = python.filter(|python| python.exists()).unwrap_or("python3".into());
        let timeout = Duration::from_secs(60);
        Self { command: vec![python.into()], environment: Vec::new(), threads: 1, timeout }
    }
}
