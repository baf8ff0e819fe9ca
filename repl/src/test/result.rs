//! One file on one device, and its result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tsr_engine::{Column, Settings};
use tsr_lang::{Observation, Status, Warning};

#[derive(Clone)]
pub(super) struct Case {
    pub path: PathBuf,
    /// The file's text, or why it cannot be read.
    pub text: Result<Arc<str>, String>,
    pub column: Column,
}

impl Case {
    pub(super) fn file(&self) -> String {
        self.path.display().to_string()
    }

    /// `measured`, `native` or `model`.
    pub(super) fn source(&self) -> &'static str {
        self.column.device().source(self.column.settings(Settings::default())).name()
    }

    pub(super) fn device(&self) -> String {
        format!("{} ({})", self.column, self.source())
    }
}

/// The variants are ordered by severity. The most severe decides the exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Verdict {
    #[default]
    Passed,
    FailedAsExpected,
    Unsupported,
    Invalid,
    Failed,
    TimedOut,
    Unavailable,
    Crashed,
}

impl Verdict {
    pub(super) fn of(status: Status) -> Self {
        match status {
            Status::Unsupported => Self::Unsupported,
            Status::BadInput => Self::Invalid,
            Status::Interrupted => Self::TimedOut,
            Status::Unavailable => Self::Unavailable,
            Status::Crashed => Self::Crashed,
            _ => Self::Failed,
        }
    }

    pub(super) fn status(self) -> Status {
        match self {
            Self::Passed | Self::FailedAsExpected => Status::Success,
            Self::Unsupported => Status::Unsupported,
            Self::Invalid => Status::BadInput,
            Self::Failed | Self::TimedOut => Status::Failed,
            Self::Unavailable => Status::Unavailable,
            Self::Crashed => Status::Crashed,
        }
    }

    pub(super) fn is_good(self) -> bool {
        self.status() == Status::Success
    }

    /// JSON has these words too, so they must not change.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::FailedAsExpected => "failed as expected",
            Self::Unsupported => "unsupported",
            Self::Invalid => "invalid",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Unavailable => "unavailable",
            Self::Crashed => "crashed",
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub verdict: Verdict,
    pub problems: Vec<Problem>,
    /// The end of what the file printed.
    pub printed: String,
    /// The file's warnings and notes.
    pub notes: String,
    pub observations: Vec<Observation>,
    pub findings: Vec<Warning>,
    pub time: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Problem {
    pub kind: String,
    pub message: String,
    pub file: String,
    pub cell: Option<u32>,
    /// The line and the column, which in a notebook are those within the cell.
    pub place: Option<(usize, usize)>,
    pub report: String,
    pub coloured_report: String,
}

impl Outcome {
    /// Makes the outcome of a file whose process sent no result.
    pub(super) fn without_run(case: &Case, verdict: Verdict, kind: &str, message: String) -> Self {
        let (file, kind) = (case.file(), kind.to_owned());
        let report = format!("{file}: {kind}: {message}\n");
        let problem = Problem {
            kind,
            message,
            file,
            cell: None,
            place: None,
            coloured_report: report.clone(),
            report,
        };
        Self { verdict, problems: vec![problem], ..Self::default() }
    }
}
