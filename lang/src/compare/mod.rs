//! Comparisons: evaluating code once for each column, or for each variation of its inputs.

pub(crate) mod export;
mod outcome;
pub(crate) mod report;
mod results;
pub mod specimen;
mod sweep;

use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

pub(crate) use results::{ColumnResult, Fields, NEITHER_TRUE_NOR_FALSE, SideBySide};
use tsr_engine::{
    Column, ColumnMode, Comparison, Context, Outcome, Recording, ResultSource, Run, Tolerance,
    Trial,
};

use crate::error::{Cause, Error, Result, raise};
use crate::eval::Interpreter;
use crate::value::{Journal, Value};

/// Code that can be run any number of times.
pub(crate) type Body<'a> = &'a dyn Fn(&mut Interpreter) -> Result<Value>;

/// Code to compare, and the session to put back after each run of it.
pub(crate) struct ComparedCode<'a> {
    body: Body<'a>,
    journal: Journal,
}

impl Interpreter {
    /// Runs `body` on each column, and leaves the session as it was.
    pub(crate) fn side_by_side(
        &mut self,
        columns: &[Column],
        tolerance: Tolerance,
        body: Body,
    ) -> Result<SideBySide> {
        let compared = self.comparing(columns, body, |this, code| {
            let (mode, ran) = this.run_columns(code, columns)?;
            let (runs, mut results): (Vec<_>, Vec<_>) = ran.into_iter().unzip();
            let comparison = Comparison::estimated(runs, tolerance, |nth, trial| {
                this.run_trial(code, &columns[nth], mode, trial)
            })?;
            for (run, result) in comparison.runs().iter().zip(&mut results) {
                if run.source() == ResultSource::Unknown {
                    result.forget();
                }
            }
            let comparison = this.engine.diagnose(comparison)?;
            Ok(SideBySide {
                comparison,
                results,
                is_as_written: matches!(mode, ColumnMode::AsWritten),
            })
        })?;
        self.remember_difference(&compared.comparison);
        compared.common_failure().filter(is_typo).map_or(Ok(compared), Err)
    }

    pub(crate) fn columns_or_default(&self, named: Vec<Column>) -> Result<Vec<Column>> {
        let columns = if named.is_empty() { self.view.devices.clone() } else { named };
        if columns.is_empty() {
            raise!(ValueError, "name the devices to compare, such as cpu,cuda");
        }
        Ok(columns)
    }

    /// Keeps what `%export` needs, if the columns differ.
    pub(crate) fn remember_difference(&mut self, comparison: &Comparison) {
        if comparison.agree() == Some(false) {
            self.last_difference = Some(comparison.cases());
        }
    }

    /// Runs `body` on one column, and leaves the session as it was. Only its files last.
    pub(crate) fn run_alone(&mut self, column: &Column, body: Body) -> Result<(Run, ColumnResult)> {
        self.comparing(std::slice::from_ref(column), body, |this, code| {
            let (mut run, mut result) =
                this.run_in_session(code, column, ColumnMode::Moved, None)?;
            run.settle_unknowns(|trial| this.run_trial(code, column, ColumnMode::Moved, trial))?;
            if run.source() == ResultSource::Unknown {
                result.forget();
            }
            Ok((run, result))
        })
    }

    /// Lets `compare` run `body` on these columns as often as it needs.
    pub(crate) fn comparing<T>(
        &mut self,
        columns: &[Column],
        body: Body,
        compare: impl FnOnce(&mut Self, &ComparedCode) -> Result<T>,
    ) -> Result<T> {
        let code = ComparedCode { body, journal: Journal::open() };
        let outer = self.availability.compared.len();
        self.availability.compared.extend_from_slice(columns);
        compare(&mut self.guard(|this| this.availability.compared.truncate(outer)), &code)
    }

