//! `class` statements, making instances, and `super`.

use std::rc::Rc;

use ruff_python_ast::{self as ast, name::Name};

use super::scope::ScopeKind;
use super::{Frame, Interpreter, Scope};
use crate::error::{Error, Result, exception, raise};
use crate::syntax::Names;
use crate::value::{Arguments, Class, Dict, Native, Object, Shared, Tracer, Value, is_subclass};

/// Special methods that tsr would never call.
const UNSUPPORTED_METHODS: [&str; 11] = [
    "__new__",
    "__del__",
    "__get__",
    "__set__",
    "__set_name__",
    "__getattribute__",
    "__init_subclass__",
    "__class_getitem__",
    "__torch_function__",
    "__torch_dispatch__",
    "__array__",
];

impl Interpreter {
    pub(super) fn define_class(
        &mut self,
        frame: &Frame,
        stmt: &ast::StmtClassDef,
    ) -> Result<Value> {
        let arguments =
            stmt.arguments.as_ref().map(|arguments| self.eval_arguments(frame, arguments));
        let Arguments { positional: bases, keywords } = arguments.transpose()?.unwrap_or_default();
        if let Some((keyword, _)) = keywords.first() {
            return Err(Error::unsupported(format!("`{keyword}=` in a class statement")));
        }
        bases.iter().try_for_each(|base| check_base(self, base))?;

        // Methods find their class here, for `super()`.
        let own_class = Names::from_iter([Name::new_static("__class__")]);
        let cell = Scope::within(frame.scope.outside_class(), ScopeKind::Open, own_class);
        let scope = Scope::within(&cell, ScopeKind::Class, Names::default());
        let body = Frame { scope, source: frame.source.clone() };
        self.exec_block(&body, &stmt.body)?;
        let variables = body.scope.variables.take();
        if let Some(name) = UNSUPPORTED_METHODS.iter().find(|name| variables.contains_key(**name)) {
            return Err(Error::unsupported(format!("classes with `{name}`")));
        }
        let attributes = Dict::from_entries(
            variables.into_iter().map(|(name, value)| (name.as_str().into(), value)),
        )?;
        let name = if frame.source.is_library() {
            format!("{}.{}", self.lookup(&frame.scope, "__name__")?.str()?, stmt.name)
        } else {
            stmt.name.to_string()
        };
        let class = Value::Type(Rc::new(Class::new(&name, bases, attributes)?));
        cell.define("__class__", class.clone());
        Ok(class)
    }

    pub(super) fn instantiate(
        &mut self,
        class: &Rc<Class>,
        mut arguments: Arguments,
    ) -> Result<Value> {
        let attributes = Shared::<Dict>::default();
        let instance = Value::instance(class, Rc::clone(&attributes));
        let is_exception = instance.as_exception().is_some();
        if is_exception {
            attributes.borrow_mut().set_named("args", Value::tuple(arguments.positional.clone()));
        }
        let has_arguments =
            !arguments.keywords.is_empty() || !(is_exception || arguments.positional.is_empty());
        let owner = instance.type_of();
        let returned = match owner.inherited(&owner.ancestry(), "__init__") {
            Some(Value::Function(init)) => {
                arguments.positional.insert(0, instance.clone());
                Some(self.call_function(&init, class.name, arguments)?)
            }
            _ => self.call_special(&instance, "__init__", arguments)?,
        };
        match returned {
            None if has_arguments => raise!(TypeError, "{}() takes no arguments", class.name),
            None | Some(Value::None) => Ok(instance),
            Some(other) => raise!(TypeError, "__init__ must return None, not {}", other.class()),
        }
    }

    /// `None` if the value has no such method.
    pub(crate) fn call_special(
        &mut self,
        value: &Value,
        name: &str,
        arguments: impl Into<Arguments>,
    ) -> Result<Option<Value>> {
        self.special_method(value, name).map(|method| self.call(&method, arguments)).transpose()
    }
}

fn check_base(this: &Interpreter, base: &Value) -> Result<()> {
    match base {
        Value::Type(_) | Value::Class("object") => Ok(()),
        Value::Class(class) if is_subclass(class, "BaseException") => Ok(()),
        Value::Class(class) => Err(Error::unsupported(format!("deriving a class from `{class}`"))),
        _ if this.is_callable(base) => Err(Error::unsupported("deriving a class from this")),
        _ => Err(base.is_not("a class")),
    }
}

/// The ancestors of an instance that come after one of them.
pub(crate) struct Super {
    receiver: Value,
    classes: Vec<Value>,
}

impl Super {
    pub(crate) fn of(this: &Interpreter, caller: Option<Frame>, given: &[Value]) -> Result<Self> {
        let implied = || {
            let scope = caller?.scope;
            this.lookup(&scope, "__class__").ok().zip(scope.receiver())
        };
        let (class, receiver) = match given {
            [] => {
                implied().ok_or_else(|| exception!(RuntimeError, "super() belongs in a method"))?
            }
            [class, receiver] => (class.clone(), receiver.clone()),
            _ => return Err(Error::unsupported("super() with one argument")),
        };
        let mut classes = if receiver.class_name().is_some() {
            receiver.ancestry()
        } else {
            receiver.type_of().ancestry()
        };
        let at = classes.iter().position(|ancestor| ancestor.is(&class));
        let at =
            at.ok_or_else(|| exception!(TypeError, "super() needs an instance of its class"))?;
        Ok(Self { classes: classes.split_off(at + 1), receiver })
    }

    pub(super) fn receiver(&self) -> &Value {
        &self.receiver
    }

    pub(super) fn find(&self, name: &str) -> Option<Value> {
        let basic = || OBJECT_METHODS.iter().find(|method| method.name == name);
        let inherited = self.receiver.inherited(&self.classes, name);
        inherited.or_else(|| Some(Value::method(Value::Native(basic()?), &self.receiver)))
    }
}

impl Object for Super {
    fn class(&self) -> &'static str {
        "super"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok("<super>".to_owned())
    }

    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self.classes.iter().chain([&self.receiver]));
    }
}

/// What every class inherits from `object`, or from an exception.
pub(crate) static OBJECT_METHODS: &[Native] = &[
    Native::new("__init__", "self, *args", |this, args| match args["self"].as_exception() {
        Some(_) => Ok(this.store_attribute(&args["self"], "args", args["args"].clone())?.into()),
        None if args.rest("args").is_empty() => Ok(Value::None),
        None => raise!(TypeError, "object.__init__() takes no arguments"),
    }),
    Native::new("__dir__", "self", |_, args| {
        Ok(Value::list(args["self"].listed_names()?.into_iter().map(Value::from).collect()))
    }),
    Native::new("__setattr__", "self, name, value", |this, args| {
        Ok(this.store_attribute(&args["self"], args["name"].str()?, args["value"].clone())?.into())
    }),
];
