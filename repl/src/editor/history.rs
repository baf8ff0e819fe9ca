//! The file that keeps the inputs from one session to the next.

use std::path::PathBuf;

use rustyline::history::{FileHistory, History};

use crate::paths::{self, Output};
use crate::terminal::warn;

/// It has no path if the history is not kept.
pub(super) struct HistoryFile(Option<PathBuf>);

impl HistoryFile {
    pub(super) fn load(history: &mut FileHistory) -> Self {
        // `%cd` must not move it.
        let path = chosen_path().and_then(|path| std::path::absolute(path).ok());
        // There is none on the first run.
        let _ = path.as_ref().map(|path| history.load(path));
        Self(path)
    }

    pub(super) fn append(&mut self, history: &mut FileHistory) {
        if let Some(Err(error)) = self.0.as_ref().map(|path| history.append(path)) {
            warn(&format!("the history will not be kept: {error}"));
            self.0 = None;
        }
    }
}

/// `TSR_HISTORY` names the file, or is empty for none.
fn chosen_path() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("TSR_HISTORY") {
        let path = (!path.is_empty()).then(|| PathBuf::from(path))?;
        let checked = paths::check_output(&path, Output::History);
        return checked.inspect_err(|message| warn(message)).ok().map(|()| path);
    }
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("tsr");
    // If this fails, so does saving, which then says so.
    let _ = std::fs::create_dir_all(&folder);
    Some(folder.join("history"))
}
