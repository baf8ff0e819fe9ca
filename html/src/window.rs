//! Which elements of a tensor are drawn, and the grids that they stand in.

use std::collections::BTreeSet;

use maud::{Markup, html};
use tsr_kernels::{Dims, Layout};

use crate::if_styled;

/// The most facets, rows and columns that are drawn, and the most lines of a vector.
const MAX_EXTENT: [usize; 3] = [32, 32, 40];
const VECTOR_STRIPS: usize = 4;
/// No axis is cut to fewer than this.
const MIN_EXTENT: usize = 4;
/// The characters of numbered tiles that fit in a row of 650 pixels, beside its label.
const ROW_WIDTH: usize = 78;
/// The padding of a numbered tile takes as much room as this many characters.
const PADDING: usize = 2;
/// Without styles, this many facets, rows and columns of numbers stand for the compact tiles.
const EXCERPT: [usize; 3] = [2, 6, 6];

/// One drawn element.
#[derive(Default)]
pub struct Tile {
    pub class: String,
    pub text: String,
    /// What a compact tile shows in place of the text.
    pub symbol: &'static str,
    /// What the pointer reveals, after the index.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Numbered,
    Compact,
    /// Numbers alone, for a page without styles.
    Plain,
}

/// A tensor is drawn as facets, one for each index of its leading dims, with the last two dims as
/// rows and columns. Each of these three axes keeps its ends and the places of interest.
pub struct Window {
    shape: Dims,
    sizes: [usize; 3],
    /// The places shown along each axis, with `None` for each gap.
    axes: [Vec<Option<usize>>; 3],
    /// The places of interest, along each axis.
    focus: Vec<[usize; 3]>,
    /// How many compact tiles fit in a row.
    across: usize,
}

impl Window {
    /// Shows about `budget` elements at most, among them each of `focus`, and leaves room for
    /// `abreast` such windows side by side.
    pub fn new(shape: &[usize], focus: &[Dims], budget: usize, abreast: usize) -> Self {
        let (leading, plane) = shape.split_at(shape.len().saturating_sub(2));
        let mut sizes = [leading.iter().product(), 1, 1];
        sizes[3 - plane.len()..].copy_from_slice(plane);
        let place = |index: &Dims| {
            let nth = Layout::contiguous(shape).position(index);
            [nth / sizes[2] / sizes[1], nth / sizes[2] % sizes[1], nth % sizes[2]]
        };
        let focus = Vec::from_iter(focus.iter().map(place));
        let across = (MAX_EXTENT[2] / abreast.max(1)).max(2 * MIN_EXTENT);
        let quotas = quotas(sizes, budget, across, shape.len() == 1);
        Self { shape: shape.into(), sizes, axes: axes(sizes, quotas, &focus), focus, across }
    }

    /// A part of the window that is small enough for numbers.
    fn excerpt(&self) -> Self {
        let extent = self.extent();
        let quotas = std::array::from_fn(|axis| extent[axis].min(EXCERPT[axis]));
        let axes = axes(self.sizes, quotas, &self.focus);
        Self { shape: self.shape.clone(), axes, focus: self.focus.clone(), ..*self }
    }

    /// How many facets, rows and columns are shown.
    pub fn extent(&self) -> [usize; 3] {
        self.axes.each_ref().map(|axis| axis.iter().flatten().count())
    }

    pub fn shown(&self) -> usize {
        self.extent().iter().product()
    }

    pub fn is_whole(&self) -> bool {
        self.extent() == self.sizes
    }

    /// The index of every element that is shown.
    pub fn indices(&self) -> Vec<Dims> {
        let mut indices = Vec::new();
        let [facets, rows, columns] = self.axes.each_ref().map(|axis| axis.iter().flatten());
        for &facet in facets {
            for &row in rows.clone() {
                indices.extend(columns.clone().map(|&column| self.index([facet, row, column])));
            }
        }
        indices
    }

    fn index(&self, [facet, row, column]: [usize; 3]) -> Dims {
        let nth = (facet * self.sizes[1] + row) * self.sizes[2] + column;
        Layout::contiguous(&self.shape).index_of(nth)
    }

    /// `compact` tiles are squares with room for a symbol.
    pub fn draw(&self, compact: bool, tile: &dyn Fn(&Dims) -> Tile) -> Markup {
        if compact {
            if_styled(self.facets(Look::Compact, tile), self.excerpt().facets(Look::Plain, tile))
        } else {
            self.facets(Look::Numbered, tile)
        }
    }

    /// How many columns stand in a row. The rest wrap, as text does.
    fn per_strip(&self, look: Look, tile: &dyn Fn(&Dims) -> Tile) -> usize {
        let (columns, is_vector) = (self.axes[2].len(), self.shape.len() == 1);
        if look == Look::Compact {
            return if is_vector { self.across } else { columns };
        }
        let widest = self.indices().iter().map(|index| tile(index).text.chars().count()).max();
        let fitting = (ROW_WIDTH / (widest.unwrap_or(0) + PADDING)).max(1);
        if is_vector { fitting.min(10) } else { columns.div_ceil(columns.div_ceil(fitting)) }
    }

    fn facets(&self, look: Look, tile: &dyn Fn(&Dims) -> Tile) -> Markup {
        let numel: usize = self.sizes.iter().product();
        if numel == 0 {
            return html! { div { "no elements" } };
        }
        let per_strip = self.per_strip(look, tile);
        html! {
            div.facets.outer.compact[look == Look::Compact] {
                @for group in self.groups_of_facets() {
                    div.facets {
                        @for facet in group {
                            @match facet {
                                Some(facet) => (self.facet(*facet, look, per_strip, tile)),
                                None => div.gap { "⋯" },
                            }
                        }
                    }
                }
            }
            @if !self.is_whole() {
                div.faint {
                    (self.shown()) " of " (numel) " elements shown; ⋯ stands for the rest"
                }
            }
        }
    }

