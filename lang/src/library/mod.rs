//! Puts Python's, PyTorch's and tsr's modules and classes together, with the modules that are
//! written in the language itself, in `lang/library`.

mod autograd;
mod classes;
mod support;

pub(crate) use classes::{constructor, methods};
use tsr_engine::{Entry, Notation, op};

use crate::error::{Error, Result, raise};
use crate::eval::Interpreter;
use crate::value::{Arguments, Module, Value};
use crate::{python, torch, tsr};

/// The names that need no import.
pub(crate) static PRELUDE: Module = Module {
    functions: python::builtins::FUNCTIONS,
    values: |this| {
        let modules = [
            ("torch", &torch::TORCH),
            ("nn", &torch::NN),
            ("F", &torch::FUNCTIONAL),
            ("math", &python::MATH),
            ("tsr", &tsr::TSR),
        ];
        let modules = modules.into_iter().map(|(name, module)| (name, Value::Module(module)));
        let file = this.main_file.clone().map(|file| ("__file__", file));
        modules.chain(python::builtins::values()).chain(file).collect()
    },
    ..Module::new("builtins", "")
};

const fn written(name: &'static str, source: &'static [&'static str]) -> Module {
    Module { source, ..Module::new(name, "The commonly used part of this Python module.") }
}

static WRITTEN: [Module; 7] = [
    written("contextlib", &[include_str!("../../library/contextlib.py")]),
    written("copy", &[include_str!("../../library/copy.py")]),
    written("functools", &[include_str!("../../library/functools.py")]),
    written("itertools", &[include_str!("../../library/itertools.py")]),
    written("operator", &[include_str!("../../library/operator.py")]),
    written("random", &[include_str!("../../library/random.py")]),
    written("typing", &[include_str!("../../library/typing.py")]),
];

static NUMPY: Module = Module {
    source: &[
        include_str!("../../library/numpy/dtypes.py"),
        include_str!("../../library/numpy/printing.py"),
        include_str!("../../library/numpy/conversion.py"),
        include_str!("../../library/numpy/indexing.py"),
        include_str!("../../library/numpy/elementwise.py"),
        include_str!("../../library/numpy/summation.py"),
        include_str!("../../library/numpy/reductions.py"),
        include_str!("../../library/numpy/products.py"),
        include_str!("../../library/numpy/shapes.py"),
        include_str!("../../library/numpy/arrays.py"),
        include_str!("../../library/numpy/creation.py"),
        include_str!("../../library/numpy/calculus.py"),
        include_str!("../../library/numpy/random.py"),
        include_str!("../../library/numpy/testing.py"),
        include_str!("../../library/numpy/files.py"),
    ],
    ..Module::new("numpy", "NumPy's arrays, as far as they are used to make and check tensors.")
};

static SAFETENSORS: Module = Module {
    values: |_| vec![("torch", Value::Module(&SAFETENSORS_TORCH))],
    ..Module::new("safetensors", "Files of tensors.")
};

static SAFETENSORS_TORCH: Module =
    written("safetensors.torch", &[include_str!("../../library/safetensors.py")]);

/// The module that `import name` gives.
pub(crate) fn top_level(name: &str, in_library: bool) -> Option<&'static Module> {
    let public = [
        &torch::TORCH,
        &tsr::TSR,
        &NUMPY,
        &SAFETENSORS,
        &python::COLLECTIONS,
        &python::GC,
        &python::MATH,
        &python::SYS,
        &python::TIME,
        &python::WARNINGS,
    ];
    let mut all = public.into_iter().chain(&WRITTEN).chain(in_library.then_some(&support::SUPPORT));
    all.find(|module| module.name == name)
}

/// Calls an op, once the arguments that the engine has no values for are dealt with.
pub(crate) fn call_op(
    this: &mut Interpreter,
    entry: Entry,
    mut arguments: Arguments,
) -> Result<Value> {
    let is_subscript = matches!(entry.notation(), Notation::Subscript | Notation::Assignment);
    if entry == op!(set_) {
        torch::prepare_set(this, &mut arguments)?;
    }
    // The one layout that there is goes without saying.
    for (name, value) in &mut arguments.keywords {
        if name == "layout" && value.class() == "torch.layout" {
            *value = Value::None;
        }
    }
    if entry.takes_array_like() {
        list_sequences(this, &mut arguments)?;
        stack_arrays(this, &mut arguments)?;
    } else if this.library.has_loaded(&NUMPY) && !is_subscript {
        check_no_arrays(entry, &arguments)?;
    }
    let generator =
        if entry.takes_generator() { arguments.take_keyword("generator") } else { None };
    match generator {
        Some(generator) => this.drawing_from(&generator, |this| this.call_op(entry, &arguments)),
        None => this.call_op(entry, &arguments),
    }
}

/// Reads the data for a new tensor from an instance of the user's own sequence class.
fn list_sequences(this: &mut Interpreter, arguments: &mut Arguments) -> Result<()> {
    let is_own = |value: &Value| {
        !value.class().starts_with("numpy.") && value.instance_method("__getitem__").is_some()
    };
    for data in arguments.positional.iter_mut().filter(|data| is_own(data)) {
        let len = this.len(data)?;
        if len > 0 && this.item(data, &Value::Int(0)).is_err_and(|it| it.as_exception().is_some()) {
            raise!(ValueError, "the shape of this {} cannot be found", data.class());
        }
        let items = this.collect(data)?;
        if items.len() != len {
            raise!(ValueError, "the sequence has {} items, and a length of {len}", items.len());
        }
        if items.iter().any(is_own) {
            return Err(Error::unsupported("a tensor from nested sequences of your own class"));
        }
        *data = Value::list(items);
    }
    Ok(())
}

fn check_no_arrays(entry: Entry, arguments: &Arguments) -> Result<()> {
    let keywords = arguments.keywords.iter().map(|(_, value)| value);
    if arguments.positional.iter().chain(keywords).any(Value::is_or_lists_array) {
        raise!(TypeError, "{entry} takes no NumPy array; convert it with torch.from_numpy");
    }
    Ok(())
}

/// Among the data for a new tensor, an array is a sequence, where a tensor would be a number.
/// And a NumPy scalar has a dtype, which a Python number does not.
fn stack_arrays(this: &mut Interpreter, arguments: &mut Arguments) -> Result<()> {
    if !this.library.has_loaded(&NUMPY) {
        return Ok(());
    }
    let is_dtype = |(name, value): &(String, Value)| name == "dtype" && !value.is_none();
    let has_dtype = arguments.positional.len() > 1 || arguments.keywords.iter().any(is_dtype);
    let keywords = arguments.keywords.iter_mut().map(|(_, value)| value);
    for data in arguments.positional.iter_mut().chain(keywords).filter(|it| it.holds_numpy(0)) {
        *data = this.call_library(&NUMPY, "_as_data", [data.clone(), Value::Bool(has_dtype)])?;
    }
    Ok(())
}
