//! The classes that are written in Rust, by name.

use crate::eval::GENERATOR_METHODS;
use crate::value::Native;
use crate::{python, torch};

pub(crate) fn methods(class: &str) -> &'static [Native] {
    match class {
        "str" => python::STR_METHODS,
        "list" => python::LIST_METHODS,
        "tuple" => python::TUPLE_METHODS,
        "dict" => python::DICT_METHODS,
        "set" => python::SET_METHODS,
        "int" => python::INT_METHODS,
        "float" => python::FLOAT_METHODS,
        "iterator" => GENERATOR_METHODS,
        "torch.Size" => torch::SIZE_METHODS,
        "torch.Tensor" => torch::TENSOR_METHODS,
        _ => &[],
    }
}

pub(crate) fn constructor(class: &str) -> Option<&'static Native> {
    let all = [python::CONSTRUCTORS, python::COLLECTION_CONSTRUCTORS, torch::CONSTRUCTORS];
    all.into_iter().flatten().find(|constructor| constructor.name == class)
}
