//! A finding, with its source and its story.

use tsr_engine::Finding;

use super::error::excerpt;
use crate::{Document, Line, Position, Role};

/// `source` is the line at `position`, split into the text before, in and after the op.
pub fn finding(
    finding: &Finding,
    (position, source): (&Position, Option<[&str; 3]>),
    width: usize,
) -> Document {
    let mut document = Document::default();
    document.headline(
        Line::new(Role::Heading, format!("{position}: "))
            .with(Role::Note, format!("warning[{}]", finding.kind))
            .with(Role::Plain, format!(": {}", finding.message)),
        width,
    );
    if let Some(source) = source {
        excerpt((position.line, source), width, &mut document);
    }
    document.append(Document::of_details(&finding.story));
    if let Some(remedy) = &finding.remedy {
        document.labelled(Role::Note, "hint", remedy);
    }
    document
}
