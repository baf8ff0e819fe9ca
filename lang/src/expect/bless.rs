//! Rewrites the expectations that fail, and no other byte of the file.

use tsr_engine::Column;

use super::Observation;
use super::comments::{self, Block, Group};
use super::notes;
use super::output::is_layout;
use crate::syntax::{self, Source};

type Observed<'a> = (&'a Column, &'a Observation);

/// `text` with expectations that describe the `runs` of it, if that takes any change.
pub fn bless(text: &str, runs: &[(Column, Vec<Observation>)]) -> Option<String> {
    let source = Source::file("", text);
    let groups = comments::groups(&source, &syntax::parse(&source).ok()?).ok()?;
    let mut lines = split_lines(text);
    for (nth, group) in groups.iter().enumerate() {
        let seen = runs.iter().filter_map(|(column, observations)| {
            let observation = observations.iter().find(|observation| observation.group == nth)?;
            let expected = &group.blocks[group.choose(column)?].lines;
            observation.reason_not_to_bless(expected).is_none().then_some((column, observation))
        });
        let seen: Vec<Observed> = seen.collect();
        let mut revision = Revision::of(group);
        revision.describe(&seen);
        revision.apply(&mut lines, seen.iter().all(|(_, it)| it.output.allows_notes()));
    }
    Some(lines.concat()).filter(|blessed| blessed != text)
}

/// What a block says.
#[derive(Clone, PartialEq)]
struct Expected {
    columns: Vec<Column>,
    lines: Vec<String>,
}

impl Expected {
    fn of(block: &Block) -> Self {
        Self { columns: block.columns.clone(), lines: block.lines.clone() }
    }

    fn comments(&self) -> Vec<String> {
        let label: Vec<String> = self.columns.iter().map(Column::to_string).collect();
        let comment = |line: &str| format!("#{}> {line}", label.join(",")).trim_end().to_owned();
        match &self.lines[..] {
            [] => vec![comment("")],
            lines => lines.iter().map(|line| comment(line)).collect(),
        }
    }
}

struct Revision<'a> {
    group: &'a Group,
    /// What becomes of each of the group's blocks.
    kept: Vec<Option<Expected>>,
    added: Vec<Expected>,
}

impl<'a> Revision<'a> {
    fn of(group: &'a Group) -> Self {
        let kept = group.blocks.iter().map(|block| Some(Expected::of(block))).collect();
        Self { group, kept, added: Vec::new() }
    }

    /// The CPU speaks for the block without a label. Another device only fills it if it is empty,
    /// and otherwise gets a block of its own.
    fn describe(&mut self, seen: &[Observed]) {
        if let Some(at) = self.group.default() {
            let lines = &self.group.blocks[at].lines;
            let mut users = seen.iter().filter(|(column, _)| self.group.choose(column) == Some(at));
            let on_cpu = users.clone().find(|(column, _)| **column == Column::default());
            let speaker =
                on_cpu.or_else(|| users.next().filter(|_| lines.concat().trim().is_empty()));
            if let Some((column, observation)) =
                speaker.filter(|(_, seen)| !seen.is_described_by(lines))
            {
                self.kept[at] = Some(Expected {
                    columns: Vec::new(),
                    lines: self.expected_lines(column, observation),
                });
            }
        }
        for &(column, observation) in seen.iter() {
            self.describe_column(column, observation);
        }
    }

    fn describe_column(&mut self, column: &Column, observation: &Observation) {
        let holds = |at: Option<usize>| {
            let claim = at.and_then(|at| self.kept[at].as_ref());
            claim.is_some_and(|claim| observation.is_described_by(&claim.lines))
        };
        let (chosen, default) = (self.group.choose(column), self.group.default());
        if holds(chosen) {
            return;
        }
        let own = Expected {
            columns: vec![column.clone()],
            lines: self.expected_lines(column, observation),
        };
        let is_implied = holds(default) || (default.is_none() && own.lines.is_empty());
        let naming = chosen.filter(|&at| self.group.blocks[at].columns.contains(column));
        if let Some(slot) = naming.map(|at| &mut self.kept[at]) {
            if let Some(claim) = slot {
                claim.columns.retain(|named| named != column);
            }
            if slot.take_if(|claim| claim.columns.is_empty()).is_some() {
                return *slot = (!is_implied).then_some(own);
            }
            if is_implied {
                return;
            }
        }
        match self.added.iter_mut().find(|claim| claim.lines == own.lines) {
            Some(claim) => claim.columns.push(column.clone()),
            None => self.added.push(own),
        }
    }

