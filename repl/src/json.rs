//! The report of `--format json` on one script.

use serde_json::json;
use tsr_lang::{Session, Status};

use crate::github;
use crate::streams::Captured;

/// It changes only if a reader of the earlier version would misread the report.
const VERSION: u32 = 1;

pub(crate) fn report(session: &Session, status: Status, captured: &Captured) -> String {
    let error = session.failure().map(|failure| {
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
        "findings": session.findings(),
        "error": error,
        "stdout": captured.out,
        "stderr": captured.err,
    });
    github::inert_json(format!("{report:#}\n"))
}
