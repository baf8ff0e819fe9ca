//! A finding, with its source and its story.

use tsr_engine::Finding;

use super::error::excerpt;
use crate::syntax::Span;
use crate::{Document, Line, Role};

pub(crate) fn finding(finding: &Finding, span: &Span, width: usize) -> Document {
    let mut document = Document::default();
    document.verbatim(
        Line::new(Role::Heading, format!("{}: ", span.position()))
            .with(Role::Note, format!("warning[{}]", finding.kind))
            .with(Role::Plain, format!(": {}", finding.message)),
    );
    excerpt(span, width, &mut document);
    document.append(Document::of_details(&finding.story));
    if let Some(remedy) = &finding.remedy {
        document.labelled(Role::Note, "hint", remedy);
    }
    document
}
