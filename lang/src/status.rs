//! How a piece of code ended, as a front end is told.

use crate::{Document, Position};

/// The exit code of a process that a closed pipe has ended.
pub(crate) const CLOSED_PIPE: u8 = 141;

/// How a piece of code ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It ran to its end.
    Success,
    /// An uncaught exception, or devices that do not agree.
    Failed,
    /// A syntax error, or a file that tsr was told to use and cannot.
    BadInput,
    /// It needs something that tsr lacks, or a result that no rule gives.
    Unsupported,
    /// A device that was required has no hardware here.
    Unavailable,
    /// A bug in tsr.
    Crashed,
    /// The interrupt flag was set while it ran.
    Interrupted,
    /// The code asked to end the process.
    Exit(u8),
}

impl Status {
    /// This is the status of a process that the signal of a closed pipe has ended.
    pub const CLOSED_PIPE: Self = Self::Exit(CLOSED_PIPE);

    /// What a process that ends this way returns to its shell.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::Unsupported => 3,
            Self::Unavailable => 4,
            Self::Crashed => 101,
            Self::Interrupted => 130,
            Self::Exit(code) => code,
        }
    }
}

/// Why some code stopped early, or failed a check.
pub struct Failure {
    /// The kind of ending, which decides the exit code.
    pub status: Status,
    /// The class of the exception, or another name for the cause.
    pub name: String,
    /// What follows the name in the report; it may be empty.
    pub message: String,
    /// The innermost place in the user's own code, if there is one.
    pub position: Option<Position>,
    /// The whole report, with the source.
    pub report: Document,
}
