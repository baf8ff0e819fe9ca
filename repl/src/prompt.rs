//! The read-eval-print loop, at a terminal.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use rustyline::error::ReadlineError;
use tsr_lang::{Console, Session, Status};

use crate::paths::{self, Output};
use crate::terminal::{Terminal, warn};
use crate::{editor, progress};

const BANNER: &str = concat!(
    "tsr ",
    env!("CARGO_PKG_VERSION"),
    ", following PyTorch 2.16. %help lists the commands; Ctrl-D exits.\n"
);

pub(crate) fn run(session: Session, mut terminal: Terminal) -> rustyline::Result<Status> {
    let session = Rc::new(RefCell::new(session));
    let mut editor = editor::new(Rc::clone(&session), terminal.color_out)?;
    let mut history = history_file();
    // There is none on the first run.
    let _ = history.as_ref().map(|path| editor.load_history(path));
    terminal.print(BANNER)?;
    loop {
        let input = match editor.readline(">>> ") {
            Ok(input) if input.trim().is_empty() => continue,
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(Status::Success),
            Err(error) => return Err(error),
        };
        // Saved before it runs, so that not even a crash loses it.
        editor.add_history_entry(input.trim_end())?;
        if let Some(Err(error)) = history.as_ref().map(|path| editor.append_history(path)) {
            warn(&format!("the history will not be kept: {error}"));
            history = None;
        }
        let status = progress::during(&mut session.borrow_mut(), |it| it.run_input(&input));
        if let Status::Exit(_) = status {
            return Ok(status);
        }
    }
}

/// `TSR_HISTORY` names the file, or is empty for none.
fn history_file() -> Option<PathBuf> {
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
