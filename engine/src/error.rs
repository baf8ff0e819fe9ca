use std::sync::atomic::{AtomicBool, Ordering};

/// A result whose error is by default the engine's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of exception that PyTorch raises, or the reason why tsr has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// `RuntimeError`
    Runtime,
    /// `NotImplementedError`: PyTorch itself lacks this.
    NotImplemented,
    /// `torch.linalg.LinAlgError`, which is a `RuntimeError`.
    LinAlg,
    /// `IndexError`
    Index,
    /// `TypeError`
    Type,
    /// `ValueError`
    Value,
    /// `OverflowError`
    Overflow,
    /// `AssertionError`
    Assertion,
    /// PyTorch can do this and tsr cannot.
    Unsupported,
    /// Nobody has recorded what this device does here.
    Unknown,
    /// The flag of [`Context::with_interrupt`](crate::Context::with_interrupt) was set.
    Interrupted,
    /// The process of real PyTorch died, hung or was ended in the middle of an op.
    Worker,
    /// A device of real PyTorch cannot be had here.
    Unavailable,
}

impl ErrorKind {
    /// The name of the Python exception, if the error is PyTorch's own.
    pub fn python_class(self) -> Option<&'static str> {
        match self {
            Self::Runtime => Some("RuntimeError"),
            Self::NotImplemented => Some("NotImplementedError"),
            Self::LinAlg => Some("_LinAlgError"),
            Self::Index => Some("IndexError"),
            Self::Type => Some("TypeError"),
            Self::Value => Some("ValueError"),
            Self::Assertion => Some("AssertionError"),
            Self::Overflow => Some("OverflowError"),
            Self::Worker => Some("ChildProcessError"),
            Self::Unsupported | Self::Unknown | Self::Interrupted | Self::Unavailable => None,
        }
    }
}

/// Why a call gave no result. It displays as its message alone.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    operands: Vec<(String, String)>,
    story: Vec<(&'static str, String)>,
    is_past_limit: bool,
}

impl Error {
    /// One without a hint, operands or a story.
    #[cold]
    #[inline(never)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (message, operands, story) = (message.into(), Vec::new(), Vec::new());
        Self(Box::new(Details { kind, message, hint: None, operands, story, is_past_limit: false }))
    }

    /// For what is too large. Real PyTorch would fare no better, so it is not asked.
    #[cold]
    pub(crate) fn past_limit(what: String) -> Self {
        let mut error = Self::new(ErrorKind::Unsupported, what);
        error.0.is_past_limit = true;
        error
    }

    pub(crate) fn is_past_limit(&self) -> bool {
        self.0.is_past_limit
    }

    /// Which exception it stands for, or why tsr has no answer.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// A remedy, where there is a sure one.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The tensors that the failing op was given: each parameter's name, and a summary.
    pub fn operands(&self) -> &[(String, String)] {
        &self.0.operands
    }

    /// Labelled details of the cause, such as the op that gave an operand its strides.
    pub fn story(&self) -> &[(&'static str, String)] {
        &self.0.story
    }

    pub(crate) fn telling(mut self, label: &'static str, text: Option<String>) -> Self {
        self.0.story.extend(text.map(|text| (label, text)));
        self
    }

    /// Adds a remedy, or replaces the one that it has.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub(crate) fn with_operands(mut self, operands: Vec<(String, String)>) -> Self {
        self.0.operands = operands;
        self
    }
}

impl From<tsr_kernels::Fault> for Error {
    fn from(fault: tsr_kernels::Fault) -> Self {
        use tsr_kernels::Fault;
        let kind = match fault {
            Fault::Cancelled => ErrorKind::Interrupted,
            Fault::IndexOutOfRange { .. } => ErrorKind::Index,
            Fault::WrongDomain(_) => ErrorKind::Unsupported,
            _ => ErrorKind::Runtime,
        };
        let error = Self::new(kind, fault.to_string());
        match fault {
            Fault::OverBudget { .. } | Fault::BudgetSpent { .. } => {
                error.with_hint("`del` frees a variable, and --max-memory changes the limit")
            }
            _ => error,
        }
    }
}

/// An error of the given kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`error!`].
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => $crate::error::bail!($($error)+),
        }
    };
}

pub(crate) use {bail, ensure, error};

#[inline]
pub(crate) fn check_interrupt(interrupt: &AtomicBool) -> Result<()> {
    ensure!(!interrupt.load(Ordering::Relaxed), Interrupted, "interrupted");
    Ok(())
}
