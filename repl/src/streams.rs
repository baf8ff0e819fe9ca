//! A console that keeps what a session puts out, for a report.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use tsr_lang::{Console, Document, TextStyle};

#[derive(Default)]
pub(crate) struct Captured {
    pub out: String,
    pub err: String,
    /// They are in `err` too, unless later text has pushed them out.
    warnings: Vec<String>,
}

/// Clones share their text.
#[derive(Clone, Default)]
pub(crate) struct Streams {
    captured: Rc<RefCell<Captured>>,
    /// How many bytes are kept of the end of each stream, if not all.
    tail: Option<usize>,
}

impl Streams {
    pub(crate) fn keeping_last(bytes: usize) -> Self {
        Self { tail: Some(bytes), ..Self::default() }
    }

    pub(crate) fn take(&self) -> Captured {
        let mut captured = self.captured.take();
        if self.tail.is_some() {
            captured.warnings.retain(|warning| !captured.err.contains(warning));
            captured.err.insert_str(0, &captured.warnings.concat());
        }
        captured
    }

    fn append(&self, stream: &mut String, text: &str) {
        stream.push_str(text);
        if let Some(tail) = self.tail.filter(|tail| stream.len() > 2 * tail) {
            stream.replace_range(..stream.ceil_char_boundary(stream.len() - tail), "…");
        }
    }
}

impl Console for Streams {
    fn print(&mut self, text: &str) -> io::Result<()> {
        self.append(&mut self.captured.borrow_mut().out, text);
        Ok(())
    }

    fn show(&mut self, document: &Document) -> io::Result<()> {
        self.print(&document.render(TextStyle::PLAIN))
    }

    fn diagnose(&mut self, document: &Document) {
        self.append(&mut self.captured.borrow_mut().err, &document.render(TextStyle::PLAIN));
    }

    fn warn(&mut self, document: &Document) {
        self.captured.borrow_mut().warnings.push(document.render(TextStyle::PLAIN));
        self.diagnose(document);
    }

    fn width(&self) -> usize {
        TextStyle::PLAIN.width
    }
}
