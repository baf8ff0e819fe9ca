//! The commands that look at tensors.

use ruff_python_ast::{Expr, Stmt};
use tsr_engine::{Column, Device, Tensor};

use super::settings::parse_columns;
use super::{bad_usage, code, words};
use crate::compare::report;
use crate::error::Result;
use crate::eval::{Frame, Interpreter};
use crate::value::Value;
use crate::{Document, Line, files, show, syntax, torch, tsr};

/// How far a leading list of columns reaches: to a space that no comma or bracket bridges.
fn columns_len(text: &str) -> usize {
    let mut in_brackets = false;
    let ends = |&(at, character): &(usize, char)| {
        in_brackets = (in_brackets || character == '[') && character != ']';
        character.is_whitespace()
            && !in_brackets
            && !text[..at].trim_end().ends_with(',')
            && !text[at..].trim_start().starts_with(',')
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

/// Whether the text starts with a list of columns, and not with code.
fn starts_with_columns(text: &str) -> bool {
    let first = text.split([',', '[', ' ']).next().unwrap_or_default();
    first.starts_with('@') || first.parse::<Device>().is_ok()
}

/// The list of columns, which may be empty, and the code after it.
fn split_columns(frame: &Frame, has_columns: bool) -> (Frame, Frame) {
    let (list, code) =
        frame.source.split_at(if has_columns { columns_len(frame.source.code()) } else { 0 });
    (frame.with_source(list), frame.with_source(code))
}

pub(super) fn compare(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let has_columns = this.view.devices.is_empty() || starts_with_columns(frame.source.code());
    let (list, body) = split_columns(frame, has_columns);
    compare_cell(this, &list, &body)
}

pub(super) fn sweep(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let (list, body) = split_columns(frame, starts_with_columns(frame.source.code()));
    let columns = if words(&list).is_empty() { Vec::new() } else { parse_columns(&list)? };
    Ok(report::sweep(&this.sweep(columns, &code(&body)?)?))
}

pub(super) fn compare_cell(this: &mut Interpreter, list: &Frame, body: &Frame) -> Result<Document> {
    let columns = match words(list) {
        "" if !this.view.devices.is_empty() => this.view.devices.clone(),
        _ => parse_columns(list).map_err(|error| {
            error.with_hint(Some("the devices come first: %compare cpu,cuda EXPR".to_owned()))
        })?,
    };
    let compared = this.side_by_side(&columns, this.view.tolerance, &code(body)?)?;
    Ok(report::comparison(&compared))
}

pub(super) fn layout(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let value = code(frame)?(this)?;
    let tensor = this.tensor(&value)?;
    let viewers = viewers(this, &tensor);
    let mut document = this.describe_tensor(&tensor, Line::default());
    document.append(show::layout(&tensor, &viewers));
    Ok(document)
}

pub(super) fn why(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let run = code(frame)?;
    let suite = syntax::parse(&frame.source)?;
    this.without_effect(|this| {
        let value = run(this)?;
        match suite.last().and_then(|last| last.as_expr_stmt()?.value.as_attribute_expr()) {
            Some(access) if value.is_none() && access.attr.as_str() == "grad" => {
                let owner = this.eval(frame, &access.value)?;
                let reason = this.engine.missing_gradient(owner.tensor()?);
                Ok(Document::of_prose(format!(".grad is None: {reason}")))
            }
            _ => Ok(show::why(&this.tensor(&value)?)),
        }
    })
}

pub(super) fn trace(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let text = frame.source.code();
    let (only, rest) = match text.trim_start().strip_prefix("--only ") {
        Some(rest) => {
            let (only, rest) = rest.trim_start().split_once(' ').unwrap_or((rest, ""));
            (Some(only), rest)
        }
        None => (None, text),
    };
    let body = frame.with_source(frame.source.split_at(text.len() - rest.len()).1);
    Ok(show::trace(&tsr::traced(this, &code(&body)?, only)?, only))
}

/// The session's other variables on the storage of `tensor`, and the items of its lists that are.
fn viewers(this: &Interpreter, tensor: &Tensor) -> Vec<String> {
    let shares = |value: &Value| {
        value.tensor().is_ok_and(|other| !other.is(tensor) && other.storage().is(&tensor.storage()))
    };
    let mut viewers = Vec::new();
    for (name, value) in this.globals.variables.borrow().iter().filter(|(name, _)| *name != "_") {
        viewers.extend(shares(value).then(|| name.to_string()));
        let sharing = value.items().unwrap_or_default().iter().filter(|item| shares(item)).count();
        viewers
            .extend((sharing > 0).then(|| format!("{} of {name}", show::count(sharing, "item"))));
    }
    viewers
}

pub(super) fn acc(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let named = torch::dtype_named(words(frame));
    if named.is_some() || words(frame).is_empty() {
        return report::accumulate_tables(named, this.engine.settings());
    }
    let columns = this
        .columns_or_default(Vec::new())
        .unwrap_or_else(|_| Device::all().map(Column::from).collect());
    let compared = this.side_by_side(&columns, this.view.tolerance, &code(frame)?)?;
    match &compared.results[0] {
        result if let Value::DType(dtype) = result.value => {
            report::accumulate_tables(Some(dtype), this.engine.settings())
        }
        _ => match compared.common_failure() {
            Some(error) => Err(error),
            None => Ok(report::accumulations(compared.comparison.runs())),
        },
    }
}

pub(super) fn diff(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let suite = syntax::parse(&frame.source)?;
    let pair = match &suite[..] {
        [Stmt::Expr(only)]
            if let Expr::Tuple(pair) = &*only.value
                && pair.len() == 2 =>
        {
            &pair.elts
        }
        _ => {
            return Err(bad_usage(
                frame,
                "%diff takes two tensors or two dicts, with a comma between them",
            ));
        }
    };
    let values = [this.eval(frame, &pair[0])?, this.eval(frame, &pair[1])?];
    let spans = [frame.span(&pair[0]), frame.span(&pair[1])];
    let [first, second] = spans.each_ref().map(|span| span.excerpt()[1]);
    if let [a @ Value::Dict(_), b @ Value::Dict(_)] = &values {
        return files::diff_dicts(this, [(first, a), (second, b)]);
    }
    let [a, b] =
        [0, 1].map(|nth| this.tensor(&values[nth]).map_err(|it| it.at(|| spans[nth].clone())));
    Ok(show::diff([(first, &a?), (second, &b?)], this.view.tolerance)?)
}
