//! Tells the user what the engine has found, at the end of each statement.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use tsr_engine::{Finding, FindingKind};

use super::Interpreter;
use crate::error::Result;
use crate::syntax::Span;
use crate::value::{Dict, Object, Value, shared};
use crate::{Failure, Position, Status, show};

#[derive(Default)]
pub(crate) struct Findings {
    pub denied: Vec<FindingKind>,
    pub reported: Vec<Warning>,
    /// The notes that have been given on ops which real PyTorch computed.
    pub fallbacks: HashSet<String>,
    /// The findings that were denied, and have not yet failed a run.
    pub violations: Vec<Failure>,
}

/// A finding that the user was told of. JSON has these names, so they must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Warning {
    kind: String,
    message: String,
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cell: Option<u32>,
    line: usize,
    column: usize,
    story: indexmap::IndexMap<String, String>,
    remedy: Option<String>,
    denied: bool,
}

impl Warning {
    /// `denied` says whether it fails the run.
    pub fn new(finding: &Finding, position: &Position, denied: bool) -> Self {
        let story = finding.story.iter().map(|(label, text)| ((*label).to_owned(), text.clone()));
        Self {
            kind: finding.kind.to_string(),
            message: finding.message.clone(),
            file: position.file.to_string(),
            cell: position.cell,
            line: position.line,
            column: position.column,
            story: story.collect(),
            remedy: finding.remedy.clone(),
            denied,
        }
    }

    /// Whether it fails the run.
    pub fn is_denied(&self) -> bool {
        self.denied
    }
}

/// Whether a line ends in `# tsr: allow KIND`.
pub fn allows(line: &str, kind: FindingKind) -> bool {
    let comments = line.split('#').skip(1);
    let mut allowed = comments.filter_map(|comment| {
        comment.trim_start().strip_prefix("tsr:")?.trim_start().strip_prefix("allow ")
    });
    allowed.any(|kinds| kinds.split([',', ' ']).any(|name| name == kind.name() || name == "all"))
}

impl Interpreter {
    pub(crate) fn report_findings(&mut self) {
        for finding in self.engine.findings_mut().take() {
            let is_wanted = |span: &Span| !span.lines().any(|line| allows(line, finding.kind));
            if let Some(span) = finding.anchor.clone().and_then(Span::of_anchor).filter(is_wanted) {
                self.report(&finding, &span);
            }
        }
    }

    /// Also reports the bad elements that nothing has used so far.
    pub(crate) fn settle_findings(&mut self) {
        self.engine.findings_mut().settle();
        self.report_findings();
    }

    /// What cannot wait for the end of the statement. A filter may turn a warning into an error.
    pub(crate) fn after_op(&mut self) -> Result<()> {
        self.note_fallback();
        for warning in self.engine.findings_mut().take_warnings() {
            let function = if warning.has_finding { "_warn_unseen" } else { "warn" };
            let message = [warning.message.as_str().into()];
            self.call_library(self.builtins.warnings, function, message)?;
        }
        Ok(())
    }

    fn report(&mut self, finding: &Finding, span: &Span) {
        let position = span.position();
        let report = show::finding(finding, (&position, Some(span.excerpt())), self.output.width());
        let denied = self.findings.denied.contains(&finding.kind);
        self.findings.reported.push(Warning::new(finding, &position, denied));
        if denied {
            self.findings.violations.push(Failure {
                status: Status::Failed,
                name: finding.kind.to_string(),
                message: finding.message.clone(),
                position: Some(position),
                report,
            });
        } else {
            self.output.warn(&report);
        }
    }
}

impl Object for Warning {
    fn class(&self) -> &'static str {
        "tsr.Finding"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        let Self { file, cell, line, column, kind, message, .. } = self.clone();
        Ok(format!(
            "<{}: warning[{kind}]: {message}>",
            Position { file: file.into(), cell, line, column }
        ))
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let story =
            self.story.iter().map(|(label, text)| (label.as_str().into(), text.as_str().into()));
        let story = Dict::from_entries(story).unwrap_or_default();
        let fields = [
            ("kind", self.kind.as_str().into()),
            ("message", self.message.as_str().into()),
            ("file", self.file.as_str().into()),
            ("line", self.line.into()),
            ("column", self.column.into()),
            ("story", Value::Dict(shared(story))),
            ("remedy", self.remedy.as_deref().into()),
        ];
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
