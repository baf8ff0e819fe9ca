//! Modules that are files beside the script.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Frame, Interpreter, Scope};
use crate::error::{Error, Result, exception};
use crate::syntax::{self, Source};
use crate::value::{Native, Object, Tracer, Value};

pub(super) struct LocalModule {
    name: String,
    file: String,
    scope: Rc<Scope>,
}

impl Interpreter {
    /// Runs `NAME.py` when it is first imported. Gives `None` if there is no such file.
    pub(super) fn local_module(&mut self, name: &str) -> Result<Option<Value>> {
        // The library's state is put back after each column, so each imports for itself.
        let key = format!("module {name}");
        if let Some(module) = self.library.state.borrow().named(&key) {
            return Ok(Some(module));
        }
        let path = self.import_folder.join(format!("{name}.py"));
        if name.contains(std::path::is_separator) || !path.is_file() {
            return Ok(None);
        }
        let text = syntax::read_source(&path)
            .map_err(|cause| exception!(ImportError, "cannot read {}: {cause}", path.display()))?;
        let (scope, file) = (Rc::<Scope>::default(), absolute(&path));
        scope.define("__name__", name.into());
        scope.define("__file__", file.as_str().into());
        let source = Source::file(&path.to_string_lossy(), &text);
        let frame = Frame { scope: Rc::clone(&scope), source };
        let module = Value::object(LocalModule { name: name.to_owned(), file, scope });

        // A module that imports this one in turn gets it as far as it has run.
        self.library.state.borrow_mut().set_named(&key, module.clone());
        let suite = syntax::parse(&frame.source).map_err(Error::from);
        if let Err(error) = suite.and_then(|suite| self.exec_block(&frame, &suite)) {
            self.library.state.borrow_mut().remove(&key.into())?;
            return Err(error.leaving_function());
        }
        Ok(Some(module))
    }

    /// Has imports look beside this file. A script also learns its own name.
    pub(crate) fn set_main_file(&mut self, path: &Path, is_script: bool) {
        if path.is_file() {
            self.import_folder = path.parent().map(PathBuf::from).unwrap_or_default();
            self.main_file = is_script.then(|| absolute(path).into());
        }
    }
}

fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).to_string_lossy().into_owned()
}

impl Object for LocalModule {
    fn class(&self) -> &'static str {
        "module"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok(format!("<module '{}' from '{}'>", self.name, self.file))
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let variables = self.scope.variables.borrow();
        variables.iter().map(|(name, value)| (name.to_string(), value.clone())).collect()
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[
            Native::new("__getattr__", "self, name", |_, args| {
                let (module, name) = (args["self"].downcast::<LocalModule>()?, args["name"].str()?);
                let known = Vec::from_iter(module.fields().into_iter().map(|(name, _)| name));
                Err(crate::names::missing_member(&module.name, &[], name, &known))
            }),
            Native::new("__setattr__", "self, name, value", |_, args| {
                let module = args["self"].downcast::<LocalModule>()?;
                module.scope.define(args["name"].str()?, args["value"].clone());
                Ok(Value::None)
            }),
        ];
        METHODS
    }

    fn trace(&self, tracer: &mut Tracer) {
        tracer.reference(&self.scope);
    }
}
