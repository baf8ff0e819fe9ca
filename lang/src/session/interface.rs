//! What passes between a session and its front end.

use std::io;

use tsr_engine::{Column, FindingKind, Tolerance};

use crate::{Document, Position};

/// Where a session's output goes.
pub trait Console {
    /// Text from `print`.
    fn print(&mut self, text: &str) -> io::Result<()>;

    /// A result.
    fn show(&mut self, document: &Document) -> io::Result<()>;

    /// An error or a note.
    fn diagnose(&mut self, document: &Document);

    /// A finding or an assumption. Each is given once, so no limit on output may drop it.
    fn warn(&mut self, document: &Document) {
        self.diagnose(document);
    }

    /// How many characters fit on a line.
    fn width(&self) -> usize;
}

/// How a session starts.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The default device of new tensors, with its settings.
    pub device: Column,
    /// The columns that every result is shown on.
    pub devices: Vec<Column>,
    /// Where the random generator starts.
    pub seed: u64,
    /// How far apart values may be and still agree.
    pub tolerance: Tolerance,
    /// The findings that fail a run.
    pub denied: Vec<FindingKind>,
    /// Whether real PyTorch computes the ops that tsr lacks.
    pub fallback: bool,
}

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
    /// As the signal of a closed pipe would end the process.
    pub const CLOSED_PIPE: Self = Self::Exit(crate::eval::CLOSED_PIPE);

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
    /// All of it, with the source.
    pub report: Document,
}
