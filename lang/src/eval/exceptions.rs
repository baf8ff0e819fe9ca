//! `raise`, `try` and `with`.

use std::rc::Rc;

use ruff_python_ast::{self as ast, ExceptHandler, Stmt};

use super::generator::Point;
use super::statement::Flow;
use super::{Frame, Interpreter};
use crate::error::{Cause, Error, Result, exception, raise};
use crate::value::{Exception, Native, Value};

/// Ends `with torch.device(…)`. It is bound to the default device from before.
static RESTORE_DEVICE: Native = Native::new("__exit__", "before, *exception", |this, args| {
    if let Value::Device(before) = args["before"] {
        this.engine.set_default_device(before);
    }
    Ok(Value::None)
});

impl Value {
    /// Returns the exception, if this is an instance of a class that derives from one.
    pub(crate) fn as_exception(&self) -> Option<Exception> {
        let Self::Instance(instance) = self else { return None };
        if !Self::Class("BaseException").includes_class(&self.type_of()).ok()? {
            return None;
        }
        let args = instance.attributes.borrow().named("args");
        let args = args.and_then(|args| args.items()).unwrap_or_default();
        Some(Exception { class: self.class(), args, instance: Some(self.clone()) })
    }
}

impl Interpreter {
    /// The error that a `raise` statement raises.
    pub(super) fn raised(&mut self, frame: &Frame, stmt: &ast::StmtRaise) -> Result<Error> {
        let Some(expr) = &stmt.exc else {
            let current = self.handling.last().cloned();
            return current
                .ok_or_else(|| exception!(RuntimeError, "there is no exception to raise again"));
        };
        let value = self.eval(frame, expr)?;
        self.eval_optional(frame, stmt.cause.as_deref())?;
        self.as_error(&value)
    }

    pub(super) fn as_error(&mut self, value: &Value) -> Result<Error> {
        let value =
            if value.class_name().is_some() { self.call(value, [])? } else { value.clone() };
        let exception = match &value {
            Value::Exception(exception) => Rc::clone(exception),
            _ => value.as_exception().ok_or_else(|| value.is_not("an exception"))?.into(),
        };
        Ok(Error::new(Cause::Exception(exception)))
    }

    pub(super) fn exec_try(&mut self, frame: &Frame, stmt: &ast::StmtTry) -> Result<Flow> {
        let outcome = match self.resumed() {
            Some(Point::Handling(nth, error)) => self.run_handler(frame, stmt, nth, error),
            Some(Point::At(1)) => self.run_else(frame, stmt),
            _ => match self.exec_block(frame, &stmt.body) {
                Ok(Flow::Next) => self.run_else(frame, stmt),
                Ok(flow) => self.note_yield(Ok(flow), || Point::At(0)),
                Err(error) => self.handle(frame, stmt, error),
            },
        };
        if matches!(outcome, Ok(Flow::Yield(_))) {
            return outcome;
        }
        // `finally` must not swallow what no `except` can catch.
        let is_fatal = outcome.as_ref().is_err_and(|error| error.as_exception().is_none());
        match self.exec_block(frame, &stmt.finalbody) {
            Ok(Flow::Yield(_)) => {
                while self.resumed().is_some() {}
                Err(Error::unsupported("`yield` in `finally`"))
            }
            Ok(Flow::Next) => outcome,
            _ if is_fatal => outcome,
            other => other,
        }
    }

    fn run_else(&mut self, frame: &Frame, stmt: &ast::StmtTry) -> Result<Flow> {
        let flow = self.exec_block(frame, &stmt.orelse);
        self.note_yield(flow, || Point::At(1))
    }

    fn handle(&mut self, frame: &Frame, stmt: &ast::StmtTry, error: Error) -> Result<Flow> {
        let Some(raised) = error.as_exception().map(Exception::value) else { return Err(error) };
        for (nth, ExceptHandler::ExceptHandler(handler)) in stmt.handlers.iter().enumerate() {
            if let Some(classes) = &handler.type_
                && !self.eval(frame, classes)?.includes_class(&raised.type_of())?
            {
                continue;
            }
            if let Some(name) = &handler.name {
                frame.scope.assign(name, raised);
            }
            return self.run_handler(frame, stmt, nth, error);
        }
        Err(error)
    }

    fn run_handler(
        &mut self,
        frame: &Frame,
        stmt: &ast::StmtTry,
        nth: usize,
        error: Error,
    ) -> Result<Flow> {
        let ExceptHandler::ExceptHandler(handler) = &stmt.handlers[nth];
        self.handling.push(error.clone());
        let flow = self.guard(|this| _ = this.handling.pop()).exec_block(frame, &handler.body);
        if let Some(name) = handler.name.as_ref().filter(|_| !matches!(flow, Ok(Flow::Yield(_)))) {
            frame.scope.remove(name);
        }
        self.note_yield(flow, || Point::Handling(nth, error))
    }

    pub(super) fn exec_with(
        &mut self,
        frame: &Frame,
        items: &[ast::WithItem],
        body: &[Stmt],
    ) -> Result<Flow> {
        let Some((item, inner)) = items.split_first() else { return self.exec_block(frame, body) };
        let (exit, bound) = match self.resumed() {
            Some(Point::Within(exit)) => (exit, Ok(())),
            _ => self.enter(frame, item)?,
        };
        let outcome = bound.and_then(|()| self.exec_with(frame, inner, body));
        if matches!(outcome, Ok(Flow::Yield(_))) {
            return self.note_yield(outcome, || Point::Within(exit));
        }
        let Some(raised) =
            outcome.as_ref().err().and_then(Error::as_exception).map(Exception::value)
        else {
            // What no `except` can catch is not shown to `__exit__`, nor replaced by its failure.
            // After Ctrl-C it must still run, or a mode such as `no_grad` would stay on.
            let exited = self.despite_interrupt(|this| {
                this.call(&exit, [Value::None, Value::None, Value::None])
            });
            return outcome.and_then(|flow| exited.map(|_| flow));
        };
        let verdict = self.call(&exit, [raised.type_of(), raised, Value::None])?;
        if self.truth(&verdict)? { Ok(Flow::Next) } else { outcome }
    }

    /// Gives `__exit__`, which is due even if binding the target has failed.
    fn enter(&mut self, frame: &Frame, item: &ast::WithItem) -> Result<(Value, Result<()>)> {
        let manager = self.eval(frame, &item.context_expr)?;
        let method = |name| self.special_method(&manager, name);
        let (entered, exit) = match (&manager, method("__enter__").zip(method("__exit__"))) {
            (Value::Device(device), _) => {
                let before = self.engine.default_device();
                self.engine.set_default_device(device.meant_beside(before));
                let exit = Value::method(Value::Native(&RESTORE_DEVICE), &Value::Device(before));
                (manager.clone(), exit)
            }
            (_, Some((enter, exit))) => (self.call(&enter, [])?, exit),
            _ => raise!(TypeError, "a value of type {} cannot be used in `with`", manager.class()),
        };
        let mut targets = item.optional_vars.iter();
        Ok((exit, targets.try_for_each(|target| self.assign(frame, target, entered.clone()))))
    }
}
