//! The commands that read and change the session's settings.

use tsr_engine::{Column, ErrorKind};

use super::{bad_usage, words};
use crate::error::{Error, Result};
use crate::eval::{Frame, Interpreter};
use crate::value::float_repr;
use crate::{Document, Line, Role, show};

pub(super) fn parse_columns(frame: &Frame) -> Result<Vec<Column>> {
    Column::parse_list(words(frame)).map_err(|error| match error.kind() {
        ErrorKind::Unsupported => Error::from(error).at(|| frame.source.whole()),
        _ => bad_usage(frame, error.to_string()),
    })
}

impl Interpreter {
    pub(crate) fn use_device(&mut self, column: &Column) {
        *self.engine.settings_mut() = column.settings(self.engine.settings());
        self.engine.set_default_device(column.device());
    }
}

pub(super) fn devices(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    match words(frame) {
        "" => return Ok(list_devices(this)),
        "off" => this.view.devices.clear(),
        _ => this.view.devices = parse_columns(frame)?,
    }
    Ok(Document::default())
}

fn list_devices(this: &Interpreter) -> Document {
    let mut document = show::devices(this.engine.settings());
    let shown: Vec<String> = this.view.devices.iter().map(Column::to_string).collect();
    if !shown.is_empty() {
        document.prose(format!(
            "Every statement is compared on {}. %devices off stops that.",
            shown.join(",")
        ));
    }
    document
        .prose(Line::new(Role::Faint, "%help DEVICE lists a device's rules, with their evidence."));
    document
}

pub(super) fn device(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    if words(frame).is_empty() {
        return Ok(Document::of_prose(this.engine.default_device().to_string()));
    }
    match &parse_columns(frame)?[..] {
        [column] if column.recording().is_some() => {
            return Err(bad_usage(
                frame,
                "a recording can only be compared; it cannot be the default device",
            ));
        }
        [column] if column.changes_precision() => {
            return Err(bad_usage(
                frame,
                "`dtype=` and `autocast=` are for the columns of a comparison",
            ));
        }
        [column] => {
            this.engine.open(column.device())?;
            this.use_device(column);
        }
        _ => return Err(bad_usage(frame, "%device takes one device; %devices takes several")),
    }
    Ok(Document::default())
}

pub(super) fn set(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let mut document = Document::default();
    let tokens: Vec<&str> =
        words(frame).split([' ', '=', ',']).filter(|token| !token.is_empty()).collect();
    match tokens.as_chunks() {
        ([], []) => {
            let row = |(name, value, meaning): (&str, &str, &str)| {
                vec![Line::new(Role::Heading, name), value.into(), Line::new(Role::Faint, meaning)]
            };
            document.table(this.engine.settings().list().into_iter().map(row));
        }
        (pairs, []) => {
            let mut settings = this.engine.settings();
            pairs
                .iter()
                .try_for_each(|[name, value]| settings.set(name, value))
                .map_err(|error| bad_usage(frame, error.to_string()))?;
            *this.engine.settings_mut() = settings;
        }
        _ => return Err(bad_usage(frame, "a setting is written NAME=VALUE")),
    }
    Ok(document)
}

pub(super) fn seed(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    if words(frame).is_empty() {
        return Ok(Document::of_prose(this.engine.seed().to_string()));
    }
    this.engine.manual_seed(
        words(frame)
            .parse()
            .map_err(|_| bad_usage(frame, "the seed must be an integer, 0 or greater"))?,
    );
    Ok(Document::default())
}

pub(super) fn rtol(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    tolerance(&mut this.view.tolerance.rtol, frame)
}

pub(super) fn atol(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    tolerance(&mut this.view.tolerance.atol, frame)
}

fn tolerance(part: &mut f64, frame: &Frame) -> Result<Document> {
    if words(frame).is_empty() {
        return Ok(Document::of_prose(float_repr(*part)));
    }
    let given = words(frame).parse().ok().filter(|&value| value >= 0.0);
    *part =
        given.ok_or_else(|| bad_usage(frame, "the tolerance must be a number, 0 or greater"))?;
    Ok(Document::default())
}
