//! Classes from `class` statements, and their instances.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use super::{Dict, Native, Object, Shared, Trace, Tracer, Value, shared};
use crate::error::{Result, raise};
use crate::eval::Interpreter;

pub(crate) struct Class {
    /// The names of tsr's own classes start with their module's name.
    pub name: &'static str,
    pub bases: Vec<Value>,
    /// In the order in which they are searched.
    ancestors: Vec<Value>,
    pub attributes: Shared<Dict>,
}

pub(crate) struct Instance {
    pub class: Rc<Class>,
    pub attributes: Shared<Dict>,
}

impl Trace for Class {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self.bases.iter().chain(&self.ancestors));
        tracer.reference(&self.attributes);
    }
}

impl Trace for Instance {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.reference(&self.class);
        tracer.reference(&self.attributes);
    }
}

/// Keeps each distinct name for good, so that all classes have names of one type.
fn interned(name: &str) -> &'static str {
    thread_local!(static NAMES: RefCell<HashSet<&'static str>> = RefCell::default());
    NAMES.with_borrow_mut(|names| {
        let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
        names.insert(name);
        name
    })
}

impl Class {
    pub(crate) fn new(name: &str, mut bases: Vec<Value>, attributes: Dict) -> Result<Self> {
        bases.extend(bases.is_empty().then_some(Value::Class("object")));
        let orders = bases.iter().map(Value::ancestry).chain([bases.clone()]).collect();
        Ok(Self {
            name: interned(name),
            ancestors: merged(orders)?,
            bases,
            attributes: shared(attributes),
        })
    }

    pub(crate) fn is_builtin(&self) -> bool {
        self.name.contains('.')
    }
}

/// Python's C3 order: each class comes before its bases, and the bases of one stay in order.
fn merged(mut orders: Vec<Vec<Value>>) -> Result<Vec<Value>> {
    let mut merged = Vec::new();
    loop {
        orders.retain(|order| !order.is_empty());
        let must_wait = |class: &Value| {
            orders.iter().any(|order| order[1..].iter().any(|later| later.is(class)))
        };
        let next = match orders.iter().map(|order| &order[0]).find(|head| !must_wait(head)) {
            Some(next) => next.clone(),
            None if orders.is_empty() => return Ok(merged),
            None => raise!(TypeError, "these bases cannot be put in a consistent order"),
        };
        for order in &mut orders {
            order.retain(|class| !class.is(&next));
        }
        merged.push(next);
    }
}

impl Value {
    pub(crate) fn type_of(&self) -> Self {
        match self {
            Self::Instance(instance) => Self::Type(Rc::clone(&instance.class)),
            _ => Self::Class(self.class()),
        }
    }

    /// This class, and then its ancestors.
    pub(crate) fn ancestry(&self) -> Vec<Self> {
        match self {
            Self::Class(class) => super::class::lineage(class).map(Self::Class).collect(),
            Self::Type(class) => {
                [self.clone()].into_iter().chain(class.ancestors.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn class_name(&self) -> Option<&'static str> {
        match self {
            Self::Class(name) => Some(name),
            Self::Type(class) => Some(class.name),
            _ => None,
        }
    }

    /// Whether this class, or one in this tuple of classes, is `class` or an ancestor of it.
    pub(crate) fn includes_class(&self, class: &Self) -> Result<bool> {
        match self {
            Self::Class(_) | Self::Type(_) => {
                Ok(class.ancestry().iter().any(|ancestor| ancestor.is(self)))
            }
            Self::Tuple(tuple) => tuple
                .items
                .iter()
                .try_fold(false, |found, item| Ok(found || item.includes_class(class)?)),
            _ if matches!(self, Self::Native(_)) || self.instance_method("__call__").is_some() => {
                Err(crate::error::Error::unsupported("this as a class"))
            }
            _ => Err(self.is_not("a class or a tuple of classes")),
        }
    }

    /// False if every class of an instance has `__slots__`, and none of them lists `name`.
    pub(crate) fn has_slot_for(&self, name: &str) -> bool {
        let Self::Instance(instance) = self else { return true };
        let admits = |class: &Class| {
            let Some(slots) = class.attributes.borrow().named("__slots__") else { return true };
            let mut slots = slots.items().unwrap_or_else(|| vec![slots.clone()]).into_iter();
            slots.any(|slot| slot.str().ok().is_none_or(|slot| slot == name || slot == "__dict__"))
        };
        let ancestor_admits = |ancestor: &Self| match ancestor {
            Self::Type(class) => admits(class),
            other => !matches!(other, Self::Class("object")),
        };
        admits(&instance.class) || instance.class.ancestors.iter().any(ancestor_admits)
    }

    /// Where it keeps the attributes that can be assigned.
    pub(crate) fn attributes(&self) -> Option<&Shared<Dict>> {
        match self {
            Self::Instance(instance) => Some(&instance.attributes),
            Self::Type(class) => Some(&class.attributes),
            Self::Function(function) => Some(&function.attributes),
            Self::Tensor(tensor) => tensor.attachment().get()?.downcast_ref(),
            _ => None,
        }
    }

    /// Returns a method of this instance's class, bound to it.
    pub(crate) fn instance_method(&self, name: &str) -> Option<Self> {
        self.inherited(&self.type_of().ancestry(), name)
    }

    /// What the first of `classes` that has `name` holds there, bound to this instance or class.
    /// A property is given as it is.
    pub(crate) fn inherited(&self, classes: &[Self], name: &str) -> Option<Self> {
        let found = classes.iter().find_map(|class| match class {
            Self::Type(class) => class.attributes.borrow().named(name),
            _ => None,
        })?;
        let is_class = matches!(self, Self::Type(_));
        Some(match (&found, found.as_object()) {
            (Self::Function(_), _) if !is_class => Self::method(found, self),
            (_, Some(Descriptor::Static(function))) => function.clone(),
            (_, Some(Descriptor::OfClass(function))) => Self::method(
                function.clone(),
                &if is_class { self.clone() } else { self.type_of() },
            ),
            _ => found,
        })
    }
}

/// An attribute of a class that does not bind as a function does.
pub(crate) enum Descriptor {
    Static(Value),
    OfClass(Value),
    Property { get: Value, set: Value },
}

impl Object for Descriptor {
    fn class(&self) -> &'static str {
        match self {
            Self::Static(_) => "staticmethod",
            Self::OfClass(_) => "classmethod",
            Self::Property { .. } => "property",
        }
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok(format!("<{} object>", self.class()))
    }

    fn trace(&self, tracer: &mut Tracer) {
        match self {
            Self::Static(function) | Self::OfClass(function) => function.trace(tracer),
            Self::Property { get, set } => tracer.values([get, set]),
        }
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[Native::new("setter", "self, function", |_, args| {
            let Descriptor::Property { get, .. } = args["self"].downcast()? else {
                return Err(args["self"].is_not("a property"));
            };
            Ok(Value::object(Descriptor::Property {
                get: get.clone(),
                set: args["function"].clone(),
            }))
        })];
        METHODS
    }
}
