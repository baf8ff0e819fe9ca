//! What a prompt needs to know about code that is still being typed.

use ruff_python_ast::Stmt;
use ruff_python_parser::{
    InterpolatedStringErrorType, LexicalErrorType, ParseError, ParseErrorType,
};
use ruff_text_size::Ranged;

use super::Source;
use super::parse::{checked, excess, parse_leniently};
use super::paste::{cleaned, is_transcript};

/// Whether code that is being typed needs, or may take, more lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    /// More lines would not help. It may still be invalid.
    Complete,
    /// It could run, but its last block may go on.
    OpenBlock,
    /// A `%%` command that could run. Only an empty line can say that it is over.
    OpenCell,
    /// It cannot run until a bracket, string or block is finished.
    Incomplete,
}

/// Whether the first line is a `%%` command, so that the others need not be Python.
pub(crate) fn is_cell_command(code: &str) -> bool {
    code.trim_start().starts_with("%%")
}

pub(super) fn is_rust_cell(code: &str) -> bool {
    code.split_whitespace().next() == Some("%%rust")
}

fn has_open_bracket(code: &str) -> bool {
    code.matches(['(', '[', '{']).count() > code.matches([')', ']', '}']).count()
}

/// Whether Rust code is inside an item, or has only helpers so far.
fn rust_goes_on(body: &str) -> bool {
    let lines = body.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let code = lines.collect::<Vec<_>>().join("\n");
    has_open_bracket(&code) || !(code.contains("pub fn ") || code.contains("pub const fn "))
}

fn cell_completeness(code: &str) -> Completeness {
    let (_, body) = code.trim().split_once('\n').unwrap_or_default();
    let is_open = if is_rust_cell(code) { rust_goes_on(body) } else { has_open_bracket(body) };
    // Brackets in strings are counted too, so there has to be another way out.
    let is_given_up = code.ends_with("\n\n\n");
    if (body.is_empty() || is_open) && !is_given_up {
        Completeness::Incomplete
    } else {
        Completeness::OpenCell
    }
}

/// Whether the error is that of a string in triple quotes, which more lines may close.
pub(super) fn is_open_string(code: &str, error: &ParseError) -> bool {
    match &error.error {
        ParseErrorType::Lexical(LexicalErrorType::UnclosedStringError) => {
            let literal = code[error.location].trim_start_matches(char::is_alphabetic);
            ["'''", "\"\"\""].iter().any(|quotes| literal.starts_with(quotes))
        }
        ParseErrorType::Lexical(LexicalErrorType::FStringError(error)) => {
            *error == InterpolatedStringErrorType::UnterminatedTripleQuotedString
        }
        _ => false,
    }
}

/// Whether the statement's line ends with a semicolon after it, which hides its value.
pub(crate) fn is_silenced(source: &Source, stmt: &Stmt) -> bool {
    let rest = source.code()[stmt.end().to_usize()..].split(['\n', '#']).next();
    rest.is_some_and(|rest| rest.trim() == ";")
}

/// Judges `code` by its syntax alone, after cleaning it as a paste.
pub fn completeness(code: &str) -> Completeness {
    if excess(code).is_some() {
        return Completeness::Complete;
    }
    if is_cell_command(code) {
        return cell_completeness(code);
    }
    if code.matches("```").count() % 2 == 1 && is_transcript(code) {
        return Completeness::Incomplete;
    }
    let code = &cleaned(code.to_owned());
    let parsed = parse_leniently(code);
    let wants_more = parsed.errors().first().map(|error| {
        let rest = &code[error.location.start().to_usize()..];
        match &error.error {
            ParseErrorType::Lexical(LexicalErrorType::Eof) => true,
            ParseErrorType::Lexical(LexicalErrorType::LineContinuationError) => rest.trim() == "\\",
            ParseErrorType::OtherError(message) => {
                let lacks_part = ["indented block", "`except` or `finally`", "after decorator"];
                let is_code = |line: &str| !line.is_empty() && !line.starts_with('#');
                let has_more_code = rest.lines().map(str::trim).any(is_code);
                !has_more_code && lacks_part.iter().any(|part| message.contains(part))
            }
            _ => is_open_string(code, error),
        }
    });
    let (suite, _) = checked(parsed);
    let is_compound = |stmt: &Stmt| {
        use Stmt::{ClassDef, For, FunctionDef, If, Try, While, With};
        matches!(stmt, If(_) | For(_) | While(_) | Try(_) | With(_) | FunctionDef(_) | ClassDef(_))
    };
    match wants_more {
        Some(true) => Completeness::Incomplete,
        None if suite.last().is_some_and(is_compound) => Completeness::OpenBlock,
        _ => Completeness::Complete,
    }
}

/// Whether a prompt should run the input now. As in Python, an empty line ends a block.
pub fn is_finished(code: &str) -> bool {
    let ends_blank = code.rsplit_once('\n').is_some_and(|(_, last)| last.trim().is_empty());
    match completeness(code) {
        Completeness::Complete => true,
        Completeness::OpenBlock | Completeness::OpenCell => ends_blank,
        Completeness::Incomplete => false,
    }
}

#[cfg(test)]
mod tests {
    use super::Completeness::{Complete, Incomplete, OpenBlock, OpenCell};
    use super::*;

    #[test]
    fn knows_when_more_lines_can_help() {
        let cases = [
            ("x = 1", Complete),
            ("x = ", Complete),
            ("x = 'a", Complete),
            ("f(1 2", Complete),
            ("%who", Complete),
            ("x?", Complete),
            ("x = [1,", Incomplete),
            ("f(", Incomplete),
            ("x = 1 + \\", Incomplete),
            ("s = '''a", Incomplete),
            ("s = f'''a", Incomplete),
            ("if x:", Incomplete),
            ("def f():\n  # A comment is no body.", Incomplete),
            ("if x:  # why", Incomplete),
            ("try:\n  f()", Incomplete),
            ("@decorator", Incomplete),
            ("if x:\n  f()", OpenBlock),
            ("for x in y: f()", OpenBlock),
            ("%%compare cpu,cuda", Incomplete),
            ("%%compare cpu,cuda\nx = 1", OpenCell),
            ("%%rust\npub fn f() { // 1) first\n", Incomplete),
            ("%%rust\nfn helper() {}\n", Incomplete),
            ("%%rust\nfn helper() {}\n\npub fn f() {}\n", OpenCell),
            ("%%rust\nfn helper() {}\n\n\n", OpenCell),
            ("%%compare cpu,cuda\nprint('(')\n\n\n", OpenCell),
        ];
        for (code, expected) in cases {
            assert_eq!(completeness(code), expected, "{code}");
        }
    }
}
