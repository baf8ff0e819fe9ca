//! The messages between a watched process and its judge. Each is the header of a frame, whose
//! blobs are the elements of tensors.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tsr_engine::watch::{Allocation, Exit, SeenCall, SeenTensor, Standing, StorageId, WrongResult};
use tsr_lang::Warning;

use crate::Allowance;
use crate::site::Site;

/// What all the processes of one run share. They pass it on in the variable `TSR_WATCH`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Run {
    /// The `tsr` that judges.
    pub binary: PathBuf,
    /// See [`Journal`](crate::journal::Journal).
    pub journal: PathBuf,
    #[serde(flatten)]
    pub checks: Checks,
    /// Whether findings are coloured, unless that is left to where they go.
    pub color: Option<bool>,
    /// Whether `tsr python` waits, to report from the journal itself.
    pub is_awaited: bool,
}

/// What a run looks for, and what it makes of that.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// The names of the kinds that fail the run.
    pub denied: Vec<String>,
    /// Where findings are not wanted.
    pub allowed: Vec<Allowance>,
    /// Whether ops are run again, to find faulty kernels.
    pub audit: bool,
    /// The columns whose models each op is held to.
    pub devices: Vec<String>,
    /// The file that gets a sketch of each result.
    pub record: Option<PathBuf>,
    /// The folder that gets two scripts for each finding.
    pub export: Option<PathBuf>,
    /// Whether each finding opens the prompt.
    pub interactive: bool,
}

#[derive(Deserialize)]
pub(crate) struct Request {
    /// Only the last has an answer.
    pub messages: Vec<Message>,
    /// Whether the program may ask for marks.
    pub keeps_marks: bool,
    pub width: usize,
    pub color: bool,
}

#[derive(Deserialize)]
pub(crate) enum Message {
    Join(Run),
    Allocate(Allocation, Site),
    Release(StorageId),
    Overwrite(SeenTensor),
    Dismiss(SeenTensor),
    /// Asks for each view whether an op may read it without being judged.
    AreSound(Vec<SeenTensor>),
    Judge(Box<SeenCall>, Site, Calls),
    Leave(SeenTensor, Exit, Site),
    /// Asks for the engine's own results, as blobs.
    Compute(Box<SeenCall>),
    /// With the call, if a specimen is wanted.
    Report(WrongResult, Site, Option<Box<SeenCall>>),
    /// Asks for the call behind a finding, shrunk, as a test and as a report.
    Export(Handle, Option<Audited>),
    /// Asks for a script that binds the operands of that call, which are saved in the file.
    HandOff(Handle, PathBuf),
    /// Holds a call to the models of the run's devices. The answer says if they know it.
    Port(Box<SeenCall>, Site),
    /// Asks for the origin of the error in the steps that gave the results.
    Drift(Vec<Compared>, Vec<usize>),
    Settle,
    Look(Question, Vec<SeenTensor>, Calls),
    Trace(Calls, Option<String>),
    /// Adds to the journal. If the flag is set, the run ends, and the answer sums it up.
    Close(Tally, bool),
}

/// A finding that has been told.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handle {
    pub anchor: usize,
    pub kind: String,
    /// The column that its story names first, if it is about devices.
    pub column: Option<String>,
}

/// What only the audit knows of a wrong result.
#[derive(Deserialize)]
pub(crate) struct Audited {
    /// The line that holds `result` to its value in float64, unless contiguous copies show the fault.
    pub check: Option<String>,
    /// The source of a kernel that is written in Python.
    pub preamble: String,
}

/// Earlier calls, without their elements.
pub(crate) type Calls = Vec<(SeenCall, Site)>;

/// An op of a column, its site, its error and its operands. A negative error is an infinite one.
pub(crate) type Compared = (String, Site, Option<f64>, Vec<usize>);

/// It is about the last tensor, or the last two. Any before those only bring elements.
#[derive(Deserialize)]
pub(crate) enum Question {
    Uninitialized,
    MemoryFormat,
    /// With the name of the device.
    Values(String),
    Layout(String),
    Why,
    Diff([String; 2], Tolerance),
    AssertSame(Tolerance),
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

/// What a process has watched.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub ops: usize,
    pub unseen: BTreeMap<Unseen, usize>,
    /// The ops of which the models know too little.
    pub unported: BTreeSet<String>,
}

/// Something that ran, and was not checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Unseen {
    Compiled,
    Captured,
    HigherOrder,
    Subclass,
    Layout,
    Foreign,
    Thread,
    Unaudited,
    Unported,
    Fault,
}

#[derive(Default, Serialize)]
pub(crate) struct Reply {
    pub answer: Option<Answer>,
    /// A message could not be served.
    pub error: Option<String>,
    pub standings: Vec<(StorageId, Standing)>,
    pub findings: Vec<Told>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Answer {
    Flags(Vec<bool>),
    /// The bytes are the frame's blobs.
    Blobs,
    Texts([String; 2]),
    Origin {
        origin: Option<usize>,
        shown: Shown,
    },
    Name(&'static str),
    Shown(Shown),
    Verdict {
        holds: bool,
        message: String,
    },
}

/// A document, in both of its forms.
#[derive(Serialize)]
pub(crate) struct Shown {
    pub text: String,
    pub html: String,
}

#[derive(Serialize)]
pub(crate) struct Told {
    pub finding: Warning,
    pub text: String,
    pub handle: Handle,
    /// False if another process of the run has reported it.
    pub is_news: bool,
}
