//! Values as colours.

use maud::Markup;
use tsr_kernels::{Dims, Scalar};

use crate::{Distribution, Drawable, Element, MAX_NUMBERS, MAX_NUMBERS_ACROSS, Tile, Window};

/// How many strengths of each colour the style sheet has.
const SHADES: f64 = 6.0;
const MAX_NUMBERED_VECTOR: usize = 50;

/// One window and one scale of colours, for arrays of one shape.
pub struct HeatMap {
    window: Window,
    /// The size of a value that gets the strongest colour.
    scale: f64,
    has_numbers: bool,
    digits: Option<usize>,
}

impl HeatMap {
    /// Keeps `focus` in view, and then the landmarks of each array.
    pub fn new(
        shape: &[usize],
        arrays: &[Option<&Distribution>],
        mut focus: Vec<Dims>,
        budget: usize,
    ) -> Self {
        let distributions = || arrays.iter().flatten();
        focus.extend(distributions().flat_map(|it| it.landmarks.iter().cloned()));
        focus.dedup();
        focus.truncate(4);
        let window = Window::new(shape, &focus, budget, arrays.len());
        let fits = match window.extent() {
            [_, _, len] if shape.len() == 1 => len <= MAX_NUMBERED_VECTOR,
            [_, _, columns] => columns <= MAX_NUMBERS_ACROSS,
        };
        Self {
            has_numbers: fits && window.is_whole() && window.shown() * arrays.len() <= MAX_NUMBERS,
            scale: distributions().map(|it| it.max_magnitude()).fold(0.0, f64::max),
            digits: None,
            window,
        }
    }

    pub fn with_digits(mut self, digits: usize) -> Self {
        self.digits = Some(digits);
        self
    }

    /// Whether every element is shown, with its number.
    pub fn has_numbers(&self) -> bool {
        self.has_numbers
    }

    pub fn draw(&self, array: &dyn Drawable, differs: &dyn Fn(&[usize]) -> bool) -> Markup {
        let shown = self.window.indices();
        let values = Vec::from_iter(shown.iter().filter_map(|index| array.element(index).value()));
        let format = array.formatter(&values, self.digits);

        self.window.draw(!self.has_numbers, &|index| {
            let element = array.element(index);
            let mut tile = self.tile(element, &format);
            if let Some(value) = element.value() {
                tile.detail.insert_str(0, &array.format_exactly(value));
            }
            if differs(index) {
                tile.class.push_str(" ne");
                tile.text.push_str(" ≠");
                // Where there is a symbol already, the outline alone shows the difference.
                if tile.symbol.is_empty() {
                    tile.symbol = "≠";
                }
            }
            tile
        })
    }

    fn tile(&self, element: Element, format: &dyn Fn(Scalar) -> String) -> Tile {
        let (class, text, symbol, detail) = match element {
            Element::Garbage => ("un".to_owned(), "?".to_owned(), "?", "never written"),
            Element::Filled(value) => ("un".to_owned(), format(value) + "?", "?", ", filled"),
            Element::Written(value) => {
                let (class, symbol) = self.colour(value);
                (class, format(value), symbol, "")
            }
        };
        Tile { class, text, symbol, detail: detail.to_owned() }
    }

    /// Returns the class of a value's tile, and the symbol that a small tile shows.
    fn colour(&self, value: Scalar) -> (String, &'static str) {
        let level = match value {
            Scalar::Complex(complex) => complex.norm(),
            real => real.to_f64(),
        };
        if level.is_nan() {
            return ("nf".to_owned(), "N");
        }
        if level.is_infinite() {
            return ("nf".to_owned(), if level < 0.0 { "-∞" } else { "∞" });
        }
        let shade = (level.abs() / self.scale * SHADES).ceil().min(SHADES) as u8;
        let shade = if level == 0.0 { 0 } else { shade };
        (format!("{}{shade}", if level < 0.0 { 'n' } else { 'p' }), "")
    }
}
