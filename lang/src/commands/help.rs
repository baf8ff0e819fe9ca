//! `%help`, and `name?`.

use std::rc::Rc;

use tsr_engine::{Device, Entry, Evidence, Settings};

use super::{CELL_COMMANDS, COMMANDS, Command, code, words};
use crate::error::Result;
use crate::eval::{Frame, Interpreter};
use crate::value::{Native, Parameter, ParameterKind, Value};
use crate::{Document, Line, Role, library};

/// The help of a command of either kind.
struct Manual {
    /// The name, with its `%` or `%%`.
    written: String,
    arguments: &'static str,
    summary: &'static str,
    details: &'static str,
}

impl Manual {
    fn of<Run>(sigil: &str, command: &Command<Run>) -> Self {
        let Command { name, usage, summary, details, .. } = *command;
        Self { written: format!("{sigil}{name}"), arguments: usage, summary, details }
    }

    fn usage(&self) -> Line {
        Line::new(Role::Command, &self.written).with(Role::Plain, format!(" {}", self.arguments))
    }
}

fn manuals() -> impl Iterator<Item = Manual> {
    let of_lines = COMMANDS.iter().map(|command| Manual::of("%", command));
    of_lines.chain(CELL_COMMANDS.iter().map(|command| Manual::of("%%", command)))
}

pub(super) fn help(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let topic = words(frame);
    let is_variable =
        this.lookup(&frame.scope, topic).is_ok_and(|it| !matches!(it, Value::Native(_)));
    match on_word(this, topic) {
        _ if topic.is_empty() => Ok(overview()),
        Some(document) if !is_variable => Ok(document),
        _ => {
            // Found without running anything where possible, so that `x.shape?` is about `shape`.
            let is_global = Rc::ptr_eq(&frame.scope, &this.globals);
            let found = is_global.then(|| this.resolve(topic)).flatten();
            let value = found.map_or_else(|| code(frame)?(this), Ok)?;
            on_value(this, topic, &value)
        }
    }
}

/// `help()`
pub(crate) fn on_topic(this: &mut Interpreter, topic: Option<&Value>) -> Result<Document> {
    let Some(topic) = topic else { return Ok(overview()) };
    if let Some(document) = topic.str().ok().and_then(|word| on_word(this, word)) {
        return Ok(document);
    }
    let name = this.find_attribute(topic, "__name__");
    on_value(this, name.as_ref().and_then(|name| name.str().ok()).unwrap_or("value"), topic)
}

/// Help on the command or the device of this name.
fn on_word(this: &Interpreter, word: &str) -> Option<Document> {
    let is_meant = |it: &Manual| it.written == word || it.written.trim_start_matches('%') == word;
    let command = manuals().find(is_meant).map(|manual| on_command(&manual));
    command.or_else(|| Some(on_device(word.parse().ok()?, this.engine.settings())))
}

/// Help on a command that is given with its `%` or `%%`.
pub(crate) fn on_written(command: &str) -> Option<Document> {
    manuals().find(|manual| manual.written == command).map(|manual| on_command(&manual))
}

fn overview() -> Document {
    let mut document = Document::of_prose(
        "Write Python code that uses PyTorch's API. torch, nn, F, math and tsr need no import.",
    );
    document.blank();
    document.table(manuals().map(|manual| vec![manual.usage(), manual.summary.into()]));
    document.blank();
    document.paragraph(
        "NAME? describes a value or a function. _ is the last result, Out[N] an earlier one, and ; \
         hides one. !COMMAND runs in the shell. Tab completes, Ctrl-C stops a statement, and Ctrl-D \
         exits.",
    );
    document
}

fn on_command(manual: &Manual) -> Document {
    let mut document =
        Document::of_prose(manual.usage().with(Role::Faint, format!("  {}", manual.summary)));
    if !manual.details.is_empty() {
        document.paragraph(manual.details);
    }
    document
}

fn on_device(device: Device, settings: Settings) -> Document {
    let title = Line::new(Role::Heading, device.kind())
        .with(Role::Faint, format!(" ({}): ", device.source(settings).name()));
    let mut document = Document::of_prose(title.with(Role::Plain, device.description()));
    for citation in device.citations() {
        let (role, lead) = match citation.evidence {
            Evidence::Unknown => (Role::Note, "not known: "),
            Evidence::Assumed => (Role::Note, ""),
            _ => (Role::Faint, ""),
        };
        document.prose(
            Line::from(format!("- {lead}{} ", citation.says))
                .with(role, format!("[{}]", citation.evidence)),
        );
    }
    document
}

pub(crate) fn on_value(this: &mut Interpreter, name: &str, value: &Value) -> Result<Document> {
    let (callee, is_bound) = match value {
        Value::Method(method) => (&method.0, true),
        _ => (value, false),
    };
    let native = |native: &Native| {
        let signature = if is_bound {
            native.signature.split_once(", ").unwrap_or_default().1
        } else {
            native.signature
        };
        let offered: Vec<&str> =
            signature.split(", ").filter(|parameter| !parameter.ends_with("=?")).collect();
        on_callable(name, vec![offered.join(", ")], native.help)
    };
    Ok(match callee {
        Value::Op(entry) => on_op(name, *entry),
        Value::Native(function) => native(function),
        Value::Class(class) if let Some(constructor) = library::constructor(class) => {
            native(constructor)
        }
        Value::Function(function) => {
            let parameters: Vec<String> = function.parameters().iter().map(written).collect();
            on_callable(name, vec![parameters.join(", ")], function.docstring().unwrap_or_default())
        }
        Value::Type(_)
            if let Some(Value::Function(init)) =
                callee.inherited(&callee.ancestry(), "__init__") =>
        {
            let parameters: Vec<String> = init.parameters().iter().skip(1).map(written).collect();
            on_callable(name, vec![parameters.join(", ")], init.docstring().unwrap_or_default())
        }
        Value::Module(module) => {
            let mut names = this.member_names(module);
            names.retain(|name| !name.starts_with('_'));
            names.sort();
            let mut document = Document::of_prose(
                Line::new(Role::Heading, module.name)
                    .with(Role::Plain, format!(": {}", module.help)),
            );
            document.paragraph(names.join(" "));
            document
        }
        _ => {
            let mut document = Document::of_prose(
                Line::new(Role::Heading, name).with(Role::Faint, format!(": {}", value.class())),
            );
            document.append(this.display(value)?);
            document
        }
    })
}

fn written(parameter: &Parameter) -> String {
    let stars = match parameter.kind {
        ParameterKind::Rest => "*",
        ParameterKind::Keywords => "**",
        _ => "",
    };
    format!("{stars}{}", parameter.name)
}

fn on_op(name: &str, entry: Entry) -> Document {
    if entry.is_property() {
        return Document::of_prose(
            Line::new(Role::Heading, name).with(Role::Plain, format!(": {}", entry.help())),
        );
    }
    on_callable(name, entry.signatures(), entry.help())
}

fn on_callable(name: &str, signatures: Vec<String>, help: &str) -> Document {
    let mut document = Document::default();
    for signature in signatures {
        document.prose(Line::new(Role::Heading, name).with(Role::Plain, format!("({signature})")));
    }
    if !help.is_empty() {
        document.paragraph(help.trim());
    }
    document
}
