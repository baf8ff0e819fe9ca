//! Documents as HTML. `maud` escapes all text, so the user's can never become markup.

use maud::{Markup, Render, html};

use crate::document::{Block, Cell, GUTTER, column_widths};
use crate::{Document, Line, Role};

/// The characters that fit in 650 pixels.
const PAGE_WIDTH: usize = 82;
/// A column of prose is hard to read if it is narrower.
const MIN_PROSE_WIDTH: usize = 20;

impl Role {
    /// Returns the role's class in the style sheet.
    fn class(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Heading => Some("heading"),
            Self::Faint => Some("faint"),
            Self::Uninitialized => Some("uninitialized"),
            Self::Mismatch | Self::Error => Some("mismatch"),
            Self::Agreement | Self::Text => Some("agreement"),
            Self::Note => Some("note"),
            Self::Keyword | Self::Number | Self::Command => Some("keyword"),
        }
    }
}

impl Render for Line {
    fn render(&self) -> Markup {
        html! {
            @for part in &self.spans {
                @match part.role.class() {
                    Some(class) => span class=(class) { (part.text) },
                    None => (part.text),
                }
            }
        }
    }
}

impl Document {
    /// A self-contained fragment of a page, without scripts.
    pub fn html(&self) -> String {
        tsr_html::page(self.markup())
    }

    pub(crate) fn markup(&self) -> Markup {
        html! {
            @for block in &self.blocks {
                @match block {
                    Block::Verbatim(line) => pre.verbatim { (line) },
                    Block::Prose { parts, .. } => (tsr_html::fields(parts)),
                    Block::Table { rows, wraps } => (table(rows, *wraps)),
                    Block::Figure { draw, .. } => (draw()),
                }
            }
        }
    }
}

fn table(rows: &[Vec<Cell>], wraps: bool) -> Markup {
    let class = breaking(rows, wraps);
    html! {
        table cellpadding="4" {
            @for row in rows {
                tr {
                    @for (nth, cell) in (1..).zip(row) {
                        @let class = if wraps && nth == row.len() { "fields" } else { class };
                        td { @for line in cell { div class=(class) { span { (line) } } } }
                    }
                }
            }
        }
    }
}

/// The class that breaks cells no more than the page demands: never, between words, or anywhere.
fn breaking(rows: &[Vec<Cell>], wraps: bool) -> &'static str {
    let fits = |rows: &[Vec<Cell>]| {
        let mut widths = column_widths(rows);
        if let Some(last) = widths.last_mut().filter(|_| wraps) {
            *last = MIN_PROSE_WIDTH.min(*last);
        }
        widths.iter().map(|width| width + GUTTER).sum::<usize>() <= PAGE_WIDTH
    };
    let words = |cell: &Cell| {
        let texts = cell.iter().map(|line| line.render(false));
        texts.flat_map(|text| Vec::from_iter(text.split(' ').map(Line::from))).collect()
    };
    if fits(rows) {
        "whole"
    } else if fits(&Vec::from_iter(rows.iter().map(|row| row.iter().map(words).collect()))) {
        "words"
    } else {
        "fields"
    }
}
