//! Values and errors as documents. This is the part that needs the session, or runs the user's
//! `__repr__` and `__str__`; `show/` does the rest.

use tsr_engine::Tensor;

use super::Interpreter;
use crate::error::{Cause, Error, Result};
use crate::value::Value;
use crate::{Document, Failure, Line, Role, show};

/// A container with more tensors than this is shown without their layouts.
const MAX_SUMMARIES: usize = 6;

impl Interpreter {
    /// Keeps a value as `_`, and describes it with what the ops behind it decided.
    pub(crate) fn result(&mut self, value: Value) -> Result<Document> {
        if value.is_none() {
            return Ok(Document::default());
        }
        let mut document = self.display(&value)?;
        document.append(show::remarks(self.engine.remarks()));
        self.globals.define("_", value);
        Ok(document)
    }

    /// Shows a value as the prompt does: its repr, and what the repr does not tell.
    pub(crate) fn display(&mut self, value: &Value) -> Result<Document> {
        if let Value::Object(object) = value
            && let Some(own) = object.document()
        {
            return Ok(own);
        }
        if let Value::Tensor(tensor) = value {
            self.prepare_to_print(tensor)?;
            let mut options = self.print_options();
            options.line_width = options.line_width.min(self.output.width());
            let mut document = show::values(tensor, options);
            document.append(self.describe_tensor(tensor, Line::default()));
            return Ok(document);
        }
        let repr = Document::of_verbatim(self.repr(value)?);
        let items = value.items().unwrap_or_default();
        let tensors: Vec<_> = items
            .iter()
            .enumerate()
            .filter_map(|(nth, item)| Some((nth, item.tensor().ok()?)))
            .collect();
        if tensors.len() > MAX_SUMMARIES {
            return Ok(repr);
        }
        let has_others = tensors.len() < items.len();
        let described = tensors.into_iter().map(|(nth, tensor)| {
            let label = Line::new(Role::Faint, format!("[{nth}] "));
            (tensor.snapshot(), self.describe_tensor(tensor, label))
        });
        Ok(show::items(repr, described.collect(), has_others))
    }

    pub(super) fn prepare_to_print(&mut self, tensor: &Tensor) -> Result<()> {
        if !tensor.device().is_meta() {
            self.engine.fetch(tensor)?;
            self.engine.note_printed(tensor)?;
        }
        Ok(())
    }

    pub(crate) fn describe_tensor(&mut self, tensor: &Tensor, label: Line) -> Document {
        let device = show::device_label(tensor.device(), self.engine.settings());
        show::describe(tensor, label, device, &mut self.view.storage_numbers)
    }

    pub(crate) fn failure(&mut self, error: &Error) -> Failure {
        let (name, message) = self.headline(error);
        let is_interrupt = matches!(error.0.cause, Cause::Interrupted);
        let partly_written = if is_interrupt { self.partly_written() } else { Vec::new() };
        Failure {
            status: error.status(),
            name: name.to_owned(),
            position: error.0.trace.first().map(|span| span.position()),
            report: show::error(error, (name, &message), &partly_written, self.output.width()),
            message,
        }
    }

    /// The name of an error's class, and its message.
    pub(crate) fn headline(&mut self, error: &Error) -> (&'static str, String) {
        match &error.0.cause {
            Cause::Exception(exception) => {
                (exception.class, self.message(exception).unwrap_or_default())
            }
            Cause::Syntax(message) => ("SyntaxError", message.clone()),
            Cause::BadFile(message) => ("tsr", message.clone()),
            Cause::Unsupported(what) => ("unsupported", format!("tsr does not have {what}")),
            Cause::Unknown(reason) => ("unsupported", reason.clone()),
            Cause::Unavailable(reason) => ("unavailable", reason.clone()),
            Cause::Interrupted => ("KeyboardInterrupt", String::new()),
            Cause::Exit(code) => ("SystemExit", code.to_string()),
            Cause::Bug(message) => ("a bug in tsr", message.clone()),
        }
    }

    fn partly_written(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (name, value) in self.globals.variables.borrow().iter() {
            if matches!(value, Value::Tensor(tensor) if tensor.is_partly_written()) {
                names.push(name.to_string());
            }
        }
        names.sort();
        names
    }
}
