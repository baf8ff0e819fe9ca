//! Classes that are written in Rust.

use std::any::Any;

use super::{Native, Tracer, Value};
use crate::Document;
use crate::error::Result;
use crate::eval::Interpreter;

/// A value of a class that is written in Rust. Calling it, indexing it and using it in `with`
/// go through its methods `__call__`, `__getitem__`, `__enter__` and `__exit__`.
pub(crate) trait Object: Any {
    fn class(&self) -> &'static str;

    fn repr(&self, interpreter: &mut Interpreter) -> Result<String>;

    /// What the prompt shows, if not the repr.
    fn document(&self) -> Option<Document> {
        None
    }

    fn methods(&self) -> &'static [Native] {
        &[]
    }

    fn fields(&self) -> Vec<(String, Value)> {
        Vec::new()
    }

    /// The values that it holds, by which a comparison judges it.
    fn children(&self) -> Vec<Value> {
        Vec::new()
    }

    /// See [`Trace::trace`](super::Trace::trace). Without it, a cycle through the object stays.
    fn trace(&self, _: &mut Tracer) {}
}

impl Value {
    pub(crate) fn as_object<T: Object>(&self) -> Option<&T> {
        match self {
            Self::Object(object) => (&**object as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// The receiver of one of `T`'s methods.
    pub(crate) fn downcast<T: Object>(&self) -> Result<&T> {
        self.as_object().ok_or_else(|| self.is_not("the method's own class"))
    }
}
