//! An error, with the source that caused it.

use unicode_width::UnicodeWidthStr;

use crate::error::{Cause, Error};
use crate::eval::Interpreter;
use crate::syntax::Span;
use crate::value::Value;
use crate::{Document, Line, Role};

/// Of a longer chain of calls, only the innermost are shown.
const MAX_CALLS: usize = 6;
const MAX_OPERANDS: usize = 6;

/// The name of an error's class, and its message.
pub(crate) fn headline(this: &mut Interpreter, error: &Error) -> (&'static str, String) {
    match &error.0.cause {
        Cause::Exception(exception) => {
            (exception.class, this.message(exception).unwrap_or_default())
        }
        Cause::Syntax(message) => ("SyntaxError", message.clone()),
        Cause::BadFile(message) => ("tsr", message.clone()),
        Cause::Unsupported(what) => ("unsupported", format!("tsr does not have {what}")),
        Cause::Unknown(reason) => ("unsupported", reason.clone()),
        Cause::Unavailable(reason) => ("unavailable", reason.clone()),
        Cause::Interrupted => ("KeyboardInterrupt", String::new()),
        Cause::Exit(code) => ("SystemExit", code.to_string()),
        Cause::Bug(message) => ("a bug in tsr", message.clone()),
    }
}

pub(crate) fn failure(this: &mut Interpreter, error: &Error) -> Document {
    let Error(failure) = error;
    let (title, message) = headline(this, error);
    let mut document = Document::default();
    let position =
        failure.trace.first().map(|span| format!("{}: ", span.position())).unwrap_or_default();
    let separator = if message.is_empty() { "" } else { ": " };
    document.verbatim(
        Line::new(Role::Heading, position)
            .with(Role::Error, title)
            .with(Role::Plain, format!("{separator}{message}")),
    );

    let width = this.console.width();
    for (nth, span) in failure.trace.iter().enumerate().take(MAX_CALLS) {
        if nth > 0 {
            document.verbatim(Line::new(Role::Faint, format!("called from {}", span.position())));
        }
        excerpt(span, width, &mut document);
    }
    if let Some(more @ 1..) = failure.trace.len().checked_sub(MAX_CALLS) {
        document.verbatim(Line::new(
            Role::Faint,
            format!("and {} further out", super::count(more, "call")),
        ));
    }
    let operands = failure.operands.iter().take(MAX_OPERANDS);
    document.table(operands.map(|(name, summary)| {
        vec![Line::new(Role::Faint, format!("  {name}")), summary.to_string().into()]
    }));
    document.append(failure.details.clone());
    if matches!(failure.cause, Cause::Interrupted) {
        let names = partly_written(this);
        if !names.is_empty() {
            document.labelled(Role::Mismatch, "partly written variables", super::listed(&names));
        }
    }
    failure
        .hint
        .iter()
        .flat_map(|hint| hint.lines())
        .for_each(|line| document.labelled(Role::Note, "hint", line));
    document
}

fn partly_written(this: &Interpreter) -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in this.globals.variables.borrow().iter() {
        if matches!(value, Value::Tensor(tensor) if tensor.is_partly_written()) {
            names.push(name.to_string());
        }
    }
    names.sort();
    names
}

pub(super) fn excerpt(span: &Span, width: usize, document: &mut Document) {
    let [before, within, after] = span.excerpt().map(|part| part.replace('\t', "    "));
    let number = format!("{:>3}", span.line());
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
    match text.chars().count() > room {
        true if room > 0 => text.chars().take(room - 1).chain(['…']).collect(),
        true => String::new(),
        false => text.to_owned(),
    }
}
