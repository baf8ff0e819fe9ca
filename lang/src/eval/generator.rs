//! Functions that `yield`.
//!
//! A yield leaves through the statements around it, and each notes where it was. Resuming goes
//! down the same way. So a paused generator is plain data, which a comparison can rewind.

use std::rc::Rc;

use ruff_python_ast::{Expr, Stmt};

use super::{Flow, Frame, Function, Interpreter, Iter};
use crate::error::{Error, Result, raise};
use crate::value::{Bound, Native, Shared, Trace, Tracer, Value};

/// Where one statement was.
#[derive(Clone)]
pub(super) enum Point {
    /// The generator paused at the nth statement of a block, or in the nth block of a statement.
    At(usize),
    Iterating(Shared<Iter>),
    Handling(usize, Error),
    /// In a `with`, whose `__exit__` this is.
    Within(Value),
}

#[derive(Default)]
pub(super) struct Resumption {
    /// The innermost point comes first. It is empty except on the way out of a generator, and back
    /// in.
    points: Vec<Point>,
    /// What the paused `yield` gives or raises.
    sent: Option<Result<Value>>,
}

#[derive(Clone)]
pub(crate) struct Generator {
    function: Rc<Function>,
    /// The locals, and where it has paused. It has neither once it has ended.
    paused: Option<(Frame, Vec<Point>)>,
    returned: Value,
}

impl Generator {
    pub(super) fn new(function: &Rc<Function>, frame: Frame) -> Self {
        let paused = Some((frame, Vec::new()));
        Self { function: Rc::clone(function), paused, returned: Value::None }
    }

    pub(super) fn name(&self) -> &str {
        &self.function.name
    }

    /// Whether closing it may run any of its code.
    pub(super) fn needs_closing(&self) -> bool {
        let has_started = self.paused.as_ref().is_some_and(|(_, points)| !points.is_empty());
        has_started && self.function.bindings.has_handlers
    }
}

impl Trace for Generator {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.reference(&self.function);
        self.returned.trace(tracer);
        let Some((frame, points)) = &self.paused else { return };
        tracer.reference(&frame.scope);
        for point in points {
            match point {
                Point::At(_) => {}
                Point::Iterating(iterator) => tracer.reference(iterator),
                Point::Handling(_, error) => {
                    if let Some(exception) = error.as_exception() {
                        tracer.reference(exception);
                    }
                }
                Point::Within(exit) => exit.trace(tracer),
            }
        }
    }
}

/// The `yield` that a statement consists of, or assigns.
pub(super) fn yield_in(stmt: &Stmt) -> Option<&Expr> {
    let value = match stmt {
        Stmt::Expr(stmt) => &stmt.value,
        Stmt::Assign(stmt) => &stmt.value,
        _ => return None,
    };
    matches!(**value, Expr::Yield(_) | Expr::YieldFrom(_)).then_some(value)
}

impl Interpreter {
    /// Where the statement that asks was, if it is being resumed.
    pub(super) fn resumed(&mut self) -> Option<Point> {
        self.resumption.points.pop()
    }

    pub(super) fn resumed_at(&mut self) -> Option<usize> {
        if let Point::At(nth) = self.resumed()? { Some(nth) } else { None }
    }

    /// Passes `flow` on, and notes `point` if it is a yield.
    pub(super) fn note_yield(
        &mut self,
        flow: Result<Flow>,
        point: impl FnOnce() -> Point,
    ) -> Result<Flow> {
        if matches!(flow, Ok(Flow::Yield(_))) {
            self.resumption.points.push(point());
        }
        flow
    }

