//! What one statement gave, and whether some expected lines describe it.

use ruff_python_ast::Stmt;
use serde::{Deserialize, Serialize};
use tsr_engine::{DType, Device, Tolerance};

use super::matching::difference;
use super::notes;
use crate::error::{Cause, Error, Result};
use crate::eval::{Flow, Frame, Interpreter};
use crate::value::Value;
use crate::{Line, TextStyle, show};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Output {
    /// What it printed, and then the repr of its value.
    pub text: String,
    /// The same text with the `device=` of the device under test, if it had any.
    placed_text: Option<String>,
    /// The line on a tensor's layout, which is written into files.
    pub layout: Option<String>,
    /// The facts that the prompt shows below a tensor. An expectation may state any of them.
    facts: Vec<String>,
    pub raised: Option<Raised>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Raised {
    /// The exception's class, and that class's ancestors.
    classes: Vec<String>,
    message: String,
}

/// A last line such as `raises RuntimeError: no strides`.
pub(super) struct ExpectedError<'a> {
    /// `fails`, for a known bug, ends the file. `raises` does not.
    pub is_failure: bool,
    pub class: &'a str,
    message: &'a str,
}

impl<'a> ExpectedError<'a> {
    pub(super) fn of(lines: &'a [String]) -> Option<Self> {
        let (verb, rest) = lines.last()?.trim().split_once(' ')?;
        let (class, message) = rest.split_once(':').unwrap_or((rest, ""));
        let is_ending = ["raises", "fails"].contains(&verb) && !class.contains(' ');
        is_ending.then(|| Self { is_failure: verb == "fails", class, message: message.trim() })
    }

    pub(super) fn describes(&self, raised: &Raised) -> bool {
        raised.classes.iter().any(|class| class == self.class)
            && raised.message.contains(self.message)
    }
}

/// Whether a line starts as the one on a tensor's layout does.
pub(super) fn is_layout(line: &str) -> bool {
    line.split_once(" (").is_some_and(|(dtype, _)| DType::from_name(dtype).is_some())
}

impl Output {
    pub(super) fn is_described_by(&self, lines: &[String], tolerance: Tolerance) -> bool {
        self.first_mismatch(lines, tolerance).is_none()
    }

    /// If what it printed or raised has a ` #`, one in its expectation starts no note.
    pub(super) fn allows_notes(&self) -> bool {
        notes::count(&self.text) == 0
            && self.raised.iter().all(|raised| notes::count(&raised.message) == 0)
    }

    /// The lines of an expectation, without their notes.
    pub(super) fn claims(&self, lines: &[String]) -> Vec<String> {
        if !self.allows_notes() {
            return lines.to_vec();
        }
        lines.iter().map(|line| notes::split(line).0.to_owned()).collect()
    }

    /// Returns the first token that differs: as `lines` expect it, and as it is.
    pub(super) fn first_mismatch(
        &self,
        lines: &[String],
        tolerance: Tolerance,
    ) -> Option<[String; 2]> {
        let lines = &self.claims(lines)[..];
        let printed = |lines: &[String]| {
            let from = |text: &String| difference(&lines.join("\n"), text, tolerance);
            from(&self.text).filter(|_| self.placed_text.iter().all(|text| from(text).is_some()))
        };
        if let Some(raised) = &self.raised {
            return match ExpectedError::of(lines).filter(|ending| ending.describes(raised)) {
                Some(_) => printed(&lines[..lines.len() - 1]),
                None => Some([String::new(), raised.classes[0].clone()]),
            };
        }
        let (text, stated) = self.split_at_layout(lines);
        printed(text).or_else(|| {
            let untrue =
                stated.iter().flat_map(|line| fields(line)).find(|field| !self.is_fact(field))?;
            Some([untrue.to_owned(), self.layout.clone()?])
        })
    }

