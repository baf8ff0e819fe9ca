//! Values as colours.

use maud::Markup;

use super::statistics::{Statistics, level};
use super::{MAX_NUMBERS, MAX_NUMBERS_ACROSS, Tile, Window};
use crate::print::{self, Notation};
use crate::{DType, Dims, MarkKind, PrintOptions, Scalar, Tensor};

/// How many strengths of each colour the style sheet has.
const SHADES: f64 = 6.0;
const LONGEST_NUMBERED_VECTOR: usize = 50;

/// One window and one scale of colours, for tensors of one shape.
pub struct HeatMap {
    window: Window,
    /// The size of a value that gets the strongest colour.
    scale: f64,
    has_numbers: bool,
    options: PrintOptions,
}

impl HeatMap {
    /// Keeps `focus` in view, and then what stands out in each of the tensors.
    pub fn new(
        tensors: &[(&Tensor, Option<&Statistics>)],
        mut focus: Vec<Dims>,
        budget: usize,
    ) -> Self {
        let shape = tensors.first().map(|(tensor, _)| tensor.shape()).unwrap_or_default();
        let statistics = || tensors.iter().filter_map(|(_, statistics)| *statistics);
        focus.extend(statistics().flat_map(Statistics::landmarks));
        focus.dedup();
        focus.truncate(4);
        let window = Window::new(&shape, &focus, budget, tensors.len());
        let fits = match window.extent() {
            [_, _, len] if shape.len() == 1 => len <= LONGEST_NUMBERED_VECTOR,
            [_, _, columns] => columns * tensors.len() <= MAX_NUMBERS_ACROSS,
        };
        Self {
            has_numbers: fits && window.is_whole() && window.shown() <= MAX_NUMBERS,
            scale: statistics().map(Statistics::largest_size).fold(0.0, f64::max),
            options: PrintOptions::default(),
            window,
        }
    }

    pub fn with_digits(mut self, digits: usize) -> Self {
        self.options.precision = digits;
        self
    }

    /// Whether every element is shown, with its number.
    pub fn has_numbers(&self) -> bool {
        self.has_numbers
    }

    pub fn draw(&self, tensor: &Tensor, differs: &dyn Fn(&[usize]) -> bool) -> Markup {
        let (storage, layout) = (tensor.storage(), tensor.storage_layout());
        let element = |index: &Dims| {
            let position = layout.position(index);
            (storage.get(position), storage.mark(position).map(|mark| mark.kind))
        };
        let shown = self.window.indices().into_iter().map(|index| element(&index));
        let known = shown.filter(|(_, mark)| *mark != Some(MarkKind::Garbage));
        let parts: Vec<Scalar> = known.flat_map(|(value, _)| parts(value)).collect();
        let notation = Notation::fitting(&parts, self.options);

        self.window.draw(!self.has_numbers, &|index| {
            let (value, mark) = element(index);
            let mut tile = self.tile(value, mark, notation);
            if mark != Some(MarkKind::Garbage) {
                tile.detail.insert_str(0, &exactly(value, tensor.dtype()));
            }
            if differs(index) {
                tile.class.push_str(" ne");
                tile.text = if self.has_numbers { tile.text + " ≠" } else { "≠".to_owned() };
            }
            tile
        })
    }

    fn tile(&self, value: Scalar, mark: Option<MarkKind>, notation: Notation) -> Tile {
        let (level, number) = (level(value), written(value, notation));
        let (class, text, symbol, detail) = match mark {
            Some(MarkKind::Garbage) => ("un".to_owned(), "?".to_owned(), "?", "never written"),
            Some(MarkKind::Filled) => ("un".to_owned(), number + "?", "?", ", filled"),
            None if level.is_nan() => ("nf".to_owned(), number, "N", ""),
            None if level.is_infinite() => ("nf".to_owned(), number, "∞", ""),
            None => {
                let shade = (level.abs() / self.scale * SHADES).ceil().min(SHADES) as u8;
                let shade = if level == 0.0 { 0 } else { shade };
                (format!("{}{shade}", if level < 0.0 { 'n' } else { 'p' }), number, "", "")
            }
        };
        let text = if self.has_numbers { text } else { symbol.to_owned() };
        Tile { class, text, detail: detail.to_owned() }
    }
}

fn parts(value: Scalar) -> Vec<Scalar> {
    match value {
        Scalar::Complex(complex) => vec![complex.re.into(), complex.im.into()],
        real => vec![real],
    }
}

fn written(value: Scalar, notation: Notation) -> String {
    match &parts(value).into_iter().map(|part| notation.write(part)).collect::<Vec<_>>()[..] {
        [real] => format!("{real:>0$}", notation.width),
        [real, imaginary] if imaginary.starts_with('-') => format!("{real}{imaginary}j"),
        [real, imaginary] => format!("{real}+{imaginary}j"),
        other => other.concat(),
    }
}

/// With the digits that tell it from its neighbours.
fn exactly(value: Scalar, dtype: DType) -> String {
    match value {
        Scalar::Complex(complex) => format!("{:.4e}{:+.4e}j", complex.re, complex.im),
        _ => print::element(value, dtype),
    }
}
