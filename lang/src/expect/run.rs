//! Runs a file as a test, and fails one that ends without having checked what it holds.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{ExceptHandler, Stmt};
use tsr_engine::Column;

use super::Checker;
use crate::Status;
use crate::error::{Cause, Error, Result, exception};
use crate::eval::{Frame, Interpreter};
use crate::program::{CellKind, Program};
use crate::syntax::Span;

impl Interpreter {
    /// Runs the file, and then its test functions. The checker keeps the failures of those.
    pub(crate) fn exec_test(&mut self, name: &str, text: &str, column: &Column) -> Result<()> {
        let program = self.read_program(name, text)?;
        let checker = self.checker.insert(Checker::new(&program, column)?);
        if checker.is_empty() && runs_nothing(&program) {
            let message = format!("{name} has no code that runs, and no `def test…`");
            return Err(Error::new(Cause::BadFile(message)));
        }
        let ended = self.exec_program(&program);
        if self.checker.as_mut().is_some_and(Checker::take_known_bug) {
            return Ok(());
        }
        check_exit(&program, ended)?;

        for test in self.due_tests() {
            let ended = self.call_test(&test);
            let Some(checker) = self.checker.as_mut() else { break };
            if !checker.take_known_bug()
                && let Err(error) = check_exit(&program, ended)
            {
                if error.status() == Status::Interrupted {
                    return Err(error);
                }
                checker.failed_tests.push(error);
            }
        }
        self.checker.iter_mut().for_each(Checker::fail_missed_tests);
        Ok(())
    }
}

fn runs_nothing(program: &Program) -> bool {
    let is_inert = |stmt: &Stmt| match stmt {
        Stmt::Pass(_) | Stmt::Import(_) | Stmt::ImportFrom(_) => true,
        Stmt::Expr(stmt) => stmt.value.is_literal_expr(),
        Stmt::FunctionDef(function) => function.decorator_list.is_empty(),
        Stmt::ClassDef(class) => class.decorator_list.is_empty(),
        _ => false,
    };
    program.cells.iter().all(|it| it.kind != CellKind::Command && it.suite.iter().all(is_inert))
}

/// `sys.exit(0)` is a success only where no code follows it, nor any of the calls that led to it.
fn check_exit(program: &Program, ended: Result<()>) -> Result<()> {
    let Err(exit) = ended else { return Ok(()) };
    if exit.status() != Status::Exit(0) {
        return Err(exit);
    }
    let last = last_statements(program);
    if exit.0.trace.iter().all(|call| last.iter().any(|statement| statement.contains(call))) {
        return Ok(());
    }
    let hint = "to leave out a part of the file, put that part under an `if`".to_owned();
    let mut error = exception!(EarlyExit, "this exits before the end of the test");
    error.0.trace = exit.0.trace;
    Err(error.with_hint(Some(hint)))
}

/// The simple statements after which the file, or their function, has nothing more to run.
fn last_statements(program: &Program) -> Vec<Span> {
    let mut found = Vec::new();
    let last_cell =
        program.cells.iter().rposition(|it| it.kind == CellKind::Command || !it.suite.is_empty());
    for (nth, cell) in program.cells.iter().enumerate() {
        let mut finder = LastStatements { frame: &cell.frame, found: &mut found };
        finder.visit_body(&cell.suite);
        if Some(nth) == last_cell {
            finder.add_end_of(&cell.suite);
        }
    }
    found
}

struct LastStatements<'a> {
    frame: &'a Frame,
    found: &'a mut Vec<Span>,
}

impl LastStatements<'_> {
    fn add_end_of(&mut self, body: &[Stmt]) {
        match body.last() {
            Some(Stmt::If(stmt)) => {
                self.add_end_of(&stmt.body);
                stmt.elif_else_clauses.iter().for_each(|clause| self.add_end_of(&clause.body));
            }
            Some(Stmt::With(stmt)) => self.add_end_of(&stmt.body),
            Some(Stmt::Try(stmt)) => {
                self.add_end_of(if stmt.orelse.is_empty() { &stmt.body } else { &stmt.orelse });
                for ExceptHandler::ExceptHandler(handler) in &stmt.handlers {
                    self.add_end_of(&handler.body);
                }
                self.add_end_of(&stmt.finalbody);
            }
            Some(stmt @ (Stmt::Expr(_) | Stmt::Return(_))) => {
                self.found.push(self.frame.span(stmt))
            }
            _ => {}
        }
    }
}

impl StatementVisitor<'_> for LastStatements<'_> {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        if let Stmt::FunctionDef(function) = stmt {
            self.add_end_of(&function.body);
        }
        walk_stmt(self, stmt);
    }
}