    pub(super) fn exec_yield(&mut self, frame: &Frame, stmt: &Stmt, expr: &Expr) -> Result<Flow> {
        let point = self.resumed();
        let sent = self.resumption.sent.take();
        let value = match (expr, point) {
            (Expr::Yield(expr), None) => {
                let value = self.eval_optional(frame, expr.value.as_deref());
                return self.note_yield(value.map(Flow::Yield), || Point::At(0));
            }
            (Expr::YieldFrom(expr), point) => {
                let inner = match point {
                    Some(Point::Iterating(inner)) => inner,
                    _ => self
                        .eval(frame, &expr.value)
                        .and_then(|iterable| self.iterator(&iterable))?,
                };
                let sent = sent.unwrap_or(Ok(Value::None));
                if let Err(exit) = &sent
                    && exit.is("GeneratorExit")
                {
                    self.close(&inner)?;
                    return Err(exit.clone());
                }
                if let Some(item) = self.send(&inner, sent)? {
                    return self.note_yield(Ok(Flow::Yield(item)), || Point::Iterating(inner));
                }
                returned(&inner)
            }
            _ => sent.unwrap_or(Ok(Value::None))?,
        };
        for target in stmt.as_assign_stmt().into_iter().flat_map(|stmt| &stmt.targets) {
            self.assign(frame, target, value.clone())?;
        }
        Ok(Flow::Next)
    }

    /// Runs a generator to its next `yield`.
    pub(super) fn resume(
        &mut self,
        generator: &mut Generator,
        sent: Result<Value>,
    ) -> Result<Option<Value>> {
        let Some((frame, points)) = generator.paused.take() else {
            // Its return value is delivered only once.
            generator.returned = Value::None;
            return sent.map(|_| None);
        };
        let sent = match (points.is_empty(), sent) {
            (false, sent) => Some(sent),
            (true, Ok(Value::None)) => None,
            (true, Ok(_)) => {
                generator.paused = Some((frame, points));
                raise!(TypeError, "a generator that has not started can only be sent None")
            }
            (true, Err(thrown)) => return Err(thrown),
        };
        self.resumption = Resumption { points, sent };
        let mut points = Vec::new();
        let flow = self
            .guard(|this| points = std::mem::take(&mut this.resumption).points)
            .exec_block(&frame, &generator.function.body);
        match flow.map_err(Error::leaving_function) {
            Ok(Flow::Yield(item)) => {
                generator.paused = Some((frame, points));
                return Ok(Some(item));
            }
            Ok(Flow::Return(value)) => generator.returned = value,
            Err(error) if error.is("StopIteration") => {
                raise!(RuntimeError, "a generator raised StopIteration")
            }
            other => _ = other?,
        }
        Ok(None)
    }

    /// Ends a generator, by raising `GeneratorExit` where it has paused.
    pub(super) fn close(&mut self, iterator: &Shared<Iter>) -> Result<()> {
        match self.send(iterator, Err(Error::raising("GeneratorExit", Vec::new()))) {
            Ok(Some(_)) => raise!(RuntimeError, "a generator ignored GeneratorExit"),
            Err(error) if !error.is("GeneratorExit") => Err(error),
            _ => Ok(()),
        }
    }
}

fn returned(iterator: &Shared<Iter>) -> Value {
    match &*iterator.borrow() {
        Iter::Suspended(generator) => generator.returned.clone(),
        _ => Value::None,
    }
}

pub(crate) static GENERATOR_METHODS: &[Native] = &[
    Native::new("__next__", "self", |this, args| next(this, args, Ok(Value::None))),
    Native::new("send", "self, value", |this, args| next(this, args, Ok(args["value"].clone()))),
    Native::new("throw", "self, exception", |this, args| {
        let thrown = this.as_error(&args["exception"])?;
        next(this, args, Err(thrown))
    }),
    Native::new("close", "self", |this, args| {
        let iterator = this.iterator(&args["self"])?;
        Ok(this.close(&iterator)?.into())
    }),
];

fn next(this: &mut Interpreter, args: &Bound, sent: Result<Value>) -> Result<Value> {
    let iterator = this.iterator(&args["self"])?;
    let item = this.send(&iterator, sent)?;
    let args = Some(returned(&iterator)).filter(|value| !value.is_none());
    item.ok_or_else(|| Error::raising("StopIteration", args.into_iter().collect()))
}
