//! Source text, and places in it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use ruff_text_size::TextRange;
use tsr_engine::{Anchor, Place};

/// Code to run: a whole file or input, or the part of one that follows a `%` command.
#[derive(Clone)]
pub(crate) struct Source {
    file: Rc<File>,
    part: Range<usize>,
}

struct File {
    name: Rc<str>,
    /// The notebook's name and the cell's number, if the source is a cell.
    cell: Option<(Rc<str>, u32)>,
    /// The first line of a paste that was left out as output or prose.
    first_dropped_line: Option<usize>,
    text: String,
    line_starts: Vec<usize>,
    /// Whether places in it name their line. A one-line input at the prompt does without.
    numbered: bool,
    /// Whether it is an input at the prompt, or a cell that the kernel was sent.
    is_typed: bool,
}

/// Stands for the name of every file of tsr's own modules.
const LIBRARY: &str = "<tsr>";

impl File {
    fn new(name: &str, text: &str) -> Self {
        // Python reads every kind of line ending as "\n", in string literals too.
        let written = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let (text, first_dropped_line) = if name == LIBRARY {
            (written, None)
        } else {
            let text = super::paste::cleaned(written.clone());
            let dropped = super::paste::first_dropped_line(&written, &text);
            (text, dropped)
        };
        let line_starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self {
            name: name.into(),
            cell: None,
            first_dropped_line,
            text,
            line_starts,
            numbered: true,
            is_typed: false,
        }
    }
}

impl Source {
    pub(crate) fn file(name: &str, text: &str) -> Self {
        Self::of(File::new(name, text))
    }

    pub(crate) fn cell(notebook: &str, number: u32, text: &str) -> Self {
        let file = File::new(&format!("{notebook}:cell {number}"), text);
        Self::of(File { cell: Some((notebook.into(), number)), ..file })
    }

    pub(crate) fn library(text: &str) -> Self {
        Self::file(LIBRARY, text)
    }

    /// Places in it are of no use to the user, who is shown the line that led there.
    pub(crate) fn is_library(&self) -> bool {
        &*self.file.name == LIBRARY
    }

    pub(crate) fn input(name: &str, text: &str) -> Self {
        let numbered = text.trim_end().contains('\n');
        Self::of(File { numbered, is_typed: true, ..File::new(name, text) })
    }

    pub(crate) fn is_typed(&self) -> bool {
        self.file.is_typed
    }

    fn of(file: File) -> Self {
        Self { part: 0..file.text.len(), file: Rc::new(file) }
    }

    pub(crate) fn first_dropped_line(&self) -> Option<Span> {
        self.line(self.file.first_dropped_line?)
    }

    pub(crate) fn code(&self) -> &str {
        &self.file.text[self.part.clone()]
    }

    /// Whether the two are the same part of one file.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.file, &other.file) && self.part == other.part
    }

    /// The place of `range` of [`Self::code`].
    pub(crate) fn span(&self, range: TextRange) -> Span {
        Span(self.slice(range.into()))
    }

    pub(crate) fn whole(&self) -> Span {
        Span(self.clone())
    }

    /// A line of a whole source, counted from 1.
    pub(crate) fn line(&self, number: usize) -> Option<Span> {
        let start = *self.file.line_starts.get(number - 1)?;
        let end = self.file.line_starts.get(number).copied().unwrap_or(self.part.end);
        Some(Span(self.slice(start..end).trimmed()))
    }

    /// A part of [`Self::code`].
    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        Self {
            file: Rc::clone(&self.file),
            part: self.part.start + range.start..self.part.start + range.end,
        }
    }

    /// The code before `at` and the code from there on, each without surrounding space.
    pub(crate) fn split_at(&self, at: usize) -> (Self, Self) {
        (self.slice(0..at).trimmed(), self.slice(at..self.part.len()).trimmed())
    }

    /// The first word, and what follows it.
    pub(crate) fn split_word(&self) -> (Self, Self) {
        self.split_at(self.code().find(char::is_whitespace).unwrap_or(self.part.len()))
    }

    /// The first line that is not blank, and the lines after it as they are.
    pub(crate) fn split_line(&self) -> (Self, Self) {
        let (code, len) = (self.code(), self.part.len());
        let start = len - code.trim_start().len();
        let end = code[start..].find('\n').map_or(len, |at| start + at + 1);
        (self.slice(0..end).trimmed(), self.slice(end..len))
    }

    pub(crate) fn trimmed(&self) -> Self {
        let end = self.code().trim_end().len();
        self.slice(end - self.code().trim().len()..end)
    }
}

