//! `%acc`: the accumulate types that PyTorch declares, beside those that its ops use.

use tsr_engine::{
    AccumulateTable, Column, Context, DType, Device, Entry, Outcome, Remarks, Run, Settings,
    Tolerance, Value, args, op,
};

use super::comparison::heading;
use super::verdict::caveats;
use crate::error::Result;
use crate::{Document, Line, Role};

const ROWS: [DType; 9] = [
    DType::Bool,
    DType::Int32,
    DType::Int64,
    DType::Float16,
    DType::BFloat16,
    DType::Float32,
    DType::Float64,
    DType::Complex64,
    DType::Complex128,
];

/// The second argument of an op that is probed.
#[derive(Clone, Copy)]
enum Second {
    One,
    Input,
}

const PROBES: [(Entry, Second); 11] = [
    (op!(sum), Second::One),
    (op!(mean), Second::One),
    (op!(prod), Second::One),
    (op!(cumsum), Second::One),
    (op!(var), Second::One),
    (op!(norm), Second::One),
    (op!(softmax), Second::One),
    (op!(matmul), Second::Input),
    (op!(conv2d), Second::Input),
    (op!(conv_transpose2d), Second::Input),
    (op!(avg_pool2d), Second::One),
];

fn faint(text: impl Into<String>) -> Line {
    Line::new(Role::Faint, text)
}

fn row(label: &str, cells: impl Iterator<Item = Line>) -> Vec<Line> {
    [faint(label)].into_iter().chain(cells).collect()
}

/// The declared table, or for one dtype also what each op uses.
pub(crate) fn accumulate_tables(dtype: Option<DType>, settings: Settings) -> Result<Document> {
    let dtypes = dtype.as_ref().map_or(&ROWS[..], std::slice::from_ref);
    let tables = AccumulateTable::ALL;
    let headings = tables.iter().map(|table| Line::new(Role::Heading, table.device()));
    let mut rows = vec![row("declared", headings)];
    for &dtype in dtypes {
        rows.push(row(dtype.name(), tables.iter().map(|&table| declared(Some(table), dtype))));
    }
    let mut document = Document::default();
    document.table(rows);
    if dtypes.iter().any(|&dtype| tables.iter().any(|table| narrows(table.get(dtype), dtype))) {
        document.labelled(
            Role::Note,
            "↓ narrower than the data",
            "mps has no float64, and its table gives float32 and complex64 without a warning",
        );
    }
    document.blank();
    let dtype = dtype.unwrap_or(DType::Float32);
    document.append(used_by_ops(dtype, settings)?);
    Ok(document)
}

fn narrows(accumulator: Option<DType>, dtype: DType) -> bool {
    accumulator.is_some_and(|accumulator| accumulator.size() < dtype.size())
}

fn declared(table: Option<AccumulateTable>, dtype: DType) -> Line {
    match table.and_then(|table| table.get(dtype)) {
        None => faint("none"),
        Some(accumulator) if narrows(Some(accumulator), dtype) => {
            Line::new(Role::Note, format!("{accumulator} ↓"))
        }
        Some(accumulator) => accumulator.name().into(),
    }
}

/// Runs each op on each device, so that the table cannot drift from what the kernels do.
fn used_by_ops(dtype: DType, settings: Settings) -> Result<Document> {
    let mut probe = Context::new();
    *probe.settings_mut() = settings;
    // A GPU follows the same plans, and need not be woken for this.
    probe.settings_mut().model = true;
    let columns: Vec<Column> = Device::all().map(Column::from).collect();
    let headings = columns.iter().map(|column| Line::new(Role::Heading, column.to_string()));
    let mut rows = vec![row(&format!("used for {dtype}"), headings)];
    for (op, second) in PROBES {
        let comparison = probe.compare(&columns, Tolerance::EXACT, |cx| {
            let x = cx.invoke(op!(ones), args![2, 2, 2, 2; dtype = dtype])?;
            let second = match second {
                Second::One => Value::from(1),
                Second::Input => x.clone(),
            };
            cx.invoke(op, args![x, second])
        });
        // An op that tsr lacks for this dtype has no row.
        rows.extend(
            comparison
                .ok()
                .map(|comparison| row(&op.to_string(), comparison.runs().iter().map(used))),
        );
    }
    let mut document = Document::default();
    document.table(rows);
    document.prose(faint(
        "All devices except cpu are models here. * marks an assumption without \
                      evidence.",
    ));
    Ok(document)
}

fn used(run: &Run) -> Line {
    match (&run.outcome, run.remarks.accumulations.last()) {
        (Outcome::Raised { .. }, _) => faint("raises"),
        (Outcome::Value(_), Some(accumulation)) if accumulation.is_assumed() => {
            Line::from(accumulation.dtype.name()).with(Role::Note, "*")
        }
        (Outcome::Value(_), Some(accumulation)) => accumulation.dtype.name().into(),
        _ => faint("unknown"),
    }
}

/// Lists the declared and the actual accumulator of each op, on each device.
pub(crate) fn accumulations(runs: &[Run]) -> Document {
    let mut document = Document::default();
    let mut rows = vec![["", "op", "data", "declared", "used"].map(faint).to_vec()];
    for run in runs {
        let Remarks { accumulations, .. } = &run.remarks;
        if accumulations.is_empty() && !matches!(run.outcome, Outcome::Value(_)) {
            rows.push(vec![heading(run), used(run)]);
        }
        for (nth, accumulation) in accumulations.iter().enumerate() {
            let assumed = if accumulation.is_assumed() { " (assumed)" } else { "" };
            rows.push(vec![
                if nth == 0 { heading(run) } else { Line::default() },
                accumulation.op.into(),
                accumulation.data.name().into(),
                declared(AccumulateTable::of(run.column.device().kind()), accumulation.data),
                Line::from(accumulation.dtype.name()).with(Role::Note, assumed),
            ]);
        }
    }
    if runs
        .iter()
        .all(|run| run.remarks.accumulations.is_empty() && matches!(run.outcome, Outcome::Value(_)))
    {
        document.prose("no op in this expression has an accumulator");
    } else {
        document.table(rows);
        document.append(caveats(runs, "note"));
    }
    document
}
