//! Functions and modules that are written in Rust.

use std::ops::Index;

use tsr_engine::{Entry, Namespace};

use super::class::exceptions_of;
use super::{Arguments, Parameter, Value, bind, parse_signature};
use crate::error::{Error, Result};
use crate::eval::Interpreter;

pub(crate) struct Native {
    pub name: &'static str,
    /// The signature is written as in Python. A default of `...` means that the argument may be
    /// absent, and one of `?` that Python takes it and tsr does not.
    pub signature: &'static str,
    pub help: &'static str,
    run: fn(&mut Interpreter, &Bound) -> Result<Value>,
}

/// A native function's arguments, by name.
pub(crate) struct Bound(Vec<(&'static str, Value)>);

impl Native {
    pub(crate) const fn new(
        name: &'static str,
        signature: &'static str,
        run: fn(&mut Interpreter, &Bound) -> Result<Value>,
    ) -> Self {
        Self { name, signature, help: "", run }
    }

    pub(crate) const fn help(mut self, help: &'static str) -> Self {
        self.help = help;
        self
    }

    pub(crate) fn is_class_method(&self) -> bool {
        self.signature.starts_with("cls,")
    }

    /// The parameters, and the text of each one's default.
    pub(crate) fn parameters(&self) -> (Vec<Parameter<'static>>, Vec<Option<&'static str>>) {
        parse_signature(self.signature)
    }

    pub(crate) fn call(
        &self,
        interpreter: &mut Interpreter,
        arguments: Arguments,
    ) -> Result<Value> {
        let (parameters, defaults) = self.parameters();
        let values = bind(self.name, &parameters, arguments, |nth| defaults[nth].map(literal))?;
        let lacking =
            (0..values.len()).find(|&nth| defaults[nth] == Some("?") && !values[nth].is_none());
        if let Some(nth) = lacking {
            return Err(Error::unsupported(format!(
                "the argument `{}` of {}()",
                parameters[nth].name, self.name
            )));
        }
        let bound = Bound(parameters.iter().map(|parameter| parameter.name).zip(values).collect());
        (self.run)(interpreter, &bound)
    }
}

fn literal(text: &str) -> Value {
    match text {
        "..." => Value::Ellipsis,
        "None" | "?" => Value::None,
        "True" | "False" => Value::Bool(text == "True"),
        _ if text.starts_with('\'') => text.trim_matches('\'').into(),
        _ => text
            .parse()
            .map(Value::Int)
            .or_else(|_| text.parse().map(Value::Float))
            .unwrap_or(Value::None),
    }
}

impl Bound {
    /// An argument whose default is `...`, if it was given.
    pub(crate) fn given(&self, name: &str) -> Option<&Value> {
        Some(&self[name]).filter(|value| !matches!(value, Value::Ellipsis))
    }

    /// An argument, unless it is `None`.
    pub(crate) fn some(&self, name: &str) -> Option<&Value> {
        Some(&self[name]).filter(|value| !value.is_none())
    }

    /// The items of a starred parameter.
    pub(crate) fn rest(&self, name: &str) -> Vec<Value> {
        self[name].items().unwrap_or_default()
    }

    /// What a starred and a doubly starred parameter took, to be passed on.
    pub(crate) fn forwarded(&self, rest: &str, keywords: &str) -> Arguments {
        Arguments { positional: self.rest(rest), keywords: self.keywords(keywords) }
    }

    /// The entries of a doubly starred parameter.
    pub(crate) fn keywords(&self, name: &str) -> Vec<(String, Value)> {
        let Value::Dict(dict) = &self[name] else { return Vec::new() };
        dict.borrow()
            .entries()
            .filter_map(|(key, value)| Some((key.str().ok()?.to_owned(), value.clone())))
            .collect()
    }
}

impl Index<&str> for Bound {
    type Output = Value;

    /// Panics unless the signature has the name.
    fn index(&self, name: &str) -> &Value {
        let found = self.0.iter().find(|(known, _)| *known == name);
        &found.unwrap_or_else(|| panic!("there is no parameter `{name}`")).1
    }
}

pub(crate) struct Module {
    pub name: &'static str,
    pub help: &'static str,
    pub ops: Option<Namespace>,
    pub functions: &'static [Native],
    /// Everything else: constants, classes and submodules.
    pub values: fn(&Interpreter) -> Vec<(&'static str, Value)>,
    /// The part that is written in the language itself. It runs when it is first needed.
    pub source: &'static [&'static str],
}

impl Module {
    pub(crate) const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, ops: None, functions: &[], values: |_| Vec::new(), source: &[] }
    }

    pub(crate) const fn of_ops(namespace: Namespace) -> Self {
        Self { ops: Some(namespace), ..Self::new(namespace.path(), namespace.help()) }
    }

    fn all_values(&self, interpreter: &Interpreter) -> impl Iterator<Item = (&'static str, Value)> {
        (self.values)(interpreter).into_iter().chain(exceptions_of(self.name))
    }

    /// Looks only in the part that is written in Rust.
    pub(crate) fn get(&self, interpreter: &Interpreter, name: &str) -> Option<Value> {
        let op = self.ops.and_then(|namespace| Entry::find(namespace, name)).map(Value::Op);
        let function = || self.functions.iter().find(|function| function.name == name);
        let value = || self.all_values(interpreter).find(|(known, _)| *known == name);
        op.or_else(|| function().map(Value::Native)).or_else(|| value().map(|(_, value)| value))
    }

    pub(crate) fn names(&self, interpreter: &Interpreter) -> Vec<String> {
        let ops = self.ops.into_iter().flat_map(Entry::names);
        let values = self.all_values(interpreter).map(|(name, _)| name);
        ops.chain(self.functions.iter().map(|function| function.name))
            .chain(values)
            .map(str::to_owned)
            .collect()
    }
}
