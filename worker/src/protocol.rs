//! The messages between tsr and `worker.py`. Each is the header of a frame.

use serde::{Deserialize, Serialize};
use tsr_engine::worker::{EncodedTensor, EncodedValue, Frame, Request, Response};
use tsr_engine::{Error, ErrorKind, Result};

#[derive(Serialize)]
pub(crate) enum Message {
    Threads(usize),
    Hardware(String),
    /// Asks what a dotted name is: an `op`, a `module` of ops, something `other`, or `missing`.
    Kind(String),
    /// The blobs of the frame are the storages.
    Run(Box<Call>),
}

#[derive(Serialize)]
pub(crate) struct Call {
    path: String,
    positional: Vec<EncodedValue>,
    keywords: Vec<(String, EncodedValue)>,
    tensors: Vec<EncodedTensor>,
    device: String,
    dropped: Vec<u64>,
    default_dtype: &'static str,
    grad_enabled: bool,
    autocast: Option<&'static str>,
    deterministic: bool,
    fills: bool,
    /// TF32 is allowed in convolutions, and in matrix products.
    tf32: [bool; 2],
}

impl Message {
    pub(crate) fn into_frame(self) -> Frame {
        Frame::new(&self, Vec::new())
    }
}

pub(crate) fn encode(request: Request) -> Frame {
    let settings = request.settings;
    let call = Call {
        path: request.path,
        positional: request.positional,
        keywords: request.keywords,
        tensors: request.tensors,
        device: request.device.plain().to_string(),
        dropped: request.dropped,
        default_dtype: settings.default_dtype.name(),
        grad_enabled: request.grad_enabled,
        autocast: request.autocast.map(|dtype| dtype.name()),
        deterministic: settings.deterministic,
        fills: settings.fill_uninitialized_memory,
        tf32: [
            settings.tf32.or(settings.tf32_convolution).unwrap_or(true),
            settings.tf32.or(settings.tf32_matmul).unwrap_or(false),
        ],
    };
    Frame::new(&Message::Run(Box::new(call)), request.storages)
}

#[derive(Deserialize)]
pub(crate) enum Reply {
    Started,
    Answer(Result<String, Exception>),
    Ended(CallResult),
    /// The op failed, and has left its device unusable in that process.
    Broken(Exception),
}

impl Reply {
    pub(crate) fn into_answer(self) -> Result<String> {
        match self {
            Self::Answer(answer) => Ok(answer?),
            _ => Err(Error::new(ErrorKind::Worker, "the worker answered another question")),
        }
    }
}

/// The blobs of its frame are the `changed` storages, and then the elements of the `aliases`.
#[derive(Deserialize)]
pub(crate) struct CallResult {
    outcome: Result<EncodedValue, Exception>,
    tensors: Vec<EncodedTensor>,
    changed: Vec<usize>,
    /// The handles of the kept tensors that the op wrote to.
    aliases: Vec<u64>,
}

impl CallResult {
    pub(crate) fn into_response(self, blobs: Vec<Vec<u8>>) -> Response {
        let mut blobs = blobs.into_iter();
        Response {
            outcome: self.outcome.map_err(Error::from),
            tensors: self.tensors,
            storages: self.changed.into_iter().zip(blobs.by_ref()).collect(),
            kept: self.aliases.into_iter().zip(blobs).collect(),
        }
    }
}

/// The class and the message of a Python exception.
#[derive(Deserialize)]
pub(crate) struct Exception(String, String);

impl From<Exception> for Error {
    fn from(Exception(class, message): Exception) -> Self {
        use ErrorKind::{Assertion, Index, LinAlg, NotImplemented, Overflow, Runtime, Type, Value};
        let kinds = [Runtime, NotImplemented, LinAlg, Index, Type, Value, Overflow, Assertion];
        let kind = kinds.into_iter().find(|kind| kind.python_class() == Some(&class));
        Self::new(kind.unwrap_or(ErrorKind::Unsupported), message)
    }
}
