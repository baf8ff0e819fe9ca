//! The worst cell of a sweep, and its matrix.

use tsr_engine::Outcome;

use super::comparison::heading;
use super::verdict::{caveats, reason_for_no_verdict};
use super::{divergence, uncertainty};
use crate::compare::sweep::{ARRANGEMENTS, Cell, Sweep, Verdict};
use crate::show::listed;
use crate::{Document, Line, Role};

/// How many different exceptions are spelt out.
const MAX_ERRORS: usize = 4;

fn dtype_name(cell: &Cell) -> &'static str {
    cell.dtype.map_or("as given", |dtype| dtype.name())
}

fn place(cell: &Cell) -> String {
    format!("{}, {}, {}", cell.column, cell.arrangement, dtype_name(cell))
}

pub(crate) fn sweep(sweep: &Sweep) -> Document {
    let by_dtype: Vec<&[Cell]> = sweep.cells.chunk_by(|a, b| a.dtype == b.dtype).collect();
    let headings = by_dtype.iter().map(|cells| Line::new(Role::Heading, dtype_name(&cells[0])));
    let mut rows = vec![[Line::default(), Line::default()].into_iter().chain(headings).collect()];
    for (nth, first) in by_dtype[0].iter().enumerate() {
        let column =
            if nth % ARRANGEMENTS.len() == 0 { first.column.to_string() } else { String::new() };
        let labels = [
            Line::new(Role::Heading, column),
            Line::new(Role::Faint, first.arrangement.to_string()),
        ];
        rows.push(
            labels
                .into_iter()
                .chain(by_dtype.iter().map(|cells| verdict(cells[nth].verdict)))
                .collect(),
        );
    }
    let mut document = conclusion(sweep);
    document.table(rows);
    for run in &sweep.runs {
        document.prose(heading(run));
    }

    let mut errors: Vec<String> = Vec::new();
    for cell in &sweep.cells {
        let error = match cell.comparison.as_ref().map(|comparison| &comparison.runs()[1].outcome) {
            Some(Outcome::Raised { class, message }) => {
                format!("{class}: {}", message.lines().next().unwrap_or_default())
            }
            Some(Outcome::Unknown(reason)) => reason.clone(),
            _ => continue,
        };
        if !errors.contains(&error) && errors.len() < MAX_ERRORS {
            document.labelled(Role::Note, &place(cell), &error);
            errors.push(error);
        }
    }
    document
}

fn conclusion(sweep: &Sweep) -> Document {
    let mut document = Document::default();
    match sweep.worst() {
        Some((cell, comparison)) => {
            let reference = &comparison.runs()[0].column;
            document.labelled(
                Role::Mismatch,
                &place(cell),
                format!("differs from {reference} on contiguous inputs"),
            );
            document.append(divergence::explain(comparison, [1].into_iter()));
            document.prose(Line::new(
                Role::Faint,
                "%export FILE writes a small script that reproduces this",
            ));
        }
        None if sweep.agree().is_some() => {
            document.prose(Line::new(Role::Agreement, all_clear(sweep)))
        }
        None => document.append(no_verdict(sweep)),
    }
    let overflows = sweep.cells.iter().filter(|cell| cell.verdict == Verdict::Overflow);
    let mut dtypes = Vec::from_iter(overflows.map(|cell| dtype_name(cell).to_owned()));
    dtypes.dedup();
    if !dtypes.is_empty() {
        let text = format!(
            "the code gives NaN or inf in {}, but not in the original dtypes",
            listed(&dtypes)
        );
        document.labelled(Role::Mismatch, "overflow", text);
    }
    document
}

/// It names only the devices that ran.
fn all_clear(sweep: &Sweep) -> String {
    let columns = Vec::from_iter(sweep.runs.iter().map(|run| run.column.to_string()));
    match &columns[..] {
        [only] => format!("apart from rounding, no result on {only} depends on the layout"),
        _ => format!("apart from rounding, {} agree in every layout", listed(&columns)),
    }
}

/// The first cell of each kind that could not be cleared.
fn no_verdict(sweep: &Sweep) -> Document {
    let mut document = Document::default();
    if sweep.runs[0].inputs.0 == 0 {
        document.labelled(Role::Note, "no verdict", "the code has no tensor to vary");
    } else if let Some(reason) = reason_for_no_verdict(&sweep.runs) {
        document.labelled(Role::Note, "no verdict", reason);
    }
    document.append(caveats(&sweep.runs, "no verdict"));
    for verdict in [Verdict::Unknown, Verdict::Open] {
        if let Some(cell) = sweep.cells.iter().find(|cell| cell.verdict == verdict)
            && let Some(comparison) = &cell.comparison
        {
            document.append(uncertainty::estimates(
                comparison,
                &format!("no verdict for {}", place(cell)),
            ));
        }
    }
    document
}

fn verdict(verdict: Verdict) -> Line {
    match verdict {
        Verdict::Differ | Verdict::Raise => {
            Line::new(Role::Mismatch, format!("{} ≠", verdict.name()))
        }
        Verdict::Open | Verdict::Overflow | Verdict::Unknown | Verdict::RaiseAlike => {
            Line::new(Role::Note, verdict.name())
        }
        Verdict::Skipped => Line::new(Role::Faint, verdict.name()),
        Verdict::Agree | Verdict::Close => verdict.name().into(),
    }
}
