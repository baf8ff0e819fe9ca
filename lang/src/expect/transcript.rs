//! The session so far, as a test file.

use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;
use tsr_engine::Column;

use crate::Options;
use crate::error::Result;
use crate::eval::{Flow, Frame, Interpreter};
use crate::value::Value;

/// A statement with more output than this is saved without it.
const MAX_BYTES: usize = 8000;
/// Commands that change nothing, and whose output says nothing of the user's code.
const ASIDES: [&str; 4] = ["%help", "%who", "%history", "%save"];

#[derive(Default)]
pub(crate) struct Transcript {
    lines: Vec<String>,
    pub statements: usize,
    /// The inputs that a file cannot repeat.
    pub left_out: usize,
}

impl Transcript {
    pub(crate) fn start_with(&mut self, Options { device, seed, tolerance, .. }: &Options) {
        let settings = [
            (*device != Column::default()).then(|| format!("%device {device}")),
            (*seed != 0).then(|| format!("%seed {seed}")),
            (tolerance.rtol != 0.0).then(|| format!("%rtol {}", tolerance.rtol)),
            (tolerance.atol != 0.0).then(|| format!("%atol {}", tolerance.atol)),
        ];
        self.lines.extend(settings.into_iter().flatten());
    }

    /// A script from `-c` or from standard input has no name to be run by.
    pub(crate) fn ran_script(&mut self, name: &str, text: &str) {
        self.add_line(if name.starts_with('<') { text.to_owned() } else { format!("%run {name}") });
    }

    pub(crate) fn add_line(&mut self, line: String) {
        self.lines.push(line);
    }

    pub(crate) fn leave_out(&mut self, code: &str, reason: &str) {
        self.left_out += 1;
        self.lines.push(format!("# Left out, {reason}:"));
        self.lines.extend(code.lines().map(|line| format!("#   {line}")));
    }

    pub(crate) fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }
}

impl Interpreter {
    /// Runs a statement that was typed, and keeps it with its output. Gives its value if `shown`.
    pub(crate) fn exec_transcribed(
        &mut self,
        frame: &Frame,
        stmt: &Stmt,
        shown: bool,
    ) -> Result<Value> {
        let reads = self.engine.garbage_reads();
        let (ended, output) = self.observe(frame, stmt, shown);
        let output = output.filter(|_| self.engine.garbage_reads() == reads || ended.is_err());
        let code = &frame.source.code()[stmt.range()];
        let command = code.split_whitespace().next().filter(|_| stmt.is_ipy_escape_command_stmt());
        let is_aside = command.is_some_and(|name| ASIDES.contains(&name) || !name.starts_with('%'));
        // An exception may come after some effect, so its statement stays. A typo has none.
        match &ended {
            _ if is_aside => {}
            Err(error) if error.is("NameError") && stmt.is_expr_stmt() => {}
            Err(error) if error.as_exception().is_none() => {
                self.transcript.leave_out(code, "as it did not finish")
            }
            _ => {
                let is_stable =
                    command != Some("%time") && (shown || !stmt.is_expr_stmt() || ended.is_err());
                let output = output.filter(|output| is_stable && output.text.len() <= MAX_BYTES);
                let expected = output.iter().flat_map(|output| output.lines(true));
                self.transcript.statements += 1;
                self.transcript.lines.push(code.to_owned());
                self.transcript
                    .lines
                    .extend(expected.map(|line| format!("#> {line}").trim_end().to_owned()));
            }
        }
        ended.map(|flow| if let Flow::Return(value) = flow { value } else { Value::None })
    }
}
