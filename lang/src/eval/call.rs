//! Calling any value.

use std::rc::Rc;

use tsr_engine::{Args, Entry};

use super::Interpreter;
use crate::error::{Error, Result, raise};
use crate::value::{Arguments, Exception, Value, is_subclass};

impl Interpreter {
    pub(crate) fn is_callable(&self, value: &Value) -> bool {
        matches!(
            value,
            Value::Function(_)
                | Value::Native(_)
                | Value::Op(_)
                | Value::Class(_)
                | Value::Type(_)
                | Value::Method(_)
        ) || self.special_method(value, "__call__").is_some()
    }

    pub(crate) fn call(
        &mut self,
        callee: &Value,
        arguments: impl Into<Arguments>,
    ) -> Result<Value> {
        let mut arguments = arguments.into();
        match callee {
            Value::Function(function) => self.call_function(function, &function.name, arguments),
            Value::Native(native) => native.call(self, arguments),
            Value::Op(entry) => (self.builtins.call_op)(self, *entry, arguments),
            Value::Type(class) => self.instantiate(class, arguments),
            Value::Class(class) => self.construct(class, arguments),
            Value::Method(method) => {
                arguments.positional.insert(0, method.1.clone());
                self.call(&method.0, arguments)
            }
            _ => match self.special_method(callee, "__call__") {
                Some(method) => self.nested(|this| this.call(&method, arguments)),
                None => raise!(TypeError, "a value of type {} cannot be called", callee.class()),
            },
        }
    }

    /// Calls a class that is written in Rust.
    fn construct(&mut self, class: &'static str, arguments: Arguments) -> Result<Value> {
        if let Some(constructor) = (self.builtins.constructor)(class) {
            return constructor.call(self, arguments);
        }
        if let Some((keyword, _)) = arguments.keywords.first() {
            return Err(Error::unsupported(format!("calling `{class}` with `{keyword}=`")));
        }
        if !is_subclass(class, "BaseException") {
            return Err(Error::unsupported(format!("calling `{class}`")));
        }
        let exception = Exception { class, args: arguments.positional, instance: None };
        Ok(Value::Exception(Rc::new(exception)))
    }

    pub(crate) fn call_op(&mut self, entry: Entry, arguments: &Arguments) -> Result<Value> {
        self.run_op(entry, arguments.to_engine()?)
    }

    pub(super) fn run_op(&mut self, entry: Entry, args: Args) -> Result<Value> {
        let result = self.engine.invoke(entry, args);
        self.after_op()?;
        Ok(result?.into())
    }

    /// As [`Self::call_op`], for the interpreter's own use of an op.
    pub(crate) fn op(&mut self, entry: Entry, arguments: impl Into<Arguments>) -> Result<Value> {
        self.call_op(entry, &arguments.into())
    }
}
