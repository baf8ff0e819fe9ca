//! Holds statements to their expectations as they run.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use ruff_python_ast::Stmt;
use serde::{Deserialize, Serialize};
use tsr_engine::{Column, Tolerance};

use super::comments::{self, Block};
use super::functions::{self, Definition};
use super::notes;
use super::output::{ExpectedError, Output};
use crate::error::{Cause, Error, Result};
use crate::eval::{Flow, Frame, Interpreter, StatementChecker};
use crate::program::{CellKind, Program};
use crate::syntax::{Source, Span};
use crate::value::Value;
use crate::{Document, Failure, Line, Role, Status, Warning};

/// An element that nobody wrote, in the repr of a tensor.
static UNWRITTEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\[( ]\?[,\])]").expect("the pattern is valid"));

/// A report shows at most this many lines of a text.
const MAX_LINES: usize = 30;

/// How a file fared as a test.
#[derive(Default)]
pub struct TestRun {
    /// This is empty if the file passed.
    pub failures: Vec<Failure>,
    /// Whether it ended at a statement that is expected to fail.
    pub failed_as_expected: bool,
    /// What the statements with expectations gave, for [`bless`](crate::bless).
    pub observations: Vec<Observation>,
    /// The warnings that it gave, whether denied or not.
    pub findings: Vec<Warning>,
}

/// What a statement with an expectation gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    /// The place of its expectations among the file's.
    pub(super) group: usize,
    pub(super) output: Output,
    /// The tolerance at that point of the file: relative, and absolute.
    tolerance: (f64, f64),
    /// Whether it ran again and gave something else, so that no text can describe it.
    varies: bool,
    /// Whether garbage had become a Python value by then.
    follows_garbage: bool,
}

impl Observation {
    pub(super) fn is_described_by(&self, lines: &[String]) -> bool {
        let (rtol, atol) = self.tolerance;
        self.output.is_described_by(lines, Tolerance { rtol, atol })
    }

    /// Says why `--bless` must not replace the `expected` lines, if it must not.
    pub(super) fn reason_not_to_bless(&self, expected: &[String]) -> Option<&'static str> {
        let says_raises = |line: &str| line.trim_start().to_lowercase().starts_with("raise");
        let (output, stated) = (&self.output, expected.join("\n"));
        let states_values = !output.claims(expected).concat().trim().is_empty();
        Some(if self.varies {
            "the output differs between iterations"
        } else if output.raised.is_none()
            && stated.lines().any(says_raises)
            && !output.text.lines().any(says_raises)
        {
            "it never removes a `raises` line"
        } else if self.follows_garbage {
            "the file has read uninitialized elements before this line, so the output may be \
             garbage"
        } else if states_values && UNWRITTEN.is_match(&output.text) && !UNWRITTEN.is_match(&stated)
        {
            "it never replaces a value with `?`"
        } else if !output.allows_notes() && notes::count(&stated) > notes::count(&output.text) {
            "the output contains a `#`, which would be mistaken for a note"
        } else if output.text.contains('\0') {
            "a script cannot hold the NUL character in the output"
        } else {
            return None;
        })
    }
}

struct Expectation {
    statement: Span,
    group: usize,
    block: Block,
    observation: Option<Observation>,
    failure: Option<Error>,
}

#[derive(Default)]
pub(crate) struct Checker {
    /// The expectations for the column under test. `places` has the index of each statement's.
    expectations: Vec<Expectation>,
    places: HashMap<Span, usize>,
    pub(super) definitions: Vec<Definition>,
    /// Whether each `def` of a test, and the first statement of its body, has run.
    watched: HashMap<Span, bool>,
    pub(super) failed_tests: Vec<Error>,
    /// The cells and the test functions that a `fails` has kept from running to their end.
    cut_short: Vec<Span>,
    /// Whether a `fails` is ending the file, or the test function that is running.
    is_at_known_bug: bool,
}

