//! The kernelspec, by which Jupyter finds tsr.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::Error;

/// Whose Jupyter gets the kernel.
pub enum Location {
    /// The current user's, in every environment.
    User,
    /// The active virtual or conda environment.
    Environment,
    /// The one that is installed under this folder.
    Prefix(PathBuf),
}

impl Location {
    fn data_folder(self, program: &Path) -> Result<PathBuf, Error> {
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let prefix = match self {
            Self::User => {
                let folder = variable("JUPYTER_DATA_DIR")
                    .or_else(|| dirs::home_dir().and(jupyter_zmq_client::user_data_dir().ok()));
                return folder.ok_or(Error::NoPlace("there is no home folder"));
            }
            Self::Environment => variable("VIRTUAL_ENV")
                .or_else(|| environment_of(program))
                .or_else(|| variable("CONDA_PREFIX"))
                .ok_or(Error::NoPlace("no virtual or conda environment is active"))?,
            Self::Prefix(prefix) => prefix,
        };
        Ok(prefix.join("share").join("jupyter"))
    }
}

/// The virtual environment that `program` is installed in.
fn environment_of(program: &Path) -> Option<PathBuf> {
    let prefix = program.parent()?.parent()?;
    prefix.join("pyvenv.cfg").exists().then(|| prefix.to_owned())
}

/// Registers the running program under the name `tsr`, and gives the folder of the kernelspec.
pub fn install(location: Location) -> Result<PathBuf, Error> {
    let program = env::current_exe()?;
    let folder = location.data_folder(&program)?.join("kernels").join("tsr");
    let spec = json!({
        "argv": [program.to_string_lossy(), "kernel", "start", "{connection_file}"],
        "display_name": "tsr",
        "language": "python",
        "interrupt_mode": "message",
        "metadata": { "debugger": false },
    });
    let path = folder.join("kernel.json");
    let written =
        fs::create_dir_all(&folder).and_then(|()| fs::write(&path, format!("{spec:#}\n")));
    written.map(|()| folder).map_err(|cause| Error::Install { path, cause })
}
