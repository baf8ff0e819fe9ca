//! Documents as text, with or without colour.

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

use crate::document::{Block, Cell, GUTTER, column_widths};
use crate::{Document, Line, Role};

/// How a [`Document`] is set as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextStyle {
    /// The columns that prose and tables are wrapped to.
    pub width: usize,
    /// Whether roles are shown by ANSI escapes.
    pub color: bool,
}

impl TextStyle {
    /// Files and pipes get this style, so that their text is the same everywhere.
    pub const PLAIN: Self = Self { width: 80, color: false };

    /// Whether what is too wide is rearranged. On wider pages, a few long lines are easier to read.
    pub(crate) fn is_narrow(self) -> bool {
        self.width < Self::PLAIN.width
    }
}

/// The least width that a wrapped column gets, however narrow the page.
const MIN_WIDTH: usize = 24;

impl Role {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Uninitialized => AnsiColor::Magenta.on_default().bold(),
            Self::Mismatch | Self::Error => AnsiColor::Red.on_default().bold(),
            Self::Agreement | Self::Text => AnsiColor::Green.on_default(),
            Self::Note => AnsiColor::Yellow.on_default(),
            Self::Keyword => AnsiColor::Blue.on_default().bold(),
            Self::Number => AnsiColor::Cyan.on_default(),
            Self::Command => AnsiColor::Magenta.on_default(),
        }
    }
}

impl Line {
    /// Returns the line unwrapped, with ANSI escapes if `color` is set.
    pub fn render(&self, color: bool) -> String {
        let styled = |role: Role| if color { role.style() } else { Style::new() };
        self.spans.iter().map(|span| format!("{0}{1}{0:#}", styled(span.role), span.text)).collect()
    }
}

impl Document {
    /// Every line ends with a line break.
    pub fn render(&self, style: TextStyle) -> String {
        self.text_lines(style).into_iter().map(|line| line + "\n").collect()
    }

    fn text_lines(&self, style: TextStyle) -> Vec<String> {
        let lines = self.blocks.iter().flat_map(|block| match block {
            Block::Verbatim(line) => vec![line.render(style.color)],
            Block::Prose { parts, hang } => Line::packed(parts, style.width, *hang)
                .iter()
                .map(|line| line.render(style.color))
                .collect(),
            Block::Table { rows, wraps } => table(rows, *wraps, style),
            Block::Figure { text, .. } => text(style.width).text_lines(style),
        });
        lines.collect()
    }
}

fn table(rows: &[Vec<Cell>], wraps: bool, style: TextStyle) -> Vec<String> {
    let widths = column_widths(rows);
    let Some(last) = widths.len().checked_sub(1) else { return Vec::new() };
    let taken: usize = widths[..last].iter().map(|width| width + GUTTER).sum();
    let room = style.width.saturating_sub(taken).max(MIN_WIDTH);
    let is_prose = wraps && widths[last] > MIN_WIDTH;
    if style.is_narrow() && taken + if is_prose { room } else { widths[last] } > style.width {
        return match last {
            2.. if !is_prose => in_parts(rows, &widths, style),
            _ => stacked(rows, style),
        };
    }
    let text = |(column, cell): (usize, &Cell)| {
        let fitted = |line: &Line| {
            if wraps && column == last { line.wrapped(room, 0) } else { vec![line.clone()] }
        };
        cell.iter()
            .flat_map(fitted)
            .map(|line| line.render(style.color))
            .collect::<Vec<_>>()
            .join("\n")
    };

    let mut table = Table::new();
    table.force_no_tty().load_style(presets::NOTHING);
    table.add_rows(rows.iter().map(|row| row.iter().enumerate().map(text).collect::<Vec<_>>()));
    for column in table.column_iter_mut() {
        column.set_padding((0, GUTTER as u16));
    }
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

/// Makes a paragraph of each row.
fn stacked(rows: &[Vec<Cell>], style: TextStyle) -> Vec<String> {
    let paragraph = |row: &Vec<Cell>| {
        let parts = Vec::from_iter(row.iter().flatten().filter(|line| line.width() > 0).cloned());
        Line::packed(&parts, style.width, 2 * GUTTER)
    };
    rows.iter().flat_map(paragraph).map(|line| line.render(style.color)).collect()
}

/// Moves the columns that do not fit to a table below, which has the first column again.
fn in_parts(rows: &[Vec<Cell>], widths: &[usize], style: TextStyle) -> Vec<String> {
    let fits =
        |end: &usize| widths[..*end].iter().sum::<usize>() + (end - 1) * GUTTER <= style.width;
    let end = (2..widths.len()).rfind(fits).unwrap_or(2);
    let part = |keeps: &dyn Fn(usize) -> bool| {
        let kept = |row: &Vec<Cell>| {
            (0..row.len()).filter(|&nth| keeps(nth)).map(|nth| row[nth].clone()).collect()
        };
        table(&Vec::from_iter(rows.iter().map(kept)), false, style)
    };
    [part(&|nth| nth < end), part(&|nth| nth == 0 || nth >= end)].concat()
}
