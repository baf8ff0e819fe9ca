//! `%layout`: the format of a tensor, and a map of its storage.

use std::ops::Range;
use std::rc::Rc;

use tsr_engine::{Layout, MarkKind, MemoryFormat, Storage, Tensor};

use super::difference::number;
use super::{count, drawings, listed};
use crate::document::{Cell, GUTTER};
use crate::{Document, Line, Role};

/// A larger storage is drawn as a bar, and not cell by cell.
const MAX_CELLS: usize = 48;
/// A view whose cells take longer than this to visit is not mapped.
const MAX_VISITS: usize = 1 << 28;
const LABEL_WIDTH: usize = "element".len() + GUTTER;

/// `viewers` are the other variables on the same storage.
pub fn layout(tensor: &Tensor, viewers: &[String]) -> Document {
    let mut document = Document::default();
    if tensor.device().hides_strides() {
        let kind = tensor.device().kind();
        document.prose(format!(
            "{kind} has no strides of its own: it reports these for every tensor of this shape"
        ));
    } else {
        formats(&tensor.layout(), &mut document);
        storage_map(tensor, &mut document);
    }
    if !viewers.is_empty() {
        document.labelled(Role::Faint, "also viewed by", listed(viewers));
    }
    document
}

fn formats(layout: &Layout, document: &mut Document) {
    let channels_last = MemoryFormat::channels_last_for(layout.rank());
    let row = |label: String, answer: String| vec![Line::new(Role::Faint, label), answer.into()];
    let predicate = |format: MemoryFormat| {
        let argument = if format == MemoryFormat::Contiguous { "" } else { format.name() };
        row(format!("is_contiguous({argument})"), number(format.holds(layout).into(), None))
    };
    let suggested = MemoryFormat::suggested_by(layout);
    let predicates = [MemoryFormat::Contiguous].into_iter().chain(channels_last).map(predicate);
    document.table(
        predicates.chain([row("suggest_memory_format()".to_owned(), suggested.to_string())]),
    );

    if channels_last.is_some_and(|format| format.holds(layout)) && layout.is_contiguous() {
        let cause = match layout.shape[1] {
            _ if layout.numel() == 0 => "no elements",
            1 => "C=1",
            _ if layout.rank() == 4 => "H=W=1",
            _ => "D=H=W=1",
        };
        let text = format!(
            "with {cause}, both formats put the elements in the same order. Ops look at the \
             strides of the dims of size 1, and treat it as {suggested}; contiguous() changes \
             nothing, but to(memory_format=…) rewrites those strides."
        );
        document.labelled(Role::Note, "ambiguous", text);
    }
}

fn storage_map(tensor: &Tensor, document: &mut Document) {
    let (layout, storage) = (tensor.layout(), tensor.storage());
    let distinct = layout.without_repeats();
    if distinct.numel() > MAX_VISITS || storage.numel() == 0 {
        return;
    }
    let repeats = layout.numel() / distinct.numel().max(1);
    let mut readers = vec![0u8; storage.numel()];
    for cell in distinct.positions() {
        readers[cell] = readers[cell].saturating_add(repeats.min(2) as u8);
    }

    let mapped = Rc::new((tensor.snapshot(), readers));
    let (written, drawn) = (Rc::clone(&mapped), Rc::clone(&mapped));
    let text = move |width| {
        let (tensor, readers) = &*written;
        let mut map = Document::default();
        if readers.len() <= MAX_CELLS {
            cells(&distinct, repeats, &tensor.storage(), width, &mut map)
        } else {
            bar(readers, &tensor.storage(), width, &mut map)
        }
        map
    };
    document.append(Document::of_figure(text, move || drawings::storage(&drawn.0, &drawn.1)));

    let readers = &mapped.1;
    let span = if layout.numel() == 0 { &[][..] } else { &readers[layout.offset..layout.end()] };
    let gaps = span.iter().filter(|&&n| n == 0).count();
    let shared = span.iter().filter(|&&n| n > 1).count();
    if gaps > 0 {
        document.labelled(
            Role::Note,
            "gaps",
            format!("the view skips {} between its first and last element", count(gaps, "cell")),
        );
    }
    if shared > 0 {
        let text = format!(
            "{} share {}, so one write can change several elements",
            count(layout.numel(), "element"),
            count(span.len() - gaps, "cell")
        );
        document.labelled(Role::Note, "overlaps", text);
    }
    if span.len() < readers.len() {
        document.labelled(
            Role::Note,
            "outside",
            format!(
                "the storage has {} before or after the view",
                count(readers.len() - span.len(), "more cell")
            ),
        );
    }
}

