//! What the evaluator needs from the folders above it.

use ruff_python_ast::IpyEscapeKind;
use tsr_engine::Entry;

use super::{Frame, Interpreter};
use crate::Document;
use crate::error::Result;
use crate::value::{Arguments, Module, Native, Value};

/// The modules, classes and commands of the language. They are written in terms of the evaluator,
/// so the session hands them to it, and it imports none of them.
pub(crate) struct Builtins {
    /// The names that need no import.
    pub prelude: &'static Module,
    /// More such names, which need the session. A module's members may hide them.
    pub session: &'static Module,
    pub torch: &'static Module,
    /// The methods of tensors that are written in the language.
    pub tensor: &'static Module,
    pub warnings: &'static Module,
    /// Finds the module that `import name` gives. The library's own code sees more of them.
    pub import: fn(name: &str, in_library: bool) -> Option<&'static Module>,
    pub methods: fn(class: &str) -> &'static [Native],
    pub constructor: fn(class: &str) -> Option<&'static Native>,
    pub call_op: fn(&mut Interpreter, Entry, Arguments) -> Result<Value>,
    /// Runs a `%` command, or asks for help with `?`.
    pub run_command: fn(&mut Interpreter, &Frame, IpyEscapeKind) -> Result<()>,
    pub run_cell_command: fn(&mut Interpreter, &Frame) -> Result<()>,
    /// Opens the frames of the last error.
    pub post_mortem: fn(&mut Interpreter) -> Result<Document>,
}
