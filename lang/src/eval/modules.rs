//! Loads the parts of modules that are written in the language itself. Each runs when it is first
//! needed, so that start-up pays for none.

use std::collections::HashMap;
use std::rc::Rc;

use scopeguard::ScopeGuard;

use super::{Frame, Interpreter, Scope};
use crate::error::{Error, Result};
use crate::syntax::{self, Source};
use crate::value::{Arguments, Dict, Module, Shared, Value};

#[derive(Default)]
pub(crate) struct Library {
    scopes: HashMap<&'static str, Rc<Scope>>,
    /// The modules keep all of their mutable state here.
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
        // If loading stops early, as at Ctrl-C, the next use starts again.
        let mut this = self.guard(|this| _ = this.library.scopes.remove(module.name));
        for text in module.source {
            let frame = Frame { scope: Rc::clone(&scope), source: Source::library(text) };
            this.exec_block(&frame, &syntax::parse(&frame.source)?)?;
        }
        ScopeGuard::into_inner(this);
        Ok(scope)
    }

    pub(crate) fn member(&mut self, module: &'static Module, name: &str) -> Option<Value> {
        module.get(self, name).or_else(|| {
            // `sum_` is offered as `sum`, a name that would hide the builtin from its own module.
            let suffix = if self.builtins.prelude.get(self, name).is_some() { "_" } else { "" };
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
