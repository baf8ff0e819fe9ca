//! The modules that are written in the language itself, in `lang/library`. Each runs when it is
//! first needed, so that start-up pays for none.

mod autograd;
mod support;

use std::collections::HashMap;
use std::rc::Rc;

use tsr_engine::Entry;

use crate::error::{Error, Result};
use crate::eval::{Arguments, Frame, Interpreter, Scope};
use crate::syntax::{self, Source};
use crate::value::{Dict, Module, Shared, Value};
use crate::{python, torch, tsr};

const fn written(name: &'static str, source: &'static [&'static str]) -> Module {
    Module { source, ..Module::new(name, "The everyday part of Python's module.") }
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
        include_str!("../../library/numpy/arrays.py"),
        include_str!("../../library/numpy/functions.py"),
    ],
    ..Module::new("numpy", "NumPy's arrays, as far as they are used to make and check tensors.")
};

/// The module that `import name` gives.
pub(crate) fn top_level(name: &str, in_library: bool) -> Option<&'static Module> {
    let public = [
        &torch::TORCH,
        &tsr::TSR,
        &NUMPY,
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

#[derive(Default)]
pub(crate) struct Library {
    scopes: HashMap<&'static str, Rc<Scope>>,
    /// All that the modules ever change.
    pub state: Shared<Dict>,
}

impl Library {
    pub(crate) fn has_loaded(&self, module: &Module) -> bool {
        self.scopes.contains_key(module.name)
    }
}

impl Interpreter {
    pub(crate) fn load(&mut self, module: &'static Module) -> Result<Rc<Scope>> {
        if let Some(scope) = self.library.scopes.get(module.name) {
            return Ok(Rc::clone(scope));
        }
        let scope = Rc::<Scope>::default();
        scope.define("__name__", module.name.into());
        self.library.scopes.insert(module.name, Rc::clone(&scope));
        let ran = module.source.iter().try_for_each(|text| {
            let frame = Frame { scope: Rc::clone(&scope), source: Source::library(text) };
            self.exec_block(&frame, &syntax::parse(&frame.source)?).map(drop)
        });
        // After Ctrl-C, the next use starts again.
        ran.inspect_err(|_| _ = self.library.scopes.remove(module.name))?;
        Ok(scope)
    }

    pub(crate) fn member(&mut self, module: &'static Module, name: &str) -> Option<Value> {
        module.get(self, name).or_else(|| {
            // `sum_` is offered as `sum`, a name that would hide the builtin from its own module.
            let suffix = if python::BUILTINS.get(self, name).is_some() { "_" } else { "" };
            let scope = self.load(module).ok()?;
            let found = scope.variables.borrow().get(&*format!("{name}{suffix}")).cloned();
            found.filter(|value| is_offered(name, value))
        })
    }

    pub(crate) fn member_names(&mut self, module: &'static Module) -> Vec<String> {
        let mut names = module.names(self);
        let scope = self.load(module).unwrap_or_default();
        let variables = scope.variables.borrow();
        let offered = variables.iter().filter(|(name, value)| is_offered(name, value));
        names.extend(offered.map(|(name, _)| name.to_string()));
        names
    }

    /// Among the data for a new tensor, an array is a sequence, where a tensor would be a number.
    /// And a NumPy scalar has a dtype, which a Python number does not.
    pub(crate) fn stack_arrays(&mut self, entry: Entry, arguments: &mut Arguments) -> Result<()> {
        const MAKERS: [&str; 3] = ["torch.tensor", "torch.as_tensor", "torch.Tensor.new_tensor"];
        if !self.library.has_loaded(&NUMPY) || !MAKERS.contains(&&*entry.path()) {
            return Ok(());
        }
        let is_dtype = |(name, value): &(String, Value)| name == "dtype" && !value.is_none();
        let has_dtype = arguments.positional.len() > 1 || arguments.keywords.iter().any(is_dtype);
        let keywords = arguments.keywords.iter_mut().map(|(_, value)| value);
        for data in arguments.positional.iter_mut().chain(keywords).filter(|it| it.holds_numpy(0)) {
            *data =
                self.call_library(&NUMPY, "_as_data", [data.clone(), Value::Bool(has_dtype)])?;
        }
        Ok(())
    }

    /// Calls a function of a module, which may be a private one.
    pub(crate) fn call_library(
        &mut self,
        module: &'static Module,
        name: &str,
        arguments: impl Into<Arguments>,
    ) -> Result<Value> {
        let scope = self.load(module)?;
        self.call(&self.lookup(&scope, name)?, arguments).map_err(Error::leaving_function)
    }
}

/// A module's helpers and imports are not its members.
fn is_offered(name: &str, value: &Value) -> bool {
    !name.starts_with('_') && !matches!(value, Value::Module(_))
}
