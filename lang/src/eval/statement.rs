//! Running statements and blocks.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Stmt};
use ruff_text_size::Ranged;
use tsr_files::FileHold;

use super::generator::{Point, yield_in};
use super::{Frame, Interpreter};
use crate::error::{Error, Result};
use crate::syntax::Span;
use crate::value::Value;

/// How a statement ended.
pub(crate) enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
    Yield(Value),
}

/// Holds the statements of a file under test to their expectations.
pub(crate) trait StatementChecker {
    /// Runs the statement in the interpreter's place, through [`Interpreter::exec_unchecked`].
    fn exec(&self, interpreter: &mut Interpreter, frame: &Frame, stmt: &Stmt) -> Result<Flow>;

    fn expects(&self, statement: &Span) -> bool;
}

impl Interpreter {
    pub(crate) fn exec_block(&mut self, frame: &Frame, body: &[Stmt]) -> Result<Flow> {
        for (nth, stmt) in body.iter().enumerate().skip(self.resumed_at().unwrap_or(0)) {
            match self.exec(frame, stmt)? {
                Flow::Next => {}
                other => return self.note_yield(Ok(other), || Point::At(nth)),
            }
        }
        Ok(Flow::Next)
    }

    /// Runs statements, and gives the value of the last if it is an expression.
    pub(crate) fn eval_block(&mut self, frame: &Frame, body: &[Stmt]) -> Result<Value> {
        match body.split_last() {
            Some((Stmt::Expr(last), before)) => {
                self.exec_block(frame, before).and_then(|_| self.eval(frame, &last.value))
            }
            _ => self.exec_block(frame, body).map(|_| Value::None),
        }
    }

    pub(crate) fn exec(&mut self, frame: &Frame, stmt: &Stmt) -> Result<Flow> {
        match self.checker.clone() {
            Some(checker) => checker.exec(self, frame, stmt),
            None => self.exec_unchecked(frame, stmt),
        }
    }

    pub(crate) fn exec_unchecked(&mut self, frame: &Frame, stmt: &Stmt) -> Result<Flow> {
        let result =
            self.check_interrupt().and_then(|()| self.nested(|this| this.exec_here(frame, stmt)));
        let result = self.cleaned_up(result);
        if !self.open_files.is_empty() && !frame.source.is_library() {
            self.release_files();
        }
        if self.engine.findings().pending() > 0 && !frame.source.is_library() {
            self.report_findings();
        }
        result.map_err(|error| {
            let error = error.at(|| frame.span(stmt));
            // A test and a column keep their errors, and nobody can debug those.
            let can_debug = self.checker.is_none() && !self.output.is_captured();
            if can_debug { error.in_scope(Rc::clone(&frame.scope) as _) } else { error }
        })
    }

    /// This waits for the end of a statement, so that `tsr.load(path)[name]` reads only one tensor.
    pub(crate) fn release_files(&mut self) {
        self.open_files.drain(..).for_each(FileHold::release);
    }

