//! `tsr.why`, `tsr.trace` and `tsr.findings`.

use tsr_engine::Context;

use crate::compare::Body;
use crate::error::Result;
use crate::eval::Interpreter;
use crate::value::{Arguments, Bound, Object, Value};
use crate::{Document, show};

/// What a command would show, as a value that a script can print or search.
struct Report(Document);

impl Object for Report {
    fn class(&self) -> &'static str {
        "tsr.Report"
    }

    fn repr(&self, this: &mut Interpreter) -> Result<String> {
        Ok(this.output.plain_text(&self.0).trim_end().to_owned())
    }

    fn document(&self) -> Option<Document> {
        Some(self.0.clone())
    }
}

pub(super) fn why(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    Ok(Value::object(Report(show::why(&this.tensor(&args["x"])?))))
}

pub(super) fn trace(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let function = super::function(this, &args["function"])?;
    let call = |this: &mut Interpreter| this.call(function, Arguments::default());
    let only = args.some("only").map(|only| this.str(only)).transpose()?;
    Ok(Value::object(Report(traced(this, &call, only.as_deref())?)))
}

/// If `body` raises, the ops so far are shown before its error.
pub(crate) fn traced(this: &mut Interpreter, body: Body, only: Option<&str>) -> Result<Document> {
    let (ended, trace) = Context::traced(this, |this| this.without_effect(body));
    let document = show::trace(&trace, only);
    if ended.is_err() {
        this.output.show(&document)?;
    }
    ended.map(|_| document)
}

pub(super) fn findings(this: &mut Interpreter, _: &Bound) -> Result<Value> {
    this.settle_findings();
    Ok(Value::list(this.findings.reported.iter().cloned().map(Value::object).collect()))
}
