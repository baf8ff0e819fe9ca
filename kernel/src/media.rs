//! Documents as Jupyter's bundles of text and HTML, which together stay under 200 kB.

use jupyter_protocol::{Media, MediaType, ReplyError};
use tsr_lang::{Document, Failure, TextStyle};

/// The characters in a line of text, which fit in 650 pixels.
pub(crate) const WIDTH: usize = 80;
/// These limits count bytes of JSON.
const MAX_TEXT: usize = 20_000;
const MAX_HTML: usize = 175_000;

pub(crate) fn of(document: &Document) -> Media {
    let (text, mut html) = (text(document, false), document.html());
    if encoded_len(&html) > MAX_HTML {
        html = maud::html! { pre.tex2jax_ignore.mathjax_ignore { (text) } }.into_string();
    }
    Media::new(vec![MediaType::Plain(text), MediaType::Html(html)])
}

/// What a terminal colours is bold if `is_styled`. Jupyter shows diagnostics on red, where none of
/// its ANSI colours is legible in both themes.
pub(crate) fn text(document: &Document, is_styled: bool) -> String {
    let mut text = document.render(TextStyle { width: WIDTH, color: is_styled });
    for colour in 31..=36 {
        text = text.replace(&format!("\x1b[{colour}m"), "\x1b[1m");
    }
    shortened(text.trim_end_matches('\n'))
}

pub(crate) fn error(failure: &Failure) -> ReplyError {
    ReplyError {
        ename: failure.name.clone(),
        evalue: shortened(&failure.message),
        traceback: text(&failure.report, true).lines().map(str::to_owned).collect(),
    }
}

/// Keeps both ends, since an error ends with its hint.
fn shortened(text: &str) -> String {
    let encoded = encoded_len(text);
    if encoded <= MAX_TEXT {
        return text.to_owned();
    }
    let half = text.len() * MAX_TEXT / encoded / 2;
    let (end, start) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    let left_out = text[end..start].chars().count();
    format!("{}\n[{left_out} characters left out]\n{}", &text[..end], &text[start..])
}

fn encoded_len(text: &str) -> usize {
    serde_json::to_string(text).map_or(text.len(), |json| json.len())
}
