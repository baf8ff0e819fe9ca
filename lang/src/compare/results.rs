//! The object that holds a comparison's results.

use tsr_engine::{Column, Comparison, DriftStep, Remarks};

use super::report;
use crate::Document;
use crate::error::{Error, Result, raise};
use crate::eval::Interpreter;
use crate::value::{Exception, Native, Object, Tracer, Value};

/// A comparison, with each column's result as the language sees it.
pub(crate) struct SideBySide {
    pub comparison: Comparison,
    pub results: Vec<ColumnResult>,
    /// Whether the code named its own devices, which each column then played.
    pub is_as_written: bool,
}

pub(crate) struct ColumnResult {
    pub value: Value,
    /// The exception that ended it.
    pub failure: Option<Error>,
    /// The repr of a value that is not a tensor, taken before anything could change it.
    pub repr: String,
    pub printed: String,
}

impl ColumnResult {
    /// Drops a result that has turned out to depend on values that the model made up.
    pub(super) fn forget(&mut self) {
        *self =
            Self { value: Value::None, failure: None, repr: String::new(), printed: String::new() };
    }
}

/// Without this, `assert tsr.compare(…)` could never fail.
pub(crate) const NEITHER_TRUE_NOR_FALSE: Native = Native::new("__bool__", "self", |_, _| {
    raise!(TypeError, "a comparison is neither true nor false; use its `.agree`")
});

impl SideBySide {
    /// The exception of the first column, if every column raised one of that class.
    pub(crate) fn common_failure(&self) -> Option<Error> {
        let class = |result: &ColumnResult| Some(result.failure.as_ref()?.as_exception()?.class);
        let first = self.results.first()?;
        first
            .failure
            .clone()
            .filter(|_| self.results.iter().all(|result| class(result) == class(first)))
    }

    fn column(&self, this: &mut Interpreter, key: &Value) -> Result<Value> {
        let runs = self.comparison.runs();
        let nth = match key {
            Value::Str(name) => name
                .parse::<Column>()
                .ok()
                .and_then(|column| runs.iter().position(|run| run.column == column)),
            _ => usize::try_from(this.index(key)?).ok().filter(|&nth| nth < runs.len()),
        };
        let Some(nth) = nth else {
            let names: Vec<_> = runs.iter().map(|run| run.column.to_string()).collect();
            let hint = format!("the columns are {}", names.join(", "));
            return Err(Error::missing_key(key).with_hint(Some(hint)));
        };
        let (run, result) = (&runs[nth], &self.results[nth]);
        let raised = result.failure.as_ref().and_then(Error::as_exception);
        let uncertainties = self.comparison.uncertainties(nth).iter();
        let uncertain = uncertainties.map(|it| format!("{it}: {}", it.what).into());
        let drift = self.comparison.drift(nth);
        let origin = drift.and_then(|(drift, origin)| Some(origin_of(&drift.steps()[origin?])));
        Ok(Value::object(Fields(
            "tsr.Column",
            vec![
                ("value", result.value.clone()),
                ("error", raised.map(Exception::value).into()),
                ("accumulate", run.accumulate().into()),
                (
                    "cause",
                    self.comparison.diagnosis(nth).map(|found| found.cause.to_string()).into(),
                ),
                ("origin", origin.into()),
                ("estimate", self.comparison.spread(nth).into()),
                ("uncertain", Value::list(uncertain.collect::<Vec<_>>())),
                ("source", run.source().name().into()),
                ("hardware", run.hardware().into()),
                (
                    "on_host",
                    run.remarks.facts.iter().any(|(label, _)| *label == Remarks::ON_HOST).into(),
                ),
            ],
        )))
    }
}

impl Object for SideBySide {
    fn class(&self) -> &'static str {
        "tsr.Comparison"
    }

    fn repr(&self, this: &mut Interpreter) -> Result<String> {
        Ok(this.output.plain_text(&report::comparison(self)).trim_end().to_owned())
    }

    fn document(&self) -> Option<Document> {
        Some(report::comparison(self))
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[
            Native::new("__getitem__", "self, column", |this, args| {
                args["self"].downcast::<SideBySide>()?.column(this, &args["column"])
            }),
            NEITHER_TRUE_NOR_FALSE,
        ];
        METHODS
    }

    fn fields(&self) -> Vec<(String, Value)> {
        vec![("agree".to_owned(), self.comparison.agree().into())]
    }

    fn children(&self) -> Vec<Value> {
        self.results.iter().map(|result| result.value.clone()).collect()
    }

    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self.results.iter().map(|result| &result.value));
    }
}

fn origin_of(step: &DriftStep) -> Value {
    // A layer is named by its path and its class, or if it is the outermost by its class alone.
    let path = step.module.as_deref().map(|it| it.rsplit_once(" (").map_or("", |(path, _)| path));
    let fields = vec![
        ("op", (&*step.op).into()),
        ("module", path.into()),
        ("file", step.place.as_ref().map(|place| &*place.source).into()),
        ("line", step.place.as_ref().map(|place| place.line.unwrap_or(1)).into()),
    ];
    Value::object(Fields("tsr.Origin", fields))
}

/// An object that only has fields, such as `comparison["cpu"]`. The name of its class comes first.
pub(crate) struct Fields(pub &'static str, pub Vec<(&'static str, Value)>);

impl Object for Fields {
    fn class(&self) -> &'static str {
        self.0
    }

    fn repr(&self, this: &mut Interpreter) -> Result<String> {
        let fields = self.1.iter().map(|(name, value)| Ok(format!("{name}={}", this.repr(value)?)));
        let class = self.0.trim_start_matches("tsr.");
        Ok(format!("{class}({})", fields.collect::<Result<Vec<_>>>()?.join(", ")))
    }

    fn fields(&self) -> Vec<(String, Value)> {
        self.1.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect()
    }

    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self.1.iter().map(|(_, value)| value));
    }
}