fn cells(
    distinct: &Layout,
    repeats: usize,
    storage: &Storage,
    width: usize,
    document: &mut Document,
) {
    let mut readers = vec![(0, 0); storage.numel()];
    for (nth, cell) in distinct.positions().enumerate() {
        let (first, count) = readers[cell];
        readers[cell] = (if count == 0 { nth } else { first }, count + repeats);
    }
    let column = |(cell, &(first, count)): (usize, &(usize, usize))| {
        let index = || {
            format!(
                "[{}]",
                distinct.index_of(first).iter().map(usize::to_string).collect::<Vec<_>>().join(",")
            )
        };
        let element = match count {
            0 => Line::new(Role::Faint, "·"),
            1 => index().into(),
            _ => Line::from(index()).with(Role::Note, format!("×{count}")),
        };
        [Line::new(Role::Faint, cell.to_string()), element, cell_value(storage, cell)]
    };
    let columns: Vec<[Line; 3]> = readers.iter().enumerate().map(column).collect();
    let widest = columns.iter().flatten().map(Line::width).max().unwrap_or(1) + GUTTER;
    let per_line = ((width + GUTTER).saturating_sub(LABEL_WIDTH) / widest).max(1);

    let mut rows: Vec<Vec<Cell>> = Vec::new();
    for chunk in columns.chunks(per_line) {
        for (nth, label) in ["cell", "element", "value"].into_iter().enumerate() {
            let lines = [Line::new(Role::Faint, label)]
                .into_iter()
                .chain(chunk.iter().map(|column| column[nth].clone()));
            rows.push(lines.map(|line| vec![line]).collect());
        }
    }
    document.grid(rows);
}

pub(super) fn cell_value(storage: &Storage, cell: usize) -> Line {
    let value = number(storage.get(cell), Some(storage.dtype()));
    match storage.mark(cell).map(|mark| mark.kind) {
        Some(MarkKind::Garbage) => Line::new(Role::Uninitialized, "?"),
        Some(MarkKind::Filled) => Line::new(Role::Uninitialized, value + "?"),
        None => value.into(),
    }
}

pub(super) fn has_mark(storage: &Storage, mut cells: Range<usize>) -> bool {
    storage.has_marks() && cells.any(|cell| storage.mark(cell).is_some())
}

fn bar(readers: &[u8], storage: &Storage, width: usize, document: &mut Document) {
    let per_symbol = readers.len().div_ceil(width.saturating_sub(LABEL_WIDTH).clamp(8, 64));
    let (mut viewed, mut unwritten) = (Line::default(), Line::default());
    for (nth, part) in readers.chunks(per_symbol).enumerate() {
        match part.iter().filter(|&&count| count > 0).count() {
            0 => viewed.push(Role::Faint, "·"),
            seen if seen == part.len() => viewed.push(Role::Plain, "█"),
            _ => viewed.push(Role::Plain, "▒"),
        }
        let is_marked = has_mark(storage, nth * per_symbol..nth * per_symbol + part.len());
        unwritten.push(Role::Uninitialized, if is_marked { "?" } else { " " });
    }
    let legend = Line::new(
        Role::Faint,
        format!("{} each: █ all viewed, ▒ some, · none", count(per_symbol, "cell")),
    );
    let lines = [Some(viewed), storage.has_marks().then_some(unwritten), Some(legend)];
    document.grid(vec![vec![
        vec![Line::new(Role::Faint, "storage")],
        lines.into_iter().flatten().collect(),
    ]]);
}
