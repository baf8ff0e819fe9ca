//! What tsr and `tsr-evcxr` say to each other, one line of JSON at a time. Both compile this file.
//!
//! A helper serves one cell. It says [`Hello`], and answers each [`Request`] with any number of
//! printed lines and then one other [`Event`]. It leaves when its input is closed.
//!
//! Elements travel through files in the helper's folder, in the host's byte order:
//!
//! | file | holds |
//! | --- | --- |
//! | `argument-N` | the whole storage of the Nth argument |
//! | `argument-N.marks` | for each element 0 if sound, 1 if filled, 2 if garbage; or nothing |
//! | `result-N` | the storage of a result |
//! | `result-N.written` | for each element 1 if it was written, else 0 |

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) const VERSION: u32 = 1;

/// It keeps these fields in every version, so that a mismatch can be detected.
#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub version: u32,
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// The first request, and only that.
    Compile { code: String },
    /// `function` counts the signatures of [`Event::Compiled`].
    Call { function: usize, arguments: Vec<Argument> },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Argument {
    Bool(bool),
    Int(i128),
    /// A float is sent as its bits, since JSON has no NaN.
    Float(u64),
    Tensor {
        dtype: String,
        shape: Vec<usize>,
        strides: Vec<usize>,
        offset: usize,
    },
    /// No parameter takes it, and the refusal will say what it does take.
    Other,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Stdout(String),
    Stderr(String),
    Compiled(Vec<Signature>),
    Rejected(Vec<Diagnostic>),
    /// `tainted_by` is the most severely marked element that the function may have read.
    Returned {
        value: Returned,
        tainted_by: Option<Element>,
    },
    Refused {
        argument: usize,
        expected: String,
    },
    Panicked {
        message: String,
        at: Option<Position>,
    },
    /// The process that ran the function is gone, and the helper has left too.
    Crashed(String),
    NoToolchain(String),
    /// The helper could not do its own part.
    Failed(String),
}

/// A `pub fn` of the cell.
#[derive(Serialize, Deserialize)]
pub(crate) struct Signature {
    pub name: String,
    pub parameters: Vec<String>,
    /// The bytes of the cell from `fn` to the return type.
    pub span: Range<usize>,
}

/// An error of the compiler's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Diagnostic {
    pub message: String,
    /// The span counts bytes of the cell.
    pub span: Option<Range<usize>>,
    pub notes: Vec<Note>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    /// `note` or `help`
    pub level: String,
    pub text: String,
    /// The bytes that it is about, if not those of the error.
    pub span: Option<Range<usize>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Returned {
    Nothing,
    Tensor(Output),
    Tuple(Vec<Returned>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Output {
    /// The N of its files.
    pub number: usize,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    pub allocated_at: Option<Position>,
}

/// An element in the storage of an argument.
#[derive(Serialize, Deserialize)]
pub(crate) struct Element {
    pub argument: usize,
    pub position: usize,
}

/// A place in the cell as Rust reports it: from 1, with columns as wide as they are displayed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
}
