//! Where printed text goes: to the console or to a column's capture, and to the taps.

use std::cell::LazyCell;
use std::io;

use crate::error::{Cause, Error, Result, exception};
use crate::status::CLOSED_PIPE;
use crate::{Document, TextStyle};

/// One statement may print at most this many bytes, if they are to be checked or saved.
const MAX_TAPPED: usize = 1 << 20;

/// Where a session's output goes.
pub trait Console {
    /// Text from `print`.
    fn print(&mut self, text: &str) -> io::Result<()>;

    /// A result.
    fn show(&mut self, document: &Document) -> io::Result<()>;

    /// An error or a note.
    fn diagnose(&mut self, document: &Document);

    /// A finding or an assumption. Each is given once, so no limit on output may drop it.
    fn warn(&mut self, document: &Document) {
        self.diagnose(document);
    }

    /// How many characters fit on a line.
    fn width(&self) -> usize;
}

pub(crate) struct Output {
    console: Box<dyn Console>,
    /// There is one for each column that is running. The last takes the console's place.
    captures: Vec<Capture>,
    taps: Vec<Tap>,
}

/// The output of one column of a comparison.
#[derive(Default)]
pub(crate) struct Capture {
    /// Everything that the console would have shown.
    pub shown: String,
    /// The part that the code itself printed, without tsr's reports.
    pub printed: String,
}

/// A copy of one statement's output.
struct Tap {
    /// The number of captures when it began. It does not see the output of deeper columns.
    depth: usize,
    text: String,
}

impl Output {
    pub(crate) fn new(console: Box<dyn Console>) -> Self {
        Self { console, captures: Vec::new(), taps: Vec::new() }
    }

    pub(crate) fn print(&mut self, text: &str) -> Result<()> {
        if let Some(capture) = self.captures.last_mut() {
            capture.printed.push_str(text);
        }
        self.write(text)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.feed_taps(|| text.to_owned());
        match self.captures.last_mut() {
            Some(capture) => capture.shown.push_str(text),
            None => self.console.print(text).map_err(output_error)?,
        }
        Ok(())
    }

    pub(crate) fn show(&mut self, document: &Document) -> Result<()> {
        if document.is_empty() {
            return Ok(());
        }
        if self.is_captured() {
            return self.write(&self.plain_text(document));
        }
        self.feed_taps(|| document.render(TextStyle::PLAIN));
        self.console.show(document).map_err(output_error)
    }

    /// Diagnostics go to the console even while a column runs.
    pub(crate) fn diagnose(&mut self, document: &Document) {
        self.console.diagnose(document);
    }

    pub(crate) fn warn(&mut self, document: &Document) {
        self.console.warn(document);
    }

    pub(crate) fn width(&self) -> usize {
        self.console.width()
    }

    pub(crate) fn plain_text(&self, document: &Document) -> String {
        document.render(TextStyle { width: self.width(), color: false })
    }

    /// This is true while a column of a comparison runs.
    pub(crate) fn is_captured(&self) -> bool {
        !self.captures.is_empty()
    }

    pub(crate) fn begin_capture(&mut self) {
        self.captures.push(Capture::default());
    }

    pub(crate) fn end_capture(&mut self) -> Capture {
        self.captures.pop().unwrap_or_default()
    }

    pub(crate) fn begin_tap(&mut self) {
        self.taps.push(Tap { depth: self.captures.len(), text: String::new() });
    }

    /// Returns what was printed since the tap began, unless that was too long to keep.
    pub(crate) fn end_tap(&mut self) -> Option<String> {
        self.taps.pop().map(|tap| tap.text).filter(|text| text.len() <= MAX_TAPPED)
    }

    fn feed_taps(&mut self, text: impl FnOnce() -> String) {
        let text = LazyCell::new(text);
        for tap in &mut self.taps {
            if tap.depth == self.captures.len() && tap.text.len() <= MAX_TAPPED {
                tap.text.push_str(&text);
            }
        }
    }
}

fn output_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new(Cause::Exit(CLOSED_PIPE)),
        _ => exception!(OSError, "cannot write the output: {error}"),
    }
}
