//! Heat maps and histograms as HTML that needs no script. This crate draws any [`Drawable`], and
//! knows no tensors. Its interface is internal to tsr.
//!
//! Backgrounds are translucent and text takes its colour from the page, so one style sheet serves
//! light and dark themes. Colour says nothing that a cell's text does not say too.
//!
//! An untrusted notebook drops the style sheet, so every page must also read correctly without it.

mod distribution;
mod heat_map;
mod window;

pub use distribution::{Distribution, Histogram};
pub use heat_map::HeatMap;
use maud::{Markup, PreEscaped, Render, html};
use tsr_kernels::{Dims, Scalar};
pub use window::{Tile, Window};

/// One output draws at most this many elements, which keeps it near 100 kB.
pub const MAX_TILES: usize = 1536;
/// Tiles show their numbers while no more than this many are drawn.
pub const MAX_NUMBERS: usize = 256;
/// Tiles show their numbers while one row has no more than this many.
pub const MAX_NUMBERS_ACROSS: usize = 16;

/// An array of numbers that can be drawn.
pub trait Drawable {
    fn shape(&self) -> Dims;

    fn element(&self, index: &[usize]) -> Element;

    /// This is `None` if there are too many elements to visit.
    fn distribution(&self) -> Option<Distribution>;

    /// Returns a function that writes numbers in the one notation that suits all of `values`.
    fn formatter(&self, values: &[Scalar], digits: Option<usize>) -> Box<dyn Fn(Scalar) -> String>;

    /// Writes `value` with enough digits to tell it from its neighbours.
    fn format_exactly(&self, value: Scalar) -> String;

    /// A remark that belongs under every picture of the array, such as `requires_grad=True`.
    fn footnote(&self) -> Option<String>;
}

#[derive(Clone, Copy)]
pub enum Element {
    Written(Scalar),
    /// Nobody wrote the element, but its allocation filled it with this value.
    Filled(Scalar),
    /// Nobody wrote the element, and it may hold anything.
    Garbage,
}

impl Element {
    fn value(self) -> Option<Scalar> {
        match self {
            Self::Written(value) | Self::Filled(value) => Some(value),
            Self::Garbage => None,
        }
    }
}

/// Wraps `body` with its style sheet. The classes keep MathJax away from text between dollar signs.
pub fn page(body: Markup) -> String {
    let page = html! {
        div class="tsr tex2jax_ignore mathjax_ignore" {
            style { (PreEscaped(include_str!("style.css"))) }
            (body)
        }
    };
    page.into_string()
}

/// Shows `figure` where the style sheet applies, and `fallback` where it has been dropped.
pub fn if_styled(figure: Markup, fallback: Markup) -> Markup {
    html! {
        @if !fallback.0.is_empty() { div.unstyled { (fallback) } }
        // JupyterLab drops an attribute that has no value.
        div.styled hidden="hidden" { (figure) }
    }
}

/// Sets short facts in a row that wraps. Without styles, semicolons part them.
pub fn fields(parts: impl IntoIterator<Item = impl Render>) -> Markup {
    html! {
        div.fields {
            @for (nth, part) in parts.into_iter().enumerate() {
                @if nth > 0 { span.unstyled { "; " } }
                span { (part) }
            }
        }
    }
}

/// Draws a heat map of about `budget` elements of `array` at most, and a histogram if it is large.
pub fn picture(array: &dyn Drawable, budget: usize) -> Markup {
    let distribution = array.distribution();
    let map = HeatMap::new(&array.shape(), &[distribution.as_ref()], Vec::new(), budget);
    html! {
        (map.draw(array, &|_| false))
        @if !map.has_numbers() {
            @match &distribution {
                Some(distribution) => (distribution.draw()),
                None => div.faint { "too many elements to summarize" },
            }
        }
        @if let Some(footnote) = array.footnote() {
            div.faint { (footnote) }
        }
    }
}

/// Makes a whole [`page`] of a [`picture`]. `unwritten` has the number and the origin of each group
/// of elements that nobody wrote.
pub fn captioned_picture(
    array: &dyn Drawable,
    caption: &str,
    unwritten: &[(usize, Option<String>)],
) -> String {
    page(html! {
        (picture(array, MAX_TILES))
        div.faint { (caption) }
        @for (count, origin) in unwritten {
            div {
                span.uninitialized { (count) " never written" }
                @if let Some(origin) = origin { ": " (origin) }
            }
        }
    })
}
