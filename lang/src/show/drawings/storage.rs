//! Which cell of its storage each element reads. An element has the colour of its cell.

use maud::{Markup, html};
use tsr_engine::{Storage, Tensor};
use tsr_html::{MAX_NUMBERS, MAX_NUMBERS_ACROSS, MAX_TILES, Tile, Window, if_styled};

use crate::show::count;
use crate::show::layout::{cell_value, has_mark};

/// How many hues the style sheet has.
const HUES: usize = 16;
/// A larger storage is drawn as a bar of this many parts.
const MAX_CELLS: usize = 96;

/// `readers` counts the elements that read each cell, up to 2 at least.
pub(in crate::show) fn storage(tensor: &Tensor, readers: &[u8]) -> Markup {
    let (layout, storage) = (tensor.storage_layout(), tensor.storage());
    let window = Window::new(&layout.shape, &[], MAX_TILES, 1);
    let is_wide = layout.rank() > 1 && window.extent()[2] > MAX_NUMBERS_ACROSS;
    let compact = is_wide || window.shown() > MAX_NUMBERS;
    let elements = window.draw(compact, &|index| {
        let cell = layout.position(index);
        Tile {
            class: class(cell, readers.len(), true, storage.mark(cell).is_some()),
            text: cell.to_string(),
            symbol: "",
            detail: format!("cell {cell}"),
        }
    });
    html! {
        div.faint { "the cell that each element reads:" }
        (elements)
        @if readers.len() <= MAX_CELLS {
            div.faint { "the storage, with · for a cell that it skips and × for one that it repeats:" }
            (strip(&storage, readers))
        } @else {
            (if_styled(bar(&storage, readers), html! {}))
        }
    }
}

fn class(cell: usize, cells: usize, is_read: bool, is_marked: bool) -> String {
    let colour = if is_read { format!("h{}", cell * HUES / cells) } else { "unread".to_owned() };
    if is_marked { colour + " un" } else { colour }
}

fn strip(storage: &Storage, readers: &[u8]) -> Markup {
    html! {
        div.strip {
            @for (cell, &count) in readers.iter().enumerate() {
                div class=(class(cell, readers.len(), count > 0, storage.mark(cell).is_some())) {
                    small { (cell) (["·", "", "×"][usize::from(count.min(2))]) }
                    span.unstyled { ": " }
                    (cell_value(storage, cell))
                }
            }
        }
    }
}

fn bar(storage: &Storage, readers: &[u8]) -> Markup {
    let per_part = readers.len().div_ceil(MAX_CELLS);
    html! {
        div.faint { "the storage, " (count(per_part, "cell")) " to a part, grey where it reads none:" }
        div.strip.bar {
            @for (nth, part) in readers.chunks(per_part).enumerate() {
                @let cells = nth * per_part..nth * per_part + part.len();
                @let read = part.iter().filter(|&&count| count > 0).count();
                div class=(class(cells.start, readers.len(), read > 0, has_mark(storage, cells.clone())))
                    title={ "cells " (cells.start) " to " (cells.end - 1) ": " (read) " read" } {}
            }
        }
    }
}
