//! The results of a run: for people, as JSON, as JUnit XML, and as GitHub's annotations.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;
use tsr_lang::Status;

use super::result::{Case, Outcome, Problem, Verdict};
use crate::github;

/// It changes only if a reader of the earlier version would misread the report.
const JSON_VERSION: u32 = 1;
/// A failure shows this many of the last lines that the file printed.
const MAX_PRINTED_LINES: usize = 20;

#[derive(Default)]
pub(super) struct Results {
    pub cases: Vec<(Case, Outcome)>,
    pub blessed: Vec<PathBuf>,
    pub not_run: usize,
    pub interrupted: bool,
    pub time: Duration,
}

impl Results {
    pub(super) fn status(&self) -> Status {
        let gravest = self.cases.iter().map(|(_, outcome)| outcome.verdict).max();
        if self.interrupted { Status::Interrupted } else { gravest.unwrap_or_default().status() }
    }

    fn counts(&self) -> BTreeMap<Verdict, usize> {
        let mut counts = BTreeMap::new();
        for (_, outcome) in &self.cases {
            *counts.entry(outcome.verdict).or_default() += 1;
        }
        counts
    }
}

fn styled(text: &str, verdict: Verdict, color: bool) -> String {
    let hue = if verdict.is_good() { AnsiColor::Green } else { AnsiColor::Red };
    let style = if color { hue.on_default().bold() } else { Style::new() };
    format!("{style}{text}{style:#}")
}

pub(super) fn text(results: &Results, color: bool) -> String {
    let is_news = |(_, outcome): &&(Case, Outcome)| {
        outcome.verdict != Verdict::Passed || !outcome.findings.is_empty()
    };
    let accounts = results.cases.iter().filter(is_news);
    let mut text: String = accounts.map(|(case, outcome)| describe(case, outcome, color)).collect();
    text.extend(results.blessed.iter().map(|file| format!("blessed {}\n", file.display())));

    let count = |(verdict, count): (Verdict, usize)| {
        styled(&format!("{count} {}", verdict.name()), verdict, color)
    };
    let mut counts: Vec<String> = results.counts().into_iter().map(count).collect();
    counts.extend((results.not_run > 0).then(|| format!("{} not run", results.not_run)));
    let mut devices: Vec<String> = Vec::new();
    for device in results.cases.iter().map(|(case, _)| case.device()) {
        devices.extend((!devices.contains(&device)).then_some(device));
    }
    let summary = match (&counts[..], &devices[..]) {
        ([], _) => "this shard has no tests".to_owned(),
        (_, []) => counts.join(", "),
        _ => format!("{} on {}", counts.join(", "), devices.join(", ")),
    };
    text + &summary + "\n"
}

fn describe(case: &Case, outcome: &Outcome, color: bool) -> String {
    let verdict = styled(outcome.verdict.name(), outcome.verdict, color);
    let mut text = format!("{} on {}: {verdict}\n", case.file(), case.device());
    if outcome.verdict != Verdict::FailedAsExpected || !outcome.findings.is_empty() {
        text += &outcome.notes;
    }
    for problem in &outcome.problems {
        text += if color { &problem.coloured_report } else { &problem.report };
    }
    // The output of a statement that fails its expectation is in the report already.
    if outcome.problems.iter().any(|problem| problem.kind != "OutputMismatch")
        && !outcome.printed.is_empty()
    {
        let lines: Vec<&str> = outcome.printed.lines().collect();
        let last = &lines[lines.len().saturating_sub(MAX_PRINTED_LINES)..];
        text += if last.len() < lines.len() { "the end of its output:\n" } else { "it printed:\n" };
        text.extend(last.iter().map(|line| format!("  │ {line}\n")));
    }
    text + "\n"
}

pub(super) fn json(results: &Results) -> String {
    let problem = |problem: &Problem| {
        let mut fields = json!({
            "kind": problem.kind,
            "message": problem.message,
            "file": problem.file,
            "line": problem.place.map(|(line, _)| line),
            "column": problem.place.map(|(_, column)| column),
            "report": problem.report,
        });
        if let Some(cell) = problem.cell {
            fields["cell"] = cell.into();
        }
        fields
    };
    let case = |(case, outcome): &(Case, Outcome)| {
        json!({
            "file": case.file(),
            "device": case.column.to_string(),
            "source": case.source(),
            "outcome": outcome.verdict.name(),
            "seconds": outcome.time.as_secs_f64(),
            "problems": Vec::from_iter(outcome.problems.iter().map(problem)),
            "findings": outcome.findings,
            "stdout": outcome.printed,
            "stderr": outcome.notes,
        })
    };
    let counts = results.counts().into_iter().map(|(verdict, count)| (verdict.name(), count));
    let report = json!({
        "version": JSON_VERSION,
        "exit_code": results.status().exit_code(),
        "counts": BTreeMap::from_iter(counts),
        "not_run": results.not_run,
        "blessed": Vec::from_iter(results.blessed.iter().map(|file| file.to_string_lossy())),
        "results": Vec::from_iter(results.cases.iter().map(case)),
    });
    format!("{report:#}\n")
}

/// The report has one suite for each device.
pub(super) fn junit(results: &Results) -> Report {
    let mut suites: BTreeMap<String, TestSuite> = BTreeMap::new();
    for (case, outcome) in &results.cases {
        let mut status = match outcome.verdict {
            Verdict::Passed => TestCaseStatus::success(),
            Verdict::FailedAsExpected => TestCaseStatus::skipped(),
            Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            _ => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        status.set_message(outcome.verdict.name());
        if let Some(first) = outcome.problems.first() {
            let reports: String = outcome.problems.iter().map(|problem| &*problem.report).collect();
            status.set_type(xml(&first.kind)).set_message(xml(&first.message));
            status.set_description(xml(&reports));
        }
        let mut test = TestCase::new(xml(&case.file()), status);
        test.set_classname(case.column.to_string()).set_time(outcome.time);
        if !outcome.verdict.is_good() || !outcome.findings.is_empty() {
            test.set_system_out(xml(&outcome.printed)).set_system_err(xml(&outcome.notes));
        }
        suites
            .entry(case.device())
            .or_insert_with(|| TestSuite::new(case.device()))
            .add_test_case(test);
    }
    let mut report = Report::new("tsr");
    report.set_time(results.time).add_test_suites(suites.into_values());
    report
}

/// XML has no way to write these two characters. quick-junit removes the others that it forbids.
fn xml(text: &str) -> String {
    text.replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff")
}

pub(super) fn annotations(results: &Results) -> String {
    let mut text = String::new();
    for (case, outcome) in &results.cases {
        for Problem { kind, file, cell, place, report, .. } in &outcome.problems {
            // The line of a cell is no line of the notebook's file.
            let place = place.filter(|_| cell.is_none());
            text += &github::error(file, place, &format!("{kind} on {}", case.device()), report);
        }
    }
    text
}
