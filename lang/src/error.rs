//! Errors, and which of them Python code can catch.

use std::any::Any;
use std::rc::Rc;

use tsr_engine::ErrorKind;

use crate::syntax::{Span, SyntaxError};
use crate::value::{Exception, Value};
use crate::{Document, Status};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Whatever stops a statement.
#[derive(Clone)]
pub(crate) struct Error(pub Box<Details>);

#[derive(Clone)]
pub(crate) struct Details {
    pub cause: Cause,
    /// Where it happened, and then each call that led there.
    pub trace: Vec<Span>,
    /// The variables at each place of `trace`, as far as a statement has passed the error on.
    pub scopes: Vec<Rc<dyn Any>>,
    /// Whether `trace` has a place in the function that is being unwound.
    located: bool,
    pub hint: Option<String>,
    pub operands: Vec<(String, String)>,
    pub details: Document,
}

/// Only an `Exception` can be caught: a gap of tsr's must never pass for PyTorch's behaviour.
#[derive(Clone)]
pub(crate) enum Cause {
    Exception(Rc<Exception>),
    Syntax(String),
    /// A file that tsr was told to use, and that the code did not ask for.
    BadFile(String),
    /// Names something that Python or PyTorch has, and tsr lacks.
    Unsupported(String),
    /// Says what a device's rules leave open.
    Unknown(String),
    /// Says why a device of real PyTorch cannot be had.
    Unavailable(String),
    Interrupted,
    Exit(u8),
    /// The message of a panic.
    Bug(String),
}

impl Error {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(cause: Cause) -> Self {
        Self(Box::new(Details {
            cause,
            trace: Vec::new(),
            scopes: Vec::new(),
            located: false,
            hint: None,
            operands: Vec::new(),
            details: Document::default(),
        }))
    }

    #[cold]
    pub(crate) fn exception(class: &'static str, message: impl Into<String>) -> Self {
        Self::raising(class, vec![Value::from(message.into())])
    }

    pub(crate) fn raising(class: &'static str, args: Vec<Value>) -> Self {
        Self::new(Cause::Exception(Rc::new(Exception { class, args, instance: None })))
    }

    pub(crate) fn missing_key(key: &Value) -> Self {
        Self::raising("KeyError", vec![key.clone()])
    }

    #[cold]
    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        Self::new(Cause::Unsupported(what.into()))
    }

    pub(crate) fn syntax(message: impl Into<String>, span: Span) -> Self {
        Self::new(Cause::Syntax(message.into())).at(|| span)
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        let hint = concat!(
            "your variables are intact; please report this to tsr's issue tracker, with the code \
             that led here (%history lists it) and the version, ",
            env!("CARGO_PKG_VERSION")
        );
        Self::new(Cause::Bug(message.to_owned())).with_hint(Some(hint.to_owned()))
    }

    pub(crate) fn with_hint(mut self, hint: Option<String>) -> Self {
        self.0.hint = hint;
        self
    }

    pub(crate) fn with_details(mut self, details: Document) -> Self {
        self.0.details = details;
        self
    }

    /// Notes the place, unless an inner part of the same function has.
    pub(crate) fn at(mut self, span: impl FnOnce() -> Span) -> Self {
        if !std::mem::replace(&mut self.0.located, true) {
            self.0.trace.extend(Some(span()).filter(|span| !span.is_in_library()));
        }
        self
    }

    /// Notes the variables of the places that have none yet.
    pub(crate) fn in_scope(mut self, scope: Rc<dyn Any>) -> Self {
        self.0.scopes.resize(self.0.trace.len(), scope);
        self
    }

    /// Lets the caller add its own place.
    pub(crate) fn leaving_function(mut self) -> Self {
        self.0.located = false;
        self
    }

    pub(crate) fn as_exception(&self) -> Option<&Rc<Exception>> {
        match &self.0.cause {
            Cause::Exception(exception) => Some(exception),
            _ => None,
        }
    }

    /// Whether it is an exception of exactly this class.
    pub(crate) fn is(&self, class: &str) -> bool {
        self.as_exception().is_some_and(|exception| exception.class == class)
    }

    pub(crate) fn status(&self) -> Status {
        match self.0.cause {
            Cause::Exception(_) => Status::Failed,
            Cause::Syntax(_) | Cause::BadFile(_) => Status::BadInput,
            Cause::Unsupported(_) | Cause::Unknown(_) => Status::Unsupported,
            Cause::Unavailable(_) => Status::Unavailable,
            Cause::Interrupted => Status::Interrupted,
            Cause::Exit(code) => Status::Exit(code),
            Cause::Bug(_) => Status::Crashed,
        }
    }
}

impl From<SyntaxError> for Error {
    fn from(SyntaxError { message, span }: SyntaxError) -> Self {
        Self::syntax(message, span)
    }
}

impl From<tsr_engine::Error> for Error {
    fn from(source: tsr_engine::Error) -> Self {
        let message = source.to_string();
        let mut error = match (source.kind().python_class(), source.kind()) {
            (Some(class), _) => Self::exception(class, message),
            (None, ErrorKind::Interrupted) => Self::new(Cause::Interrupted),
            (None, ErrorKind::Unknown) => Self::new(Cause::Unknown(message)),
            (None, ErrorKind::Unavailable) => Self::new(Cause::Unavailable(message)),
            (None, _) => Self::unsupported(message),
        };
        error.0.operands = source.operands().to_vec();
        error.0.details = Document::of_details(source.story());
        error.with_hint(source.hint().map(str::to_owned))
    }
}

/// A Python exception of the named class, with a formatted message.
macro_rules! exception {
    ($class:ident, $($message:tt)+) => {
        $crate::error::Error::exception(stringify!($class), format!($($message)+))
    };
}

/// Returns an [`exception!`].
macro_rules! raise {
    ($($exception:tt)+) => {
        return Err($crate::error::exception!($($exception)+))
    };
}

pub(crate) use {exception, raise};
