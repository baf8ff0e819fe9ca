//! A summary of an array's values, and their histogram.

use maud::{Markup, html};
use tsr_kernels::Dims;

pub struct Distribution {
    /// The min and the max of the finite values, if there are any.
    pub range: Option<(f64, f64)>,
    /// Complex numbers count by their absolute values.
    pub is_complex: bool,
    pub zeros: usize,
    pub nans: usize,
    pub infinities: usize,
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

    pub fn draw(&self) -> Markup {
        let Histogram { mean, deviation, bins } = (self.histogram)();
        let tallest = bins.iter().max().copied().unwrap_or(0).max(1);
        let counts = [
            ("zero", "faint", self.zeros),
            ("NaN", "mismatch", self.nans),
            ("inf", "mismatch", self.infinities),
            ("never written", "uninitialized", self.unwritten),
        ];
        html! {
            @if let Some((min, max)) = self.range.filter(|(min, max)| min < max) {
                div.histogram {
                    @for count in bins {
                        // The height is rounded up, so that a lone outlier shows.
                        i style={ "height:" ((count * 40).div_ceil(tallest)) "px" } title=(count) {}
                    }
                }
                div.axis { span { (roughly(min)) } span { (roughly(max)) } }
            }
            div.fields {
                @if let Some((min, max)) = self.range {
                    @if self.is_complex { span.faint { "of the absolute values:" } }
                    @let measures = [("min", min), ("max", max), ("mean", mean), ("std", deviation)];
                    @for (name, value) in measures {
                        span { span.faint { (name) } " " (roughly(value)) }
                    }
                }
                @for (name, class, count) in counts {
                    @if count > 0 {
                        span class=(class) { (count) " " (name) }
                    }
                }
            }
        }
    }
}

/// Writes four significant digits, or all the digits of a whole number.
fn roughly(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return value.to_string();
    }
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    format!("{rounded:?}").trim_end_matches(".0").to_lowercase()
}
