//! Tells `tsr-html` what it needs to draw a tensor.

use tsr_html::{Distribution, Drawable, Element, Histogram};

use crate::numerals;
use crate::print::Notation;
use crate::statistics::Spread;
use crate::{Dims, MarkKind, PrintOptions, Scalar, Statistics, Tensor};

impl Tensor {
    /// A self-contained picture of the values, for light and dark pages, of under 200 kB.
    pub fn to_html(&self) -> String {
        let unwritten = self.mark_counts().into_iter();
        let unwritten =
            unwritten.map(|(mark, count)| (count, mark.origin.map(|it| it.to_string())));
        tsr_html::captioned_picture(self, &self.summary().to_string(), &Vec::from_iter(unwritten))
    }

    /// evcxr's Jupyter kernel calls this to show a value.
    pub fn evcxr_display(&self) {
        for (mime, content) in [("text/html", self.to_html()), ("text/plain", self.to_string())] {
            println!("EVCXR_BEGIN_CONTENT {mime}\n{content}\nEVCXR_END_CONTENT");
        }
    }
}

impl Drawable for Tensor {
    fn shape(&self) -> Dims {
        self.shape()
    }

    fn element(&self, index: &[usize]) -> Element {
        let (storage, position) = (self.storage(), self.storage_layout().position(index));
        match storage.mark(position).map(|mark| mark.kind) {
            None => Element::Written(storage.get(position)),
            Some(MarkKind::Filled) => Element::Filled(storage.get(position)),
            Some(MarkKind::Garbage) => Element::Garbage,
        }
    }

    fn distribution(&self) -> Option<Distribution> {
        let statistics = Statistics::of(self)?;
        Some(Distribution {
            range: statistics.range(),
            is_complex: self.dtype().is_complex(),
            zeros: statistics.zero_count(),
            nans: statistics.nan_count(),
            positive_infinities: statistics.infinite_count() - statistics.negative_infinite_count(),
            negative_infinities: statistics.negative_infinite_count(),
            unwritten: statistics.unwritten_count(),
            landmarks: statistics.landmarks().collect(),
            histogram: Box::new(move || {
                let Spread { mean, deviation, bins } = statistics.spread();
                Histogram { mean, deviation, bins: bins.to_vec() }
            }),
        })
    }

    fn formatter(&self, values: &[Scalar], digits: Option<usize>) -> Box<dyn Fn(Scalar) -> String> {
        let mut options = PrintOptions::default();
        options.precision = digits.unwrap_or(options.precision);
        let parts = Vec::from_iter(values.iter().copied().flat_map(real_parts));
        let notation = Notation::fitting(&parts, options);
        Box::new(move |value| format(value, notation))
    }

    fn format_exactly(&self, value: Scalar) -> String {
        match value {
            Scalar::Complex(complex) => format!("{:.4e}{:+.4e}j", complex.re, complex.im),
            _ => numerals::element(value, self.dtype()),
        }
    }

    fn footnote(&self) -> Option<String> {
        if self.requires_grad() { self.suffixes(PrintOptions::default()).pop() } else { None }
    }
}

fn real_parts(value: Scalar) -> Vec<Scalar> {
    match value {
        Scalar::Complex(complex) => vec![complex.re.into(), complex.im.into()],
        real => vec![real],
    }
}

fn format(value: Scalar, notation: Notation) -> String {
    let Scalar::Complex(complex) = value else {
        return format!("{:>1$}", notation.write(value), notation.width);
    };
    let [real, imaginary] = [complex.re, complex.im].map(|part| notation.write(part.into()));
    let sign = if imaginary.starts_with('-') { "" } else { "+" };
    format!("{real}{sign}{imaginary}j")
}