    /// It states the layout if the statement's expectations did.
    fn expected_lines(&self, column: &Column, observation: &Observation) -> Vec<String> {
        let mut stated = self.group.blocks.iter().flat_map(|block| &block.lines);
        let old = self.group.choose(column).map_or(&[][..], |at| &self.group.blocks[at].lines);
        observation.output.lines_in_place_of(old, stated.any(|line| is_layout(line)))
    }

    /// Each of the file's `lines` stays in its place, but may become several or none.
    fn apply(&self, lines: &mut [String], has_notes: bool) {
        let usual_ending =
            lines.iter().map(|line| line_ending(line)).find(|line_ending| !line_ending.is_empty());
        let separator = format!("{}{}", usual_ending.unwrap_or("\n"), self.group.indent);
        for (block, claim) in self.group.blocks.iter().zip(&self.kept) {
            if *claim != Some(Expected::of(block)) {
                let mut comments: Vec<String> = claim.iter().flat_map(Expected::comments).collect();
                if has_notes && claim.as_ref().is_none_or(|claim| claim.lines != block.lines) {
                    keep_notes(block, &mut comments);
                }
                replace(lines, block, &comments.join(&separator));
            }
        }
        let last = self.group.blocks.last().map_or(0, |block| *block.numbers.end());
        if let Some(line) = lines[..last].iter_mut().rfind(|line| !line.is_empty()) {
            let added: String = self
                .added
                .iter()
                .flat_map(Expected::comments)
                .map(|comment| format!("{separator}{comment}"))
                .collect();
            line.insert_str(line.len() - line_ending(line).len(), &added);
        }
    }
}

/// Each note stays on its line, or else goes to the last. Without any, it becomes a comment.
fn keep_notes(block: &Block, comments: &mut Vec<String>) {
    let last = comments.len().checked_sub(1);
    for (nth, line) in block.lines.iter().enumerate() {
        match (notes::split(line).1.trim(), last) {
            ("", _) => {}
            (note, Some(last)) => comments[nth.min(last)] += &format!("  {note}"),
            (note, None) => comments.push(note.to_owned()),
        }
    }
}

fn replace(lines: &mut [String], block: &Block, comments: &str) {
    let (first, last) = (block.numbers.start() - 1, block.numbers.end() - 1);
    let last_ending = line_ending(&lines[last]).to_owned();
    let kept =
        lines[first].len() - line_ending(&lines[first]).len() - block.span.excerpt()[1].len();
    let before = lines[first][..kept].to_owned();
    lines[first..=last].fill(String::new());
    if !comments.is_empty() {
        lines[first] = format!("{before}{comments}{last_ending}");
    } else if !before.trim().is_empty() {
        lines[first] = format!("{}{last_ending}", before.trim_end());
    } else if let Some(line) = lines[..first].iter_mut().rfind(|line| !line.is_empty()) {
        // The line above takes over the ending, since the file's last line may have none.
        line.replace_range(line.len() - line_ending(line).len().., &last_ending);
    }
}

fn line_ending(line: &str) -> &str {
    &line[line.trim_end_matches(['\r', '\n']).len()..]
}

/// Each with its ending, which may be any that Python knows.
fn split_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in text.split_inclusive(['\r', '\n']) {
        match lines.last_mut() {
            Some(last) if part == "\n" && last.ends_with('\r') => last.push('\n'),
            _ => lines.push(part.to_owned()),
        }
    }
    lines
}
