//! The report of `--format json` on one script or program, and that of `tsr diff`.

use serde_json::json;
use tsr_lang::{Failure, FileDiff, Status, Warning};

use crate::github;

/// It changes only if a reader of the earlier version would misread the report.
const VERSION: u32 = 1;
/// The report of `tsr diff` has a version of its own, under the same rule.
const DIFF_VERSION: u32 = 1;

pub(crate) fn report(
    findings: &[Warning],
    failure: Option<&Failure>,
    status: Status,
    (stdout, stderr): (&str, &str),
) -> String {
    let error = failure.map(|failure| {
        let position = failure.position.as_ref();
        let mut fields = json!({
            "kind": failure.name,
            "message": failure.message,
            "file": position.map(|position| &*position.file),
            "line": position.map(|position| position.line),
            "column": position.map(|position| position.column),
        });
        if let Some(cell) = position.and_then(|position| position.cell) {
            fields["cell"] = cell.into();
        }
        fields
    });
    let report = json!({
        "version": VERSION,
        "exit_code": status.exit_code(),
        "findings": findings,
        "error": error,
        "stdout": stdout,
        "stderr": stderr,
    });
    github::inert_json(format!("{report:#}\n"))
}

pub(crate) fn diff_report(diff: &FileDiff, status: Status) -> String {
    let differences = diff.differences.iter().map(|difference| {
        let elements = difference.elements.as_ref();
        json!({
            "name": difference.name,
            "kind": difference.kind.name(),
            "values": difference.sides,
            "dtypes": difference.dtypes.map(|dtypes| dtypes.map(|dtype| dtype.name())),
            "differing": elements.map(|elements| elements.differing),
            "compared": elements.map(|elements| elements.compared),
            "index": elements.map(|elements| &elements.index),
            "absolute_error": elements.map(|elements| elements.absolute_error),
            "relative_error": elements.and_then(|elements| elements.relative_error),
        })
    });
    let report = json!({
        "version": DIFF_VERSION,
        "exit_code": status.exit_code(),
        "files": diff.files,
        "names": diff.names,
        "prefixes": diff.prefixes,
        "differences": Vec::from_iter(differences),
        "remarks": diff.remarks,
        "skipped": diff.skipped,
    });
    github::inert_json(format!("{report:#}\n"))
}
