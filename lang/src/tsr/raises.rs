//! `with tsr.raises(…)`.

use regex_lite::Regex;

use crate::error::{Result, exception, raise};
use crate::eval::Interpreter;
use crate::value::{Bound, Native, Object, Shared, Tracer, Value};

struct Raises {
    expected: Value,
    pattern: Option<Regex>,
    caught: Shared<Option<Value>>,
}

pub(super) fn raises(_: &mut Interpreter, args: &Bound) -> Result<Value> {
    let expected = args["expected"].clone();
    // Refuses what is no class now, and not only if something is raised.
    expected.includes_class(&Value::Class("object"))?;
    let compile = |pattern: &Value| {
        Regex::new(pattern.str()?).map_err(|error| exception!(ValueError, "bad pattern: {error}"))
    };
    let pattern = args.some("match").map(compile).transpose()?;
    Ok(Value::object(Raises { expected, pattern, caught: Shared::default() }))
}

fn exit(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let Raises { expected, pattern, caught } = args["self"].downcast()?;
    let Some(raised) = args.some("value") else {
        raise!(AssertionError, "the block did not raise {}", this.repr(expected)?);
    };
    if !expected.includes_class(&raised.type_of())? {
        return Ok(false.into());
    }
    let message = this.str(raised)?;
    if let Some(pattern) = pattern.as_ref().filter(|pattern| !pattern.is_match(&message)) {
        raise!(AssertionError, "`{pattern}` is not found in the {}: {message}", raised.class());
    }
    caught.replace(Some(raised.clone()));
    caught.suspect_cycle();
    Ok(true.into())
}

impl Object for Raises {
    fn class(&self) -> &'static str {
        "tsr.raises"
    }

    fn repr(&self, this: &mut Interpreter) -> Result<String> {
        Ok(format!("tsr.raises({})", this.repr(&self.expected)?))
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[
            Native::new("__enter__", "self", |_, args| Ok(args["self"].clone())),
            Native::new("__exit__", "self, type, value, traceback", exit),
        ];
        METHODS
    }

    fn fields(&self) -> Vec<(String, Value)> {
        vec![("value".to_owned(), self.caught.borrow().clone().into())]
    }

    fn trace(&self, tracer: &mut Tracer) {
        tracer.values([&self.expected]);
        tracer.reference(&self.caught);
    }
}
