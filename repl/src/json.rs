//! The report of `--format json` on one script or program.

use serde_json::json;
use tsr_lang::{Failure, Status, Warning};

use crate::github;

/// It changes only if a reader of the earlier version would misread the report.
const VERSION: u32 = 1;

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
