//! Evaluating code once for each column.

mod ending;
mod guards;
mod results;
mod scratch;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

pub(crate) use guards::Accelerator;
pub(crate) use results::{ColumnResult, NEITHER_TRUE_NOR_FALSE, SideBySide};
use scratch::Scratch;
use tsr_engine::{
    Column, Comparison, Outcome, Recording, ResultSource, Run, Tolerance, Trial, Variation,
};

use crate::error::{Cause, Error, Result};
use crate::eval::Interpreter;
use crate::value::{Journal, Value};

/// Code that can be run any number of times.
pub(crate) type Body<'a> = &'a dyn Fn(&mut Interpreter) -> Result<Value>;

/// What the interpreter keeps for the columns under way.
#[derive(Default)]
pub(crate) struct Columns {
    /// Those of all comparisons that are running.
    asked: Vec<Column>,
    refusal: Option<guards::Refusal>,
    /// What each running column's own code has printed, without tsr's reports on the column.
    pub printed: Vec<String>,
    /// One for each run whose writes to files must not last.
    scratches: Vec<Scratch>,
}

/// How a column's code is run.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    /// With all tensors on the column's device.
    Moved,
    /// With the tensors where the code puts them.
    AsWritten,
    Varied(Variation),
}

/// Code to compare, and the session to put back after each run of it.
pub(crate) struct Subject<'a> {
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
        let compared = self.comparing(columns, body, |this, subject| {
            let (mode, ran) = this.run_columns(subject, columns)?;
            let (runs, mut results): (Vec<_>, Vec<_>) = ran.into_iter().unzip();
            let comparison = Comparison::estimated(runs, tolerance, |nth, trial| {
                this.run_trial(subject, &columns[nth], mode, trial)
            })?;
            for (run, result) in comparison.runs().iter().zip(&mut results) {
                if run.source() == ResultSource::Unknown {
                    result.forget();
                }
            }
            let comparison = this.engine.diagnose(comparison)?;
            Ok(SideBySide { comparison, results, is_as_written: matches!(mode, Mode::AsWritten) })
        })?;
        self.remember_difference(&compared.comparison);
        compared.common_failure().filter(is_typo).map_or(Ok(compared), Err)
    }

    /// Keeps what `%export` needs, if the columns differ.
    pub(crate) fn remember_difference(&mut self, comparison: &Comparison) {
        if comparison.agree() == Some(false) {
            self.last_difference = Some(comparison.cases());
        }
    }

    /// Runs `body` on one column, and leaves the session as it was. Only its files last.
    pub(crate) fn run_alone(&mut self, column: &Column, body: Body) -> Result<(Run, ColumnResult)> {
        self.comparing(std::slice::from_ref(column), body, |this, subject| {
            let (mut run, mut result) = this.run_in_session(subject, column, Mode::Moved, None)?;
            run.settle_unknowns(|trial| this.run_trial(subject, column, Mode::Moved, trial))?;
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
        compare: impl FnOnce(&mut Self, &Subject) -> Result<T>,
    ) -> Result<T> {
        let subject = Subject { body, journal: Journal::open() };
        let outer = self.columns.asked.len();
        self.columns.asked.extend_from_slice(columns);
        let result = compare(self, &subject);
        self.columns.asked.truncate(outer);
        result
    }

    /// Runs `body` where the tensors are, and leaves the session as it was.
    pub(crate) fn without_effect<T>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let journal = Journal::open();
        self.engine.enter_in_place();
        let result = self.with_scratch(body);
        self.engine.leave(Outcome::Value(tsr_engine::Value::None));
        journal.undo();
        result
    }

    /// Where a write to `path` goes: elsewhere, while code runs only to be compared or looked at.
    pub(crate) fn path_to_write(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.columns
            .scratches
            .last_mut()
            .map_or(Ok(path.to_owned()), |scratch| scratch.place_for(path))
    }

    /// Where `path` is read from, so that such code finds what it has written.
    pub(crate) fn path_to_read(&self, path: &Path) -> PathBuf {
        let mut scratches = self.columns.scratches.iter().rev();
        scratches.find_map(|scratch| scratch.find(path)).unwrap_or(path).to_owned()
    }

    fn with_scratch<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.columns.scratches.push(Scratch::default());
        let result = run(self);
        self.columns.scratches.pop();
        result
    }

    /// Code that turns out to name its own devices is run again, as it was written.
    fn run_columns(
        &mut self,
        subject: &Subject,
        columns: &[Column],
    ) -> Result<(Mode, Vec<(Run, ColumnResult)>)> {
        let run_as_written = |this: &mut Self| {
            let run = |column| this.run_column(subject, column, Mode::AsWritten);
            columns.iter().map(run).collect::<Result<Vec<_>>>()
        };
        let mut moved = Vec::new();
        for column in columns {
            let (run, result) = self.run_column(subject, column, Mode::Moved)?;
            if run.names_accelerator && columns.len() > 1 {
                return Ok((Mode::AsWritten, run_as_written(self)?));
            }
            moved.push((run, result));
        }
        let has = |test: fn(&Run) -> bool| moved.iter().any(|(run, _)| test(run));
        // A script that keeps tensors on the CPU must not fail for a default device that it never set.
        let is_upset = has(Run::has_no_result) && has(|run| run.mixes_devices);
        // Only in a column of another kind does it show that the code names an accelerator.
        let is_alike =
            columns.iter().all(|column| column.device().kind() == columns[0].device().kind());
        let may_name = is_alike && has(|run| run.mixes_devices || run.strayed.is_some());
        if columns.len() > 1 && (is_upset || may_name) {
            let written = run_as_written(self)?;
            if is_upset || written.iter().any(|(run, _)| run.used_device) {
                return Ok((Mode::AsWritten, written));
            }
        }
        Ok((Mode::Moved, moved))
    }

    pub(crate) fn run_column(
        &mut self,
        subject: &Subject,
        column: &Column,
        mode: Mode,
    ) -> Result<(Run, ColumnResult)> {
        match column.recording() {
            Some(path) => recorded(path, column),
            None => self.with_scratch(|this| this.run_in_session(subject, column, mode, None)),
        }
    }

    pub(crate) fn run_trial(
        &mut self,
        subject: &Subject,
        column: &Column,
        mode: Mode,
        trial: &Trial,
    ) -> Result<Run> {
        let ran = self.with_scratch(|this| this.run_in_session(subject, column, mode, Some(trial)));
        ran.map(|(run, _)| run)
    }

    fn run_in_session(
        &mut self,
        subject: &Subject,
        column: &Column,
        mode: Mode,
        trial: Option<&Trial>,
    ) -> Result<(Run, ColumnResult)> {
        self.engine.open(column.device())?;
        let session =
            (self.devices.clone(), self.tolerance, self.print_options, self.storages_shown);
        match mode {
            Mode::Moved => self.engine.enter(column),
            Mode::AsWritten => self.engine.enter_as_written(column),
            Mode::Varied(variation) => self.engine.enter_varied(column, variation),
        }
        if let Some(trial) = trial {
            self.engine.start_trial(trial);
        }
        self.captures.push(String::new());
        self.columns.printed.push(String::new());
        let ended = (subject.body)(self).and_then(|value| self.detached(&value));
        if subject.journal.has_changes() {
            self.engine.note_stored_values();
        }
        let printed = self.columns.printed.pop();
        let shown = self.captures.pop().unwrap_or_default();
        let described = self.describe_ending(ended, shown);
        let outcome = described
            .as_ref()
            .map_or(Outcome::Value(tsr_engine::Value::None), |(outcome, _)| outcome.clone());
        let mut run = self.engine.leave(outcome).expect("the column was entered above");
        run.printed = printed;
        subject.journal.undo();
        (self.devices, self.tolerance, self.print_options, self.storages_shown) = session;
        Ok((run, described?.1))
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
