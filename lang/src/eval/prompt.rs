//! What a session keeps for the person at its prompt.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::rc::Rc;

use super::{Interpreter, Scope};
use crate::error::{Cause, Error, Result};
use crate::syntax::Span;
use crate::value::{Dict, Shared, Value};

/// `Out` keeps at most this many results.
const MAX_RESULTS: usize = 100;
/// `Out` lets go of its oldest results if their tensors take more than this.
const MAX_RESULT_BYTES: usize = 64 << 20;

/// What the name before the cursor could become.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completions {
    /// The byte at which the text that a candidate replaces starts.
    pub start: usize,
    /// The candidates are whole names, sorted and without repeats.
    pub candidates: Vec<String>,
}

/// Where typed inputs come from. The debugger reads them while code is still running.
pub trait Keyboard {
    /// The next whole input, or `None` after the last. `complete` gets the text up to the cursor.
    fn read(
        &self,
        prompt: &str,
        complete: &mut dyn FnMut(&str) -> Completions,
    ) -> io::Result<Option<String>>;

    /// Lends the terminal to a program until that ends. It is `None` if there is no terminal.
    fn run_at_terminal(&self, _program: &mut Command) -> Option<io::Result<ExitStatus>> {
        None
    }
}

/// A place in the code, and the variables that it sees.
#[derive(Clone)]
pub(crate) struct StackFrame {
    pub span: Span,
    pub scope: Rc<Scope>,
}

/// A variable that `%load` has bound.
pub(crate) struct Loaded {
    pub variable: String,
    /// It is there for as long as the variable has it.
    pub value: Option<Value>,
}

#[derive(Default)]
pub(crate) struct PromptState {
    pub keyboard: Option<Rc<dyn Keyboard>>,
    /// The calls that the last error ended, from the inside out.
    pub failed: Vec<StackFrame>,
    /// `Out`
    pub results: Shared<Dict>,
    /// The variables of each file, by the names in it. The whole file's is under `None`.
    pub loaded: HashMap<PathBuf, HashMap<Option<String>, Loaded>>,
    /// Where `%cd -` leads.
    pub previous_folder: Option<PathBuf>,
}

impl Interpreter {
    /// Keeps the result of the current input in `Out`.
    pub(crate) fn keep_result(&mut self, value: Value) -> Result<()> {
        let mut results = self.prompt.results.borrow_mut();
        results.insert(self.history.len().into(), value)?;
        let mut bytes = 0usize;
        let is_old = |(nth, (_, value)): &(usize, &(Value, Value))| {
            bytes = bytes.saturating_add(tensor_bytes(value));
            *nth >= MAX_RESULTS || (*nth > 0 && bytes > MAX_RESULT_BYTES)
        };
        let old = results.entries().rev().enumerate().filter(is_old);
        let old: Vec<Value> = old.map(|(_, (number, _))| number.clone()).collect();
        old.iter().try_for_each(|number| results.remove(number).map(drop))
    }

    /// Keeps the frames of an error for `%debug`. A slip in the next input does not replace them.
    pub(crate) fn keep_frames(&mut self, error: &Error) {
        if matches!(error.0.cause, Cause::Syntax(_) | Cause::Exit(_)) {
            return;
        }
        let frame = |(nth, span): (usize, &Span)| {
            let scope = error.0.scopes.get(nth).and_then(|scope| Rc::clone(scope).downcast().ok());
            StackFrame { span: span.clone(), scope: scope.unwrap_or(Rc::clone(&self.globals)) }
        };
        self.prompt.failed = error.0.trace.iter().enumerate().map(frame).collect();
    }

    /// Lets go of what `%load` has bound, and no variable has any more.
    pub(crate) fn release_loaded(&mut self) {
        let variables = self.globals.variables.borrow();
        for Loaded { variable, value } in
            self.prompt.loaded.values_mut().flat_map(HashMap::values_mut)
        {
            value.take_if(|value| {
                !variables.get(variable.as_str()).is_some_and(|now| now.is(value))
            });
        }
    }
}

/// The size of a tensor's storage, or of the storages of a container's tensors.
pub(crate) fn tensor_bytes(value: &Value) -> usize {
    let children = value.children();
    let tensors = children.iter().chain([value]).filter_map(|value| match value {
        Value::Tensor(tensor) => Some(tensor.storage()),
        _ => None,
    });
    let sizes: HashMap<_, _> = tensors.map(|it| (it.identity(), it.nbytes())).collect();
    sizes.into_values().fold(0, usize::saturating_add)
}
