//! The texts that columns print or return, cut so that the place where they part is in view.

use crate::show::count;
use crate::show::side::marked;
use crate::{Line, Role};

/// Longer text in a cell is cut.
const MAX_CHARACTERS: usize = 600;
const MAX_LINES: usize = 12;
/// How much of a line is kept before the first character that differs.
const CONTEXT: usize = 30;

/// One text of each column.
pub(super) struct Excerpts {
    texts: Vec<String>,
    /// The byte from which they are shown.
    start: usize,
}

impl Excerpts {
    pub(super) fn new(texts: Vec<String>) -> Self {
        let present = Vec::from_iter(texts.iter().filter(|text| !text.is_empty()));
        let parting = present.iter().filter_map(|text| parting(present[0], text)).min();
        let is_out_of_view = |&at: &usize| end_of_view(&present[0][..at]) < at;
        let start = parting.filter(is_out_of_view).map_or(0, |at| {
            let line = present[0][..at].rfind('\n').map_or(0, |before| before + 1);
            present[0].floor_char_boundary(at.saturating_sub(CONTEXT)).max(line)
        });
        Self { texts, start }
    }

    /// The text of the `nth` column, in which the lines that the `reference` lacks are marked.
    pub(super) fn line(&self, nth: usize, reference: Option<usize>) -> Line {
        let rest = |nth: usize| self.texts[nth].get(self.start..).unwrap_or_default();
        let (shown, cut) = rest(nth).split_at(end_of_view(rest(nth)));
        let mut theirs = reference.map(|reference| rest(reference).split('\n'));
        let mut line = Line::new(Role::Faint, if self.start > 0 { "… " } else { "" });
        for (at, (text, whole)) in shown.split('\n').zip(rest(nth).split('\n')).enumerate() {
            let differs = theirs.as_mut().is_some_and(|theirs| theirs.next() != Some(whole));
            line.push(Role::Plain, if at > 0 { "\n" } else { "" });
            line = line.then(marked(Role::Plain, text, differs));
        }
        if !cut.is_empty() {
            line.push(Role::Plain, left_out(cut));
        } else if theirs.is_some_and(|mut theirs| theirs.next().is_some()) {
            line = line.then(marked(Role::Plain, "\n(no more)", true));
        }
        line
    }
}

/// The byte at which two texts first differ, if they do.
fn parting(a: &str, b: &str) -> Option<usize> {
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    (a != b).then(|| a.floor_char_boundary(shared))
}

fn end_of_view(text: &str) -> usize {
    let by_characters = text.char_indices().nth(MAX_CHARACTERS).map(|(at, _)| at);
    let by_lines = text.match_indices('\n').nth(MAX_LINES - 1).map(|(at, _)| at);
    by_characters.into_iter().chain(by_lines).min().unwrap_or(text.len())
}

fn left_out(text: &str) -> String {
    format!(" … ({} more)", count(text.chars().count(), "character"))
}

/// The start of a text that is compared with no other.
pub(super) fn cut(text: &str) -> String {
    match text.split_at(end_of_view(text)) {
        (all, "") => all.to_owned(),
        (shown, rest) => shown.to_owned() + &left_out(rest),
    }
}
