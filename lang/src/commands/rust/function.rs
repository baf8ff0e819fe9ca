//! A `pub fn` of a cell, as a value that the session can call.

use std::rc::Rc;

use tsr_engine::{Args, Device, Outcome};

use super::cell::Cell;
use super::helper::{Helper, out_of_turn};
use super::protocol::{Event, Position, Request, Signature};
use super::report;
use super::transfer::{self, Receiver};
use crate::error::{Error, Result};
use crate::eval::Interpreter;
use crate::syntax::Source;
use crate::value::{Arguments, Native, Object, Parameter, ParameterKind, Value, bind};
use crate::{Document, Line, Role};

pub(super) struct Function {
    cell: Rc<Cell>,
    /// The function's index in its cell.
    number: usize,
    signature: Signature,
}

impl Function {
    pub(super) fn new(cell: Rc<Cell>, number: usize, signature: Signature) -> Self {
        Self { cell, number, signature }
    }

    /// The signature as it was written, on one line.
    pub(super) fn heading(&self) -> Line {
        let part = self.cell.code.part(&self.signature.span);
        let written = part.as_ref().map_or(&*self.signature.name, Source::code);
        let line = written.split_whitespace().collect::<Vec<_>>().join(" ");
        Line::new(Role::Faint, line.replace("( ", "(").replace(", )", ")"))
    }

    fn call(&self, this: &mut Interpreter, arguments: Arguments) -> Result<Value> {
        let Signature { name, parameters, .. } = &self.signature;
        let kind = ParameterKind::Positional;
        let parameters: Vec<_> = parameters.iter().map(|name| Parameter { name, kind }).collect();
        let arguments = bind(name, &parameters, arguments, |_| None)?;
        let positional = arguments.iter().map(Value::to_engine).collect::<Result<_>>()?;
        let args = Args { positional, keywords: Vec::new() };
        let device = this.engine.prepare_external(name, &args)?;

        let result = self.run(this, &arguments, device);
        let outcome = match &result {
            Ok(value) => Outcome::Value(value.to_engine()?),
            Err(error) if let Some(raised) = error.as_exception() => {
                Outcome::Raised { class: raised.class.to_owned(), message: this.message(raised)? }
            }
            Err(_) => return result,
        };
        this.engine.admit_external(name, &args, device, &outcome)?;
        result
    }

    fn run(&self, this: &mut Interpreter, arguments: &[Value], device: Device) -> Result<Value> {
        let mut helper = self.cell.take_helper(this)?;
        let request = self.request(&helper, arguments)?;
        let Signature { name, parameters, .. } = &self.signature;
        let result = match helper.ask(this, &request)? {
            Event::Returned { value, tainted_by } => {
                let taint = tainted_by.map(|read| transfer::taint(arguments, read)).transpose()?;
                let (code, folder) = (&self.cell.code, helper.folder());
                Receiver { function: name, code, folder, device, taint }.value(&value)
            }
            Event::Refused { argument: nth, expected } if nth < arguments.len() => {
                Err(report::refusal(name, &parameters[nth], &expected, &arguments[nth]))
            }
            Event::Panicked { message, at } => Err(self.failure("panicked", &message, at)),
            Event::Crashed(cause) => return Err(self.failure("crashed", &cause, None)),
            _ => return Err(out_of_turn()),
        };
        self.cell.put_back(helper);
        result
    }

    fn request(&self, helper: &Helper, arguments: &[Value]) -> Result<Request> {
        let send = |(nth, value)| transfer::send(helper.folder(), nth, value);
        let arguments = arguments.iter().enumerate().map(send).collect::<Result<_>>()?;
        Ok(Request::Call { function: self.number, arguments })
    }

    /// Without a position in the cell, the error points at the signature.
    fn failure(&self, verb: &str, cause: &str, at: Option<Position>) -> Error {
        let code = &self.cell.code;
        let Signature { name, span, .. } = &self.signature;
        let span = at.and_then(|position| code.span_at(position)).or_else(|| code.span(span));
        report::failure(&format!("{name} {verb}: {cause}"), span)
    }
}

impl Object for Function {
    fn class(&self) -> &'static str {
        "tsr.RustFunction"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok(format!("<Rust function {}>", self.signature.name))
    }

    fn document(&self) -> Option<Document> {
        Some(Document::of_prose(self.heading()))
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] =
            &[Native::new("__call__", "self, *args, **kwargs", |this, args| {
                args["self"].downcast::<Function>()?.call(this, args.forwarded("args", "kwargs"))
            })];
        METHODS
    }
}
