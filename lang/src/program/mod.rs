//! A file to run: a script, or the code cells of a notebook.

mod notebook;
mod preview;

use ruff_python_ast::{Stmt, Suite};

use crate::error::{Cause, Error, Result};
use crate::eval::{Frame, Interpreter};
use crate::syntax::{self, Source};
use crate::value::Value;

pub(crate) struct Program {
    /// A script is one cell.
    pub cells: Vec<Cell>,
}

pub(crate) struct Cell {
    pub frame: Frame,
    /// It is empty for a `%%` command.
    pub suite: Suite,
    pub kind: CellKind,
    /// Whether the program goes on after an exception in it.
    may_raise: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CellKind {
    Script,
    Statements,
    Command,
}

/// Whether a notebook shows the value of this statement of a cell.
pub(crate) fn is_shown(source: &Source, suite: &[Stmt], stmt: &Stmt) -> bool {
    suite.last().is_some_and(|last| std::ptr::eq(last, stmt)) && !syntax::is_silenced(source, stmt)
}

impl Interpreter {
    /// Parses all of a file, so that a syntax error is found before any of it runs.
    pub(crate) fn read_program(&mut self, name: &str, text: &str) -> Result<Program> {
        let is_script = !notebook::is_notebook(name, text);
        self.set_main_file(name.as_ref(), is_script);
        if is_script {
            let script = self.read_cell(Source::file(name, text), CellKind::Script)?;
            return Ok(Program { cells: vec![script] });
        }
        let stored = notebook::code_cells(text)
            .map_err(|cause| Error::new(Cause::BadFile(format!("cannot read {name}: {cause}"))))?;
        let mut cells = Vec::new();
        for notebook::CodeCell { number, code, may_raise } in stored {
            let is_command = syntax::is_cell_command(&code);
            let kind = if is_command { CellKind::Command } else { CellKind::Statements };
            let cell = self.read_cell(Source::cell(name, number, &code), kind)?;
            cells.push(Cell { may_raise, ..cell });
        }
        Ok(Program { cells })
    }

    fn read_cell(&mut self, source: Source, kind: CellKind) -> Result<Cell> {
        let suite =
            if kind == CellKind::Command { Suite::default() } else { syntax::parse(&source)? };
        // The lines of a file that runs again may be reported again.
        self.engine.findings_mut().forget(&source.whole().place().source);
        Ok(Cell { frame: self.top_frame(source), suite, kind, may_raise: false })
    }

    pub(crate) fn exec_program(&mut self, program: &Program) -> Result<()> {
        for cell in &program.cells {
            match self.exec_cell(cell) {
                Err(error) if cell.may_raise && error.as_exception().is_some() => {
                    let report = self.failure(&error).report;
                    self.output.show(&report)?;
                }
                ended => ended?,
            }
        }
        Ok(())
    }

    fn exec_cell(&mut self, Cell { frame, suite, kind, .. }: &Cell) -> Result<()> {
        match kind {
            CellKind::Script => self.exec_block(frame, suite).map(drop),
            CellKind::Command => (self.builtins.run_cell_command)(self, frame),
            CellKind::Statements => suite.iter().try_for_each(|stmt| {
                self.exec_in_cell(frame, stmt, is_shown(&frame.source, suite, stmt))
            }),
        }
    }

    /// Runs a statement as the kernel does, unless an expectation takes its value.
    fn exec_in_cell(&mut self, frame: &Frame, stmt: &Stmt, shown: bool) -> Result<()> {
        let is_in_column = self.output.is_captured();
        let is_compared = !is_in_column && self.compare_statement(frame, stmt, shown)?;
        let is_checked = self.checker.as_ref().is_some_and(|it| it.expects(&frame.span(stmt)));
        let (Stmt::Expr(expression), true) = (stmt, shown && !is_checked) else {
            return self.exec(frame, stmt).map(drop);
        };
        let value = self.eval(frame, &expression.value)?;
        self.release_files();
        let document = self.result(value.clone())?;
        self.report_findings();
        match value {
            _ if is_compared => Ok(()),
            Value::None => Ok(()),
            // The line on its layout names the device, which would set every column apart.
            _ if is_in_column => {
                self.repr(&value).and_then(|text| self.output.print(&(text + "\n")))
            }
            _ => self.output.show(&document),
        }
    }
}
