//! Gets the code out of a paste from a bug report. Lines keep their numbers, and valid code is
//! left as it is.

use std::sync::LazyLock;

use regex_lite::Regex;
use ruff_python_ast::token::TokenKind;
use ruff_text_size::Ranged;

use super::parse::{checked, parse_leniently};

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{202f}', '\u{2007}'];

static PROMPT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(>>>|In \[\d*\]:)( |\x{a0}|$)"));
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*\.\.\.+:?( |\x{a0}|$)"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Whether it starts with a prompt or a Markdown fence.
pub fn is_transcript(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with("```")
        || (text.starts_with(['>', 'I'])
            && PROMPT.is_match(text.lines().next().unwrap_or_default()))
}

fn parses(code: &str) -> bool {
    let parsed = parse_leniently(code);
    let is_valid = parsed.errors().is_empty();
    checked(parsed);
    is_valid
}

pub(super) fn cleaned(text: String) -> String {
    let may_be_dirty = ["```", ">>>", "In ["].iter().any(|sign| text.contains(sign))
        || text.contains(NO_BREAK_SPACES)
        || text.trim_start_matches('\n').starts_with([' ', '\t']);
    // `In [1]: x` happens to be valid Python.
    if !may_be_dirty || super::is_cell_command(&text) || (!is_transcript(&text) && parses(&text)) {
        return text;
    }
    let mut lines: Vec<&str> = text.split('\n').collect();
    let mut blocks = fenced(&mut lines);
    for block in &mut blocks {
        drop_prompts(block);
    }
    let block_text = |block: &mut [&str]| dedented(&with_plain_spaces(&block.join("\n")));
    blocks.into_iter().map(block_text).collect::<Vec<_>>().join("\n")
}

/// The number of the first line that had output or prose, and that [`cleaned`] has emptied.
pub(super) fn first_dropped_line(paste: &str, code: &str) -> Option<usize> {
    let is_dropped = |(before, after): (&str, &str)| {
        after.is_empty()
            && !(before.trim().is_empty() || before.trim_start().starts_with("```"))
            && [&PROMPT, &CONTINUATION].iter().all(|prompt| !prompt.is_match(before))
    };
    paste.split('\n').zip(code.split('\n')).position(is_dropped).map(|nth| nth + 1)
}

/// Splits the lines after each fence, and empties all that are outside the blocks of code. If a
/// block is labelled as Python, those without a label are taken to be output.
fn fenced<'a, 'b>(lines: &'a mut [&'b str]) -> Vec<&'a mut [&'b str]> {
    let label = |line: &'b str| line.trim().strip_prefix("```").map(str::trim);
    let is_python = |label: &str| label.to_lowercase().contains("py") || label == "tsr";
    let labels: Vec<&str> = lines.iter().filter_map(|line| label(line)).collect();
    let has_python = labels.iter().any(|label| is_python(label));
    let mut blocks: Vec<_> = lines.split_inclusive_mut(|line| label(line).is_some()).collect();
    for (nth, block) in blocks.iter_mut().enumerate().filter(|_| !labels.is_empty()) {
        let opening = (nth % 2 == 1).then(|| labels[nth - 1]);
        let is_code =
            opening.is_some_and(|label| is_python(label) || (label.is_empty() && !has_python));
        for line in block.iter_mut().filter(|line| !is_code || label(line).is_some()) {
            *line = "";
        }
    }
    blocks
}

/// In a transcript, each line without a prompt is output.
fn drop_prompts(lines: &mut [&str]) {
    if !lines.iter().any(|line| PROMPT.is_match(line)) {
        return;
    }
    let mut is_input = false;
    for line in lines {
        let prompt = PROMPT.find(line).or_else(|| CONTINUATION.find(line).filter(|_| is_input));
        is_input = prompt.is_some();
        *line = prompt.map_or("", |prompt| &line[prompt.end()..]);
    }
}

/// Replaces non-breaking spaces, except in strings.
fn with_plain_spaces(code: &str) -> String {
    let plain = code.replace(NO_BREAK_SPACES, " ");
    if plain.len() == code.len() {
        return plain;
    }
    let parsed = parse_leniently(&plain);
    let strings = parsed
        .tokens()
        .iter()
        .filter(|token| matches!(token.kind(), TokenKind::String | TokenKind::FStringMiddle));
    let strings: Vec<std::ops::Range<usize>> = strings.map(|token| token.range().into()).collect();
    checked(parsed);
    let choose = |((at, plain), original)| {
        if strings.iter().any(|string| string.contains(&at)) { original } else { plain }
    };
    plain.char_indices().zip(code.chars()).map(choose).collect()
}

fn dedented(code: &str) -> String {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let first = code.lines().find(is_code).unwrap_or_default();
    let indent = &first[..first.len() - first.trim_start().len()];
    if !code.lines().filter(is_code).all(|line| line.starts_with(indent)) {
        return code.to_owned();
    }
    code.split('\n')
        .map(|line| line.strip_prefix(indent).unwrap_or(line))
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::cleaned;

    #[test]
    fn code_keeps_its_lines_and_the_rest_goes() {
        let cases = [
            (">>> if x:\n...     f()\n...\n[1,\n ...]\n>>> y", "if x:\n    f()\n\n\n\ny"),
            (">>> x\n[[1],\n ...,\n ...\n [2]]", "x\n\n\n\n"),
            ("In [1]: f(\n   ...:   2)\nOut[1]: 3\n\nIn [2]: g", "f(\n  2)\n\n\ng"),
            ("Try:\n```python\n  x = 1\n```\ngives\n```\nError!\n```", "\n\nx = 1\n\n\n\n\n"),
            ("```\n>>> x\n1\n```", "\nx\n\n"),
            ("    if x:\n\n        f()\n", "if x:\n\n    f()\n"),
            ("if\u{a0}x:\n\u{a0}\u{a0}f('a\u{a0}b')", "if x:\n  f('a\u{a0}b')"),
        ];
        for (paste, code) in cases {
            assert_eq!(cleaned(paste.to_owned()), code);
        }
    }

    #[test]
    fn valid_code_is_left_alone() {
        for code in
            ["def f():\n    \'\'\'\n    >>> f()\n    ```\n    \'\'\'", "x = 'a\u{a0}b'", "  x\ny"]
        {
            assert_eq!(cleaned(code.to_owned()), code);
        }
    }
}