/// Where a stretch of source starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The name of the script, or of an input such as `In[3]`.
    pub file: Rc<str>,
    /// In a notebook, the place of the cell among those of every type, counted from 1.
    pub cell: Option<u32>,
    /// Counted from 1.
    pub line: usize,
    /// The column counts characters, from 1.
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = self.cell.map(|number| format!(":cell {number}")).unwrap_or_default();
        write!(f, "{}{cell}:{}:{}", self.file, self.line, self.column)
    }
}

/// A stretch of a source.
#[derive(Clone)]
pub(crate) struct Span(Source);

/// Spans are equal if they are one place, and not if they only have the same text.
impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }
}

impl Eq for Span {}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Rc::as_ptr(&self.0.file), self.0.part.start).hash(state);
    }
}

impl Span {
    pub(crate) fn contains(&self, other: &Self) -> bool {
        let (outer, inner) = (&self.0.part, &other.0.part);
        Rc::ptr_eq(&self.0.file, &other.0.file)
            && outer.start <= inner.start
            && inner.end <= outer.end
    }

    pub(crate) fn is_in_library(&self) -> bool {
        self.0.is_library()
    }

    /// Lines are counted from 1.
    pub(crate) fn line(&self) -> usize {
        self.0.file.line_starts.partition_point(|&start| start <= self.0.part.start)
    }

    pub(crate) fn place(&self) -> Place {
        Place {
            source: Rc::clone(&self.0.file.name),
            line: self.0.file.numbered.then(|| self.line()),
        }
    }

    pub(crate) fn anchor(&self) -> Anchor {
        Anchor { text: Rc::clone(&self.0.file) as _, range: self.0.part.clone() }
    }

    pub(crate) fn of_anchor(Anchor { text, range }: Anchor) -> Option<Self> {
        Some(Self(Source { file: text.downcast().ok()?, part: range }))
    }

    pub(crate) fn position(&self) -> Position {
        let (file, cell) = match &self.0.file.cell {
            Some((notebook, number)) => (Rc::clone(notebook), Some(*number)),
            None => (Rc::clone(&self.0.file.name), None),
        };
        let column = self.excerpt()[0].chars().count() + 1;
        Position { file, cell, line: self.line(), column }
    }

    /// The whole lines that it touches.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &str> {
        let start = self.0.file.line_starts[self.line() - 1];
        let count = self.0.code().matches('\n').count() + 1;
        self.0.file.text[start..].lines().take(count)
    }

    /// Its first line and up to `context` lines on either side, each after its number.
    pub(crate) fn lines_around(&self, context: usize) -> impl Iterator<Item = (usize, &str)> {
        let (own, lines) = (self.line(), (1..).zip(self.0.file.text.trim_end().lines()));
        lines.take(own + context).skip(own.saturating_sub(context + 1))
    }

    /// Splits the span's first line into the text before, in and after the span.
    pub(crate) fn excerpt(&self) -> [&str; 3] {
        let text = &self.0.file.text;
        let Range { start, end } = self.0.part.clone();
        let line_end = text[start..].find('\n').map_or(text.len(), |len| start + len);
        let end = end.min(line_end);
        [
            &text[self.0.file.line_starts[self.line() - 1]..start],
            &text[start..end],
            &text[end..line_end],
        ]
    }
}
