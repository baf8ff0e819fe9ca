//! The report on a comparison: its verdict and cause, its table, and then the notes.

use tsr_engine::{Accumulation, Aspect, Comparison, Outcome, Remarks, Run, SideEffectKind};

use super::divergence;
use super::excerpts::{Excerpts, cut};
use super::verdict::{agreement, conclusion};
use crate::compare::{ColumnResult, SideBySide};
use crate::show::columns::arrange;
use crate::show::side::{Marking, Side, marked};
use crate::show::{self, without_device};
use crate::{Document, Line, Role};

/// A result with more tensors than this is shown by its repr.
const MAX_TENSORS: usize = 4;
/// How many of the side effects that differ are shown.
const MAX_EFFECTS: usize = 2;

pub(crate) fn comparison(compared: &SideBySide) -> Document {
    let SideBySide { comparison, results, .. } = compared;
    let mut document = Document::default();
    let mut others = Vec::new();
    for nth in (0..results.len()).filter(|&nth| !comparison.differences(nth).is_empty()) {
        // In another precision the very first op differs, which explains nothing.
        match comparison.drift(nth).filter(|_| !comparison.runs()[nth].has_raised()) {
            Some((drift, origin)) => document.append(show::drift(&drift, origin)),
            None => others.push(nth),
        }
    }
    document.append(divergence::explain(comparison, others.into_iter()));
    let (verdict, notes) = conclusion(compared, agreement(comparison));
    document.append(verdict);
    let texts = Texts {
        printed: excerpts(compared, |result| result.printed.trim_end()),
        reprs: excerpts(compared, |result| &result.repr),
    };
    let sides = results.iter().enumerate().map(|(nth, it)| side(comparison, nth, it, &texts));
    document.append(arrange(sides.collect()));
    document.append(notes);
    document
}

struct Texts {
    printed: Excerpts,
    reprs: Excerpts,
}

fn excerpts(compared: &SideBySide, text: fn(&ColumnResult) -> &str) -> Excerpts {
    let columns = compared.comparison.runs().iter().zip(&compared.results);
    let texts = columns.map(|(run, result)| without_device(text(result), run.column.device()));
    Excerpts::new(texts.collect())
}

pub(super) fn heading(run: &Run) -> Line {
    let hardware = run.hardware().map(|name| format!(", {name}")).unwrap_or_default();
    Line::new(Role::Heading, run.column.to_string())
        .with(Role::Faint, format!(" ({}{hardware})", run.source().name()))
}

fn side(comparison: &Comparison, nth: usize, result: &ColumnResult, texts: &Texts) -> Side {
    let run = &comparison.runs()[nth];
    let differences = comparison.differences(nth);
    let reference = comparison.reference();
    let reference_at =
        reference.and_then(|it| comparison.runs().iter().position(|run| std::ptr::eq(run, it)));
    let their_remarks = reference.map(|reference| &reference.remarks);
    let mut side = Side::new(heading(run));
    if !result.printed.is_empty() {
        let against = reference_at.filter(|_| !differences.is_empty());
        side.line("prints", texts.printed.line(nth, against));
    } else if differences.contains(&Aspect::Prints) {
        side.text("prints", Role::Plain, "nothing", true);
    }
    if differences.contains(&Aspect::Outcome) && matches!(run.outcome, Outcome::Value(_)) {
        side.text("raises", Role::Plain, "nothing", true);
    }
    let tensors = run.outcome.tensors();
    let items = result.value.items().unwrap_or_else(|| vec![result.value.clone()]);
    let are_all_tensors =
        (1..=MAX_TENSORS).contains(&items.len()) && items.iter().all(|item| item.tensor().is_ok());
    let shown = if are_all_tensors { &tensors[..] } else { &[] };
    let references = reference.map(|reference| reference.outcome.tensors()).unwrap_or_default();
    let prefix = |nth: usize| {
        if result.value.tensor().is_ok() { String::new() } else { format!("[{nth}] ") }
    };

    for (nth, tensor) in shown.iter().enumerate() {
        side.layout(&prefix(nth), tensor, references.get(nth).copied());
        if nth + 1 == shown.len() {
            decisions(&mut side, &run.remarks, their_remarks);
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
            decisions(&mut side, &run.remarks, their_remarks);
            let differs = differences.iter().any(is_in_result) && !run.has_no_result();
            let value = texts.reprs.line(nth, reference_at.filter(|_| differs));
            // Values may differ in digits that their reprs leave out.
            let is_marked = value.spans.iter().any(|span| span.role == Role::Mismatch);
            side.line("value", value.then(marked(Role::Plain, "", differs && !is_marked)));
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

/// An accumulator is marked if the reference is known to use another for the same op.
pub(super) fn decisions(side: &mut Side, remarks: &Remarks, reference: Option<&Remarks>) {
    let accumulations = &remarks.accumulations;
    let describe = |Accumulation { op, data, dtype, .. }: &Accumulation| {
        let theirs = reference.into_iter().flat_map(|reference| &reference.accumulations);
        let mut theirs = theirs.filter(|it| it.op == *op && it.data == *data).peekable();
        let differs = theirs.peek().is_some() && theirs.all(|it| it.dtype != *dtype);
        let text =
            if accumulations.len() == 1 { dtype.to_string() } else { format!("{op}: {dtype}") };
        marked(Role::Plain, text, differs)
    };
    let lines = accumulations.iter().map(describe);
    if let Some(lines) = lines.reduce(|all, next| all.with(Role::Plain, "\n").then(next)) {
        side.line("accumulates", lines);
    }
    for (label, text) in &remarks.facts {
        side.text(label, Role::Plain, text, false);
    }
}