    /// The lines on what it printed, and those that state facts of a tensor.
    fn split_at_layout<'a>(&self, lines: &'a [String]) -> (&'a [String], &'a [String]) {
        let layout =
            lines.iter().rposition(|line| is_layout(line)).filter(|_| self.layout.is_some());
        lines.split_at(layout.unwrap_or(lines.len()))
    }

    fn is_fact(&self, stated: &str) -> bool {
        self.facts.iter().any(|fact| difference(stated, fact, Tolerance::EXACT).is_none())
    }

    /// Lines that describe it, and that check as much as the `old` ones did.
    pub(super) fn lines_in_place_of(&self, old: &[String], with_layout: bool) -> Vec<String> {
        let (old, mut lines) = (self.claims(old), self.lines(with_layout));
        if self.raised.is_some() {
            // Only an exception that was expected is observed, so its line still holds.
            lines.pop();
            lines.extend(old.last().cloned());
        } else if let Some((layout, line)) =
            self.layout.as_ref().filter(|_| with_layout).zip(lines.last_mut())
        {
            let stated = self.split_at_layout(&old).1.iter().flat_map(|line| fields(line));
            let topics: Vec<Topic> = stated.map(Topic::of).collect();
            let mut extras: Vec<&str> = self.facts.iter().map(String::as_str).collect();
            extras.retain(|fact| {
                Topic::of(fact) != Topic::Geometry && topics.contains(&Topic::of(fact))
            });
            *line = [&[layout.as_str()], &extras[..]].concat().join("  ");
        }
        lines
    }

    /// The lines that would describe it.
    pub(super) fn lines(&self, with_layout: bool) -> Vec<String> {
        let text = self.text.split(['\n', '\r']).map(|line| line.trim_end().to_owned());
        let mut lines: Vec<String> = text.collect();
        while lines.pop_if(|line| line.is_empty()).is_some() {}
        lines.extend(self.layout.clone().filter(|_| with_layout));
        lines.extend(self.raised.as_ref().map(|raised| format!("raises {}", raised.classes[0])));
        lines
    }
}

/// What one of the facts under a tensor is about.
#[derive(PartialEq)]
enum Topic {
    Geometry,
    Arrangement,
    Device,
    Storage,
    Marks,
}

impl Topic {
    fn of(fact: &str) -> Self {
        match fact.split(' ').next().unwrap_or_default() {
            _ if is_layout(fact) => Self::Geometry,
            "strides" | "offset" => Self::Geometry,
            "storage" => Self::Storage,
            _ if fact.contains("never written") => Self::Marks,
            word if word.parse::<Device>().is_ok() => Self::Device,
            _ => Self::Arrangement,
        }
    }
}

fn fields(line: &str) -> impl Iterator<Item = &str> {
    line.split("  ").map(str::trim).filter(|field| !field.is_empty())
}

impl Interpreter {
    /// Runs a statement. If `shown`, an expression's value is a part of its output, and is given
    /// as if it were returned. There is no output if it printed too much to keep.
    pub(super) fn observe(
        &mut self,
        frame: &Frame,
        stmt: &Stmt,
        shown: bool,
    ) -> (Result<Flow>, Option<Output>) {
        let mut output = Output::default();
        let (ended, printed) = self.tapped(|this| match stmt {
            Stmt::Expr(stmt) if shown => {
                let value = this.eval(frame, &stmt.value)?;
                this.release_files();
                this.describe_value(&value, &mut output).map(|()| Flow::Return(value))
            }
            _ => this.exec_unchecked(frame, stmt),
        });
        output.raised = ended.as_ref().err().and_then(|error| self.describe_error(error));
        let output = printed.map(|printed| {
            let placed = printed + &output.text;
            let text = show::without_device(&placed, self.engine.default_device());
            Output { placed_text: (placed != text).then_some(placed), text, ..output }
        });
        (ended, output)
    }

    fn describe_value(&mut self, value: &Value, output: &mut Output) -> Result<()> {
        output.text = match value {
            Value::None => String::new(),
            Value::Object(object) if let Some(own) = object.document() => {
                own.render(TextStyle::PLAIN)
            }
            _ => self.repr(value)?,
        };
        if let Value::Tensor(tensor) = value {
            let facts = self.describe_tensor(tensor, Line::default());
            let facts = facts.render(TextStyle { width: usize::MAX, color: false });
            output.facts = facts.lines().flat_map(fields).map(str::to_owned).collect();
            output.layout = Some(show::geometry(&tensor.summary()).join("  "));
        }
        Ok(())
    }

    fn describe_error(&mut self, error: &Error) -> Option<Raised> {
        let (name, message) = self.headline(error);
        let classes = match &error.0.cause {
            Cause::Exception(exception) => exception
                .value()
                .type_of()
                .ancestry()
                .iter()
                .filter_map(Value::class_name)
                .map(str::to_owned)
                .collect(),
            Cause::Unsupported(_) | Cause::Unknown(_) => vec![name.to_owned()],
            _ => return None,
        };
        Some(Raised { classes, message })
    }
}
