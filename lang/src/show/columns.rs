//! Results in columns if they fit the page, and one below the other if not.

use std::rc::Rc;

use tsr_engine::{Dims, PieceKind, PrintOptions};

use super::difference::number;
use super::drawings;
use super::side::{
    Content, DIFFERS, Entry, MAX_ELEMENTS, Side, Values, focus, marked, without_repeats,
};
use super::tensor::role;
use crate::document::{Cell, GUTTER, column_widths};
use crate::{Document, Line, Role};

/// Narrower columns than this are harder to read than a stack.
const MIN_WIDTH: usize = 18;

/// The sides that are shown, the width that a cell may take, and the digits after the point of its numbers.
#[derive(Clone, Copy)]
struct Page<'a> {
    sides: &'a [Side],
    room: usize,
    digits: usize,
}

pub(crate) fn arrange(sides: Vec<Side>) -> Document {
    let sides = without_repeats(sides);
    let entries = sides.iter().flat_map(|side| &side.entries);
    let needed = entries.filter_map(|entry| digits_needed(entry.content.values()?));
    let digits =
        needed.fold(PrintOptions::default().precision, usize::max).min(f64::DIGITS as usize + 2);
    let sides = Rc::new(sides);
    let drawn = Rc::clone(&sides);
    Document::of_figure(
        move |width| as_text(&sides, width, digits),
        move || drawings::sides(&drawn, digits),
    )
}

fn as_text(sides: &[Side], width: usize, digits: usize) -> Document {
    let labels = merged_labels(sides);
    let margin = labels.iter().map(|label| label.len() + GUTTER).max().unwrap_or(0);
    let share = (width.saturating_sub(margin) + GUTTER) / sides.len().max(1);
    let fits = |rows: &Vec<Vec<Cell>>| {
        column_widths(rows).iter().map(|width| width + GUTTER).sum::<usize>() <= width + GUTTER
    };

    let stack = stacked(Page { sides, room: width, digits });
    let height = |rows: &[Vec<Cell>]| {
        rows.iter().filter_map(|row| row.iter().map(Vec::len).max()).sum::<usize>()
    };

    // First with room to spare, and then with an equal share of the page each.
    let rooms = [width, share.saturating_sub(GUTTER)].into_iter().filter(|&room| room >= MIN_WIDTH);
    let mut across =
        rooms.map(|room| side_by_side(&labels, Page { sides, room, digits })).filter(fits);
    let across = across.find(|rows| height(rows) <= height(&stack) + labels.len());
    let mut document = Document::default();
    document.grid(across.unwrap_or(stack));
    document
}

/// Every label, each as early as the order within the sides allows.
fn merged_labels(sides: &[Side]) -> Vec<&str> {
    let mut labels: Vec<&str> = Vec::new();
    for side in sides {
        let mut next = labels.len();
        for label in side.entries.iter().rev().map(|entry| entry.label.as_str()) {
            match labels.iter().position(|known| *known == label) {
                Some(at) => next = at,
                None => labels.insert(next, label),
            }
        }
    }
    labels
}

fn side_by_side(labels: &[&str], page: Page) -> Vec<Vec<Cell>> {
    let sides = page.sides;
    let headings = [Cell::new()]
        .into_iter()
        .chain(sides.iter().map(|side| side.heading.wrapped(page.room, 0)));
    let row = |label: &&str| {
        let cell = |side: &Side| side.content(label).map(|content| page.cell(label, content));
        let cells = sides.iter().map(|side| cell(side).unwrap_or_default());
        [vec![Line::new(Role::Faint, *label)]].into_iter().chain(cells).collect()
    };
    [headings.collect()].into_iter().chain(labels.iter().map(row)).collect()
}

/// Makes one row for each side, in which short entries share a line.
fn stacked(page: Page) -> Vec<Vec<Cell>> {
    let Page { sides, room: width, .. } = page;
    let headings: Vec<Cell> = sides.iter().map(|side| side.heading.wrapped(width / 4, 0)).collect();
    let margin = headings.iter().flatten().map(Line::width).max().unwrap_or(0) + GUTTER;
    let room = width.saturating_sub(margin).max(MIN_WIDTH);
    let body = |side: &Side| {
        let mut lines = Vec::new();
        let mut fields = Vec::new();
        for Entry { label, content } in &side.entries {
            match content {
                Content::Text(text) => {
                    fields.push(Line::new(Role::Faint, format!("{label} ")).then(text.clone()))
                }
                Content::Values(..) => {
                    lines.extend(Line::packed(&std::mem::take(&mut fields), room, 0));
                    lines.extend(Page { room, ..page }.cell(label, content));
                }
            }
        }
        lines.extend(Line::packed(&fields, room, 0));
        lines
    };
    headings.into_iter().zip(sides).map(|(heading, side)| vec![heading, body(side)]).collect()
}

