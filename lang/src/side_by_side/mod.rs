//! Evaluating code once for each column.

mod results;

use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::rc::Rc;

pub(crate) use results::{ColumnResult, NEITHER_TRUE_NOR_FALSE, SideBySide};
use tsr_engine::{Column, Comparison, Outcome, Recording, Run, Tolerance, Variation};

use crate::error::{Cause, Error, Result};
use crate::eval::{Checkpoint, Frame, Interpreter, Scope};
use crate::value::{Tuple, Value};

/// What leads to every value that some code may change.
pub(crate) struct Reach {
    scope: Rc<Scope>,
    roots: Vec<Value>,
}

impl Reach {
    pub(crate) fn of_frame(frame: &Frame) -> Self {
        Self { scope: Rc::clone(&frame.scope), roots: Vec::new() }
    }

    pub(crate) fn of_function(this: &Interpreter, function: &Value) -> Self {
        Self { scope: Rc::clone(&this.globals), roots: vec![function.clone()] }
    }
}

/// Code that can be run any number of times.
pub(crate) type Body<'a> = &'a dyn Fn(&mut Interpreter) -> Result<Value>;

impl Interpreter {
    /// Runs `body` on each column, and leaves the session as it was.
    pub(crate) fn side_by_side(
        &mut self,
        columns: &[Column],
        tolerance: Tolerance,
        reach: &Reach,
        body: Body,
    ) -> Result<SideBySide> {
        let plain = Vec::from_iter(columns.iter().map(|column| (column.clone(), None)));
        let (runs, results) = self.run_columns(&plain, reach, body)?.into_iter().unzip();
        let comparison = self.engine.diagnose(Comparison::new(runs, tolerance))?;
        self.remember_difference(&comparison);
        let compared = SideBySide { comparison, results };
        compared.common_failure().filter(is_typo).map_or(Ok(compared), Err)
    }

    /// Keeps what `%export` needs, if the columns part.
    pub(crate) fn remember_difference(&mut self, comparison: &Comparison) {
        if comparison.agree() == Some(false) {
            self.last_difference = Some(comparison.cases());
        }
    }

    /// Runs `body` on one column, and leaves the session as it was.
    pub(crate) fn run_alone(
        &mut self,
        column: &Column,
        variation: Option<Variation>,
        reach: &Reach,
        body: Body,
    ) -> Result<(Run, ColumnResult)> {
        Ok(self.run_columns(&[(column.clone(), variation)], reach, body)?.remove(0))
    }

    fn checkpoint(&self, Reach { scope, roots }: &Reach) -> Checkpoint {
        let library = Value::Dict(Rc::clone(&self.library.state));
        Checkpoint::take(scope, roots.iter().cloned().chain([library]).collect())
    }

    fn run_columns(
        &mut self,
        columns: &[(Column, Option<Variation>)],
        reach: &Reach,
        body: Body,
    ) -> Result<Vec<(Run, ColumnResult)>> {
        let checkpoint = self.checkpoint(reach);
        let session = (self.cuda_asked, self.devices.clone(), self.tolerance, self.print_options);
        let asks_for_cuda = columns.iter().any(|(column, _)| column.device().is_cuda());
        let run = |(column, variation): &(Column, _)| {
            if let Some(path) = column.recording() {
                return recorded(path, column);
            }
            self.cuda_asked |= asks_for_cuda;
            let result = self.run_column(column, *variation, body);
            checkpoint.restore();
            (self.cuda_asked, self.devices, self.tolerance, self.print_options) = session.clone();
            result
        };
        columns.iter().map(run).collect()
    }

    /// Runs `body` where the tensors are, and leaves the session as it was.
    pub(crate) fn without_effect<T>(
        &mut self,
        reach: &Reach,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let checkpoint = self.checkpoint(reach);
        self.engine.enter_in_place();
        let result = body(self);
        self.engine.leave(Outcome::Value(tsr_engine::Value::None));
        checkpoint.restore();
        result
    }

