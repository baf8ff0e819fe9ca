//! Python's values.

mod arguments;
mod class;
pub(crate) mod collector;
mod dict;
mod discard;
mod engine;
mod float;
mod instance;
mod journal;
mod memory;
mod mutable;
mod native;
mod object;
mod sequence;
mod set;
mod text;

use std::rc::Rc;

pub(crate) use arguments::{Arguments, Parameter, ParameterKind, bind, parse_signature};
pub(crate) use class::{Exception, exception_classes, is_subclass, lineage, qualified_name};
pub(crate) use collector::{Trace, Tracer};
pub(crate) use dict::{Dict, DictKind, Part};
pub(crate) use discard::discard;
pub(crate) use float::float_repr;
pub(crate) use instance::{Class, Descriptor, Instance};
pub(crate) use journal::{Epoch, Journal};
pub(crate) use memory::{check_room, poll_memory};
pub(crate) use mutable::{Contents, Shared, shared};
pub(crate) use native::{Bound, Module, Native};
pub(crate) use object::Object;
pub(crate) use sequence::{Items, Range, Tuple, TupleKind};
use text::Text;
use tsr_engine::{Complex64, DType, Device, Entry, MemoryFormat, Tensor};

use crate::error::{Error, Result, exception};
use crate::eval::{Function, Iter};

/// The longest list or string that one operation builds. Longer ones would exhaust memory.
pub(crate) const MAX_ITEMS: usize = 100_000_000;

#[derive(Clone)]
pub(crate) enum Value {
    None,
    Ellipsis,
    NotImplemented,
    Bool(bool),
    /// Arithmetic beyond 128 bits is unsupported; it never wraps.
    Int(i128),
    Float(f64),
    Complex(Complex64),
    Str(Text),
    Tuple(Rc<Tuple>),
    List(Shared<Items>),
    Dict(Shared<Dict>),
    /// Its members are the keys.
    Set(Shared<Dict>),
    /// `keys()`, `values()` or `items()`.
    View(Shared<Dict>, Part),
    Range(Rc<Range>),
    Slice(Rc<[Value; 3]>),
    Iterator(Shared<Iter>),
    Exception(Rc<Exception>),
    /// A built-in class, by its qualified name.
    Class(&'static str),
    /// A class from a `class` statement.
    Type(Rc<Class>),
    Instance(Rc<Instance>),
    Module(&'static Module),
    Function(Rc<Function>),
    Native(&'static Native),
    Op(Entry),
    /// A callable, and its first argument.
    Method(Rc<(Value, Value)>),
    Tensor(Tensor),
    DType(DType),
    Device(Device),
    MemoryFormat(MemoryFormat),
    Object(Rc<dyn Object>),
}

impl Value {
    pub(crate) fn tuple(items: Vec<Self>) -> Self {
        Self::Tuple(Rc::new(Tuple { items, kind: TupleKind::Plain }))
    }

    pub(crate) fn list(items: Vec<Self>) -> Self {
        Self::List(shared(items.into()))
    }

    pub(crate) fn dict(entries: impl IntoIterator<Item = (Self, Self)>) -> Result<Self> {
        Ok(Self::Dict(shared(Dict::from_entries(entries)?)))
    }

    pub(crate) fn instance(class: &Rc<Class>, attributes: Shared<Dict>) -> Self {
        Self::Instance(Rc::new(Instance { class: Rc::clone(class), attributes }))
    }

    pub(crate) fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    pub(crate) fn method(function: Self, receiver: &Self) -> Self {
        Self::Method(Rc::new((function, receiver.clone())))
    }

    pub(crate) fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// An int or a bool.
    pub(crate) fn as_int(&self) -> Option<i128> {
        match *self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            _ => None,
        }
    }

    /// Any real number.
    pub(crate) fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            _ => self.as_int().map(|value| value as f64),
        }
    }

    /// Any number.
    pub(crate) fn as_complex(&self) -> Option<Complex64> {
        match *self {
            Self::Complex(value) => Some(value),
            _ => self.as_float().map(Complex64::from),
        }
    }

    /// The items of a list or a tuple.
    pub(crate) fn items(&self) -> Option<Vec<Self>> {
        match self {
            Self::Tuple(tuple) => Some(tuple.items.clone()),
            Self::List(list) => Some(list.borrow().iter().cloned().collect()),
            _ => None,
        }
    }

