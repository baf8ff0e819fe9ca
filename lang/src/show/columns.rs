//! Results in columns if they fit the page, and one below the other if not.

use std::rc::Rc;

use tsr_engine::{Difference, PieceKind, PrintOptions, Tensor, Tolerance, Tuple};

use super::drawings;
use super::tensor::role;
use crate::document::{Cell, GUTTER, column_widths};
use crate::{Document, Line, Role, marks};

/// Narrower columns than this are harder to read than a stack.
const MIN_WIDTH: usize = 18;
/// A tensor with more elements shows only its edges.
const MAX_ELEMENTS: usize = 64;

const DIFFERS: &str = " ≠";

pub(crate) enum Content {
    Text(Line),
    /// A tensor's elements, marked where they differ from a reference's.
    Values(Tensor, Option<Reference>),
}

/// The tensor that another is compared with.
pub(crate) struct Reference {
    pub tensor: Tensor,
    pub marking: Marking,
}

impl Reference {
    pub(crate) fn differs(&self, tensor: &Tensor, index: &[usize]) -> bool {
        match (self.tensor.initialized_at(index), tensor.initialized_at(index)) {
            (Some(theirs), Some(ours)) => !self.marking.tolerance.accepts(theirs, ours),
            (theirs, ours) => self.marking.one_sided && theirs.is_some() != ours.is_some(),
        }
    }
}

/// Which elements count as differing.
#[derive(Clone, Copy)]
pub(crate) struct Marking {
    pub tolerance: Tolerance,
    /// Whether one that is initialized on one side only does.
    pub one_sided: bool,
}

impl Marking {
    pub(crate) fn of_columns(tolerance: Tolerance) -> Self {
        Self { tolerance, one_sided: true }
    }
}

pub(crate) struct Entry {
    pub label: String,
    pub content: Content,
}

pub(crate) struct Side {
    pub heading: Line,
    pub entries: Vec<Entry>,
}

impl Side {
    pub(crate) fn content(&self, label: &str) -> Option<&Content> {
        self.entries.iter().find(|entry| entry.label == label).map(|entry| &entry.content)
    }

    pub(crate) fn text(&mut self, label: &str, role: Role, text: impl Into<String>, differs: bool) {
        let line = if differs {
            Line::new(Role::Mismatch, text.into() + DIFFERS)
        } else {
            Line::new(role, text)
        };
        self.entries.push(Entry { label: label.to_owned(), content: Content::Text(line) });
    }

    /// Adds the rows on a tensor's layout, with `prefix` before each label.
    pub(crate) fn layout(&mut self, prefix: &str, tensor: &Tensor, reference: Option<&Tensor>) {
        let facts = |tensor: &Tensor| {
            let layout = tensor.layout();
            [
                tensor.dtype().to_string(),
                Tuple(&layout.shape).to_string(),
                Tuple(&layout.strides).to_string(),
                tensor.memory_format().to_string(),
            ]
        };
        let (own, theirs) = (facts(tensor), reference.map(facts));
        let rows = match (tensor.rank(), reference.unwrap_or(tensor).rank()) {
            (0, 0) => 2,
            (4 | 5, _) => 4,
            _ => 3,
        };
        for (nth, label) in ["dtype", "shape", "strides", "format"].iter().enumerate().take(rows) {
            let differs = theirs.as_ref().is_some_and(|theirs| theirs[nth] != own[nth]);
            self.text(&format!("{prefix}{label}"), Role::Plain, &own[nth], differs);
        }
    }

    pub(crate) fn values(
        &mut self,
        prefix: &str,
        tensor: &Tensor,
        reference: Option<&Tensor>,
        marking: Marking,
    ) {
        let reference = reference
            .filter(|reference| reference.shape() == tensor.shape() && !reference.is(tensor))
            .map(|reference| Reference { tensor: reference.snapshot(), marking });
        let content = Content::Values(tensor.snapshot(), reference);
        self.entries.push(Entry { label: format!("{prefix}values"), content });
        let marked = marks::count(tensor);
        if marked > 0 {
            let kind = if marks::has_garbage(tensor) { "garbage" } else { "filled" };
            self.text(
                &format!("{prefix}unwritten"),
                Role::Uninitialized,
                format!("{marked}, {kind}"),
                false,
            );
        }
    }
}

/// The width that a cell may take, and the digits after the point of its numbers.
#[derive(Clone, Copy)]
struct Page {
    room: usize,
    digits: usize,
}

