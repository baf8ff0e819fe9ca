//! `%who`, `%whos` and `%reset`.

use super::no_arguments;
use crate::error::Result;
use crate::eval::{Frame, Interpreter, Scope, tensor_bytes};
use crate::value::Value;
use crate::{Document, Line, Role, show};

/// A longer repr is left out of the list of variables.
const MAX_REPR_LEN: usize = 50;

/// The user's own variables of this very scope, in the order of their names.
fn listed(this: &Interpreter, scope: &Scope) -> Vec<(String, Value)> {
    let mut names = scope.own_names();
    names.retain(|name| !name.starts_with('_'));
    names.sort();
    let with_value = |name: String| this.lookup(scope, &name).ok().map(|value| (name, value));
    let variables = names.into_iter().filter_map(with_value);
    variables.filter(|(_, value)| !matches!(value, Value::Module(_))).collect()
}

fn description(this: &mut Interpreter, value: &Value) -> Result<String> {
    Ok(match value {
        Value::Tensor(tensor) => tensor.summary().to_string(),
        Value::List(_) | Value::Tuple(_) | Value::Dict(_) => {
            format!("{} of {}", value.class(), show::count(this.len(value)?, "item"))
        }
        _ => this
            .repr(value)
            .ok()
            .filter(|text| text.len() <= MAX_REPR_LEN)
            .unwrap_or(value.class().to_owned()),
    })
}

fn table(rows: Vec<Vec<Line>>) -> Document {
    if rows.is_empty() {
        return Document::of_prose("There are no variables.");
    }
    let mut document = Document::default();
    document.table(rows);
    document
}

pub(crate) fn variables(this: &mut Interpreter, scope: &Scope) -> Result<Document> {
    let mut rows = Vec::new();
    for (name, value) in listed(this, scope) {
        rows.push(vec![Line::new(Role::Heading, name), description(this, &value)?.into()]);
    }
    Ok(table(rows))
}

pub(super) fn who(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    no_arguments(frame, "")?;
    variables(this, &frame.scope)
}

pub(super) fn whos(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    no_arguments(frame, "")?;
    let mut rows = Vec::new();
    for (name, value) in listed(this, &frame.scope) {
        let class = value.class().rsplit('.').next().unwrap_or_default();
        let size = Some(tensor_bytes(&value)).filter(|&bytes| bytes > 0).map(show::size);
        rows.push(vec![
            Line::new(Role::Heading, name),
            class.into(),
            size.unwrap_or_default().into(),
            description(this, &value)?.into(),
        ]);
    }
    if !rows.is_empty() {
        let headings = ["name", "type", "storage", "value"];
        rows.insert(0, headings.map(|heading| Line::new(Role::Faint, heading)).into());
    }
    Ok(table(rows))
}

pub(super) fn reset(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    no_arguments(frame, "-f")?;
    this.globals.variables.take();
    this.prompt.results.take();
    this.prompt.failed.clear();
    this.prompt.loaded.clear();
    Ok(Document::default())
}
