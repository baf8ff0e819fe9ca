//! What the sides of a comparison show, and what they need not repeat.

use tsr_engine::{Difference, Dims, PrintOptions, Scalar, Tensor, Tolerance, Tuple};

use crate::{Line, Role, marks};

/// A tensor with more elements shows only its edges, or the elements that differ.
pub(super) const MAX_ELEMENTS: usize = 64;
/// A tensor with more elements is not repeated by a side that differs in something else.
const MAX_REPEATED: usize = 8;
/// So many of the first elements that differ are kept in view, beside the worst.
const MAX_FOCUS: usize = 5;
/// The search for them gives up after this many elements.
const MAX_SEARCHED: usize = 1 << 24;

pub(super) const DIFFERS: &str = " ≠";

/// Ends `text` with the sign of a difference, if it `differs`.
pub(crate) fn marked(role: Role, text: impl Into<String>, differs: bool) -> Line {
    if differs { Line::new(Role::Mismatch, text.into() + DIFFERS) } else { Line::new(role, text) }
}

pub(super) enum Content {
    Text(Line),
    Values(Box<Values>),
}

impl Content {
    pub(super) fn values(&self) -> Option<&Values> {
        match self {
            Self::Values(values) => Some(values),
            Self::Text(_) => None,
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Values(a), Self::Values(b)) => are_same(&a.tensor, &b.tensor),
            _ => false,
        }
    }
}

fn are_same(a: &Tensor, b: &Tensor) -> bool {
    // The print also has the signs of zeros, and the values of filled elements.
    let printed = |tensor: &Tensor| tensor.print_values(PrintOptions::default());
    a.dtype() == b.dtype()
        && Difference::between(a, b, Tolerance::EXACT)
            .is_some_and(|found| found.differing + found.one_sided == 0)
        && printed(a) == printed(b)
}

/// A tensor's elements, marked where they differ from a reference's.
pub(super) struct Values {
    pub tensor: Tensor,
    pub reference: Option<Reference>,
}

impl Values {
    fn differs(&self) -> bool {
        self.differing() > 0
    }

    /// How many elements differ.
    pub(super) fn differing(&self) -> usize {
        self.reference.as_ref().map_or(0, |it| it.marking.count(&it.difference))
    }

    pub(super) fn differs_at(&self, index: &[usize]) -> bool {
        self.reference.as_ref().is_some_and(|Reference { tensor, marking, .. }| {
            marking.marks([tensor, &self.tensor].map(|tensor| tensor.initialized_at(index)))
        })
    }
}

/// The tensor that another is compared with, and how that one differs.
pub(super) struct Reference {
    tensor: Tensor,
    marking: Marking,
    pub difference: Difference,
    /// The indices of the first elements that differ.
    firsts: Vec<Dims>,
}

impl Reference {
    /// Returns `None` if the shapes differ.
    fn new(reference: &Tensor, tensor: &Tensor, marking: Marking) -> Option<Self> {
        let difference = Difference::between(reference, tensor, marking.tolerance)?;
        let pairs = reference.initialized_values().zip(tensor.initialized_values());
        let differing =
            pairs.take(MAX_SEARCHED).enumerate().filter(|&(_, pair)| marking.marks(pair.into()));
        let firsts = differing.take(marking.count(&difference).min(MAX_FOCUS));
        let firsts = firsts.map(|(nth, _)| tensor.layout().index_of(nth)).collect();
        Some(Self { tensor: reference.snapshot(), marking, difference, firsts })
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

    fn marks(self, pair: [Option<Scalar>; 2]) -> bool {
        match pair {
            [Some(theirs), Some(ours)] => !self.tolerance.accepts(theirs, ours),
            [theirs, ours] => self.one_sided && theirs.is_some() != ours.is_some(),
        }
    }

    fn count(self, difference: &Difference) -> usize {
        difference.differing + if self.one_sided { difference.one_sided } else { 0 }
    }
}

pub(super) struct Entry {
    pub label: String,
    pub content: Content,
}

pub(crate) struct Side {
    pub(super) heading: Line,
    pub(super) entries: Vec<Entry>,
}

impl Side {
    /// The `heading` starts with the side's name, in a role of its own.
    pub(crate) fn new(heading: Line) -> Self {
        Self { heading, entries: Vec::new() }
    }

    fn name(&self) -> &str {
        self.heading.spans.first().map_or("", |span| &span.text)
    }

    fn shows_same_as(&self, other: &Self) -> bool {
        let is_same =
            |(a, b): (&Entry, &Entry)| a.label == b.label && a.content.is_same(&b.content);
        self.entries.len() == other.entries.len()
            && self.entries.iter().zip(&other.entries).all(is_same)
    }

    pub(super) fn content(&self, label: &str) -> Option<&Content> {
        self.entries.iter().find(|entry| entry.label == label).map(|entry| &entry.content)
    }

    pub(crate) fn text(&mut self, label: &str, role: Role, text: impl Into<String>, differs: bool) {
        self.line(label, marked(role, text, differs));
    }

    pub(crate) fn line(&mut self, label: &str, line: Line) {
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
            .filter(|reference| !reference.is(tensor))
            .and_then(|reference| Reference::new(reference, tensor, marking));
        let content = Content::Values(Box::new(Values { tensor: tensor.snapshot(), reference }));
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

/// Joins the sides that show the same, and has the others refer to values that were shown before.
pub(super) fn without_repeats(sides: Vec<Side>) -> Vec<Side> {
    let mut distinct: Vec<Side> = Vec::new();
    for side in sides {
        match distinct.iter_mut().find(|known| known.shows_same_as(&side)) {
            Some(known) => {
                known.heading =
                    std::mem::take(&mut known.heading).with(Role::Faint, ", ").then(side.heading);
            }
            None => distinct.push(side),
        }
    }
    for nth in 1..distinct.len() {
        let (earlier, rest) = distinct.split_at_mut(nth);
        for Entry { label, content } in &mut rest[0].entries {
            let is_long = content.values().is_some_and(|it| it.tensor.numel() > MAX_REPEATED);
            let has_it = |side: &&Side| side.content(label).is_some_and(|it| it.is_same(content));
            if is_long && let Some(first) = earlier.iter().find(has_it) {
                let differs = content.values().is_some_and(Values::differs);
                *content = Content::Text(marked(
                    Role::Faint,
                    format!("same as {}", first.name()),
                    differs,
                ));
            }
        }
    }
    distinct
}

/// The elements to keep in view among the values under `label` that have this `shape`: where the
/// sides first part, where they lie furthest apart, and then the next that differ.
pub(super) fn focus(sides: &[Side], label: &str, shape: &[usize]) -> Vec<Dims> {
    let values = sides.iter().filter_map(|side| side.content(label)?.values());
    let references =
        values.filter(|it| it.tensor.shape()[..] == *shape).flat_map(|it| &it.reference);
    let mut firsts = Vec::from_iter(references.clone().flat_map(|it| it.firsts.iter().cloned()));
    firsts.sort();
    firsts.dedup();
    firsts.truncate(MAX_FOCUS);
    let worst = references.filter_map(|it| Some(it.difference.worst.as_ref()?.index.clone()));
    let (first, next) = firsts.split_at(firsts.len().min(1));
    let mut focus = first.to_vec();
    for index in worst.chain(next.iter().cloned()) {
        if !focus.contains(&index) {
            focus.push(index);
        }
    }
    focus
}
