//! The table of a comparison, and the verdict below it.

use tsr_engine::{Aspect, Comparison, Outcome, Run, SideEffectKind, Source, Tolerance};

use super::columns::{Marking, Side, arrange};
use super::tensor::assumption;
use super::{count, listed, parting, uncertainty};
use crate::side_by_side::{ColumnResult, SideBySide};
use crate::{Document, Line, Role, marks};

/// Longer text in a cell is cut.
const MOST_CHARACTERS: usize = 600;
/// A result with more tensors than this is shown by its repr.
const MOST_TENSORS: usize = 4;

/// How many of the side effects that differ are shown.
const MOST_EFFECTS: usize = 2;

pub(crate) fn comparison(compared: &SideBySide) -> Document {
    let SideBySide { comparison, results, .. } = compared;
    let sides: Vec<Side> =
        results.iter().enumerate().map(|(nth, result)| side(comparison, nth, result)).collect();
    let mut document = arrange(sides);
    let differing = (0..results.len()).filter(|&nth| !comparison.differences(nth).is_empty());
    document.append(parting::explain(comparison, differing));
    document.append(conclusion(compared, agreement(comparison)));
    document
}

/// What it is that the columns agree on.
pub(super) fn agreement(comparison: &Comparison) -> &'static str {
    let outcome = &comparison.runs()[0].outcome;
    let tensors = outcome.tensors();
    let marked: usize = tensors.iter().copied().map(marks::count).sum();
    match outcome {
        _ if comparison.runs()[0].steps.is_empty() => {
            "no op ran: each column holds a copy of the session's value"
        }
        _ if marked == 0 && comparison.tolerance() != Tolerance::EXACT => {
            "the columns agree within the tolerance"
        }
        _ if marked == 0 => "the columns agree",
        _ if marked < tensors.iter().map(|tensor| tensor.numel()).sum() => {
            "the columns agree on every initialized element"
        }
        _ => "the columns agree on the layout; no element is initialized",
    }
}

pub(super) fn heading(run: &Run) -> Line {
    let hardware = run.hardware().map(|name| format!(", {name}")).unwrap_or_default();
    Line::new(Role::Heading, run.column.to_string())
        .with(Role::Faint, format!(" ({}{hardware})", run.source().name()))
}

fn side(comparison: &Comparison, nth: usize, result: &ColumnResult) -> Side {
    let run = &comparison.runs()[nth];
    let differences = comparison.differences(nth);
    let mut side = Side { heading: heading(run), entries: Vec::new() };
    if !result.printed.is_empty() {
        side.text(
            "prints",
            Role::Plain,
            cut(result.printed.trim_end()),
            differences.contains(&Aspect::Prints),
        );
    }
    if differences.contains(&Aspect::Outcome) && matches!(run.outcome, Outcome::Value(_)) {
        side.text("raises", Role::Plain, "nothing", true);
    }
    let tensors = run.outcome.tensors();
    let items = result.value.items().unwrap_or_else(|| vec![result.value.clone()]);
    let are_all_tensors =
        (1..=MOST_TENSORS).contains(&items.len()) && items.iter().all(|item| item.tensor().is_ok());
    let shown = if are_all_tensors { &tensors[..] } else { &[] };
    let references =
        comparison.reference().map(|reference| reference.outcome.tensors()).unwrap_or_default();
    let prefix = |nth: usize| {
        if result.value.tensor().is_ok() { String::new() } else { format!("[{nth}] ") }
    };

    for (nth, tensor) in shown.iter().enumerate() {
        side.layout(&prefix(nth), tensor, references.get(nth).copied());
        if nth + 1 == shown.len() {
            decisions(&mut side, &run.remarks);
        }
        side.values(
            &prefix(nth),
            tensor,
            references.get(nth).copied(),
            Marking::of_columns(comparison.tolerance()),
        );
    }
    match &run.outcome {
        Outcome::Raised { class, message } => {
            let message = message
                .strip_prefix(&format!("on {}, ", run.column.device().kind()))
                .unwrap_or(message);
            side.text(
                "raises",
                Role::Plain,
                cut(&format!("{class}: {message}")),
                differences.contains(&Aspect::Outcome),
            );
        }
        Outcome::Unknown(reason) => {
            side.text(
                "unknown",
                Role::Note,
                reason.split_once("it is not known ").map_or(&**reason, |(_, what)| what),
                false,
            );
        }
        _ if shown.is_empty() => {
            decisions(&mut side, &run.remarks);
            side.text(
                "value",
                Role::Plain,
                cut(&result.repr),
                differences.iter().any(is_in_result) && !run.has_no_result(),
            );
        }
        _ => {}
    }
    side_effects(&mut side, comparison, run);
    side
}

fn is_in_result(aspect: &Aspect) -> bool {
    !matches!(aspect, Aspect::SideEffects | Aspect::Prints)
}

