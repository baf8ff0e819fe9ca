//! Output as structure and meaning, which `text.rs` and `html.rs` render.

mod html;
mod text;

use std::rc::Rc;

use maud::Markup;
pub use text::TextStyle;
use unicode_width::UnicodeWidthStr;

/// What a stretch of text means. Renderers choose its look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Plain,
    Heading,
    /// Labels and details that the eye may skip.
    Faint,
    Uninitialized,
    Mismatch,
    Agreement,
    Error,
    Note,
    Keyword,
    Number,
    Text,
    Command,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub text: String,
    pub role: Role,
}

/// Text with roles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub(crate) spans: Vec<Span>,
}

impl Line {
    pub(crate) fn new(role: Role, text: impl Into<String>) -> Self {
        Self::default().with(role, text)
    }

    pub(crate) fn with(mut self, role: Role, text: impl Into<String>) -> Self {
        self.push(role, text);
        self
    }

    pub(crate) fn push(&mut self, role: Role, text: impl Into<String>) {
        let text = visible(text.into());
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.role == role => last.text.push_str(&text),
            _ => self.spans.push(Span { text, role }),
        }
    }

    pub(crate) fn then(mut self, other: Self) -> Self {
        for span in other.spans {
            self.push(span.role, span.text);
        }
        self
    }

    pub(crate) fn width(&self) -> usize {
        self.spans.iter().map(|span| span.text.width()).sum()
    }

    /// Split at each line break.
    pub(crate) fn lines(&self) -> Vec<Self> {
        let mut lines = vec![Self::default()];
        for span in &self.spans {
            for (nth, part) in span.text.split('\n').enumerate() {
                if nth > 0 {
                    lines.push(Self::default());
                }
                if let Some(line) = lines.last_mut() {
                    line.push(span.role, part);
                }
            }
        }
        lines
    }

    /// Broken between words to fit `width`. Continuations are indented by `hang`.
    pub(crate) fn wrapped(&self, width: usize, hang: usize) -> Vec<Self> {
        let mut wrapped = Vec::new();
        for line in self.lines() {
            let mut current = Self::default();
            for span in &line.spans {
                for word in words(&span.text) {
                    let follows_space =
                        current.spans.last().is_some_and(|last| last.text.ends_with(' '));
                    let overflows = current.width() + word.trim_end().width() > width;
                    if overflows && follows_space && word != " " && current.width() > hang {
                        wrapped.push(
                            std::mem::replace(&mut current, " ".repeat(hang).into()).trimmed(),
                        );
                    }
                    current.push(span.role, word);
                }
            }
            wrapped.push(current.trimmed());
        }
        wrapped
    }

    /// Puts as many of `parts` on each line as fit, with a gutter between them.
    pub(crate) fn packed(parts: &[Self], width: usize, hang: usize) -> Vec<Self> {
        let mut lines: Vec<Self> = Vec::new();
        for part in parts {
            let is_one_line = part.lines().len() == 1;
            match lines.pop_if(|last| is_one_line && last.width() + GUTTER + part.width() <= width)
            {
                Some(last) => {
                    lines.push(last.with(Role::Plain, " ".repeat(GUTTER)).then(part.clone()))
                }
                None => {
                    let indent = Self::from(" ".repeat(if lines.is_empty() { 0 } else { hang }));
                    lines.extend(indent.then(part.clone()).wrapped(width, hang));
                }
            }
        }
        lines
    }

    fn trimmed(mut self) -> Self {
        while let Some(last) = self.spans.last_mut() {
            last.text.truncate(last.text.trim_end().len());
            if !last.text.is_empty() {
                break;
            }
            self.spans.pop();
        }
        self
    }
}

/// Replaces control characters with escapes. Names from a file could otherwise steer the terminal.
fn visible(text: String) -> String {
    let steers = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(steers) {
        return text;
    }
    let shown = |character: char| {
        if steers(character) {
            format!("\\x{:02x}", u32::from(character))
        } else {
            character.to_string()
        }
    };
    text.chars().map(shown).collect()
}

/// Each word keeps the space after it. A shape or an index such as `(2, 3)` counts as one.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_between_numbers = move |at: usize| {
        let ends_number = text[..at]
            .strip_suffix(',')
            .is_some_and(|before| before.ends_with(|c: char| c.is_ascii_digit()));
        ends_number && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    let ends = text
        .match_indices(' ')
        .filter(move |&(at, _)| !is_between_numbers(at))
        .map(|(at, _)| at + 1);
    ends.chain([text.len()]).scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

