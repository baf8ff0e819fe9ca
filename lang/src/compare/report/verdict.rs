//! The verdict of a comparison, and everything that limits it.

use tsr_engine::{Comparison, ResultSource, Run, Tolerance};

use super::uncertainty;
use crate::compare::SideBySide;
use crate::show::{assumption, count, listed};
use crate::{Document, Line, Role, marks};

/// Says what the columns agree on.
pub(super) fn agreement(comparison: &Comparison) -> &'static str {
    let first = &comparison.runs()[0];
    let tensors = first.outcome.tensors();
    let marked: usize = tensors.iter().copied().map(marks::count).sum();
    if first.steps.is_empty() {
        "no op ran: each column holds a copy of the session's value"
    } else if marked == 0 && comparison.tolerance() != Tolerance::EXACT {
        "the columns agree within the tolerance"
    } else if marked == 0 {
        "the columns agree"
    } else if marked < tensors.iter().map(|tensor| tensor.numel()).sum() {
        "the columns agree on every initialized element"
    } else {
        "the columns agree on the layout; no element is initialized"
    }
}

/// The verdict, which is `agreement` if the columns agree, and the notes that follow the table.
pub(super) fn conclusion(compared: &SideBySide, agreement: &str) -> (Document, Document) {
    let mut document = Document::default();
    let comparison = &compared.comparison;
    let runs = comparison.runs();
    let agree = comparison.agree();
    match agree {
        Some(true) if runs.len() > 1 => document.prose(Line::new(Role::Agreement, agreement)),
        None if let Some(reason) = reason_for_no_verdict(runs) => {
            document.labelled(Role::Note, "no verdict", reason)
        }
        None if (0..runs.len()).any(|nth| comparison.has_made_other_choice(nth)) => {
            let reason = "the columns part at a choice that PyTorch leaves open";
            document.labelled(Role::Note, "no verdict", reason)
        }
        _ => {}
    }
    let label = if agree.is_none() { "no verdict" } else { "note" };
    let mut notes = Document::default();
    let limits = if agree.is_none() { &mut document } else { &mut notes };
    limits.append(caveats(runs, label));
    limits.append(uncertainty::estimates(comparison, label));
    if compared.is_as_written {
        let text = "the code chooses its own devices, so it ran unchanged, and each column took \
                    the place of the accelerator";
        notes.labelled(Role::Note, "note", text);
    }
    let mut assumptions: Vec<_> = Vec::new();
    for (device, citation) in runs.iter().flat_map(|run| run.remarks.assumptions()) {
        let line = assumption(device, citation);
        if !assumptions.contains(&line) {
            assumptions.push(line);
        }
    }
    for line in assumptions {
        notes.prose(line);
    }
    (document, notes)
}

/// Says why equal outcomes prove nothing, if the reason is in the outcomes themselves.
pub(super) fn reason_for_no_verdict(runs: &[Run]) -> Option<String> {
    let unknown = names(runs, |run| run.source() == ResultSource::Unknown);
    let reason = if !unknown.is_empty() {
        &format!("the outcome on {} is unknown", listed(&unknown))
    } else if runs.iter().all(Run::has_raised) {
        "every column fails in the same way"
    } else if runs.iter().any(Run::is_garbage) {
        "every element of a result comes from uninitialized memory"
    } else if runs.iter().any(|run| run.read_garbage) {
        "the code reads uninitialized elements"
    } else if runs.iter().any(|run| run.reuses_seed) {
        "the code uses the same seed on two devices, but real devices give different random numbers"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

fn names(runs: &[Run], select: fn(&Run) -> bool) -> Vec<String> {
    runs.iter().filter(|run| select(run)).map(|run| run.column.to_string()).collect()
}

/// Says which columns did not really run on their device.
pub(super) fn caveats(runs: &[Run], label: &str) -> Document {
    let mut document = Document::default();
    let idle = names(runs, |run| !run.used_device);
    if !idle.is_empty() {
        document.labelled(Role::Note, label, format!("nothing ran on {}", listed(&idle)));
    }
    for run in runs.iter().filter(|run| run.used_device) {
        if let Some((op, device)) = run.strayed {
            document.labelled(
                Role::Note,
                label,
                format!("in the column {}, the code ran {op} on {device}", run.column),
            );
        }
    }
    for run in runs {
        if let Some(fallback) = run.fallback() {
            let text = format!("in the column {}, {fallback}", run.column);
            document.labelled(Role::Note, label, text);
        }
    }
    if let Some(recorded) = runs.iter().filter(|run| run.truncated).map(|run| run.steps.len()).min()
    {
        document.labelled(
            Role::Note,
            label,
            format!("to save memory, only the first {} were compared", count(recorded, "op")),
        );
    }
    document
}
