//! The pictures that stand for text on a page. They are drawn only when a page asks, from
//! snapshots, so that a terminal pays nothing for them.

mod sides;
mod storage;

use maud::html;
pub(super) use sides::sides;
pub(super) use storage::storage;
use tsr_engine::Tensor;
use tsr_html::picture;

use crate::Document;

/// A longer repr is not offered beside the picture.
const MAX_REPR_LEN: usize = 20_000;

/// A heat map in place of `repr`, which stays within reach.
pub(super) fn values(repr: Document, tensor: &Tensor) -> Document {
    if tensor.rank() == 0 || tensor.numel() == 0 {
        return repr;
    }
    let tensor = tensor.snapshot();
    let text = repr.clone();
    Document::of_figure(
        move |_| repr.clone(),
        move || {
            let text = text.markup();
            html! {
                (picture(&tensor))
                @if text.0.len() <= MAX_REPR_LEN {
                    details { summary { "as text" } (text) }
                }
            }
        },
    )
}
