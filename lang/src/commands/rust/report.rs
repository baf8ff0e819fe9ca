//! The compiler's errors and a function's failures, as errors at the user's own lines.

use super::cell::Code;
use super::helper::out_of_turn;
use super::protocol::{Diagnostic, Note};
use crate::error::{Error, exception};
use crate::eval::Interpreter;
use crate::syntax::Span;
use crate::value::Value;
use crate::{Document, Role, show};

/// Later errors tend to follow from the first ones.
const MAX_ERRORS: usize = 4;

/// The first of the compiler's errors, with the next ones below it.
pub(super) fn rejection(this: &mut Interpreter, code: &Code, diagnostics: &[Diagnostic]) -> Error {
    let mut errors = diagnostics.iter().map(|diagnostic| compile_error(code, diagnostic));
    let Some(mut first) = errors.next() else { return out_of_turn() };
    for later in errors.by_ref().take(MAX_ERRORS - 1) {
        first.0.details.append(this.failure(&later).report);
    }
    if errors.len() > 0 {
        first.0.details.prose(format!("and {}", show::count(errors.len(), "more error")));
    }
    first
}

fn compile_error(code: &Code, Diagnostic { message, span, notes }: &Diagnostic) -> Error {
    let mut details = Document::default();
    for Note { level, text, span } in notes {
        let label = match span.as_ref().and_then(|bytes| code.span(bytes)) {
            Some(span) => format!("{level}, line {}", span.line()),
            None => level.clone(),
        };
        details.labelled(Role::Note, &label, text);
    }
    let error = exception!(CompileError, "{message}").with_details(details);
    match span.as_ref().and_then(|bytes| code.span(bytes)) {
        Some(span) => error.at(|| span),
        None => error,
    }
}

/// A panic or a crash at `span`. The caller's line will follow it.
pub(super) fn failure(message: &str, span: Option<Span>) -> Error {
    let error = exception!(RuntimeError, "{message}");
    match span {
        Some(span) => error.at(|| span).leaving_function(),
        None => error,
    }
}

/// An argument that its parameter does not take.
pub(super) fn refusal(function: &str, parameter: &str, expected: &str, given: &Value) -> Error {
    let given = match given {
        Value::Tensor(tensor) => format!("a tensor of {}", tensor.dtype()),
        Value::Int(int) => format!("the int {int}"),
        other => other.class().to_owned(),
    };
    exception!(TypeError, "{function}() takes {expected} as `{parameter}`, not {given}")
}
