//! Python's builtins, and the little of its library that tsr has.

pub(crate) mod builtins;
mod collections;
mod constructors;
mod gc;
mod math;
mod ordering;
mod strings;
mod system;

pub(crate) use collections::{DICT_METHODS, LIST_METHODS, SET_METHODS, TUPLE_METHODS};
pub(crate) use constructors::{COLLECTIONS as COLLECTION_CONSTRUCTORS, CONSTRUCTORS};
pub(crate) use gc::GC;
pub(crate) use math::{FLOAT_METHODS, INT_METHODS, MATH};
pub(crate) use strings::STR_METHODS;
pub(crate) use system::{SYS, TIME};

use crate::value::{Module, Value};

pub(crate) static WARNINGS: Module = Module {
    source: &[include_str!("../../library/warnings.py")],
    ..Module::new("warnings", "Python's warnings.")
};

pub(crate) static COLLECTIONS: Module = Module {
    values: |_| {
        vec![
            ("OrderedDict", Value::Class("collections.OrderedDict")),
            ("defaultdict", Value::Class("collections.defaultdict")),
        ]
    },
    ..Module::new("collections", "Python's containers.")
};
