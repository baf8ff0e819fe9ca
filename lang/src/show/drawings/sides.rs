//! Results side by side, with the elements that differ marked. Those that do not fit wrap.

use maud::{Markup, html};
use tsr_html::{Distribution, Drawable, HeatMap, MAX_TILES};

use crate::show::side::{Content, Entry, Side, Values, focus};

/// Of the places of interest in a heat map, differences take at most this many.
const MAX_DIFFERENCES: usize = 3;

pub(in crate::show) fn sides(sides: &[Side], digits: usize) -> Markup {
    let entries = sides.iter().flat_map(|side| &side.entries);
    let tensors = entries.filter_map(|entry| Some((&*entry.label, entry.content.values()?)));
    let all = Vec::from_iter(tensors.map(|(label, values)| Drawn::new(label, values)));
    let mut maps = all.iter().map(|drawn| drawn.draw(&all, sides, digits));
    let are_texts = |a: &Entry, b: &Entry| a.content.values().or(b.content.values()).is_none();
    html! {
        div.sides {
            @for side in sides {
                div {
                    (tsr_html::fields([&side.heading]))
                    @for entries in side.entries.chunk_by(are_texts) {
                        @if entries[0].content.values().is_none() {
                            (facts(entries))
                        } @else {
                            @if entries[0].label != "values" { div.faint { (entries[0].label) } }
                            (maps.next().unwrap_or_default())
                        }
                    }
                }
            }
        }
    }
}

fn facts(entries: &[Entry]) -> Markup {
    html! {
        table cellpadding="4" {
            @for Entry { label, content } in entries {
                @if let Content::Text(text) = content {
                    tr {
                        td.faint.whole { (label) }
                        td { @for line in text.lines() { (tsr_html::fields([line])) } }
                    }
                }
            }
        }
    }
}

struct Drawn<'a> {
    label: &'a str,
    values: &'a Values,
    distribution: Option<Distribution>,
}

impl<'a> Drawn<'a> {
    fn new(label: &'a str, values: &'a Values) -> Self {
        Self { label, values, distribution: values.tensor.distribution() }
    }

    /// Tensors of one label and shape share a window and a scale, so that the eye can compare them.
    fn draw(&self, all: &[Self], sides: &[Side], digits: usize) -> Markup {
        let tensor = &self.values.tensor;
        let shape = tensor.shape();
        let peers =
            all.iter().filter(|it| it.label == self.label && it.values.tensor.shape() == shape);
        let distributions = Vec::from_iter(peers.map(|peer| peer.distribution.as_ref()));
        let mut focus = focus(sides, self.label, &shape);
        focus.truncate(MAX_DIFFERENCES);
        let map = HeatMap::new(&shape, &distributions, focus, MAX_TILES / all.len());
        let map = map.with_digits(digits);
        html! {
            (map.draw(tensor, &|index| self.values.differs_at(index)))
            @if let Some(distribution) = self.distribution.as_ref().filter(|_| !map.has_numbers()) {
                (distribution.draw())
            }
        }
    }
}