impl Checker {
    pub(super) fn new(program: &Program, column: &Column) -> Result<Self> {
        let mut checker = Self { definitions: functions::definitions(program), ..Self::default() };
        for definition in &checker.definitions {
            checker.watched.insert(definition.statement.clone(), false);
            checker.watched.insert(definition.first_statement.clone(), false);
        }
        for cell in &program.cells {
            let source = &cell.frame.source;
            if cell.kind == CellKind::Command {
                comments::refuse_in_command(source)?;
            } else {
                refuse_pasted_output(source)?;
                checker.add_expectations(source, &cell.suite, column)?;
            }
        }
        Ok(checker)
    }

    fn add_expectations(&mut self, source: &Source, suite: &[Stmt], column: &Column) -> Result<()> {
        for (group, found) in comments::groups(source, suite)?.iter().enumerate() {
            let Some(block) = found.choose(column).map(|at| found.blocks[at].clone()) else {
                continue;
            };
            let statement = source.span(found.statement);
            self.places.insert(statement.clone(), self.expectations.len());
            self.expectations.push(Expectation {
                statement,
                group,
                block,
                observation: None,
                failure: None,
            });
        }
        Ok(())
    }

    /// Whether the file has neither expectations nor test functions.
    pub(super) fn is_empty(&self) -> bool {
        self.expectations.is_empty() && self.definitions.is_empty()
    }

    /// Notes that a statement starts, and gives the place of its expectation if it has one.
    fn reach(&mut self, frame: &Frame, stmt: &Stmt) -> Option<usize> {
        let statement = frame.span(stmt);
        if let Some(has_run) = self.watched.get_mut(&statement) {
            *has_run = true;
        }
        self.places.get(&statement).copied()
    }

    pub(super) fn has_run(&self, statement: &Span) -> bool {
        self.watched.get(statement) == Some(&true)
    }

    /// Whether a `fails` has just ended `code`, whose other expectations are then excused.
    pub(super) fn take_known_bug(
        &mut self,
        ended: &Result<()>,
        code: impl IntoIterator<Item = Span>,
    ) -> bool {
        // `%run` and a comparison go on after it, and what fails later is no known bug.
        let fails_otherwise = ended.as_ref().is_err_and(|error| error.status() != Status::Exit(0));
        let is_known = std::mem::take(&mut self.is_at_known_bug) && !fails_otherwise;
        if is_known {
            self.cut_short.extend(code);
        }
        is_known
    }

    pub(super) fn fail_missed_tests(&mut self) {
        let is_missed =
            |it: &&Definition| self.has_run(&it.statement) && !self.has_run(&it.first_statement);
        let missed: Vec<Error> =
            self.definitions.iter().filter(is_missed).map(Definition::missed).collect();
        self.failed_tests.extend(missed);
    }
}

/// A paste runs without its output, and a test would then pass whatever that says.
fn refuse_pasted_output(source: &Source) -> Result<()> {
    let Some(line) = source.first_dropped_line() else { return Ok(()) };
    let hint = "remove the prompts and the prose, and write output as `#> TEXT`".to_owned();
    Err(Error::syntax("this pasted line is not code, and would not be checked", line)
        .with_hint(Some(hint)))
}

impl StatementChecker for RefCell<Checker> {
    fn exec(&self, interpreter: &mut Interpreter, frame: &Frame, stmt: &Stmt) -> Result<Flow> {
        let place = self.borrow_mut().reach(frame, stmt);
        match place {
            Some(place) => interpreter.exec_checked(self, frame, stmt, place),
            None => interpreter.exec_unchecked(frame, stmt),
        }
    }

    fn expects(&self, statement: &Span) -> bool {
        self.borrow().places.contains_key(statement)
    }
}

