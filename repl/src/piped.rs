//! Input from a pipe, taken as if it were typed.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use tsr_lang::{
    Completeness, Completions, Keyboard, MAX_SOURCE_BYTES, Session, Status, completeness,
    is_finished, is_transcript, read_source_from,
};

/// It goes on after an error, but keeps the first's status.
pub(crate) fn run(mut session: Session, inputs: &dyn Keyboard) -> io::Result<Status> {
    let mut first_failure = None;
    while let Some(input) = inputs.read("", &mut |_| Completions::default())? {
        let status = session.run_input(&input);
        if status != Status::Success {
            first_failure.get_or_insert(status);
        }
        if matches!(status, Status::Exit(_) | Status::Interrupted) {
            break;
        }
    }
    Ok(first_failure.unwrap_or(Status::Success))
}

/// Cuts standard input where a user would have finished typing.
#[derive(Default)]
pub(crate) struct PipedInput {
    /// The line that ended the last input, by starting another.
    ahead: Cell<Option<String>>,
}

impl Keyboard for PipedInput {
    fn read(&self, _: &str, _: &mut dyn FnMut(&str) -> Completions) -> io::Result<Option<String>> {
        let mut input = loop {
            match self.line()? {
                Some(line) if line.trim().is_empty() => {}
                Some(line) => break line,
                None => return Ok(None),
            }
        };
        // Only the whole of a transcript tells its output from its code.
        let takes_all = is_transcript(&input);
        loop {
            // A block may hold empty lines here, as it may in a file.
            let is_open = !takes_all && completeness(&input) == Completeness::OpenBlock;
            if !takes_all && !is_open && is_finished(&input) {
                break;
            }
            let Some(line) = self.line()? else { break };
            if is_open && starts_statement(&line) {
                self.ahead.set(Some(line));
                break;
            }
            input.push('\n');
            input.push_str(&line);
        }
        Ok(Some(input))
    }
}

impl PipedInput {
    fn line(&self) -> io::Result<Option<String>> {
        self.ahead.take().map_or_else(next_line, |line| Ok(Some(line)))
    }
}

/// Returns the line without its line ending. Past the limit on source, even a line is refused.
fn next_line() -> io::Result<Option<String>> {
    let mut line = Vec::new();
    io::stdin().lock().take(MAX_SOURCE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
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