    /// Runs `body` where the tensors are, and leaves the session as it was.
    pub(crate) fn without_effect<T>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let journal = Journal::open();
        let result = Context::isolated(self, |this| this.with_scratch(body));
        journal.undo();
        result
    }

    /// The files that `run` writes do not last.
    fn with_scratch<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.scratch.push();
        run(&mut self.guard(|this| this.scratch.pop()))
    }

    /// Code that turns out to name its own devices is run again, as it was written.
    fn run_columns(
        &mut self,
        code: &ComparedCode,
        columns: &[Column],
    ) -> Result<(ColumnMode, Vec<(Run, ColumnResult)>)> {
        let run_as_written = |this: &mut Self| {
            let run = |column| this.run_column(code, column, ColumnMode::AsWritten);
            columns.iter().map(run).collect::<Result<Vec<_>>>()
        };
        let mut moved = Vec::new();
        for column in columns {
            let (run, result) = self.run_column(code, column, ColumnMode::Moved)?;
            if run.names_accelerator && columns.len() > 1 {
                return Ok((ColumnMode::AsWritten, run_as_written(self)?));
            }
            moved.push((run, result));
        }
        let has = |test: fn(&Run) -> bool| moved.iter().any(|(run, _)| test(run));
        // A script that keeps tensors on the CPU must not fail for a default device that it never
        // set.
        let fails_by_moving = has(Run::has_no_result) && has(|run| run.mixes_devices);
        // Only in a column of another kind does it show that the code names an accelerator.
        let is_alike =
            columns.iter().all(|column| column.device().kind() == columns[0].device().kind());
        let may_name = is_alike && has(|run| run.mixes_devices || run.strayed.is_some());
        if columns.len() > 1 && (fails_by_moving || may_name) {
            let written = run_as_written(self)?;
            if fails_by_moving || written.iter().any(|(run, _)| run.used_device) {
                return Ok((ColumnMode::AsWritten, written));
            }
        }
        Ok((ColumnMode::Moved, moved))
    }

    pub(crate) fn run_column(
        &mut self,
        code: &ComparedCode,
        column: &Column,
        mode: ColumnMode,
    ) -> Result<(Run, ColumnResult)> {
        match column.recording() {
            Some(path) => recorded(path, column),
            None => self.with_scratch(|this| this.run_in_session(code, column, mode, None)),
        }
    }

    pub(crate) fn run_trial(
        &mut self,
        code: &ComparedCode,
        column: &Column,
        mode: ColumnMode,
        trial: &Trial,
    ) -> Result<Run> {
        let ran = self.with_scratch(|this| this.run_in_session(code, column, mode, Some(trial)));
        ran.map(|(run, _)| run)
    }

    fn run_in_session(
        &mut self,
        code: &ComparedCode,
        column: &Column,
        mode: ColumnMode,
        trial: Option<&Trial>,
    ) -> Result<(Run, ColumnResult)> {
        self.engine.open(column.device())?;
        let view = self.view.clone();
        let this = &mut *self.guard(|this| this.view = view);
        let (mut run, (result, printed)) = Context::in_column(&mut **this, column, mode, |this| {
            if let Some(trial) = trial {
                this.engine.columns_mut().start_trial(trial);
            }
            let (ended, capture) =
                this.captured(|this| (code.body)(this).and_then(|value| this.detached(&value)));
            if code.journal.has_changes() {
                this.engine.columns_mut().note_stored_values();
            }
            let (outcome, result) = match this.describe_outcome(ended, capture.shown) {
                Ok((outcome, result)) => (outcome, Ok(result)),
                Err(error) => (Outcome::Value(tsr_engine::Value::None), Err(error)),
            };
            (outcome, (result, capture.printed))
        });
        run.printed = Some(printed);
        code.journal.undo();
        Ok((run, result?))
    }
}

/// A misspelt name is no behaviour of the devices, and must not pass for their agreement.
pub(crate) fn is_typo(error: &Error) -> bool {
    error
        .as_exception()
        .is_some_and(|raised| ["NameError", "AttributeError"].contains(&raised.class))
}

fn recorded(path: &Path, column: &Column) -> Result<(Run, ColumnResult)> {
    let unreadable = |cause: &dyn Display| {
        Error::new(Cause::BadFile(format!("cannot read {}: {cause}", path.display())))
    };
    let file = File::open(path).map_err(|cause| unreadable(&cause))?;
    let Recording { run, printed } =
        Recording::read(&mut BufReader::new(file), column).map_err(|cause| unreadable(&cause))?;
    Ok((run, ColumnResult { value: Value::None, failure: None, repr: "None".to_owned(), printed }))
}