    /// Neighbours that differ in the last leading index alone, such as an image's channels.
    fn groups_of_facets(&self) -> impl Iterator<Item = &[Option<usize>]> {
        let per_group = self.shape.iter().rev().nth(2).copied().unwrap_or(1);
        self.axes[0].chunk_by(move |before, after| {
            before.zip(*after).is_none_or(|(before, after)| before / per_group == after / per_group)
                && (before.is_some() || self.shape.len() == 3)
        })
    }

    fn facet(
        &self,
        facet: usize,
        look: Look,
        per_strip: usize,
        tile: &dyn Fn(&Dims) -> Tile,
    ) -> Markup {
        let [_, rows, columns] = &self.axes;
        let rank = self.shape.len();
        html! {
            table.grid cellpadding="4" {
                @if rank > 2 {
                    caption { "[" (listed(&self.index([facet, 0, 0])[..rank - 2])) "]" }
                }
                @for strip in columns.chunks(per_strip) {
                    @if rank > 0 { (ruler(strip, rank > 1, look == Look::Compact)) }
                    @for row in rows {
                        tr {
                            @if rank > 1 { th { (label(*row)) } }
                            @for column in strip {
                                @match row.zip(*column) {
                                    Some((row, column)) => {
                                        (cell(&self.index([facet, row, column]), look, tile))
                                    }
                                    None => td {},
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn cell(index: &Dims, look: Look, tile: &dyn Fn(&Dims) -> Tile) -> Markup {
    let Tile { class, text, symbol, detail } = tile(index);
    let text = match look {
        Look::Plain => return html! { td { (text) } },
        Look::Compact => symbol,
        Look::Numbered => &text,
    };
    // The facet's caption has the other dims.
    let (leading, plane) = index.split_at(index.len().saturating_sub(2));
    let title =
        format!("[{}{}] {detail}", if leading.is_empty() { "" } else { "…, " }, listed(plane));
    html! { td class=(class) title=(title) { (text) } }
}

/// The numbers of the columns. Over compact tiles, a number needs the room of several.
fn ruler(strip: &[Option<usize>], has_corner: bool, compact: bool) -> Markup {
    let runs = strip.chunk_by(|a, b| a.is_some() == b.is_some());
    let groups = runs.flat_map(|run| run.chunks(if compact { 8 } else { 1 }));
    html! {
        tr.ruler {
            @if has_corner { th {} }
            @for group in groups {
                th colspan=[(group.len() > 1).then_some(group.len())] { (label(group[0])) }
            }
        }
    }
}

fn label(place: Option<usize>) -> String {
    place.map_or("⋯".to_owned(), |place| place.to_string())
}

fn listed(index: &[usize]) -> String {
    index.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
}

/// How many places each axis may show.
fn quotas(sizes: [usize; 3], budget: usize, across: usize, is_vector: bool) -> [usize; 3] {
    let largest =
        [MAX_EXTENT[0], MAX_EXTENT[1], across * if is_vector { VECTOR_STRIPS } else { 1 }];
    let mut quotas: [usize; 3] = std::array::from_fn(|axis| sizes[axis].min(largest[axis]));
    // A few whole facets say more than many cropped ones.
    let weights = [3, 1, 1];
    while quotas.iter().product::<usize>() > budget {
        let spare = (0..3).filter(|&axis| quotas[axis] > MIN_EXTENT);
        let Some(axis) = spare.max_by_key(|&axis| quotas[axis] * weights[axis]) else { break };
        quotas[axis] -= 1;
    }
    quotas
}

fn axes(sizes: [usize; 3], quotas: [usize; 3], focus: &[[usize; 3]]) -> [Vec<Option<usize>>; 3] {
    std::array::from_fn(|axis| {
        choose(sizes[axis], quotas[axis], focus.iter().map(|place| place[axis]).collect())
    })
}

/// `quota` of `size` places: `focus`, and then more and more from both ends.
fn choose(size: usize, quota: usize, focus: BTreeSet<usize>) -> Vec<Option<usize>> {
    let mut chosen = focus;
    let mut from_ends = (0..size).flat_map(|depth| [depth, size - 1 - depth]);
    while chosen.len() < quota {
        chosen.extend(from_ends.next());
    }
    let (mut places, mut next) = (Vec::new(), 0);
    for place in chosen {
        places.extend((place > next).then_some(None));
        places.push(Some(place));
        next = place + 1;
    }
    places.extend((next < size).then_some(None));
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_keeps_its_ends_and_its_focus() {
        assert_eq!(choose(3, 3, [].into()), [Some(0), Some(1), Some(2)]);
        assert_eq!(choose(100, 3, [50].into()), [Some(0), None, Some(50), None, Some(99)]);
    }

    #[test]
    fn any_shape_fits_the_budget_with_its_focus_in_view() {
        for shape in [&[1_000_000][..], &[999, 999], &[64, 3, 224, 224], &[2; 24], &[5000, 1, 1]] {
            let middle: Dims = shape.iter().map(|size| size / 2).collect();
            let window = Window::new(shape, std::slice::from_ref(&middle), 500, 1);
            assert!((100..=500).contains(&window.shown()) || window.extent()[0] == 32, "{shape:?}");
            assert!(window.indices().contains(&middle), "{shape:?}");
        }
    }
}
