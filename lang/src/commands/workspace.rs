//! The commands on the session itself: its inputs, its files and its last error.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::{bad_usage, no_arguments, words};
use crate::error::{Error, Result, exception};
use crate::eval::{Frame, Interpreter};
use crate::{Document, Line, Role, files, show, syntax};

/// Expands `~` to the home folder, as a shell does.
pub(crate) fn with_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

pub(super) fn file_name(frame: &Frame, written: &str) -> Result<PathBuf> {
    let name = Path::new(written.trim().trim_matches(['"', '\'']));
    if name.as_os_str().is_empty() {
        return Err(bad_usage(frame, "this command needs a file"));
    }
    Ok(with_home(name))
}

/// Quotes a path for a shell.
pub(super) fn quoted(path: &Path) -> String {
    let name = path.to_string_lossy();
    shlex::try_quote(&name).map_or_else(|_| name.to_string(), String::from)
}

pub(super) fn load(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    files::bind(this, &file_name(frame, frame.source.code())?)
}

/// The argument `[-f] FILE`. A file without an extension gets `.tsr`.
pub(super) fn new_file(frame: &Frame, command: &str) -> Result<PathBuf> {
    let forced = frame.source.code().strip_prefix("-f ");
    let mut path = file_name(frame, forced.unwrap_or(frame.source.code()))?;
    if path.extension().is_none() {
        path.set_extension("tsr");
    }
    let name = path.display();
    if forced.is_none() && path.exists() {
        let hint = format!("`{command} -f {name}` replaces it");
        return Err(exception!(FileExistsError, "{name} exists").with_hint(Some(hint)));
    }
    Ok(path)
}

pub(super) fn write_text(this: &mut Interpreter, path: &Path, text: &str) -> Result<()> {
    this.scratch
        .path_to_write(path)
        .and_then(|path| tsr_files::write_atomically(&path, |file| file.write_all(text.as_bytes())))
        .map_err(|error| exception!(OSError, "cannot write {}: {error}", path.display()))
}

pub(super) fn save(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let path = new_file(frame, "%save")?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb")) {
        return Err(exception!(ValueError, "%save can write a script, but not a notebook"));
    }
    let text = this.transcript.text();
    write_text(this, &path, &text)?;

    let statements = show::count(this.transcript.statements, "statement");
    let command = format!("tsr test {}", quoted(&path));
    let mut document = Document::of_prose(format!("Saved {statements}; `{command}` checks them."));
    if this.transcript.left_out > 0 {
        let inputs = show::count(this.transcript.left_out, "input");
        document.labelled(Role::Note, "note", format!("{inputs} could only be kept as comments"));
    }
    Ok(document)
}

pub(super) fn run_file(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let file = this.scratch.path_to_read(&file_name(frame, frame.source.code())?);
    let path = &*file.to_string_lossy();
    let text = crate::read_source(&file)
        .map_err(|error| exception!(OSError, "cannot read {path}: {error}"))?;
    let ended = this.read_program(path, &text).and_then(|program| this.exec_program(&program));
    match ended {
        // The script has ended, and the session has not.
        Err(error) if error.status() == crate::Status::Exit(0) => {}
        other => other.map_err(Error::leaving_function)?,
    }
    Ok(Document::default())
}

pub(super) fn debug(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    if !words(frame).is_empty() {
        let hint = "run the code, and then %debug alone".to_owned();
        return Err(Error::unsupported("`%debug` with code").with_hint(Some(hint)));
    }
    (this.builtins.post_mortem)(this)
}

pub(super) fn history(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    no_arguments(frame, "")?;
    let mut document = Document::default();
    let row = |(input, number): (&String, usize)| {
        vec![
            vec![Line::new(Role::Faint, format!("In[{number}]"))],
            syntax::highlight(input.trim_end()).lines(),
        ]
    };
    document.grid(this.history.iter().zip(1..).map(row).collect());
    Ok(document)
}
