//! Ops that tsr lacks, borrowed from real PyTorch.

use tsr_engine::{Lendable, Remarks};

use super::Interpreter;
use crate::Document;
use crate::error::{Error, Result};
use crate::names::holds_ops;
use crate::value::{Bound, Native, Object, Value};

/// An op or a module of them, by its dotted name.
struct Borrowed {
    path: String,
    receiver: Option<Value>,
}

impl Object for Borrowed {
    fn class(&self) -> &'static str {
        "tsr.Borrowed"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok(format!("<{} of real PyTorch>", self.path))
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[Native::new("__call__", "self, *args, **keywords", call)];
        METHODS
    }

    fn children(&self) -> Vec<Value> {
        self.receiver.iter().cloned().collect()
    }
}

fn call(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let Borrowed { path, receiver } = args["self"].downcast()?;
    let mut arguments = args.forwarded("args", "keywords");
    arguments.positional.splice(..0, receiver.clone());
    let result = this.engine.call_pytorch(path, &arguments.to_engine()?);
    this.note_fallback();
    Ok(result?.into())
}

impl Interpreter {
    /// What real PyTorch has as an attribute that was not found, if it may be borrowed.
    pub(crate) fn borrowed(&mut self, owner: &Value, name: &str) -> Result<Option<Value>> {
        let module = owner.as_object::<Borrowed>();
        let own = Some(owner.owner_name()).filter(|name| holds_ops(name));
        let Some(path) =
            module.map(|module| &*module.path).or(own).map(|owner| format!("{owner}.{name}"))
        else {
            return Ok(None);
        };
        let receiver = owner.tensor().is_ok().then(|| owner.clone());
        match self.engine.lendable(&path)? {
            Some(Lendable::Op | Lendable::Module) => {
                Ok(Some(Value::object(Borrowed { path, receiver })))
            }
            _ if module.is_some() => Err(Error::unsupported(format!("`{path}`, even by fallback"))),
            _ => Ok(None),
        }
    }

    /// Says once for each op that real PyTorch has stood in for tsr.
    pub(crate) fn note_fallback(&mut self) {
        let facts = self.engine.remarks().facts.iter();
        for (label, text) in facts.filter(|(label, _)| *label == Remarks::FALLBACK) {
            if self.findings.fallbacks.insert(text.clone()) {
                self.output.diagnose(&Document::of_note(label, text));
            }
        }
    }
}