    /// The `nth` item of a list, a tuple or a range.
    pub(crate) fn nth_item(&self, nth: usize) -> Option<Self> {
        match self {
            Self::List(list) => list.borrow().get(nth).cloned(),
            Self::Tuple(tuple) => tuple.items.get(nth).cloned(),
            Self::Range(range) => range.get(nth).map(Self::Int),
            _ => None,
        }
    }

    pub(crate) fn str(&self) -> Result<&str> {
        match self {
            Self::Str(text) => Ok(text),
            _ => Err(self.is_not("a str")),
        }
    }

    pub(crate) fn tensor(&self) -> Result<&Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            _ => Err(self.is_not("a tensor")),
        }
    }

    /// The error for a value of the wrong type.
    pub(crate) fn is_not(&self, expected: &str) -> Error {
        exception!(TypeError, "expected {expected}, not {}", self.class())
    }

    /// The address of a value that has an identity of its own.
    pub(crate) fn identity(&self) -> Option<usize> {
        Some(match self {
            Self::Tuple(tuple) => Rc::as_ptr(tuple).addr(),
            Self::List(list) => Rc::as_ptr(list).addr(),
            Self::Dict(dict) | Self::Set(dict) => Rc::as_ptr(dict).addr(),
            Self::Type(class) => Rc::as_ptr(class).addr(),
            Self::Instance(instance) => Rc::as_ptr(instance).addr(),
            Self::Range(range) => Rc::as_ptr(range).addr(),
            Self::Slice(slice) => Rc::as_ptr(slice).addr(),
            Self::Iterator(iterator) => Rc::as_ptr(iterator).addr(),
            Self::Exception(exception) => Rc::as_ptr(exception).addr(),
            Self::Module(module) => std::ptr::from_ref(*module).addr(),
            Self::Function(function) => Rc::as_ptr(function).addr(),
            Self::Native(native) => std::ptr::from_ref(*native).addr(),
            Self::Method(method) => Rc::as_ptr(method).addr(),
            Self::Object(object) => Rc::as_ptr(object).addr(),
            Self::Tensor(tensor) => tensor.identity(),
            _ => return None,
        })
    }

    /// Python's `is`. Immutable values of one type are the same if they are equal.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) | (Self::Ellipsis, Self::Ellipsis) => true,
            (Self::NotImplemented, Self::NotImplemented) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Complex(a), Self::Complex(b)) => a == b,
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Class(a), Self::Class(b)) => a == b,
            (Self::Op(a), Self::Op(b)) => a == b,
            (Self::DType(a), Self::DType(b)) => a == b,
            (Self::Device(a), Self::Device(b)) => a == b,
            (Self::MemoryFormat(a), Self::MemoryFormat(b)) => a == b,
            _ => self.identity().is_some() && self.identity() == other.identity(),
        }
    }

    /// The values that this one holds directly.
    pub(crate) fn children(&self) -> Vec<Self> {
        match self {
            Self::Dict(dict) => dict
                .borrow()
                .entries()
                .flat_map(|(key, value)| [key.clone(), value.clone()])
                .collect(),
            Self::Set(set) => set.borrow().members(),
            Self::View(dict, _) => vec![Self::Dict(Rc::clone(dict))],
            Self::Type(class) => [Self::Dict(Rc::clone(&class.attributes))]
                .into_iter()
                .chain(class.bases.clone())
                .collect(),
            Self::Instance(instance) => vec![Self::Dict(Rc::clone(&instance.attributes))],
            Self::Slice(parts) => parts.to_vec(),
            Self::Exception(exception) => exception.args.clone(),
            Self::Function(function) => {
                let defaults = function.defaults.iter().flatten().cloned();
                defaults.chain([Self::Dict(Rc::clone(&function.attributes))]).collect()
            }
            Self::Method(method) => vec![method.0.clone(), method.1.clone()],
            Self::Object(object) => object.children(),
            _ => self.items().unwrap_or_default(),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $convert:expr),+ $(,)?) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )+};
}

value_from! {
    () => |()| Self::None,
    bool => Self::Bool,
    i128 => Self::Int,
    usize => |value| Self::Int(value as i128),
    f64 => Self::Float,
    &str => |text: &str| Self::Str(text.into()),
    String => |text: String| Self::Str(text.into()),
    Tensor => Self::Tensor,
    DType => Self::DType,
    Iter => |iter| Self::Iterator(shared(iter)),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}
