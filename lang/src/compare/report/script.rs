//! A whole script that ran side by side: what it printed, and the verdict.

use tsr_engine::{Outcome, Run};

use super::comparison::heading;
use super::divergence;
use super::verdict::conclusion;
use crate::compare::{ColumnResult, SideBySide};
use crate::show::{count, listed, without_device};
use crate::{Document, Line, Role, Status};

/// The report on a whole script.
pub(crate) fn script_verdict(compared: &SideBySide) -> (Document, Status) {
    let comparison = &compared.comparison;
    let runs = comparison.runs();
    // A script that fails in every column may still have differed before that.
    let parts = |&nth: &usize| {
        !comparison.differences(nth).is_empty() || comparison.divergence(nth).is_some()
    };
    let differing: Vec<usize> = (0..runs.len()).filter(parts).collect();
    let mut document = divergence::explain(comparison, differing.iter().copied());
    for run in runs {
        if let Outcome::Unknown(reason) = &run.outcome {
            document.labelled(Role::Note, "unknown", reason);
        }
    }

    let raised = runs.iter().any(Run::has_raised);
    let headings: Vec<String> = runs.iter().map(|run| heading(run).render(false)).collect();
    let agreed = format!("{} agree on {}", listed(&headings), count(runs[0].steps.len(), "op"));
    let (verdict, notes) = conclusion(compared, &agreed);
    let table = differing.first().and_then(|&nth| divergence::table(comparison, nth));
    document.append(verdict);
    document.append(table.unwrap_or_default());
    document.append(notes);
    let status = match comparison.agree() {
        _ if raised => Status::Failed,
        Some(true) => Status::Success,
        None if runs.iter().all(|run| run.used_device && run.strayed.is_none()) => {
            Status::Unsupported
        }
        _ => Status::Failed,
    };
    (document, status)
}

/// What a script printed: once as far as the columns agree, and then for each of them.
pub(crate) fn script_output(compared: &SideBySide) -> Document {
    let SideBySide { comparison, results, is_as_written } = compared;
    let unplaced = |(run, result): (&Run, &ColumnResult)| {
        if *is_as_written {
            result.printed.clone()
        } else {
            without_device(&result.printed, run.column.device())
        }
    };
    let texts: Vec<String> = comparison.runs().iter().zip(results).map(unplaced).collect();
    let outputs: Vec<Vec<&str>> = texts.iter().map(|text| text.lines().collect()).collect();
    let is_common = |&at: &usize| outputs.iter().all(|lines| lines.get(at) == outputs[0].get(at));
    let common = (0..outputs[0].len()).take_while(is_common).count();
    let mut document = Document::default();
    for &line in &outputs[0][..common] {
        document.verbatim(line);
    }
    if outputs.iter().any(|lines| lines.len() > common) {
        for (run, lines) in comparison.runs().iter().zip(&outputs) {
            document.verbatim(Line::new(Role::Faint, "── ").then(heading(run)));
            for &line in &lines[common..] {
                document.verbatim(line);
            }
        }
    }
    if !document.is_empty() {
        document.blank();
    }
    document
}
