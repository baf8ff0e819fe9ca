//! An error, with the source that caused it.

use unicode_width::UnicodeWidthStr;

use crate::error::{Cause, Error};
use crate::{Document, Line, Role};

/// A trace shows at most this many calls, the innermost ones.
const MAX_CALLS: usize = 6;
const MAX_OPERANDS: usize = 6;

/// `partly_written` names the variables that an interrupted op has left half done.
pub(crate) fn error(
    error: &Error,
    (title, message): (&str, &str),
    partly_written: &[String],
    width: usize,
) -> Document {
    let Error(failure) = error;
    let mut document = Document::default();
    let position =
        failure.trace.first().map(|span| format!("{}: ", span.position())).unwrap_or_default();
    let separator = if message.is_empty() { "" } else { ": " };
    document.headline(
        Line::new(Role::Heading, position)
            .with(Role::Error, title)
            .with(Role::Plain, format!("{separator}{message}")),
        width,
    );

    for (nth, span) in failure.trace.iter().enumerate().take(MAX_CALLS) {
        if nth > 0 {
            document.verbatim(Line::new(Role::Faint, format!("called from {}", span.position())));
        }
        excerpt((span.line(), span.excerpt()), width, &mut document);
    }
    if let Some(more @ 1..) = failure.trace.len().checked_sub(MAX_CALLS) {
        document.verbatim(Line::new(
            Role::Faint,
            format!("and {} before that", super::count(more, "call")),
        ));
    }
    let operands = failure.operands.iter().take(MAX_OPERANDS);
    document.table(operands.map(|(name, summary)| {
        vec![Line::new(Role::Faint, format!("  {name}")), summary.as_str().into()]
    }));
    document.append(failure.details.clone());
    if !partly_written.is_empty() {
        document.labelled(
            Role::Mismatch,
            "partly written variables",
            super::listed(partly_written),
        );
    }
    for line in failure.hint.iter().flat_map(|hint| hint.lines()) {
        document.labelled(Role::Note, "hint", line);
    }
    if matches!(failure.cause, Cause::Unsupported(_)) {
        document.labelled(
            Role::Note,
            "hint",
            "`tsr python FILE` watches any program in real PyTorch",
        );
    }
    document
}

/// A line by its number, split into the text before, in and after the culprit.
pub(super) fn excerpt((line, parts): (usize, [&str; 3]), width: usize, document: &mut Document) {
    let [before, within, after] = parts.map(|part| part.replace('\t', "    "));
    let number = format!("{line:>3}");
    // A line too long for the page keeps its start of the culprit in view.
    let room = width.saturating_sub(number.len() + 3).max(20);
    let overflows = before.width() + within.width() + after.width() > room;
    let skipped = if overflows { before.chars().count().saturating_sub(room / 3) } else { 0 };
    let before = if skipped > 0 {
        format!("…{}", before.chars().skip(skipped).collect::<String>())
    } else {
        before
    };
    let within = shortened(&within, room.saturating_sub(before.width()));
    let after = shortened(&after, room.saturating_sub(before.width() + within.width()));

    document.verbatim(
        Line::new(Role::Faint, format!("{number} | "))
            .with(Role::Plain, format!("{before}{within}{after}")),
    );
    let margin = Line::new(Role::Faint, format!("{} | ", " ".repeat(number.len())));
    document.verbatim(
        margin
            .with(Role::Plain, " ".repeat(before.width()))
            .with(Role::Error, "^".repeat(within.width().max(1))),
    );
}

pub(super) fn shortened(text: &str, room: usize) -> String {
    if text.chars().count() <= room {
        text.to_owned()
    } else if room == 0 {
        String::new()
    } else {
        text.chars().take(room - 1).chain(['…']).collect()
    }
}
