//! The remark that may end a line of an expectation, as in `#> 2048  # it stalls`.

use std::sync::LazyLock;

use regex_lite::Regex;

/// `storage #1` starts none.
static START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[ \t]{2,}#|[ \t]#\D").expect("the pattern is valid"));

/// What a line claims, and its note with the space before it. Either may be empty.
pub(super) fn split(line: &str) -> (&str, &str) {
    line.split_at(START.find(line).map_or(line.len(), |start| start.start()))
}

/// How many places in `text` look like the start of a note.
pub(super) fn count(text: &str) -> usize {
    START.find_iter(text).count()
}
