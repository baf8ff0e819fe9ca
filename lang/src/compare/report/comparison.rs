//! The table of a comparison.

use tsr_engine::{Aspect, Comparison, Outcome, Run, SideEffectKind};

use super::divergence;
use super::verdict::{agreement, conclusion};
use crate::compare::{ColumnResult, SideBySide};
use crate::show::columns::{Marking, Side, arrange};
use crate::show::{self, count};
use crate::{Document, Line, Role};

/// Longer text in a cell is cut.
const MAX_CHARACTERS: usize = 600;
/// A result with more tensors than this is shown by its repr.
const MAX_TENSORS: usize = 4;
/// How many of the side effects that differ are shown.
const MAX_EFFECTS: usize = 2;

pub(crate) fn comparison(compared: &SideBySide) -> Document {
    let SideBySide { comparison, results, .. } = compared;
    let sides: Vec<Side> =
        results.iter().enumerate().map(|(nth, result)| side(comparison, nth, result)).collect();
    let mut document = arrange(sides);
    let mut others = Vec::new();
    for nth in (0..results.len()).filter(|&nth| !comparison.differences(nth).is_empty()) {
        // In another precision the very first op differs, which explains nothing.
        match comparison.drift(nth).filter(|_| !comparison.runs()[nth].has_raised()) {
            Some((drift, origin)) => document.append(show::drift(&drift, origin)),
            None => others.push(nth),
        }
    }
    document.append(divergence::explain(comparison, others.into_iter()));
    document.append(conclusion(compared, agreement(comparison)));
    document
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
        (1..=MAX_TENSORS).contains(&items.len()) && items.iter().all(|item| item.tensor().is_ok());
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
    // If the result itself differs, that is enough to show.
    let is_shown = |&(nth, other): &(usize, &Run)| {
        comparison.differences(nth).first() == Some(&Aspect::SideEffects)
            && (is_reference || std::ptr::eq(other, run))
    };
    let Some((_, other)) = comparison.runs().iter().enumerate().find(is_shown) else { return };
    let pairs = reference.differing_effects(other, comparison.tolerance());
    for (nth, [ours, theirs]) in pairs.iter().take(MAX_EFFECTS).enumerate() {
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
    for (label, text) in &remarks.facts {
        side.text(label, Role::Plain, text, false);
    }
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((at, _)) => {
            format!("{} … ({} more)", &text[..at], count(text[at..].chars().count(), "character"))
        }
        None => text.to_owned(),
    }
}
