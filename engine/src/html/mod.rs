//! Tensors as HTML that needs no script. `tsr-lang` builds on this module, which is no part of
//! the crate's stable interface.
//!
//! Backgrounds are translucent and text takes its colour from the page, so one style sheet serves
//! light and dark themes. Colour says nothing that a cell's text does not say too.

mod heat_map;
mod statistics;
mod window;

pub use heat_map::HeatMap;
use maud::{Markup, PreEscaped, html};
pub use statistics::Statistics;
pub use window::{Tile, Window};

use crate::{PrintOptions, Tensor};

/// How many elements one output draws, which keeps it near 100 kB.
pub const MAX_TILES: usize = 1536;

/// Tiles show their numbers while no more than this many are drawn.
pub const MAX_NUMBERS: usize = 256;
/// The same for one row.
pub const MAX_NUMBERS_ACROSS: usize = 16;

/// `body` with all that it needs. The classes keep MathJax away from text between dollar signs.
pub fn page(body: Markup) -> String {
    let page = html! {
        div class="tsr tex2jax_ignore mathjax_ignore" {
            style { (PreEscaped(include_str!("style.css"))) }
            (body)
        }
    };
    page.into_string()
}

/// A heat map of `tensor`, and a histogram if it is large.
pub fn picture(tensor: &Tensor) -> Markup {
    let statistics = Statistics::of(tensor);
    let map = HeatMap::new(&[(tensor, statistics.as_ref())], Vec::new(), MAX_TILES);
    html! {
        (map.draw(tensor, &|_| false))
        @if !map.has_numbers() {
            @match &statistics {
                Some(statistics) => (statistics.draw()),
                None => div.faint { "too many elements to summarize" },
            }
        }
        @if tensor.requires_grad() {
            div.faint { (tensor.suffixes(PrintOptions::default()).pop().unwrap_or_default()) }
        }
    }
}

impl Tensor {
    /// A self-contained picture of the values, for light and dark pages, of under 200 kB.
    pub fn to_html(&self) -> String {
        page(html! {
            (picture(self))
            div.faint { (self.summary()) }
            @for (mark, count) in self.mark_counts() {
                div {
                    span.uninitialized { (count) " never written" }
                    @if let Some(origin) = mark.origin { ": " (origin) }
                }
            }
        })
    }

    /// What evcxr's Jupyter kernel calls to show a value.
    pub fn evcxr_display(&self) {
        for (mime, content) in [("text/html", self.to_html()), ("text/plain", self.to_string())] {
            println!("EVCXR_BEGIN_CONTENT {mime}\n{content}\nEVCXR_END_CONTENT");
        }
    }
}