    fn run_column(
        &mut self,
        column: &Column,
        variation: Option<Variation>,
        body: Body,
    ) -> Result<(Run, ColumnResult)> {
        self.engine.open(column.device())?;
        match variation {
            Some(variation) => self.engine.enter_varied(column, variation),
            None => self.engine.enter(column),
        }
        self.captures.push(String::new());
        let ended = body(self).and_then(|value| self.detached(&value));
        let printed = self.captures.pop().unwrap_or_default();
        let described = self.describe_ending(ended, printed);
        let outcome = described
            .as_ref()
            .map_or(Outcome::Value(tsr_engine::Value::None), |(outcome, _)| outcome.clone());
        let run = self.engine.leave(outcome).expect("the column was entered above");
        Ok((run, described?.1))
    }

    /// An exception is a result like any other. A gap of tsr's ends the whole comparison.
    fn describe_ending(
        &mut self,
        ended: Result<Value>,
        printed: String,
    ) -> Result<(Outcome, ColumnResult)> {
        let mut result =
            ColumnResult { value: Value::None, failure: None, repr: String::new(), printed };
        let outcome = match ended {
            Ok(value) => {
                result.repr =
                    if value.tensor().is_ok() { String::new() } else { self.repr(&value)? };
                result.value = value;
                Outcome::Value(self.comparable(&result.value)?)
            }
            Err(error) => match &error.0.cause {
                Cause::Exception(exception) => {
                    result.failure = Some(error.clone());
                    Outcome::Raised {
                        class: exception.class.to_owned(),
                        message: self.message(exception)?,
                    }
                }
                Cause::Unknown(reason) => Outcome::Unknown(reason.clone()),
                _ => return Err(error),
            },
        };
        Ok((outcome, result))
    }

    /// A copy that keeps its contents when the column's changes are undone.
    fn detached(&mut self, value: &Value) -> Result<Value> {
        let mut children = || {
            self.nested(|this| {
                value
                    .children()
                    .iter()
                    .map(|child| this.detached(child))
                    .collect::<Result<Vec<_>>>()
            })
        };
        Ok(match value {
            Value::List(_) => Value::list(children()?),
            Value::Tuple(tuple) => {
                Value::Tuple(Rc::new(Tuple { items: children()?, kind: tuple.kind.clone() }))
            }
            Value::Dict(_) => Value::dict(
                children()?.chunks(2).map(|entry| (entry[0].clone(), entry[1].clone())),
            )?,
            Value::Tensor(tensor) => {
                self.engine.fetch(tensor)?;
                self.engine.keep(tensor)?.into()
            }
            Value::Set(_) => Value::set(children()?)?,
            Value::Instance(instance) if let [Value::Dict(attributes)] = &children()?[..] => {
                Value::instance(&instance.class, Rc::clone(attributes))
            }
            Value::Iterator(_) => {
                let items = Value::list(self.collect(value)?);
                self.detached(&items)?
            }
            _ => value.clone(),
        })
    }

    /// Containers are compared by what they hold, and other objects also by their repr.
    fn comparable(&mut self, value: &Value) -> Result<tsr_engine::Value> {
        value.to_engine_with(0, &mut |other| {
            let held = if matches!(other, Value::Type(_)) { Vec::new() } else { other.children() };
            let mut parts = vec![self.nested(|this| this.comparable(&Value::list(held)))?];
            if !matches!(other, Value::Dict(_)) {
                parts.push(tsr_engine::Value::Other(self.repr(other)?));
            }
            Ok(parts.into())
        })
    }
}

/// A misspelt name is no behaviour of the devices, and must not pass for their agreement.
pub(crate) fn is_typo(error: &Error) -> bool {
    error
        .as_exception()
        .is_some_and(|raised| ["NameError", "AttributeError"].contains(&raised.class))
}

fn recorded(path: &Path, column: &Column) -> Result<(Run, ColumnResult)> {
    let unreadable = |cause: &dyn Display| {
        Error::new(Cause::BadFile(format!("cannot read {}: {cause}", path.display())))
    };
    let file = File::open(path).map_err(|cause| unreadable(&cause))?;
    let Recording { run, printed } =
        Recording::read(&mut BufReader::new(file), column).map_err(|cause| unreadable(&cause))?;
    Ok((run, ColumnResult { value: Value::None, failure: None, repr: "None".to_owned(), printed }))
}

pub(crate) fn asks_for_cuda(columns: &[Column]) -> bool {
    columns.iter().any(|column| column.device().is_cuda())
}
