//! Tensors as PyTorch prints them, except that garbage is `?`.

use std::fmt;

use crate::limits::MAX_PRINTED;
use crate::numerals::number;
use crate::{DType, Dims, Layout, MarkKind, Scalar, Storage, Tensor, Tuple, dtypes};

/// PyTorch's print options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PrintOptions {
    /// Digits after the point.
    pub precision: usize,
    /// A tensor with more elements shows only its edges.
    pub threshold: usize,
    /// How many indices are then shown at each end of a dim.
    pub edge_items: usize,
    /// The number of characters at which rows wrap.
    pub line_width: usize,
    /// Whether floats have an exponent; by default their sizes decide.
    pub scientific: Option<bool>,
    /// The float dtype that goes without saying.
    pub default_dtype: DType,
}

impl Default for PrintOptions {
    fn default() -> Self {
        Self {
            precision: 4,
            threshold: 1000,
            edge_items: 3,
            line_width: 80,
            scientific: None,
            default_dtype: DType::Float32,
        }
    }
}

/// A stretch of a printed tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// With its padding. The pieces' texts, joined, are the whole.
    pub text: String,
    /// Tells the elements from the rest, so that they can be styled.
    pub kind: PieceKind,
}

/// What a [`Piece`] stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PieceKind {
    /// Whatever is no element: brackets, commas, line breaks and suffixes.
    Punctuation,
    /// One number, or the `?` of garbage.
    Element {
        /// Where it stands in the tensor.
        index: Dims,
        /// `None` if it is initialized.
        mark: Option<MarkKind>,
    },
}

impl Tensor {
    /// The bracketed elements alone.
    pub fn print_values(&self, options: PrintOptions) -> Vec<Piece> {
        self.print_elements(options, 0)
    }

    fn print_elements(&self, options: PrintOptions, indent: usize) -> Vec<Piece> {
        if !self.storage().has_data() {
            return vec![punctuation("...")];
        }
        Printer::new(self, options).print(indent)
    }

    /// PyTorch's `repr`.
    pub fn print(&self, options: PrintOptions) -> Vec<Piece> {
        const OPENING: &str = "tensor(";
        let title = if self.is_parameter() { "Parameter containing:\n" } else { "" };
        let mut pieces = vec![punctuation(OPENING)];
        pieces.extend(self.print_elements(options, OPENING.len()));

        let text: String = pieces.iter().map(|piece| piece.text.as_str()).collect();
        let mut used = text.lines().last().map_or(0, str::len) + 2;
        for suffix in self.suffixes(options) {
            if used + suffix.len() + 2 > options.line_width {
                pieces.push(punctuation(format!(",\n{}{suffix}", " ".repeat(OPENING.len()))));
                used = OPENING.len() + suffix.len();
            } else {
                pieces.push(punctuation(format!(", {suffix}")));
                used += suffix.len() + 2;
            }
        }
        pieces[0].text.insert_str(0, title);
        pieces.push(punctuation(")"));
        pieces
    }

    /// Whatever the elements do not imply.
    pub(crate) fn suffixes(&self, options: PrintOptions) -> Vec<String> {
        let (dtype, float) = (self.dtype(), options.default_dtype);
        let is_meta = self.device().is_meta();
        let empty = self.numel() == 0 && !is_meta;
        let is_hidden = options.edge_items == 0 || !self.storage().has_data();
        let needs_size = if empty { self.rank() != 1 } else { is_hidden };
        let implied =
            if empty || is_meta { float } else { dtypes::default_for(dtype.category(), float) };
        let grad = match self.grad_fn() {
            Some(name) => Some(format!("grad_fn=<{name}>")),
            None => self.requires_grad().then(|| "requires_grad=True".to_owned()),
        };
        let suffixes = [
            (!self.device().is_host()).then(|| format!("device='{}'", self.device().plain())),
            needs_size.then(|| format!("size={}", Tuple(&self.shape()))),
            (dtype != implied).then(|| format!("dtype=torch.{dtype}")),
            grad,
        ];
        suffixes.into_iter().flatten().collect()
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.print(PrintOptions::default()).iter().try_for_each(|piece| f.write_str(&piece.text))
    }
}

fn punctuation(text: impl Into<String>) -> Piece {
    Piece { text: text.into(), kind: PieceKind::Punctuation }
}

struct Printer {
    storage: Storage,
    layout: Layout,
    options: PrintOptions,
    real: Notation,
    imaginary: Option<Notation>,
}

impl Printer {
    fn new(tensor: &Tensor, options: PrintOptions) -> Self {
        let (storage, layout) = (tensor.storage(), tensor.storage_layout());
        let mut printer =
            Self { storage, layout, options, real: Notation::default(), imaginary: None };
        if tensor.numel() == 0 || printer.shown_count() > MAX_PRINTED {
            return printer;
        }
        let values = printer.shown_values();
        if tensor.dtype().is_complex() {
            let part = |part: fn(&Scalar) -> f64| {
                values.iter().map(|value| part(value).into()).collect::<Vec<_>>()
            };
            printer.real = Notation::fitting(&part(|value| value.to_complex().re), options);
            printer.imaginary =
                Some(Notation::fitting(&part(|value| value.to_complex().im), options));
        } else {
            printer.real = Notation::fitting(&values, options);
        }
        printer
    }

    /// How many of a dim's `size` indices are shown.
    fn shown_of(&self, size: usize) -> usize {
        if self.layout.numel() <= self.options.threshold {
            size
        } else {
            size.min(self.options.edge_items.saturating_mul(2))
        }
    }

