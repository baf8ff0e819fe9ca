//! A summary of an array's values, and their histogram.

use maud::{Markup, html};
use tsr_kernels::Dims;

use crate::{fields, if_styled};

/// The significant digits of a measure, unless its range is too narrow for them.
const DIGITS: usize = 4;

pub struct Distribution {
    /// The min and the max of the finite values, if there are any.
    pub range: Option<(f64, f64)>,
    /// Complex numbers count by their absolute values.
    pub is_complex: bool,
    pub zeros: usize,
    pub nans: usize,
    pub positive_infinities: usize,
    pub negative_infinities: usize,
    pub unwritten: usize,
    /// The indices of the elements that most deserve a look, the most important first.
    pub landmarks: Vec<Dims>,
    /// This takes a second pass over the values, so it is called only when it is drawn.
    pub histogram: Box<dyn Fn() -> Histogram>,
}

/// How the finite values spread over their range.
pub struct Histogram {
    pub mean: f64,
    pub deviation: f64,
    pub bins: Vec<usize>,
}

impl Distribution {
    pub(crate) fn max_magnitude(&self) -> f64 {
        self.range.map_or(0.0, |(min, max)| min.abs().max(max.abs()))
    }

    /// The min, max, mean and std by name, with enough digits to tell the first two apart.
    pub fn measures(&self, histogram: &Histogram) -> Vec<(&'static str, String)> {
        let Some((min, max)) = self.range else { return Vec::new() };
        let shared = (min.abs().max(max.abs()) / (max - min)).log10();
        let digits = if min < max { (shared as usize + 3).clamp(DIGITS, 17) } else { DIGITS };
        let mut measures = vec![
            ("min", rounded(min, digits)),
            ("max", rounded(max, digits)),
            ("mean", rounded(histogram.mean, digits)),
        ];
        // A single value has no deviation.
        if !histogram.deviation.is_nan() {
            measures.push(("std", rounded(histogram.deviation, DIGITS)));
        }
        measures
    }

    /// Counts each kind of value that is not finite, as in `2 NaN`, if there is any of it.
    pub fn nonfinite(&self) -> Vec<String> {
        let counts = [
            (self.nans, "NaN"),
            (self.positive_infinities, "inf"),
            (self.negative_infinities, "-inf"),
        ];
        let present = counts.into_iter().filter(|&(count, _)| count > 0);
        present.map(|(count, name)| format!("{count} {name}")).collect()
    }

    pub fn draw(&self) -> Markup {
        let histogram = (self.histogram)();
        let measures = self.measures(&histogram);
        let mut parts = Vec::new();
        if self.is_complex && !measures.is_empty() {
            parts.push(html! { span.faint { "of the absolute values" } });
        }
        for (name, value) in &measures {
            parts.push(html! { span.faint { (name) } " " (value) });
        }
        if self.zeros > 0 {
            parts.push(html! { span.faint { (self.zeros) " zero" } });
        }
        parts.extend(self.nonfinite().iter().map(|count| html! { span.mismatch { (count) } }));
        if self.unwritten > 0 {
            parts.push(html! { span.uninitialized { (self.unwritten) " never written" } });
        }
        html! {
            @if let [(_, min), (_, max), ..] = &measures[..] {
                @if min != max { (if_styled(histogram.draw(min, max), html! {})) }
            }
            (fields(parts))
        }
    }
}

impl Histogram {
    fn draw(&self, min: &str, max: &str) -> Markup {
        let tallest = self.bins.iter().max().copied().unwrap_or(0).max(1);
        html! {
            div.histogram {
                @for count in &self.bins {
                    // The height is rounded up, so that a lone outlier shows.
                    i style={ "height:" ((count * 40).div_ceil(tallest)) "px" } title=(count) {}
                }
            }
            div.axis { span { (min) } span.unstyled { " to " } span { (max) } }
        }
    }
}

/// Writes so many significant digits, or all the digits of a whole number.
fn rounded(value: f64, digits: usize) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return value.to_string();
    }
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    format!("{rounded:?}").trim_end_matches(".0").to_lowercase()
}