pub(crate) fn arrange(sides: Vec<Side>) -> Document {
    let entries = sides.iter().flat_map(|side| &side.entries);
    let needed = entries.filter_map(|entry| entry.content.digits_needed());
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

    let stack = stacked(sides, Page { room: width, digits });
    let height = |rows: &[Vec<Cell>]| {
        rows.iter().filter_map(|row| row.iter().map(Vec::len).max()).sum::<usize>()
    };

    // First with room to spare, and then with an equal share of the page each.
    let rooms = [width, share.saturating_sub(GUTTER)].into_iter().filter(|&room| room >= MIN_WIDTH);
    let mut across =
        rooms.map(|room| side_by_side(sides, &labels, Page { room, digits })).filter(fits);
    let across = across.find(|rows| height(rows) <= height(&stack) + labels.len());
    let mut document = Document::default();
    document.grid(across.unwrap_or(stack));
    document
}

/// Every label, each as early as the order within the sides allows.
pub(crate) fn merged_labels(sides: &[Side]) -> Vec<&str> {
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

fn side_by_side(sides: &[Side], labels: &[&str], page: Page) -> Vec<Vec<Cell>> {
    let headings = [Cell::new()]
        .into_iter()
        .chain(sides.iter().map(|side| side.heading.wrapped(page.room, 0)));
    let row = |label: &&str| {
        let cell = |side: &Side| side.content(label).map(|content| content.cell(page));
        let cells = sides.iter().map(|side| cell(side).unwrap_or_default());
        [vec![Line::new(Role::Faint, *label)]].into_iter().chain(cells).collect()
    };
    [headings.collect()].into_iter().chain(labels.iter().map(row)).collect()
}

/// Makes one row for each side, in which short entries share a line.
fn stacked(sides: &[Side], Page { room: width, digits }: Page) -> Vec<Vec<Cell>> {
    let headings: Vec<Cell> = sides.iter().map(|side| side.heading.wrapped(width / 4, 0)).collect();
    let margin = headings.iter().flatten().map(Line::width).max().unwrap_or(0) + GUTTER;
    let room = width.saturating_sub(margin).max(MIN_WIDTH);
    let body = |side: &Side| {
        let mut lines = Vec::new();
        let mut fields = Vec::new();
        for Entry { label, content } in &side.entries {
            let label = Line::new(Role::Faint, format!("{label} "));
            match content {
                Content::Text(text) => fields.push(label.then(text.clone())),
                Content::Values(..) => {
                    lines.extend(Line::packed(&std::mem::take(&mut fields), room, 0));
                    lines.extend(content.cell(Page { room, digits }));
                }
            }
        }
        lines.extend(Line::packed(&fields, room, 0));
        lines
    };
    headings.into_iter().zip(sides).map(|(heading, side)| vec![heading, body(side)]).collect()
}

impl Content {
    fn cell(&self, page: Page) -> Cell {
        match self {
            Self::Text(line) => line.wrapped(page.room, 0),
            Self::Values(tensor, reference) => elements(tensor, reference.as_ref(), page),
        }
    }

    /// How many digits after the point it takes to see the largest difference.
    fn digits_needed(&self) -> Option<usize> {
        let Self::Values(tensor, Some(reference)) = self else { return None };
        let worst =
            Difference::between(&reference.tensor, tensor, reference.marking.tolerance)?.worst?;
        // A large number is written with an exponent, and then the relative distance counts.
        Some((1.0 - worst.absolute.min(worst.relative).log10()) as usize)
    }
}

/// A line with differing elements ends in `≠`. Unless all on it differ, carets point them out.
fn elements(tensor: &Tensor, reference: Option<&Reference>, page: Page) -> Cell {
    let mut options = PrintOptions::default();
    options.threshold = MAX_ELEMENTS;
    options.edge_items =
        if tensor.shape().iter().filter(|&&size| size > 1).count() > 2 { 1 } else { 3 };
    options.precision = page.digits;
    options.line_width = page.room.saturating_sub(DIFFERS.len() + tensor.rank());
    let differs =
        |index: &[usize]| reference.is_some_and(|reference| reference.differs(tensor, index));

    let mut rows = vec![Row::default()];
    for piece in tensor.print_values(options) {
        let verdict = match &piece.kind {
            PieceKind::Element { index, .. } => Some(differs(index)),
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
