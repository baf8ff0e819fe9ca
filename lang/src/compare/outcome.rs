//! How a column's code ended, in a form that outlasts the column.

use std::rc::Rc;

use tsr_engine::Outcome;

use super::ColumnResult;
use crate::error::{Cause, Result};
use crate::eval::Interpreter;
use crate::value::{Tuple, Value};

impl Interpreter {
    /// An exception is a result like any other. A gap of tsr's ends the whole comparison.
    pub(super) fn describe_outcome(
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
                Cause::Exit(code) => {
                    result.failure = Some(error.clone());
                    Outcome::Raised { class: "SystemExit".to_owned(), message: code.to_string() }
                }
                Cause::Unknown(reason) => Outcome::Unknown(reason.clone()),
                _ => return Err(error),
            },
        };
        Ok((outcome, result))
    }

    /// A copy that keeps its contents when the column's changes are undone.
    pub(super) fn detached(&mut self, value: &Value) -> Result<Value> {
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

    /// Containers and instances are compared by what they hold, and other objects also by their
    /// repr.
    fn comparable(&mut self, value: &Value) -> Result<tsr_engine::Value> {
        value.to_engine_with(0, &mut |other| {
            let held = if matches!(other, Value::Type(_)) { Vec::new() } else { other.children() };
            let mut parts = vec![self.nested(|this| this.comparable(&Value::list(held)))?];
            match other {
                Value::Dict(_) => {}
                // Its repr would show its numbers once more, and without the tolerance.
                Value::Instance(_) => {
                    parts.push(tsr_engine::Value::Other(other.class().to_string()))
                }
                _ => parts.push(tsr_engine::Value::Other(self.repr(other)?)),
            }
            Ok(parts.into())
        })
    }
}
