//! The indentation that a prompt offers for the next line.

use ruff_python_ast::token::TokenKind;
use ruff_text_size::Ranged;

use super::input::{is_cell_command, is_open_string};
use super::parse::{checked, parse_leniently};

const INDENT: &str = "    ";

/// The indentation of the line that holds byte `at`.
fn indent_at(code: &str, at: usize) -> &str {
    let line = &code[code[..at].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// What the line after `code` is likely to start with. Within a string, that is nothing.
pub fn next_indent(code: &str) -> String {
    let code =
        if is_cell_command(code) { code.split_once('\n').unwrap_or_default().1 } else { code };
    let parsed = parse_leniently(code);
    let is_in_string = parsed.errors().iter().any(|error| is_open_string(code, error));
    // The first and the last token of the last statement, and how many of its brackets are open.
    let (mut first, mut last, mut open, mut has_ended) = (None, None, 0usize, true);
    for token in parsed.tokens().iter() {
        use TokenKind::{
            Dedent, EndOfFile, Indent, Lbrace, Lpar, Lsqb, Newline, Rbrace, Rpar, Rsqb, Unknown,
        };
        match token.kind() {
            Newline => has_ended = open == 0,
            kind if kind.is_trivia() || matches!(kind, Indent | Dedent | EndOfFile | Unknown) => {}
            kind => {
                if std::mem::take(&mut has_ended) {
                    first = Some((kind, token.start().to_usize()));
                }
                let opens = matches!(kind, Lpar | Lsqb | Lbrace);
                open += usize::from(opens);
                open = open.saturating_sub(matches!(kind, Rpar | Rsqb | Rbrace).into());
                last = Some((kind, opens));
            }
        }
    }
    checked(parsed);
    let Some(((first, start), (last, opens))) = first.zip(last).filter(|_| !is_in_string) else {
        return String::new();
    };
    if open > 0 {
        return indent_at(code, code.len()).to_owned() + if opens { INDENT } else { "" };
    }
    let indent = indent_at(code, start);
    match first {
        _ if last == TokenKind::Colon => format!("{indent}{INDENT}"),
        TokenKind::Return
        | TokenKind::Pass
        | TokenKind::Raise
        | TokenKind::Break
        | TokenKind::Continue => indent.strip_suffix(INDENT).unwrap_or(indent).to_owned(),
        _ => indent.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::next_indent;

    #[test]
    fn indentation_follows_blocks_and_brackets_and_stays_out_of_strings() {
        let cases = [
            ("def f():", 4),
            ("def f():  # why", 4),
            ("def f():\n    x = 1  # so:", 4),
            ("def f():\n    if x:", 8),
            ("def f():\n    if x:\n        return 1", 4),
            ("def f(a,\n      b):", 4),
            ("x = [", 4),
            ("x = [\n    1,", 4),
            ("if x:\n    y = f(\n        1)", 4),
            ("if x:\n    s = '''a:", 0),
            ("%%compare cpu,cuda", 0),
            ("%%compare cpu,cuda\nfor i in x:", 4),
            ("", 0),
        ];
        for (code, spaces) in cases {
            assert_eq!(next_indent(code), " ".repeat(spaces), "{code}");
        }
    }
}
