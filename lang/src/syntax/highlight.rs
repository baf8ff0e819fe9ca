//! The colours of code at a prompt.

use ruff_python_ast::token::TokenKind;
use ruff_text_size::Ranged;

use super::input::is_rust_cell;
use super::parse::{checked, parse_leniently};
use crate::{Line, Role};

/// The same text, with the role of each token.
pub fn highlight(code: &str) -> Line {
    if is_rust_cell(code) {
        let (command, body) = code.split_at(code.find('\n').unwrap_or(code.len()));
        return Line::new(Role::Command, command).with(Role::Plain, body);
    }
    let parsed = parse_leniently(code);
    let mut line = Line::default();
    let mut done = 0;
    for token in parsed.tokens().iter() {
        let (start, end) = (token.start().to_usize(), token.end().to_usize());
        let Some((gap, text)) = code.get(done..start).zip(code.get(start..end)) else { continue };
        line.push(Role::Plain, gap);
        done = end;
        match (token.kind(), text.split_once(' ')) {
            (TokenKind::IpyEscapeCommand, Some((name, rest)))
                if !rest.starts_with(['%', '!', '?']) =>
            {
                line = line.with(Role::Command, name).with(Role::Plain, " ").then(highlight(rest));
            }
            (kind, _) => line.push(role(kind), text),
        }
    }
    checked(parsed);
    line.with(Role::Plain, &code[done..])
}

fn role(kind: TokenKind) -> Role {
    match kind {
        TokenKind::Int | TokenKind::Float | TokenKind::Complex => Role::Number,
        TokenKind::String
        | TokenKind::FStringStart
        | TokenKind::FStringMiddle
        | TokenKind::FStringEnd => Role::Text,
        TokenKind::Comment => Role::Faint,
        TokenKind::IpyEscapeCommand => Role::Command,
        _ if kind.is_non_soft_keyword() => Role::Keyword,
        _ => Role::Plain,
    }
}

#[cfg(test)]
mod tests {
    use super::highlight;

    #[test]
    fn highlighting_keeps_the_text() {
        for code in [
            "if x: f'{é!r:>{w}}' # note",
            "%compare cpu,cuda x.sum(0)",
            "f('a",
            "  x?",
            "\\",
            "%%rust\nfn f<'a>",
        ] {
            assert_eq!(highlight(code).render(false), code);
        }
    }
}