    fn exec_here(&mut self, frame: &Frame, stmt: &Stmt) -> Result<Flow> {
        match stmt {
            _ if let Some(expr) = yield_in(stmt) => return self.exec_yield(frame, stmt, expr),
            Stmt::Expr(stmt) => _ = self.eval(frame, &stmt.value)?,
            Stmt::Assign(stmt) => {
                let value = self.eval(frame, &stmt.value)?;
                stmt.targets
                    .iter()
                    .try_for_each(|target| self.assign(frame, target, value.clone()))?;
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                let value = self.eval(frame, value)?;
                self.assign(frame, target, value)?;
            }
            Stmt::AugAssign(stmt) => self.update(frame, stmt)?,
            Stmt::Delete(stmt) => {
                stmt.targets.iter().try_for_each(|target| self.delete(frame, target))?
            }
            Stmt::If(stmt) => return self.exec_if(frame, stmt),
            Stmt::For(stmt) if !stmt.is_async => return self.exec_for(frame, stmt),
            Stmt::While(stmt) => {
                return self.exec_loop(frame, &stmt.body, &stmt.orelse, |this| {
                    this.test(frame, &stmt.test)
                });
            }
            Stmt::Break(_) => return Ok(Flow::Break),
            Stmt::Continue(_) => return Ok(Flow::Continue),
            Stmt::Return(stmt) => {
                return Ok(Flow::Return(self.eval_optional(frame, stmt.value.as_deref())?));
            }
            Stmt::FunctionDef(stmt) if !stmt.is_async => {
                self.define(frame, &stmt.name, &stmt.decorator_list, |this| {
                    this.define_function(frame, &stmt.name, &stmt.parameters, stmt.body.to_vec())
                })?;
            }
            Stmt::ClassDef(stmt) => {
                self.define(frame, &stmt.name, &stmt.decorator_list, |this| {
                    this.define_class(frame, stmt)
                })?;
            }
            Stmt::Try(stmt) if !stmt.is_star => return self.exec_try(frame, stmt),
            Stmt::With(stmt) if !stmt.is_async => {
                return self.exec_with(frame, &stmt.items, &stmt.body);
            }
            Stmt::Raise(stmt) => return Err(self.raised(frame, stmt)?),
            Stmt::Assert(stmt) => self.exec_assert(frame, stmt)?,
            Stmt::Import(stmt) => self.import(frame, stmt)?,
            Stmt::ImportFrom(stmt) => self.import_from(frame, stmt)?,
            Stmt::IpyEscapeCommand(stmt) => {
                let source = frame.source.slice(stmt.range().into());
                (self.builtins.run_command)(self, &frame.with_source(source), stmt.kind)?;
            }
            Stmt::Global(_) | Stmt::Nonlocal(_) if frame.scope.is_class() => {
                return Err(Error::unsupported("`global` and `nonlocal` in a class body"));
            }
            Stmt::Pass(_) | Stmt::Global(_) | Stmt::Nonlocal(_) | Stmt::AnnAssign(_) => {}
            Stmt::Match(_) => return Err(Error::unsupported("`match` statements")),
            Stmt::TypeAlias(_) => return Err(Error::unsupported("`type` statements")),
            Stmt::Try(_) => return Err(Error::unsupported("`except*`")),
            Stmt::For(_) | Stmt::FunctionDef(_) | Stmt::With(_) => {
                return Err(Error::unsupported("`async`"));
            }
        }
        Ok(Flow::Next)
    }

    fn define(
        &mut self,
        frame: &Frame,
        name: &str,
        decorators: &[ast::Decorator],
        make: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<()> {
        let decorators = decorators.iter().map(|decorator| self.eval(frame, &decorator.expression));
        let decorators: Vec<Value> = decorators.collect::<Result<_>>()?;
        let plain = make(self)?;
        let value =
            decorators.iter().try_rfold(plain, |value, decorator| self.call(decorator, [value]))?;
        frame.scope.assign(name, value);
        Ok(())
    }

    fn exec_if(&mut self, frame: &Frame, stmt: &ast::StmtIf) -> Result<Flow> {
        let later =
            stmt.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        let branches = [(Some(&*stmt.test), &stmt.body)].into_iter().chain(later);
        let resumed = self.resumed_at();
        for (nth, (test, body)) in branches.enumerate().skip(resumed.unwrap_or(0)) {
            if resumed.is_some() || test.map_or(Ok(true), |test| self.test(frame, test))? {
                let flow = self.exec_block(frame, body);
                return self.note_yield(flow, || Point::At(nth));
            }
        }
        Ok(Flow::Next)
    }

    fn exec_for(&mut self, frame: &Frame, stmt: &ast::StmtFor) -> Result<Flow> {
        let mut may_run_ops = true;
        let iterator = match self.resumed() {
            Some(Point::Iterating(iterator)) => iterator,
            _ => {
                let iterable = self.eval(frame, &stmt.iter)?;
                may_run_ops =
                    !matches!((&iterable, &*stmt.target), (Value::Range(_), ast::Expr::Name(_)));
                self.iterator(&iterable).map_err(|error| error.at(|| frame.span(&*stmt.iter)))?
            }
        };
        let flow = self.exec_loop(frame, &stmt.body, &stmt.orelse, |this| {
            if may_run_ops {
                this.locate(frame, &*stmt.iter);
            }
            let item = this.next(&iterator)?;
            Ok(item.map(|item| this.assign(frame, &stmt.target, item)).transpose()?.is_some())
        });
        self.note_yield(flow, || Point::Iterating(iterator))
    }

    /// `advance` prepares the next round, and says whether there is one.
    fn exec_loop(
        &mut self,
        frame: &Frame,
        body: &[Stmt],
        orelse: &[Stmt],
        advance: impl Fn(&mut Self) -> Result<bool>,
    ) -> Result<Flow> {
        let mut resumed = self.resumed_at();
        while resumed.take().map_or_else(|| advance(self), |block| Ok(block == 0))? {
            match self.exec_block(frame, body)? {
                Flow::Next | Flow::Continue => {}
                Flow::Break => return Ok(Flow::Next),
                leaving => return self.note_yield(Ok(leaving), || Point::At(0)),
            }
        }
        let flow = self.exec_block(frame, orelse);
        self.note_yield(flow, || Point::At(1))
    }
}
