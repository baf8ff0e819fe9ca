//! Whole files: as scripts, side by side, and as tests.

use std::path::Path;
use std::rc::Rc;

use tsr_engine::{Column, Comparison, Outcome, Recording};

use super::Session;
use crate::compare::report;
use crate::error::{Cause, Error, Result};
use crate::eval::Interpreter;
use crate::program::Program;
use crate::value::Value;
use crate::{Document, Line, Role, Status, TestRun, files, show};

impl Session {
    /// Runs a script or a notebook: side by side if the session has devices to compare, else once.
    pub fn run_script(&mut self, name: &str, text: &str) -> Status {
        self.interpreter.transcript.ran_script(name, text);
        let status = self.reported(|session| {
            let program = session.interpreter.read_program(name, text)?;
            if session.interpreter.view.devices.is_empty() {
                return session.interpreter.exec_program(&program).map(|()| Status::Success);
            }
            session.compare_script(&program)
        });
        self.interpreter.hint_at_guard();
        status
    }

    /// Runs a file and its test functions, held to the `#>` comments that apply to `column`.
    pub fn run_test(mut self, name: &str, text: &str, column: &Column) -> TestRun {
        let checker = Rc::default();
        let failure = self
            .guarded(|session| session.interpreter.exec_test(&checker, (name, text), column))
            .err();
        let mut run = self.interpreter.conclude_checks(checker.take(), failure.is_none());
        run.failures.append(&mut self.interpreter.findings.violations);
        run.failures.extend(failure);
        run.findings.append(&mut self.interpreter.findings.reported);
        run
    }

    /// Binds the tensors of a file to variables, as `%load` does.
    pub fn load(&mut self, path: &Path) -> Status {
        self.reported(|session| {
            let this = &mut session.interpreter;
            let bound = files::bind(this, path)?;
            this.transcript.add_line(format!("%load {}", path.display()));
            this.output.diagnose(&bound);
            Ok(Status::Success)
        })
    }

    /// Runs a script on `column`, and saves the result of each op, to be compared with later.
    pub fn record_script(
        &mut self,
        (name, text): (&str, &str),
        column: &Column,
        path: &Path,
    ) -> Status {
        self.reported(|session| {
            let this = &mut session.interpreter;
            let program = this.read_program(name, text)?;
            let run = |this: &mut Interpreter| this.exec_column(&program);
            let (run, result) = this.run_alone(column, &run)?;
            this.output.print(&result.printed)?;
            let ops = show::count(run.steps.len(), "op");
            let cut = if run.truncated { "only the first " } else { "" };
            let recording = Recording { run, printed: result.printed };
            tsr_files::write_atomically(path, |file| recording.write(file)).map_err(|cause| {
                Error::new(Cause::BadFile(format!("cannot write {}: {cause}", path.display())))
            })?;
            this.output.diagnose(&Document::of_prose(format!(
                "Recorded {cut}{ops} in {}",
                path.display()
            )));
            match (&recording.run.outcome, result.failure) {
                (Outcome::Unknown(reason), _) => Err(Error::new(Cause::Unknown(reason.clone()))),
                (_, failure) => failure.map_or(Ok(Status::Success), Err),
            }
        })
    }

    fn compare_script(&mut self, program: &Program) -> Result<Status> {
        let this = &mut self.interpreter;
        let run = |this: &mut Interpreter| this.exec_column(program);
        let compared = this.side_by_side(&this.view.devices.clone(), this.view.tolerance, &run)?;
        let comparison: &Comparison = &compared.comparison;
        this.output.show(&report::script_output(&compared))?;
        let mut reports: Vec<(Vec<String>, Document)> = Vec::new();
        for (run, result) in comparison.runs().iter().zip(&compared.results) {
            let raised = result.failure.as_ref().filter(|error| error.as_exception().is_some());
            let Some(error) = raised else { continue };
            let report = this.failure(error).report;
            let text = this.output.plain_text(&report);
            match reports.iter_mut().find(|(_, known)| this.output.plain_text(known) == text) {
                Some((columns, _)) => columns.push(run.column.to_string()),
                None => reports.push((vec![run.column.to_string()], report)),
            }
        }
        for (columns, report) in reports {
            this.output.diagnose(&Document::of_prose(Line::new(
                Role::Heading,
                format!("on {}:", columns.join(", ")),
            )));
            this.output.diagnose(&report);
        }
        let (verdict, status) = report::script_verdict(&compared);
        this.output.show(&verdict)?;
        if comparison.runs().iter().any(|run| !run.used_device || run.strayed.is_some()) {
            this.hint_at_choice();
        }
        Ok(status)
    }
}

impl Interpreter {
    /// A script that exits with 0 has ended, and the other columns have not.
    fn exec_column(&mut self, program: &Program) -> Result<Value> {
        if !self.findings.denied.is_empty() {
            self.engine.columns_mut().report_findings();
        }
        let ended = self.exec_program(program);
        self.settle_findings();
        match ended {
            Err(error) if matches!(error.0.cause, Cause::Exit(0)) => Ok(Value::None),
            ended => ended.map(|()| Value::None),
        }
    }
}
