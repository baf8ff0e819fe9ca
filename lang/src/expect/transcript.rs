//! Keeps each statement that is typed in the transcript, with its output as an expectation.

use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;

use crate::error::Result;
use crate::eval::{Flow, Frame, Interpreter};
use crate::value::Value;

/// A statement with more output than this is saved without it.
const MAX_BYTES: usize = 8000;
/// Commands that change nothing, and whose output says nothing of the user's code.
const UNSAVED_COMMANDS: [&str; 6] = ["%debug", "%help", "%who", "%whos", "%history", "%save"];

impl Interpreter {
    /// Runs a statement that was typed, and keeps it with its output. Gives its value if `shown`.
    pub(crate) fn exec_transcribed(
        &mut self,
        frame: &Frame,
        stmt: &Stmt,
        shown: bool,
    ) -> Result<Value> {
        let reads = self.engine.findings().garbage_reads();
        self.transcript.obstacle = None;
        let (ended, output) = self.observe(frame, stmt, shown);
        let output =
            output.filter(|_| self.engine.findings().garbage_reads() == reads || ended.is_err());
        let code = &frame.source.code()[stmt.range()];
        let command = code.split_whitespace().next().filter(|_| stmt.is_ipy_escape_command_stmt());
        let is_aside =
            command.is_some_and(|name| UNSAVED_COMMANDS.contains(&name) || !name.starts_with('%'));
        let is_builtin = |name| !self.globals.variables.borrow().contains_key(name);
        let is_aside = is_aside || (code.starts_with("help(") && is_builtin("help"));
        let follows_name =
            |at| code[..at].ends_with(|it: char| it.is_alphanumeric() || "_.".contains(it));
        let indexes = |name| {
            is_builtin(name)
                && code.match_indices(&format!("{name}[")).any(|(at, _)| !follows_name(at))
        };
        let recalls =
            (indexes("In") || indexes("Out")).then_some("because a file has no In and Out");
        let obstacle = self.transcript.obstacle.or(recalls);
        // An exception may come after some effect, so its statement stays. A typo has none.
        match &ended {
            _ if is_aside => {}
            _ if let Some(reason) = obstacle => self.transcript.leave_out(code, reason),
            Err(error) if error.is("NameError") && stmt.is_expr_stmt() => {}
            Err(error) if error.as_exception().is_none() => {
                self.transcript.leave_out(code, "because it did not finish")
            }
            _ => {
                let is_stable =
                    command != Some("%time") && (shown || !stmt.is_expr_stmt() || ended.is_err());
                let output = output.filter(|output| is_stable && output.text.len() <= MAX_BYTES);
                let expected = output.iter().flat_map(|output| output.lines(true));
                self.transcript.add_statement(code, expected);
            }
        }
        ended.map(|flow| if let Flow::Return(value) = flow { value } else { Value::None })
    }
}
