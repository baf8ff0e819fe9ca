//! One `tsr-evcxr` process: finding it, talking to it, and seeing it off.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use super::protocol::{Event, Hello, Request, VERSION};
use crate::Document;
use crate::error::{Error, Result};
use crate::eval::Interpreter;

const PROGRAM: &str = "tsr-evcxr";
const INSTALL: &str = "run `cargo install --locked --path evcxr` in tsr's source folder. tsr uses \
                       the program that TSR_EVCXR names, or else looks beside itself and on PATH";
const INSTALL_RUST: &str = "install Rust from https://rustup.rs, and put cargo and rustc on PATH";

/// How long a Ctrl-C may go unnoticed.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A function that prints without end has to wait for the console.
const MAX_PENDING_LINES: usize = 256;

/// Dropping it closes the pipes, at which the helper ends its work and removes its folder.
pub(super) struct Helper {
    requests: ChildStdin,
    lines: Receiver<String>,
    folder: PathBuf,
    /// Last, so that it is waited for after the pipes are closed.
    _process: KillOnDrop,
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // It has nothing left to tell.
        let _ = self.0.wait();
    }
}

impl Helper {
    pub(super) fn start(this: &Interpreter) -> Result<Self> {
        let program = locate();
        let lacking = |problem: String| {
            Error::unsupported("its helper for Rust cells")
                .with_details(Document::of_prose(format!("{}: {problem}", program.display())))
                .with_hint(Some(INSTALL.to_owned()))
        };
        let mut helper = Self::spawn(&program).map_err(|error| lacking(error.to_string()))?;
        let greeting = helper.next_line(this)?.unwrap_or_default();
        match serde_json::from_str(&greeting) {
            Ok(Hello { version: VERSION, folder }) => helper.folder = folder,
            Ok(Hello { version, .. }) => {
                let problem = format!(
                    "it uses protocol version {version}, but this tsr needs version {VERSION}"
                );
                return Err(lacking(problem));
            }
            Err(_) => return Err(lacking("its answer is not in the helper's protocol".to_owned())),
        }
        Ok(helper)
    }

    fn spawn(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        // A signal to tsr's group must not end the helper before it has cleaned up.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let requests = child.stdin.take().expect("it is piped");
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::sync_channel(MAX_PENDING_LINES);
        let helper = Self { requests, lines, folder: PathBuf::new(), _process: KillOnDrop(child) };
        let forward =
            move || output.lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line));
        thread::Builder::new().spawn(forward)?;
        Ok(helper)
    }

    /// Where elements are exchanged.
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Passes on what is printed until the answer comes. After an error, the helper is of no use.
    pub(super) fn ask(&mut self, this: &mut Interpreter, request: &Request) -> Result<Event> {
        let request = serde_json::to_string(request).map_err(broken)?;
        // If the helper has left, its last words below say more than a broken pipe does.
        let _ = writeln!(self.requests, "{request}");
        loop {
            let line =
                self.next_line(this)?.ok_or_else(|| broken("it exited without an answer"))?;
            match serde_json::from_str(&line).map_err(broken)? {
                Event::Stdout(text) => this.output.print(&text)?,
                Event::Stderr(text) if this.output.is_captured() => this.output.print(&text)?,
                Event::Stderr(text) => {
                    this.output.diagnose(&Document::of_verbatim(text.trim_end_matches('\n')));
                }
                Event::NoToolchain(problem) => {
                    return Err(Error::unsupported("a Rust toolchain to compile the cell with")
                        .with_details(Document::of_prose(problem))
                        .with_hint(Some(INSTALL_RUST.to_owned())));
                }
                Event::Failed(problem) => return Err(broken(problem)),
                answer => return Ok(answer),
            }
        }
    }

    fn next_line(&self, this: &Interpreter) -> Result<Option<String>> {
        loop {
            this.check_interrupt()?;
            match self.lines.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.ok()),
            }
        }
    }
}

/// The bare name leaves the search of PATH to the system.
fn locate() -> PathBuf {
    let named = env::var_os("TSR_EVCXR").filter(|path| !path.is_empty()).map(PathBuf::from);
    let beside = env::current_exe().ok().map(|tsr| tsr.with_file_name(PROGRAM));
    named.or(beside.filter(|path| path.is_file())).unwrap_or_else(|| PROGRAM.into())
}

/// A failure of the machinery, which must not be caught or compared as the function's own.
pub(super) fn broken(problem: impl ToString) -> Error {
    let mut details = Document::default();
    for line in problem.to_string().lines() {
        details.verbatim(line);
    }
    Error::unsupported("a working helper for Rust cells").with_details(details)
}

pub(super) fn out_of_turn() -> Error {
    broken("its answer does not fit the request")
}
