//! The read-eval-print loop, at a terminal or from a pipe.

use std::cell::RefCell;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;
use std::rc::Rc;

use rustyline::error::ReadlineError;
use tsr_lang::{
    Completeness, Console, MOST_SOURCE_BYTES, Session, Status, completeness, is_finished,
    is_transcript, read_source_from,
};

use crate::terminal::{Terminal, warn};
use crate::{editor, progress};

const BANNER: &str = concat!(
    "tsr ",
    env!("CARGO_PKG_VERSION"),
    ", following PyTorch 2.16. %help lists the commands; Ctrl-D leaves.\n"
);

pub(crate) fn at_terminal(session: Session, mut terminal: Terminal) -> rustyline::Result<Status> {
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
        return (!path.is_empty()).then(|| path.into());
    }
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("tsr");
    // If this fails, so does saving, which then says so.
    let _ = std::fs::create_dir_all(&folder);
    Some(folder.join("history"))
}

/// As at a terminal, without prompts. It goes on after an error, but keeps the first's status.
pub(crate) fn from_pipe(mut session: Session) -> io::Result<Status> {
    let (mut pending, mut statuses) = (String::new(), Vec::new());
    let mut lines = std::iter::from_fn(|| next_line().transpose());
    while !matches!(statuses.last(), Some(Status::Exit(_) | Status::Interrupted)) {
        let line = lines.next().transpose()?;
        let is_over = line.as_ref().is_none_or(|line| {
            starts_statement(line) && completeness(&pending) == Completeness::OpenBlock
        });
        if is_over && !pending.is_empty() {
            statuses.push(session.run_input(&std::mem::take(&mut pending)));
        }
        let Some(line) = line
            .filter(|_| !matches!(statuses.last(), Some(Status::Exit(_) | Status::Interrupted)))
        else {
            break;
        };
        if pending.is_empty() && line.trim().is_empty() {
            continue;
        }
        // Only the whole of a transcript tells its output from its code.
        if pending.is_empty() && is_transcript(&line) {
            let whole: Vec<String> =
                [Ok(line)].into_iter().chain(lines).collect::<io::Result<_>>()?;
            statuses.push(session.run_input(&whole.join("\n")));
            break;
        }
        pending = if pending.is_empty() { line } else { format!("{pending}\n{line}") };
        // A block may hold empty lines here, as it may in a file.
        if is_finished(&pending) && completeness(&pending) != Completeness::OpenBlock {
            statuses.push(session.run_input(&std::mem::take(&mut pending)));
        }
    }
    Ok(statuses.into_iter().find(|&status| status != Status::Success).unwrap_or(Status::Success))
}

/// Without its ending. Past the limit on source, even a line is refused.
fn next_line() -> io::Result<Option<String>> {
    let mut line = Vec::new();
    io::stdin().lock().take(MOST_SOURCE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
    Ok(read_source_from(&line[..])?.lines().next().map(str::to_owned))
}

/// Whether `line` cannot belong to the block before it.
fn starts_statement(line: &str) -> bool {
    let first_word = line
        .split(|character: char| !character.is_alphanumeric() && character != '_')
        .next()
        .unwrap_or_default();
    !line.is_empty()
        && !line.starts_with([' ', '\t', '#'])
        && !["elif", "else", "except", "finally"].contains(&first_word)
}
