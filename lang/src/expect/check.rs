//! Holds statements to their expectations as they run.

use std::collections::HashMap;

use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextRange};
use serde::{Deserialize, Serialize};
use tsr_engine::{Column, Tolerance};

use super::comments::{self, Block};
use super::output::{Ending, Output};
use crate::error::{Cause, Error, Result};
use crate::eval::{Flow, Frame, Interpreter};
use crate::syntax::Source;
use crate::value::Value;
use crate::{Document, Line, Role, TestRun, show};

/// Of a longer text, a report shows this many lines.
const MOST_LINES: usize = 30;

/// What a statement with an expectation gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    /// The place of its expectations among the file's.
    pub(super) group: usize,
    pub(super) output: Output,
    /// The tolerance at that point of the file: relative, and absolute.
    tolerance: (f64, f64),
    /// Whether it ran again and gave something else, so that no text can describe it.
    pub(super) varies: bool,
}

impl Observation {
    pub(super) fn is_described_by(&self, lines: &[String]) -> bool {
        let (rtol, atol) = self.tolerance;
        self.output.is_described_by(lines, Tolerance { rtol, atol })
    }
}

struct Expectation {
    group: usize,
    block: Block,
    observation: Option<Observation>,
    failure: Option<Error>,
}

pub(crate) struct Checker {
    source: Source,
    /// Those that apply to the column under test, and the place of each statement's among them.
    expectations: Vec<Expectation>,
    places: HashMap<TextRange, usize>,
    failed_as_expected: bool,
}

impl Checker {
    pub(crate) fn new(source: &Source, suite: &[Stmt], column: &Column) -> Result<Self> {
        let mut expectations = Vec::new();
        let mut places = HashMap::new();
        for (group, found) in comments::groups(source, suite)?.iter().enumerate() {
            let Some(block) = found.choose(column).map(|at| found.blocks[at].clone()) else {
                continue;
            };
            places.insert(found.statement, expectations.len());
            expectations.push(Expectation { group, block, observation: None, failure: None });
        }
        Ok(Self { source: source.clone(), expectations, places, failed_as_expected: false })
    }

    /// Where the statement's expectation is among all of them, if it has one.
    pub(crate) fn place_of(&self, frame: &Frame, stmt: &Stmt) -> Option<usize> {
        self.places.get(&stmt.range()).copied().filter(|_| frame.source.is(&self.source))
    }
}

impl Interpreter {
    /// A statement that prints something else fails the test, but the file goes on.
    pub(crate) fn exec_checked(
        &mut self,
        frame: &Frame,
        stmt: &Stmt,
        place: usize,
    ) -> Result<Flow> {
        let (ended, output) = self.observe(frame, stmt, true);
        let at_statement = |error: Error| error.at(|| frame.span(stmt));
        let Some((output, checker)) = output.zip(self.checker.as_mut()) else {
            return ended.and(Err(at_statement(Error::unsupported("expectations of over 1 MB"))));
        };
        let expectation = &mut checker.expectations[place];
        let ending = Ending::of(&expectation.block.lines);
        let flow = match (ended, output.raised.as_ref().zip(ending)) {
            (Ok(Flow::Return(value)), _) if stmt.is_expr_stmt() => {
                if !matches!(value, Value::None) {
                    self.globals.define("_", value);
                }
                Ok(Flow::Next)
            }
            (Ok(flow), _) => Ok(flow),
            (Err(_), Some((raised, ending))) if ending.describes(raised) => {
                checker.failed_as_expected |= ending.is_failure;
                if ending.is_failure { Err(Error::new(Cause::Exit(0))) } else { Ok(Flow::Next) }
            }
            (Err(error), Some(_)) => {
                let expected = expectation.block.lines.last().cloned().unwrap_or_default();
                return Err(error.with_hint(Some(format!("the file expects `{expected}`"))));
            }
            (Err(error), None) => return Err(error),
        };
        let expected = &expectation.block.lines;
        let unplaced = |line: &String| show::without_device(line, self.engine.default_device());
        let expected: Vec<String> = expected.iter().map(unplaced).collect();
        if let Some(departure) = output.departure(&expected, self.tolerance) {
            expectation
                .failure
                .get_or_insert_with(|| at_statement(mismatch(&expected, &output, departure)));
        }
        match &mut expectation.observation {
            Some(earlier) => earlier.varies |= earlier.output != output,
            unseen => {
                let tolerance = (self.tolerance.rtol, self.tolerance.atol);
                *unseen = Some(Observation {
                    group: expectation.group,
                    output,
                    tolerance,
                    varies: false,
                });
            }
        }
        flow
    }

    /// If the file `ran_through`, an expectation that it never reached fails it.
    pub(crate) fn conclude_checks(&mut self, ran_through: bool) -> TestRun {
        let Some(checker) = self.checker.take() else { return TestRun::default() };
        let mut run =
            TestRun { failed_as_expected: checker.failed_as_expected, ..TestRun::default() };
        for Expectation { block, observation, failure, .. } in checker.expectations {
            let is_missed = observation.is_none() && ran_through && !run.failed_as_expected;
            let missed = is_missed.then(|| {
                let message = "the statement above did not run, or raised into a handler";
                Error::exception("NotReached", message).at(|| block.span)
            });
            run.failures.extend(failure.or(missed).map(|error| self.failure(&error)));
            run.observations.extend(observation);
        }
        run
    }
}

fn mismatch(expected: &[String], output: &Output, departure: [String; 2]) -> Error {
    if let Some(ending) = Ending::of(expected).filter(|_| output.raised.is_none()) {
        let message = format!("this is expected to raise {}, and no longer does", ending.class);
        let hint = "if that is right, remove the expectation, or let --bless do it";
        return Error::exception("UnexpectedPass", message).with_hint(Some(hint.to_owned()));
    }
    let [wanted, found] = departure
        .map(|token| if token.is_empty() { "the end".to_owned() } else { format!("`{token}`") });
    let row = |label: &str, lines: &[String]| {
        let mut shown: Vec<Line> = lines.iter().take(MOST_LINES).map(Line::from).collect();
        shown.extend((lines.len() > MOST_LINES).then(|| Line::new(Role::Faint, "…")));
        vec![vec![Line::new(Role::Faint, format!("  {label}"))], shown]
    };
    let mut details = Document::default();
    details.grid(vec![row("expected", expected), row("actual", &output.lines(true))]);
    Error::exception("OutputMismatch", format!("{found} instead of {wanted}")).with_details(details)
}
