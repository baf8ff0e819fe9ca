//! The pictures that stand for text on a page. They are drawn only when a page asks, from
//! snapshots, so that a terminal pays nothing for them.

mod sides;
mod storage;

use maud::{Markup, html};
pub(super) use sides::sides;
pub(super) use storage::storage;
use tsr_engine::Tensor;
use tsr_html::{MAX_TILES, picture};

use crate::Document;

/// A longer repr is not offered beside the picture.
const MAX_REPR_LEN: usize = 20_000;

/// Whether a picture says more than the repr.
fn is_worth_drawing(tensor: &Tensor) -> bool {
    tensor.rank() > 0 && tensor.numel() > 0 && !tensor.device().is_meta()
}

/// Keeps a repr within reach.
fn folded(repr: &Document) -> Markup {
    let text = repr.markup();
    html! {
        @if text.0.len() <= MAX_REPR_LEN {
            details { summary { "as text" } (text) }
        }
    }
}

/// A heat map in place of `repr`, and of the `summary` that follows it in a terminal.
pub(super) fn values(
    repr: Document,
    summary: impl Fn() -> Document + 'static,
    tensor: &Tensor,
) -> Document {
    if !is_worth_drawing(tensor) {
        return repr;
    }
    let (tensor, offered) = (tensor.snapshot(), repr.clone());
    let text = move |_| {
        let mut text = repr.clone();
        text.append(summary());
        text
    };
    Document::of_figure(text, move || html! { (picture(&tensor, MAX_TILES)) (folded(&offered)) })
}

/// The `repr` of a container, and a description of each of its tensors. A page draws those too,
/// and folds the repr away unless the container `has_others`.
pub(crate) fn items(repr: Document, items: Vec<(Tensor, Document)>, has_others: bool) -> Document {
    let mut text = repr.clone();
    for (_, description) in &items {
        text.append(description.clone());
    }
    if !items.iter().any(|(tensor, _)| is_worth_drawing(tensor)) {
        return text;
    }
    let has_others = has_others || !items.iter().all(|(tensor, _)| is_worth_drawing(tensor));
    let draw = move || {
        html! {
            @if has_others { (repr.markup()) }
            @for (tensor, description) in &items {
                (description.markup())
                @if is_worth_drawing(tensor) { (picture(tensor, MAX_TILES / items.len())) }
            }
            @if !has_others { (folded(&repr)) }
        }
    };
    Document::of_figure(move |_| text.clone(), draw)
}