pub(super) fn effect_label(kind: SideEffectKind) -> &'static str {
    match kind {
        SideEffectKind::Gradient => "gradient",
        SideEffectKind::Saved => "saved",
        SideEffectKind::Read => "read",
        SideEffectKind::Kept => "kept",
        _ => "written",
    }
}

/// Adds the side effects that differ from the reference's. Those of the reference are the ones
/// that the first such column has.
fn side_effects(side: &mut Side, comparison: &Comparison, run: &Run) {
    let Some(reference) = comparison.reference() else { return };
    let is_reference = std::ptr::eq(reference, run);
    let differing = comparison.runs().iter().enumerate().filter(|&(nth, _)| {
        // Where the result itself differs, it tells the story.
        comparison.differences(nth).first() == Some(&Aspect::SideEffects)
            || run.has_no_result() && comparison.differences(nth).contains(&Aspect::SideEffects)
    });
    let Some(other) =
        differing.map(|(_, other)| other).find(|&other| is_reference || std::ptr::eq(other, run))
    else {
        return;
    };
    let pairs = reference.differing_effects(other, comparison.tolerance());
    for (nth, [ours, theirs]) in pairs.iter().take(MOST_EFFECTS).enumerate() {
        let label = effect_label(ours.kind);
        let prefix =
            if pairs.len() > 1 { format!("{label} {} ", nth + 1) } else { format!("{label} ") };
        let tensor = if is_reference { &ours.tensor } else { &theirs.tensor };
        side.values(
            &prefix,
            tensor,
            Some(&ours.tensor),
            Marking::of_columns(comparison.tolerance()),
        );
    }
}

pub(super) fn decisions(side: &mut Side, remarks: &tsr_engine::Remarks) {
    let accumulations = &remarks.accumulations;
    let describe = |accumulation: &tsr_engine::Accumulation| match accumulations.len() {
        1 => accumulation.dtype.to_string(),
        _ => format!("{}: {}", accumulation.op, accumulation.dtype),
    };
    if !accumulations.is_empty() {
        side.text(
            "accumulates",
            Role::Plain,
            accumulations.iter().map(describe).collect::<Vec<_>>().join("\n"),
            false,
        );
    }
    remarks.facts.iter().for_each(|(label, text)| side.text(label, Role::Plain, text, false));
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((at, _)) => {
            format!("{} … ({} more)", &text[..at], count(text[at..].chars().count(), "character"))
        }
        None => text.to_owned(),
    }
}

/// The verdict, and everything that limits it.
pub(super) fn conclusion(compared: &SideBySide, agreement: &str) -> Document {
    let mut document = Document::default();
    let comparison = &compared.comparison;
    let runs = comparison.runs();
    let agree = comparison.agree();
    let unknown = names(runs, |run| run.source() == Source::Unknown);
    match agree {
        Some(true) if runs.len() > 1 => document.prose(Line::new(Role::Agreement, agreement)),
        None if !unknown.is_empty() => {
            document.labelled(
                Role::Note,
                "no verdict",
                format!("the outcome on {} is unknown", listed(&unknown)),
            );
        }
        None if runs.iter().all(Run::has_raised) => {
            document.labelled(Role::Note, "no verdict", "every column fails, in the same way");
        }
        None if runs.iter().any(Run::is_garbage) => {
            document.labelled(
                Role::Note,
                "no verdict",
                "every element of a result comes from memory that nobody wrote",
            );
        }
        None if runs.iter().any(|run| run.reuses_seed) => {
            let text =
                "the code draws from one seed on two devices, and real ones give other numbers";
            document.labelled(Role::Note, "no verdict", text);
        }
        None if runs.iter().any(|run| run.read_garbage) => {
            document.labelled(
                Role::Note,
                "no verdict",
                "the code reads elements that nobody wrote",
            );
        }
        _ => {}
    }
    let label = if agree.is_none() { "no verdict" } else { "note" };
    document.append(caveats(runs, label));
    document.append(uncertainty::doubts(comparison, label));
    if compared.is_as_written {
        let text = "the code chooses its own devices, so it ran as written, with each column in \
                    the place of any accelerator";
        document.labelled(Role::Note, "note", text);
    }
    let mut assumptions: Vec<_> = Vec::new();
    for (device, citation) in runs.iter().flat_map(|run| run.remarks.assumptions()) {
        let line = assumption(device, citation);
        if !assumptions.contains(&line) {
            assumptions.push(line);
        }
    }
    assumptions.into_iter().for_each(|line| document.prose(line));
    document
}

fn names(runs: &[Run], select: fn(&Run) -> bool) -> Vec<String> {
    runs.iter().filter(|run| select(run)).map(|run| run.column.to_string()).collect()
}

/// Says which columns do not speak for their device.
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
