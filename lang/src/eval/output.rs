//! Where what is printed goes: to the console or a column's capture, and to the taps.

use std::cell::LazyCell;
use std::io;

use super::Interpreter;
use crate::error::{Cause, Error, Result, exception};
use crate::{Document, TextStyle};

/// The most bytes that one statement may print, for them to be checked or saved.
const MAX_TAPPED: usize = 1 << 20;

/// The exit code of a process that a closed pipe has ended.
pub(crate) const CLOSED_PIPE: u8 = 141;

impl Interpreter {
    pub(crate) fn print(&mut self, text: &str) -> Result<()> {
        if let Some(printed) = self.columns.printed.last_mut() {
            printed.push_str(text);
        }
        self.write(text)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.feed_taps(|| text.to_owned());
        match self.captures.last_mut() {
            Some(capture) => capture.push_str(text),
            None => self.console.print(text).map_err(output_error)?,
        }
        Ok(())
    }

    pub(crate) fn show(&mut self, document: &Document) -> Result<()> {
        if document.is_empty() {
            return Ok(());
        }
        if !self.captures.is_empty() {
            return self.write(&self.plain_text(document));
        }
        self.feed_taps(|| document.render(TextStyle::PLAIN));
        self.console.show(document).map_err(output_error)
    }

    /// Also gives what `run` prints, unless that is too long to be kept.
    pub(crate) fn tapped<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Option<String>) {
        self.taps.push((self.captures.len(), String::new()));
        let result = run(self);
        let text = self.taps.pop().map(|(_, text)| text);
        (result, text.filter(|text| text.len() <= MAX_TAPPED))
    }

    fn feed_taps(&mut self, text: impl FnOnce() -> String) {
        let text = LazyCell::new(text);
        let depth = self.captures.len();
        let open = self.taps.iter_mut().filter(|tap| tap.0 == depth && tap.1.len() <= MAX_TAPPED);
        open.for_each(|(_, tapped)| tapped.push_str(&text));
    }

    pub(crate) fn plain_text(&self, document: &Document) -> String {
        document.render(TextStyle { width: self.console.width(), color: false })
    }
}

fn output_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new(Cause::Exit(CLOSED_PIPE)),
        _ => exception!(OSError, "cannot write the output: {error}"),
    }
}
