//! Runs a file as a test, and fails one that ends without having checked what it holds.

use std::cell::RefCell;
use std::rc::Rc;

use ruff_python_ast::{ExceptHandler, Stmt};
use tsr_engine::Column;

use super::Checker;
use super::comments::Statements;
use crate::Status;
use crate::error::{Cause, Error, Result, exception};
use crate::eval::{Frame, Interpreter};
use crate::program::{Cell, CellKind, Program};
use crate::syntax::Span;

impl Interpreter {
    /// Runs the file, and then its test functions. The checker keeps the failures of those.
    pub(crate) fn exec_test(
        &mut self,
        checker: &Rc<RefCell<Checker>>,
        (name, text): (&str, &str),
        column: &Column,
    ) -> Result<()> {
        self.scratch.look_beside(name.as_ref());
        let program = self.read_program(name, text)?;
        checker.replace(Checker::new(&program, column)?);
        self.checker = Some(checker.clone());
        if checker.borrow().is_empty() && runs_nothing(&program) {
            let message = format!("{name} has no code that runs, and no `def test…`");
            return Err(Error::new(Cause::BadFile(message)));
        }
        program.cells.iter().try_for_each(refuse_asserted_tuple)?;
        let ended = self.exec_program(&program);
        let whole_file = || program.cells.iter().map(|cell| cell.frame.source.whole());
        if !checker.borrow_mut().take_known_bug(&ended, whole_file()) {
            check_exit(&program, ended)?;
        }

        let tests = self.due_tests(&checker.borrow());
        for test in tests {
            let ended = self.call_test(&test);
            let mut checker = checker.borrow_mut();
            let code = test.definition.map_or_else(|| whole_file().collect(), |def| vec![def]);
            if !checker.take_known_bug(&ended, code)
                && let Err(error) = check_exit(&program, ended)
            {
                if error.status() == Status::Interrupted {
                    return Err(error);
                }
                checker.failed_tests.push(error);
            }
        }
        checker.borrow_mut().fail_missed_tests();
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

/// `assert (a == b, "why")` asserts a tuple, which is always true.
fn refuse_asserted_tuple(cell: &Cell) -> Result<()> {
    let statements = Statements::of(&cell.suite);
    let mut asserted =
        statements.0.iter().filter_map(|stmt| stmt.as_assert_stmt()?.test.as_tuple_expr());
    match asserted.find(|tuple| !tuple.is_empty()) {
        Some(tuple) => Err(Error::syntax("a tuple is always true", cell.frame.span(tuple))
            .with_hint(Some("remove the parentheses".to_owned()))),
        None => Ok(()),
    }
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
        for function in
            Statements::of(&cell.suite).0.iter().filter_map(|it| it.as_function_def_stmt())
        {
            finder.add_end_of(&function.body);
        }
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
                for clause in &stmt.elif_else_clauses {
                    self.add_end_of(&clause.body);
                }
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
