//! Documents as HTML. `maud` escapes all text, so the user's can never become markup.

use maud::{Markup, Render, html};

use crate::document::{Block, Cell};
use crate::{Document, Line, Role};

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
                    Block::Verbatim(line) => div.verbatim { (line) },
                    Block::Prose { parts, .. } => div.fields {
                        @for part in parts { span { (part) } }
                    },
                    Block::Table { rows, wraps } => (table(rows, *wraps)),
                    Block::Figure { draw, .. } => (draw()),
                }
            }
        }
    }
}

fn table(rows: &[Vec<Cell>], wraps: bool) -> Markup {
    html! {
        table {
            @for row in rows {
                tr {
                    @for (nth, cell) in (1..).zip(row) {
                        @let class = if wraps && nth == row.len() { "fields" } else { "verbatim" };
                        td { @for line in cell { div class=(class) { span { (line) } } } }
                    }
                }
            }
        }
    }
}
