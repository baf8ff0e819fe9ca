//! `tsr.why`, `tsr.trace` and `tsr.findings`.

use std::rc::Rc;

use tsr_engine::{Context, Effect, Event, Trace};

use crate::compare::{Body, Fields};
use crate::error::Result;
use crate::eval::Interpreter;
use crate::value::{Arguments, Bound, Object, Value};
use crate::{Document, show};

/// What a command would show, as a value that a script can print or search.
struct Report {
    document: Document,
    /// The ops of a trace.
    rows: Option<Vec<Rc<Event>>>,
}

impl Object for Report {
    fn class(&self) -> &'static str {
        "tsr.Report"
    }

    fn repr(&self, this: &mut Interpreter) -> Result<String> {
        Ok(this.output.plain_text(&self.document).trim_end().to_owned())
    }

    fn document(&self) -> Option<Document> {
        Some(self.document.clone())
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let list = |events: &Vec<Rc<Event>>| Value::list(events.iter().map(|it| row(it)).collect());
        Vec::from_iter(self.rows.as_ref().map(|events| ("rows".to_owned(), list(events))))
    }
}

fn row(event: &Event) -> Value {
    let sizes = |sizes: &[usize]| Value::tuple(sizes.iter().map(|&size| size.into()).collect());
    let copies = event.copies.iter().map(|copy| copy.operand.into());
    let formats = event.format_change().map(|(from, to)| [from, to].map(Value::MemoryFormat));
    let fields = vec![
        ("op", event.op.to_string().into()),
        ("module", event.module.as_deref().into()),
        ("dtype", event.result.dtype.into()),
        ("shape", sizes(&event.result.layout.shape)),
        ("strides", sizes(&event.result.layout.strides)),
        ("allocated", event.allocated.into()),
        ("is_view", (event.effect == Effect::Viewed).into()),
        ("is_copy", (event.effect == Effect::Copied).into()),
        ("copies", Value::list(copies.collect())),
        ("format_change", formats.map(|formats| Value::tuple(formats.into())).into()),
    ];
    Value::object(Fields("tsr.Row", fields))
}

pub(super) fn why(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    Ok(Value::object(Report { document: show::why(&this.tensor(&args["x"])?), rows: None }))
}

pub(super) fn trace(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let function = super::function(this, &args["function"])?;
    let call = |this: &mut Interpreter| this.call(function, Arguments::default());
    let only = args.some("only").map(|only| this.str(only)).transpose()?;
    let trace = traced(this, &call, only.as_deref())?;
    let document = show::trace(&trace, only.as_deref());
    let mut rows = trace.events;
    rows.retain(|event| only.as_deref().is_none_or(|only| show::is_selected(event, only)));
    Ok(Value::object(Report { document, rows: Some(rows) }))
}

/// If `body` raises, the ops so far are shown before its error.
pub(crate) fn traced(this: &mut Interpreter, body: Body, only: Option<&str>) -> Result<Trace> {
    let (ended, trace) = Context::traced(this, |this| this.without_effect(body));
    if ended.is_err() {
        this.output.show(&show::trace(&trace, only))?;
    }
    ended.map(|_| trace)
}

pub(super) fn findings(this: &mut Interpreter, _: &Bound) -> Result<Value> {
    this.settle_findings();
    Ok(Value::list(this.findings.reported.iter().cloned().map(Value::object).collect()))
}