impl<T: Into<String>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::new(Role::Plain, text)
    }
}

/// The lines of one cell of a table.
pub(crate) type Cell = Vec<Line>;

#[derive(Clone)]
pub(crate) enum Block {
    /// Shown as it is.
    Verbatim(Line),
    /// Parts that are set side by side as far as the page allows, and wrapped if they are wider.
    /// Lines after the first are indented by `hang`.
    Prose { parts: Vec<Line>, hang: usize },
    /// Rows of cells. The last column is wrapped to the page if `wraps`.
    Table { rows: Vec<Vec<Cell>>, wraps: bool },
    /// What a page draws as a picture, and a terminal shows as `text`, laid out for its width.
    Figure { text: Rc<dyn Fn(usize) -> Document>, draw: Rc<dyn Fn() -> Markup> },
}

/// One result or diagnostic.
#[derive(Clone, Default)]
pub struct Document {
    pub(crate) blocks: Vec<Block>,
}

impl Document {
    /// One paragraph.
    pub fn of_prose(line: impl Into<Line>) -> Self {
        let mut document = Self::default();
        document.prose(line);
        document
    }

    pub(crate) fn of_verbatim(line: impl Into<Line>) -> Self {
        Self { blocks: vec![Block::Verbatim(line.into())] }
    }

    pub(crate) fn of_note(label: &str, text: impl Into<Line>) -> Self {
        let mut document = Self::default();
        document.labelled(Role::Note, label, text);
        document
    }

    /// Makes a table of labelled details, set in from the margin.
    pub(crate) fn of_details(rows: &[(&str, String)]) -> Self {
        let row = |(label, text): &(&str, String)| {
            vec![Line::new(Role::Faint, format!("  {label}")), text.into()]
        };
        let mut document = Self::default();
        if !rows.is_empty() {
            document.table(rows.iter().map(row));
        }
        document
    }

    pub(crate) fn verbatim(&mut self, line: impl Into<Line>) {
        self.blocks.push(Block::Verbatim(line.into()));
    }

    /// The first line of a diagnostic. Tools read it whole, so only a narrow terminal wraps it.
    pub(crate) fn headline(&mut self, line: Line, width: usize) {
        if (TextStyle { width, color: false }).is_narrow() {
            self.prose(line);
        } else {
            self.verbatim(line);
        }
    }

    pub(crate) fn prose(&mut self, line: impl Into<Line>) {
        self.fields(Line::default(), vec![line.into()]);
    }

    /// Prose whose lines all start at the margin.
    pub(crate) fn paragraph(&mut self, line: impl Into<Line>) {
        self.blocks.push(Block::Prose { parts: vec![line.into()], hang: 0 });
    }

    /// Short facts in a row, which breaks only between them.
    pub(crate) fn fields(&mut self, label: Line, mut parts: Vec<Line>) {
        if let Some(first) = parts.first_mut() {
            *first = label.then(std::mem::take(first));
        }
        self.blocks.push(Block::Prose { parts, hang: 2 });
    }

    /// `label: text`, with the label set off.
    pub(crate) fn labelled(&mut self, role: Role, label: &str, text: impl Into<Line>) {
        self.prose(Line::new(role, format!("{label}: ")).then(text.into()));
    }

    pub(crate) fn blank(&mut self) {
        self.verbatim("");
    }

    /// A table whose cells are laid out already.
    pub(crate) fn grid(&mut self, rows: Vec<Vec<Cell>>) {
        self.blocks.push(Block::Table { rows, wraps: false });
    }

    /// A table whose last column is prose.
    pub(crate) fn table(&mut self, rows: impl IntoIterator<Item = Vec<Line>>) {
        let rows = rows.into_iter().map(|row| row.iter().map(Line::lines).collect()).collect();
        self.blocks.push(Block::Table { rows, wraps: true });
    }

    pub(crate) fn of_figure(
        text: impl Fn(usize) -> Self + 'static,
        draw: impl Fn() -> Markup + 'static,
    ) -> Self {
        Self { blocks: vec![Block::Figure { text: Rc::new(text), draw: Rc::new(draw) }] }
    }

    /// Adds the blocks of `other` after its own.
    pub fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }
}

/// The space between the columns of a table.
pub(crate) const GUTTER: usize = 2;

/// The width of each column of a table.
pub(crate) fn column_widths(rows: &[Vec<Cell>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).flatten().map(Line::width).max()
    };
    (0..columns).map(|column| widest(column).unwrap_or(0)).collect()
}
