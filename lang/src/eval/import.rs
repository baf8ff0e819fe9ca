//! `import` statements.

use ruff_python_ast as ast;

use super::local_modules::LocalModule;
use super::{Frame, Interpreter};
use crate::error::{Error, Result, exception};
use crate::value::Value;

impl Interpreter {
    /// A module that tsr lacks may well exist, so none is ever said to be missing.
    pub(crate) fn module(&mut self, path: &str, in_library: bool) -> Result<Value> {
        let found = match path.rsplit_once('.') {
            Some((parent, name)) => match self.module(parent, in_library) {
                Ok(parent) => match self.find_attribute(&parent, name) {
                    None if let Some(borrowed) = self.borrowed(&parent, name)? => {
                        return Ok(borrowed);
                    }
                    found => found,
                },
                Err(_) => None,
            },
            None => match (self.builtins.import)(path, in_library) {
                None if let Some(local) = self.local_module(path)? => return Ok(local),
                found => found.map(Value::Module),
            },
        };
        let is_module = |found: &Value| matches!(found, Value::Module(_) | Value::Instance(_));
        found.filter(is_module).ok_or_else(|| Error::unsupported(format!("the module `{path}`")))
    }

    pub(super) fn import(&mut self, frame: &Frame, stmt: &ast::StmtImport) -> Result<()> {
        let in_library = frame.source.is_library();
        for alias in &stmt.names {
            let module = self.module(&alias.name, in_library)?;
            match (&alias.asname, alias.name.split_once('.')) {
                (Some(name), _) => frame.scope.assign(name, module),
                (None, Some((top, _))) => frame.scope.assign(top, self.module(top, in_library)?),
                (None, None) => frame.scope.assign(&alias.name, module),
            }
        }
        Ok(())
    }

    pub(super) fn import_from(&mut self, frame: &Frame, stmt: &ast::StmtImportFrom) -> Result<()> {
        let path = match &stmt.module {
            Some(path) if path.as_str() == "__future__" => return Ok(()),
            // In tsr's own modules these are for the linters: annotations are never evaluated, and
            // the files of one module share a scope.
            _ if frame.source.is_library() => return Ok(()),
            Some(path) if stmt.level == 0 => path,
            _ => return Err(Error::unsupported("relative imports")),
        };
        let module = self.module(path, false)?;
        for alias in &stmt.names {
            if alias.name.as_str() == "*" {
                return self.import_all(frame, &module);
            }
            let value = self.attribute(&module, &alias.name).map_err(|error| {
                match error.as_exception() {
                    Some(_) => exception!(ImportError, "`{path}` has no `{}`", alias.name)
                        .with_hint(error.0.hint),
                    None => error,
                }
            })?;
            frame.scope.assign(alias.asname.as_ref().unwrap_or(&alias.name), value);
        }
        Ok(())
    }

    /// tsr's own modules lack names that the real ones would bind.
    fn import_all(&mut self, frame: &Frame, module: &Value) -> Result<()> {
        if module.as_object::<LocalModule>().is_none() {
            return Err(Error::unsupported("`import *` from anything but a file of your own"));
        }
        let names = match self.find_attribute(module, "__all__") {
            Some(listed) => self.collect(&listed)?,
            None => {
                let names = self.attribute_names(module).into_iter();
                names.filter(|name| !name.starts_with('_')).map(Value::from).collect()
            }
        };
        for name in &names {
            frame.scope.assign(name.str()?, self.attribute(module, name.str()?)?);
        }
        Ok(())
    }
}
