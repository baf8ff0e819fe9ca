//! The error of a run against its reference, layer by layer.

use maud::html;
use tsr_engine::{Drift, LayerDrift};

use super::count;
use super::error::shortened;
use crate::{Document, Line, Role};

/// Of more layers, a table has those that add most error.
const MAX_ROWS: usize = 12;
const MAX_BARS: usize = 300;
/// The plot spans so many powers of ten, up to an error of 1.
const DECADES: f64 = 8.0;

/// `0.0039`, or that it is not finite.
pub fn relative_error(error: f64) -> String {
    match error {
        0.0 => "0".to_owned(),
        _ if !error.is_finite() => "NaN or inf".to_owned(),
        ..1e-3 => format!("{error:.1e}"),
        ..1.0 => format!("{error:.3}"),
        _ => format!("{error:.1}"),
    }
}

/// Names a step, and what it makes of the error that it inherits.
pub fn drift_step(drift: &Drift, nth: usize, label: &str) -> Document {
    let step = &drift.steps()[nth];
    let module = step.module.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
    let place = step.place.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
    let [from, to] = [drift.inherited(nth), drift.error(nth)].map(relative_error);
    let mut document = Document::default();
    let text = format!("{}{module}{place}, where the error goes from {from} to {to}", step.op);
    document.labelled(Role::Mismatch, label, text);
    document
}

/// A table of the layers in the order of the run, and on a page a plot of them all.
pub fn drift(drift: &Drift, origin: Option<usize>) -> Document {
    let Some(origin) = origin else { return Document::default() };
    let mut document = drift_step(drift, origin, "origin");
    let layers = drift.layers();
    if layers.len() < 2 {
        return document;
    }
    let shown = greatest(drift, &layers, MAX_ROWS);
    let headings = ["inherited", "new", "op", "layer"];
    let mut rows = vec![headings.map(|heading| Line::new(Role::Faint, heading)).to_vec()];
    for layer in &shown {
        let role = if layer.step == origin { Role::Mismatch } else { Role::Plain };
        let new = if layer.inherited.is_finite() { layer.error - layer.inherited } else { 0.0 };
        rows.push(vec![
            relative_error(layer.inherited).into(),
            Line::new(role, relative_error(new.max(0.0))),
            shortened(&drift.steps()[layer.step].op, 12).into(),
            Line::new(role, name(layer)),
        ]);
    }
    document.table(rows);
    let mut legend =
        "errors are relative, in norm; a layer's row is its op that adds most".to_owned();
    if layers.len() > shown.len() {
        legend += &format!("; {} add less", count(layers.len() - shown.len(), "other row"));
    }
    document.prose(Line::new(Role::Faint, legend));
    document.append(plot(greatest(drift, &layers, MAX_BARS), origin));
    document
}

/// Those that add most error, in the order of the run.
fn greatest(drift: &Drift, layers: &[LayerDrift], most: usize) -> Vec<LayerDrift> {
    let mut layers = layers.to_vec();
    layers.sort_by(|a, b| drift.growth(b.step).total_cmp(&drift.growth(a.step)));
    layers.truncate(most);
    layers.sort_by_key(|layer| layer.step);
    layers
}

fn name(layer: &LayerDrift) -> &str {
    let name = layer.module.as_deref().unwrap_or("(outside any)");
    name.rsplit_once(" (").map_or(name, |(path, _)| path)
}

fn plot(layers: Vec<LayerDrift>, origin: usize) -> Document {
    let height = |error: f64| (100.0 * (1.0 + error.log10() / DECADES)).clamp(0.0, 100.0);
    let draw = move || {
        let plot = html! {
            div.drift {
                @for layer in &layers {
                    @let (whole, old) = (height(layer.error), height(layer.inherited.min(layer.error)));
                    @let title = format!("{}: {}", name(layer), relative_error(layer.error));
                    div.origin[layer.step == origin] title=(title) {
                        b style=(format!("height:{:.0}%", whole - old)) {}
                        i style=(format!("height:{old:.0}%")) {}
                    }
                }
            }
            div.faint {
                "each layer's error in the order of the run, on a log scale from 1e-8 to 1: "
                "inherited in blue, new in orange, the origin in red"
            }
        };
        tsr_html::if_styled(plot, html! {})
    };
    Document::of_figure(|_| Document::default(), draw)
}