    fn shown_count(&self) -> usize {
        self.layout.shape.iter().map(|&size| self.shown_of(size)).fold(1, usize::saturating_mul)
    }

    /// The indices shown along `dim`, with `None` for the gap.
    fn shown(&self, dim: usize) -> Vec<Option<usize>> {
        let (size, edge) = (self.layout.shape[dim], self.options.edge_items);
        if self.shown_of(size) == size {
            return (0..size).map(Some).collect();
        }
        (0..edge).map(Some).chain([None]).chain((size - edge..size).map(Some)).collect()
    }

    /// Garbage is left out, or its huge numbers would set the notation of the others.
    fn shown_values(&self) -> Vec<Scalar> {
        let mut positions = vec![self.layout.offset];
        for (dim, stride) in self.layout.strides.iter().enumerate() {
            let shown = self.shown(dim);
            let along = |start: usize| shown.iter().flatten().map(move |at| start + at * stride);
            positions = positions.into_iter().flat_map(along).collect();
        }
        positions.retain(|&position| self.mark(position) != Some(MarkKind::Garbage));
        positions.into_iter().map(|position| self.storage.get(position)).collect()
    }

    fn mark(&self, position: usize) -> Option<MarkKind> {
        self.storage.mark(position).map(|mark| mark.kind)
    }

    fn print(&self, indent: usize) -> Vec<Piece> {
        if self.layout.numel() == 0 {
            return vec![punctuation("[]")];
        }
        if self.shown_count() > MAX_PRINTED {
            return vec![punctuation(format!(
                "<{} elements are too many to print>",
                self.shown_count()
            ))];
        }
        let mut pieces = Vec::new();
        self.print_block(&mut Dims::new(), indent, &mut pieces);
        pieces
    }

    fn print_block(&self, index: &mut Dims, indent: usize, pieces: &mut Vec<Piece>) {
        let dims_left = self.layout.rank() - index.len();
        if dims_left == 0 {
            return pieces.push(self.element(index));
        }
        let cell_width =
            self.real.width + 2 + self.imaginary.map_or(0, |notation| notation.width + 1);
        let per_line = match dims_left {
            1 => (self.options.line_width.saturating_sub(indent) / cell_width).max(1),
            _ => 1,
        };
        let line_break =
            format!(",{}{}", "\n".repeat((dims_left - 1).max(1)), " ".repeat(indent + 1));

        pieces.push(punctuation("["));
        for (nth, at) in self.shown(index.len()).into_iter().enumerate() {
            if nth > 0 {
                pieces.push(punctuation(if nth % per_line == 0 { &line_break } else { ", " }));
            }
            let Some(at) = at else {
                pieces.push(punctuation(if dims_left == 1 { " ..." } else { "..." }));
                continue;
            };
            index.push(at);
            self.print_block(index, indent + 1, pieces);
            index.pop();
        }
        pieces.push(punctuation("]"));
    }

    fn element(&self, index: &Dims) -> Piece {
        let position = self.layout.position(index);
        let (value, mark) = (self.storage.get(position), self.mark(position));
        let mut width = self.real.width;
        let text = match self.imaginary {
            _ if mark == Some(MarkKind::Garbage) => {
                width += self.imaginary.map_or(0, |notation| notation.width + 2);
                "?".to_owned()
            }
            Some(notation) => {
                let real = self.real.write(value.to_complex().re.into());
                let imaginary = notation.write(value.to_complex().im.into());
                let sign = if imaginary.starts_with('-') { "" } else { "+" };
                format!("{real:>width$}{sign}{imaginary}j")
            }
            None => self.real.write(value),
        };
        Piece {
            text: format!("{text:>width$}"),
            kind: PieceKind::Element { index: index.clone(), mark },
        }
    }
}

/// How all the floats of one tensor are written, and how wide its cells are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Notation {
    style: Style,
    pub width: usize,
}

#[derive(Clone, Copy, Default)]
enum Style {
    #[default]
    Whole,
    Fixed(usize),
    Scientific(usize),
}

impl Notation {
    pub(crate) fn fitting(values: &[Scalar], options: PrintOptions) -> Self {
        // Zeros, NaN and the infinities have no say, not even in the width.
        let has_say =
            |value: &&Scalar| !matches!(value, Scalar::Float(x) if *x == 0.0 || !x.is_finite());
        let sizes = || values.iter().filter(has_say).map(|value| value.to_f64().abs());
        let (least, greatest) =
            (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
        let is_spread = greatest / least > 1000.0 || greatest > 1e8 || least < 1e-4;
        let style = if options.scientific.unwrap_or(is_spread) {
            Style::Scientific(options.precision)
        } else if sizes().all(|size| size.fract() == 0.0) {
            Style::Whole
        } else {
            Style::Fixed(options.precision)
        };
        let widths =
            values.iter().filter(has_say).map(|&value| Self { style, width: 0 }.write(value).len());
        Self { style, width: widths.max().unwrap_or(1) }
    }

    pub(crate) fn write(self, value: Scalar) -> String {
        match (value, self.style) {
            (Scalar::Float(x), Style::Whole) if x.is_finite() => format!("{x:.0}."),
            (Scalar::Float(x), Style::Fixed(digits)) if x.is_finite() => format!("{x:.digits$}"),
            (Scalar::Float(x), Style::Scientific(digits)) if x.is_finite() => {
                let text = format!("{x:.digits$e}");
                let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
                format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
            }
            _ => number(value),
        }
    }
}