impl Page<'_> {
    fn cell(self, label: &str, content: &Content) -> Cell {
        let values = match content {
            Content::Text(line) => return line.wrapped(self.room, 0),
            Content::Values(values) => values,
        };
        let focus = focus(self.sides, label, &values.tensor.shape());
        if values.tensor.numel() > MAX_ELEMENTS && !focus.is_empty() {
            by_index(values, focus)
        } else {
            elements(values, self)
        }
    }
}

/// How many digits after the point it takes to see the largest difference.
fn digits_needed(values: &Values) -> Option<usize> {
    let worst = values.reference.as_ref()?.difference.worst.as_ref()?;
    // A large number is written with an exponent, and then the relative distance counts.
    Some((1.0 - worst.absolute.min(worst.relative).log10()) as usize)
}

/// Lists the elements at `indices`, since the edges of a large tensor may well be equal.
fn by_index(values: &Values, mut indices: Vec<Dims>) -> Cell {
    indices.sort();
    let names = Vec::from_iter(indices.iter().map(|index| format!("{index:?}")));
    let width = names.iter().map(String::len).max().unwrap_or(0);
    let line = |(index, name): (&Dims, String)| {
        let (role, text) = match values.tensor.initialized_at(index) {
            Some(value) => (Role::Plain, number(value, Some(values.tensor.dtype()))),
            None => (Role::Uninitialized, "?".to_owned()),
        };
        let label = Line::new(Role::Faint, format!("{name:width$} "));
        label.then(marked(role, text, values.differs_at(index)))
    };
    let mut lines = Vec::from_iter(indices.iter().zip(names).map(line));
    let shown = indices.iter().filter(|index| values.differs_at(index)).count();
    if let more @ 1.. = values.differing().saturating_sub(shown) {
        lines.push(Line::new(Role::Mismatch, format!("and {more} more{DIFFERS}")));
    }
    lines
}

/// A line with differing elements ends in `≠`. Unless all on it differ, carets point them out.
fn elements(values: &Values, page: Page) -> Cell {
    let tensor = &values.tensor;
    let mut options = PrintOptions::default();
    options.threshold = MAX_ELEMENTS;
    options.edge_items =
        if tensor.shape().iter().filter(|&&size| size > 1).count() > 2 { 1 } else { 3 };
    options.precision = page.digits;
    options.line_width = page.room.saturating_sub(DIFFERS.len() + tensor.rank());

    let mut rows = vec![Row::default()];
    for piece in tensor.print_values(options) {
        let verdict = match &piece.kind {
            PieceKind::Element { index, .. } => Some(values.differs_at(index)),
            PieceKind::Punctuation => None,
        };
        for (nth, text) in piece.text.split('\n').enumerate() {
            if nth > 0 {
                rows.push(Row::default());
            }
            if let Some(row) = rows.last_mut() {
                row.push(text, role(&piece), verdict);
            }
        }
    }
    rows.into_iter().filter(|row| row.line.width() > 0).flat_map(Row::finish).collect()
}

#[derive(Default)]
struct Row {
    line: Line,
    carets: String,
    has_equal: bool,
}

impl Row {
    fn push(&mut self, text: &str, role: Role, differs: Option<bool>) {
        self.has_equal |= differs == Some(false);
        let differs = differs == Some(true);
        self.line.push(if differs { Role::Mismatch } else { role }, text);
        self.carets.extend(
            text.chars().map(|character| if differs && character != ' ' { '^' } else { ' ' }),
        );
    }

    fn finish(self) -> Vec<Line> {
        let carets = self.carets.trim_end();
        if carets.is_empty() {
            return vec![self.line];
        }
        let below = self.has_equal.then(|| Line::new(Role::Mismatch, carets));
        [self.line.with(Role::Mismatch, DIFFERS)].into_iter().chain(below).collect()
    }
}
