//! Inputs at a prompt, and cells of a notebook.

use ruff_python_ast::Stmt;

use super::Session;
use crate::error::Result;
use crate::eval::{Frame, Interpreter};
use crate::syntax::{self, Source};
use crate::value::Value;
use crate::{Document, Failure, Status, commands, program};

/// The name of a cell that gets no number.
const UNREMEMBERED: &str = "<cell>";

impl Session {
    /// Runs what was typed at a prompt, and shows the value of each bare expression that no
    /// semicolon hides.
    pub fn run_input(&mut self, text: &str) -> Status {
        let frame = self.remember(text);
        self.reported(|session| {
            if syntax::is_cell_command(text) {
                return commands::run_cell(&mut session.interpreter, &frame)
                    .map(|()| Status::Success);
            }
            // The session that a transcript comes from went on after its errors.
            let goes_on = syntax::is_transcript(text) && !text.trim_start().starts_with("```");
            let mut status = Status::Success;
            for stmt in &syntax::parse(&frame.source)? {
                match session.run_statement(&frame, stmt, !syntax::is_silenced(&frame.source, stmt))
                {
                    Err(error) if goes_on && error.as_exception().is_some() => {
                        session.interpreter.report_findings();
                        let failure = session.interpreter.failure(&error);
                        session.interpreter.output.diagnose(&failure.report);
                        status = failure.status;
                    }
                    result => session.interpreter.output.show(&result?)?,
                }
                session.note_assumptions();
            }
            Ok(status)
        })
    }

    /// Runs a cell of a notebook, and renders the value of its last expression, unless a semicolon
    /// follows that. A cell that is not `remembered` gets no number, and leaves `_` alone.
    pub fn run_cell<T>(
        &mut self,
        text: &str,
        remembered: bool,
        render: impl FnOnce(&Document) -> T,
    ) -> Result<Option<T>, Failure> {
        let last_result = self.interpreter.globals.variables.borrow().get("_").cloned();
        let frame = if remembered {
            self.remember(text)
        } else {
            self.interpreter.top_frame(Source::input(UNREMEMBERED, text))
        };
        let ended = self.guarded(|session| {
            let mut result = Document::default();
            if syntax::is_cell_command(text) {
                return commands::run_cell(&mut session.interpreter, &frame).map(|()| None);
            }
            let suite = syntax::parse(&frame.source)?;
            for stmt in &suite {
                session.note_assumptions();
                let shown = program::is_shown(&frame.source, &suite, stmt);
                result = session.run_statement(&frame, stmt, shown)?;
            }
            Ok((!result.is_empty()).then(|| render(&result)))
        });
        match last_result {
            _ if remembered => {}
            Some(value) => self.interpreter.globals.define("_", value),
            None => _ = self.interpreter.globals.remove("_"),
        }
        // A cell has one error, so the other denied findings are shown beside it.
        let mut violations = std::mem::take(&mut self.interpreter.findings.violations).into_iter();
        let ended = ended.and_then(|result| violations.next().map_or(Ok(result), Err));
        for violation in violations {
            self.interpreter.output.warn(&violation.report);
        }
        ended
    }

    fn remember(&mut self, text: &str) -> Frame {
        let this = &mut self.interpreter;
        this.history.push(text.to_owned());
        this.top_frame(Source::input(&format!("In[{}]", this.history.len()), text))
    }

    /// Describes the value of an expression that is to be `shown`.
    fn run_statement(&mut self, frame: &Frame, stmt: &Stmt, shown: bool) -> Result<Document> {
        let this = &mut self.interpreter;
        if let Some(function) = bare_call(this, frame, stmt) {
            return this.call(&function, []).map(|_| Document::default());
        }
        // The user has moved on from the last error, whose variables may take much memory.
        if !stmt.is_expr_stmt() && !stmt.is_ipy_escape_command_stmt() {
            this.prompt.failed.clear();
        }
        let is_compared = this.compare_statement(frame, stmt, shown)?;
        let value = this.exec_transcribed(frame, stmt, shown && stmt.is_expr_stmt())?;
        let document = this.result(value.clone())?;
        if !value.is_none() && *frame.source.whole().place().source != *UNREMEMBERED {
            this.keep_result(value)?;
        }
        this.report_findings();
        Ok(if is_compared { Document::default() } else { document })
    }
}

/// The builtin that a statement calls by its name alone, as `exit` does in IPython.
fn bare_call(this: &Interpreter, frame: &Frame, stmt: &Stmt) -> Option<Value> {
    let name = stmt.as_expr_stmt()?.value.as_name_expr()?.id.as_str();
    let is_builtin = |value: &Value| matches!(value, Value::Native(native) if native.name == name);
    ["exit", "quit", "help"]
        .contains(&name)
        .then(|| this.lookup(&frame.scope, name).ok())?
        .filter(is_builtin)
}
