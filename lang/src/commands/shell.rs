//! `!command` and `%cd`.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use regex_lite::{Captures, Regex};

use super::workspace::file_name;
use crate::Document;
use crate::error::{Error, Result, exception};
use crate::eval::{Frame, Interpreter};
use crate::value::Value;

/// Ctrl-C is noticed within this time.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$|\$\{\w+\}|\$(\w+)|\{(\w+)\}").expect("the pattern is valid")
});

/// A file may be a stranger's bug report, and a comparison must leave nothing changed.
fn check_typed(this: &Interpreter, frame: &Frame, what: &str) -> Result<()> {
    if !frame.source.is_typed() {
        return Err(Error::unsupported(format!("{what} in a file")));
    }
    if this.output.is_captured() {
        return Err(Error::unsupported(format!("{what} within a comparison")));
    }
    Ok(())
}

/// Replaces `$name` and `{name}` by a variable that holds a str or a number, and `$$` by `$`.
fn expanded(this: &Interpreter, frame: &Frame, text: &str) -> String {
    let replacement = |found: &Captures| {
        let name = found.get(1).or(found.get(2));
        match name.and_then(|name| this.lookup(&frame.scope, name.as_str()).ok()) {
            Some(Value::Str(text)) => String::from(&*text),
            Some(Value::Int(number)) => number.to_string(),
            Some(Value::Float(number)) => crate::value::float_repr(number),
            _ => found[0].replace("$$", "$"),
        }
    };
    VARIABLE.replace_all(text, replacement).into_owned()
}

pub(super) fn run(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    check_typed(this, frame, "shell escapes")?;
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(expanded(this, frame, &frame.source.code()[1..]));
    let status = match this.prompt.keyboard.as_ref().and_then(|it| it.run_at_terminal(&mut shell)) {
        Some(status) => status.map_err(cannot_run)?,
        None => relay_output(this, shell)?,
    };
    this.check_interrupt()?;
    if !status.success() {
        this.output.diagnose(&Document::of_note("note", format!("the command failed, {status}")));
    }
    Ok(Document::default())
}

fn cannot_run(error: io::Error) -> Error {
    exception!(OSError, "cannot run the shell: {error}")
}

/// Prints the program's output as it comes. Ctrl-C ends the program.
fn relay_output(this: &mut Interpreter, mut program: Command) -> Result<ExitStatus> {
    let (reader, writer) = io::pipe().map_err(cannot_run)?;
    program.stdin(Stdio::null()).stdout(writer.try_clone().map_err(cannot_run)?).stderr(writer);
    let mut child = program.spawn().map_err(cannot_run)?;
    // It holds the pipe open.
    drop(program);
    let (sender, lines) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut lines = BufReader::new(reader).split(b'\n').map_while(io::Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    let mut relay = || loop {
        this.check_interrupt()?;
        match lines.recv_timeout(POLL_INTERVAL) {
            Ok(line) => this.output.print(&format!("{}\n", String::from_utf8_lossy(&line)))?,
            Err(error) => match child.try_wait().map_err(cannot_run)? {
                Some(status) if error == RecvTimeoutError::Disconnected => return Ok(status),
                _ if error == RecvTimeoutError::Disconnected => thread::sleep(POLL_INTERVAL),
                _ => {}
            },
        }
    };
    relay().inspect_err(|_| _ = child.kill().and_then(|()| child.wait()))
}

pub(super) fn cd(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    check_typed(this, frame, "`%cd`")?;
    this.transcript.obstacle = Some("because a file cannot change the folder");
    let folder = match expanded(this, frame, frame.source.code()).as_str() {
        "" => file_name(frame, "~")?,
        "-" => (this.prompt.previous_folder.clone())
            .ok_or_else(|| exception!(OSError, "there is no previous folder"))?,
        written => file_name(frame, written)?,
    };
    let previous = env::current_dir().ok();
    let entered = env::set_current_dir(&folder).and_then(|()| env::current_dir());
    let entered = entered
        .map_err(|error| exception!(OSError, "cannot enter {}: {error}", folder.display()))?;
    this.prompt.previous_folder = previous;
    Ok(Document::of_prose(entered.display().to_string()))
}
