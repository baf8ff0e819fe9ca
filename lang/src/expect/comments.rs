//! Finds the `#>` comments of a file, and the statement that each belongs to.

use std::ops::RangeInclusive;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_text_size::{Ranged, TextRange};
use tsr_engine::Column;

use super::labels::{hides_expectation, is_near_miss, split};
use crate::error::{Error, Result};
use crate::syntax::{self, Source, Span};

/// The expectations under one statement.
pub(super) struct Group {
    pub statement: TextRange,
    pub blocks: Vec<Block>,
    /// The space before the statement.
    pub indent: String,
}

/// Consecutive comments with one label.
#[derive(Clone)]
pub(super) struct Block {
    /// This is empty for the block that serves every other device.
    pub columns: Vec<Column>,
    pub lines: Vec<String>,
    /// The block's first comment.
    pub span: Span,
    pub numbers: RangeInclusive<usize>,
}

impl Group {
    /// The place of the block that applies: one that names the column, its device, or nothing.
    pub(super) fn choose(&self, column: &Column) -> Option<usize> {
        let kind = column.device().kind().parse::<Column>().ok();
        let naming =
            |wanted: &Column| self.blocks.iter().position(|block| block.columns.contains(wanted));
        // `cuda` and `cuda:0` are one device.
        let is_alias = |named: &Column| {
            *named == named.device().into()
                && named.device().resolved() == column.device().resolved()
        };
        naming(column)
            .or_else(|| self.blocks.iter().position(|block| block.columns.iter().any(is_alias)))
            .or_else(|| naming(&kind?))
            .or_else(|| self.default())
    }

    pub(super) fn default(&self) -> Option<usize> {
        self.blocks.iter().position(|block| block.columns.is_empty())
    }
}

pub(super) fn groups(source: &Source, suite: &[Stmt]) -> Result<Vec<Group>> {
    let statements = Statements::of(suite);
    let is_hiding = |stmt: &&&Stmt| {
        stmt.is_ipy_escape_command_stmt() && hides_expectation(&source.code()[stmt.range()])
    };
    if let Some(command) = statements.0.iter().find(is_hiding) {
        let message = "the expected output of a `%` command goes on the lines below it";
        return Err(Error::syntax(message, source.span(command.range())));
    }

    let mut groups: Vec<Group> = Vec::new();
    for comment in syntax::comments(source) {
        let (written, span) = (&source.code()[comment], source.span(comment));
        let Some((label, text)) = split(written) else {
            let is_after_code = !span.excerpt()[0].trim().is_empty();
            if is_after_code && hides_expectation(written) {
                return Err(Error::syntax("expected output must start its comment", span));
            }
            if is_near_miss(written) && statements.above(source, comment).is_some() {
                return Err(near_miss(span));
            }
            continue;
        };
        let Some(statement) = statements.above(source, comment) else {
            return Err(Error::syntax("expected output must follow a statement", span));
        };
        let known = groups.iter().rposition(|group| group.statement == statement);
        let group = match known {
            Some(at) => &mut groups[at],
            None => groups.push_mut(Group {
                statement,
                blocks: Vec::new(),
                indent: indent(&source.span(statement)).to_owned(),
            }),
        };
        add(group, label, text, span)?;
    }
    Ok(groups)
}

fn near_miss(span: Span) -> Error {
    let hint = "write `#> TEXT` or `#cpu,cuda> TEXT`, in lower case and with no space before the \
        `>`; if it is only a comment, reword it";
    Error::syntax("this looks like expected output, and would not be checked", span)
        .with_hint(Some(hint.to_owned()))
}

/// The body of a `%%` command does not run statement by statement, so nothing in it is checked.
pub(super) fn refuse_in_command(source: &Source) -> Result<()> {
    let lines = source.code().lines().zip(1..);
    let mut hiding = lines.filter(|(line, _)| hides_expectation(&format!(" {line}")));
    match hiding.find_map(|(_, number)| source.line(number)) {
        Some(line) => Err(Error::syntax("a `%%` command cannot have expected output", line)),
        None => Ok(()),
    }
}

fn add(group: &mut Group, label: &str, text: &str, span: Span) -> Result<()> {
    let columns = match label {
        "" => Vec::new(),
        _ => Column::parse_list(label)
            .map_err(|error| Error::syntax(error.to_string(), span.clone()))?,
    };
    let line = span.line();
    if let Some(last) = group.blocks.last_mut()
        && last.columns == columns
        && last.numbers.end() + 1 == line
    {
        last.lines.push(text.to_owned());
        last.numbers = *last.numbers.start()..=line;
        return Ok(());
    }
    let clashes = |block: &Block| {
        block.columns == columns || block.columns.iter().any(|column| columns.contains(column))
    };
    if group.blocks.iter().any(clashes) {
        return Err(Error::syntax(
            "this statement has an expectation for that device already",
            span,
        ));
    }
    group.blocks.push(Block { columns, lines: vec![text.to_owned()], span, numbers: line..=line });
    Ok(())
}

fn indent(span: &Span) -> &str {
    let before = span.excerpt()[0];
    &before[..before.len() - before.trim_start().len()]
}

/// Every statement in the order of the source, so that an outer one precedes those within it.
#[derive(Default)]
pub(super) struct Statements<'a>(pub Vec<&'a Stmt>);

impl<'a> StatementVisitor<'a> for Statements<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        self.0.push(stmt);
        walk_stmt(self, stmt);
    }
}

impl<'a> Statements<'a> {
    pub(super) fn of(suite: &'a [Stmt]) -> Self {
        let mut statements = Self::default();
        statements.visit_body(suite);
        statements
    }

    /// Several statements can end before a comment. Its indentation says which is meant.
    fn above(&self, source: &Source, comment: TextRange) -> Option<TextRange> {
        let before = &self.0[..self.0.partition_point(|stmt| stmt.start() < comment.start())];
        let end = before.last().map(|stmt| stmt.end()).filter(|&end| end <= comment.start())?;
        let between = &source.code()[TextRange::new(end, comment.start())];
        let is_bare = |line: &str| {
            line.split('#').next().unwrap_or_default().trim_matches([' ', '\t', ';']).is_empty()
        };
        let depth = |range: TextRange| indent(&source.span(range)).len();
        let ending_here = before.iter().map(|stmt| stmt.range()).filter(|range| range.end() == end);
        // Among statements that are equally near, the outermost comes first.
        let nearest = ending_here.min_by_key(|&range| depth(range).abs_diff(depth(comment)));
        nearest.filter(|_| between.lines().all(is_bare))
    }
}