impl Interpreter {
    /// A statement that prints something else fails the test, but the file goes on.
    fn exec_checked(
        &mut self,
        checker: &RefCell<Checker>,
        frame: &Frame,
        stmt: &Stmt,
        place: usize,
    ) -> Result<Flow> {
        let (ended, output) = self.observe(frame, stmt, true);
        let at_statement = |error: Error| error.at(|| frame.span(stmt));
        let Some(output) = output else {
            return ended.and(Err(at_statement(Error::unsupported("expectations of over 1 MB"))));
        };
        let checker = &mut *checker.borrow_mut();
        let expectation = &mut checker.expectations[place];
        let expected = output.claims(&expectation.block.lines);
        let expected_error = ExpectedError::of(&expected);
        let flow = match (ended, output.raised.as_ref().zip(expected_error)) {
            (Ok(Flow::Return(value)), _) if stmt.is_expr_stmt() => {
                if !matches!(value, Value::None) {
                    self.globals.define("_", value);
                }
                Ok(Flow::Next)
            }
            (Ok(flow), _) => Ok(flow),
            (Err(_), Some((raised, expected_error))) if expected_error.describes(raised) => {
                checker.is_at_known_bug = expected_error.is_failure;
                if expected_error.is_failure {
                    Err(Error::new(Cause::Exit(0)))
                } else {
                    Ok(Flow::Next)
                }
            }
            (Err(error), Some(_)) => {
                let expected = expected.last().cloned().unwrap_or_default();
                return Err(error.with_hint(Some(format!("the file expects `{expected}`"))));
            }
            (Err(error), None) => return Err(error),
        };
        if let Some(first_mismatch) = output.first_mismatch(&expected, self.view.tolerance) {
            expectation
                .failure
                .get_or_insert_with(|| at_statement(mismatch(&expected, &output, first_mismatch)));
        }
        match &mut expectation.observation {
            Some(earlier) => earlier.varies |= earlier.output != output,
            unseen => {
                let tolerance = (self.view.tolerance.rtol, self.view.tolerance.atol);
                *unseen = Some(Observation {
                    group: expectation.group,
                    output,
                    tolerance,
                    varies: false,
                    follows_garbage: self.engine.findings().garbage_reads() > 0,
                });
            }
        }
        flow
    }

    /// If the file and its tests `ran_through`, an expectation that was never reached fails it.
    pub(crate) fn conclude_checks(&mut self, checker: Checker, ran_through: bool) -> TestRun {
        let failed_as_expected = !checker.cut_short.is_empty();
        let mut run = TestRun { failed_as_expected, ..TestRun::default() };
        let is_whole = ran_through && checker.failed_tests.is_empty();
        let is_due =
            |span: &Span| is_whole && !checker.cut_short.iter().any(|it| it.contains(span));
        for Expectation { statement, block, observation, failure, .. } in checker.expectations {
            let failure = match (failure, &observation) {
                (Some(error), Some(seen))
                    if let Some(reason) = seen.reason_not_to_bless(&block.lines) =>
                {
                    Some(error.with_hint(Some(format!("--bless does not change this: {reason}"))))
                }
                (None, None) if is_due(&statement) => {
                    let message = "the statement above did not run, or its exception was caught";
                    Some(Error::exception("NotReached", message).at(|| block.span))
                }
                (failure, _) => failure,
            };
            run.failures.extend(failure.map(|error| self.failure(&error)));
            run.observations.extend(observation);
        }
        run.failures.extend(checker.failed_tests.iter().map(|error| self.failure(error)));
        run
    }
}

fn mismatch(expected: &[String], output: &Output, first_mismatch: [String; 2]) -> Error {
    if let Some(expected_error) = ExpectedError::of(expected).filter(|_| output.raised.is_none()) {
        let message =
            format!("this is expected to raise {}, and no longer does", expected_error.class);
        let hint = "if that is right, remove the expectation, or let --bless do it";
        return Error::exception("UnexpectedPass", message).with_hint(Some(hint.to_owned()));
    }
    let [wanted, found] = first_mismatch
        .map(|token| if token.is_empty() { "the end".to_owned() } else { format!("`{token}`") });
    let row = |label: &str, lines: &[String]| {
        let mut shown: Vec<Line> = lines.iter().take(MAX_LINES).map(Line::from).collect();
        shown.extend((lines.len() > MAX_LINES).then(|| Line::new(Role::Faint, "…")));
        vec![vec![Line::new(Role::Faint, format!("  {label}"))], shown]
    };
    let mut details = Document::default();
    details.grid(vec![row("expected", expected), row("actual", &output.lines(true))]);
    Error::exception("OutputMismatch", format!("{found} instead of {wanted}")).with_details(details)
}
