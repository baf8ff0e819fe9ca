//! Comparisons that run code themselves: on each column, and then again to find the cause of a
//! difference or a smaller case of it.

mod case;
mod cause;
mod choices;

pub use case::Case;

use crate::{
    Column, ColumnMode, Comparison, Context, ErrorKind, MemoryFormat, Outcome, Result, Run,
    Tolerance, Trial, Value, args, op,
};

impl Context {
    /// Calls `body` once [in each column](Self::in_column), and again for each trial that the
    /// column's uncertainties need.
    pub fn compare(
        &mut self,
        columns: &[Column],
        tolerance: Tolerance,
        mut body: impl FnMut(&mut Self) -> Result<Value>,
    ) -> Result<Comparison> {
        let runs = columns.iter().map(|column| run_column(self, column, None, &mut body));
        let runs = runs.collect::<Result<_>>()?;
        let comparison = Comparison::estimated(runs, tolerance, |nth, trial| {
            run_column(self, &columns[nth], Some(trial), &mut body)
        })?;
        self.diagnose(comparison)
    }
}

/// It fails only for errors that say nothing about the device.
fn run_column(
    cx: &mut Context,
    column: &Column,
    trial: Option<&Trial>,
    body: &mut impl FnMut(&mut Context) -> Result<Value>,
) -> Result<Run> {
    let (run, error) = Context::in_column(cx, column, ColumnMode::Moved, |cx| {
        if let Some(trial) = trial {
            cx.columns_mut().start_trial(trial);
        }
        let result = body(cx).and_then(|value| {
            for tensor in value.tensors() {
                cx.touch(tensor)?;
                tensor.check_comparable()?;
            }
            Ok(value)
        });
        (Outcome::of(&result), result.err())
    });
    let is_fatal = |kind| {
        matches!(kind, ErrorKind::Unsupported | ErrorKind::Interrupted | ErrorKind::Unavailable)
    };
    error.filter(|error| is_fatal(error.kind())).map_or(Ok(run), Err)
}

fn unchanged(_: &mut Context, _: &Value) -> Result<Option<Value>> {
    Ok(None)
}

fn contiguous(cx: &mut Context, value: &Value) -> Result<Option<Value>> {
    let copy =
        |tensor| cx.invoke(op!(clone), args![tensor; memory_format = MemoryFormat::Contiguous]);
    value.as_tensor().map(copy).transpose()
}
