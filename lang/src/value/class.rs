//! The classes of values, and how they inherit.

use std::rc::Rc;

use super::{DictKind, Part, Trace, Tracer, TupleKind, Value};

pub(crate) struct Exception {
    pub class: &'static str,
    pub args: Vec<Value>,
    /// What was raised, if its class comes from a `class` statement.
    pub instance: Option<Value>,
}

impl Exception {
    /// What a handler gets.
    pub(crate) fn value(self: &Rc<Self>) -> Value {
        self.instance.clone().unwrap_or_else(|| Value::Exception(Rc::clone(self)))
    }
}

impl Trace for Exception {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self.args.iter().chain(&self.instance));
    }
}

/// Each class of exception, and its parent.
const EXCEPTIONS: &[(&str, &str)] = &[
    ("BaseException", "object"),
    ("KeyboardInterrupt", "BaseException"),
    ("GeneratorExit", "BaseException"),
    ("Exception", "BaseException"),
    ("ArithmeticError", "Exception"),
    ("OverflowError", "ArithmeticError"),
    ("ZeroDivisionError", "ArithmeticError"),
    ("AssertionError", "Exception"),
    ("AttributeError", "Exception"),
    ("ImportError", "Exception"),
    ("ModuleNotFoundError", "ImportError"),
    ("LookupError", "Exception"),
    ("IndexError", "LookupError"),
    ("KeyError", "LookupError"),
    ("MemoryError", "Exception"),
    ("NameError", "Exception"),
    ("UnboundLocalError", "NameError"),
    ("OSError", "Exception"),
    ("ChildProcessError", "OSError"),
    ("FileExistsError", "OSError"),
    ("FileNotFoundError", "OSError"),
    ("RuntimeError", "Exception"),
    ("NotImplementedError", "RuntimeError"),
    ("RecursionError", "RuntimeError"),
    ("_LinAlgError", "RuntimeError"),
    ("StopIteration", "Exception"),
    ("TypeError", "Exception"),
    ("ValueError", "Exception"),
    ("Warning", "Exception"),
    ("DeprecationWarning", "Warning"),
    ("FutureWarning", "Warning"),
    ("RuntimeWarning", "Warning"),
    ("UserWarning", "Warning"),
];

/// The exceptions that are no builtins: the class, a module that offers it, and its name there.
/// A class's own module comes first.
const OFFERED: &[(&str, &str, &str)] = &[
    ("_LinAlgError", "torch._C", "_LinAlgError"),
    ("_LinAlgError", "torch.linalg", "LinAlgError"),
];

/// The builtin classes of exceptions.
pub(crate) fn exception_classes() -> impl Iterator<Item = &'static str> {
    let is_builtin = |class: &&str| OFFERED.iter().all(|(offered, ..)| offered != class);
    EXCEPTIONS.iter().map(|(class, _)| *class).filter(is_builtin)
}

/// The classes of exceptions that a module offers, by their names there.
pub(super) fn exceptions_of(module: &str) -> impl Iterator<Item = (&'static str, Value)> {
    let offered = OFFERED.iter().filter(move |(_, owner, _)| *owner == module);
    offered.map(|(class, _, name)| (*name, Value::Class(class)))
}

/// The name of a class as its `repr` has it.
pub(crate) fn qualified_name(class: &str) -> String {
    match OFFERED.iter().find(|(offered, ..)| *offered == class) {
        Some((_, module, name)) => format!("{module}.{name}"),
        None => class.to_owned(),
    }
}

fn parent(class: &str) -> Option<&'static str> {
    match class {
        "object" => None,
        "bool" => Some("int"),
        "collections.OrderedDict" | "collections.defaultdict" => Some("dict"),
        "torch.Size" | "torch.return_types" => Some("tuple"),
        "torch.nn.Parameter" => Some("torch.Tensor"),
        _ => Some(
            EXCEPTIONS
                .iter()
                .find(|(known, _)| *known == class)
                .map_or("object", |(_, parent)| parent),
        ),
    }
}

/// `class`, and then each of its ancestors.
pub(crate) fn lineage(class: &'static str) -> impl Iterator<Item = &'static str> {
    std::iter::successors(Some(class), |class| parent(class))
}

pub(crate) fn is_subclass(class: &'static str, ancestor: &str) -> bool {
    lineage(class).any(|class| class == ancestor)
}

impl Value {
    pub(crate) fn class(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Ellipsis => "ellipsis",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Complex(_) => "complex",
            Self::Str(_) => "str",
            Self::Tuple(tuple) => match tuple.kind {
                TupleKind::Plain => "tuple",
                TupleKind::Size => "torch.Size",
                TupleKind::Fields(..) => "torch.return_types",
            },
            Self::List(_) => "list",
            Self::Dict(dict) => match dict.borrow().kind {
                DictKind::Plain => "dict",
                DictKind::Ordered => "collections.OrderedDict",
                DictKind::Defaulting(_) => "collections.defaultdict",
            },
            Self::Set(_) => "set",
            Self::NotImplemented => "NotImplementedType",
            Self::Instance(instance) => instance.class.name,
            Self::View(dict, part) if matches!(dict.borrow().kind, DictKind::Ordered) => match part
            {
                Part::Keys => "odict_keys",
                Part::Values => "odict_values",
                Part::Items => "odict_items",
            },
            Self::View(_, Part::Keys) => "dict_keys",
            Self::View(_, Part::Values) => "dict_values",
            Self::View(_, Part::Items) => "dict_items",
            Self::Range(_) => "range",
            Self::Slice(_) => "slice",
            Self::Iterator(_) => "iterator",
            Self::Exception(exception) => exception.class,
            Self::Class(_) | Self::Type(_) => "type",
            Self::Module(_) => "module",
            Self::Function(_) => "function",
            Self::Native(_) | Self::Op(_) | Self::Method(_) => "builtin_function_or_method",
            Self::Tensor(tensor) if tensor.is_parameter() => "torch.nn.Parameter",
            Self::Tensor(_) => "torch.Tensor",
            Self::DType(_) => "torch.dtype",
            Self::Device(_) => "torch.device",
            Self::MemoryFormat(_) => "torch.memory_format",
            Self::Object(object) => object.class(),
        }
    }
}
