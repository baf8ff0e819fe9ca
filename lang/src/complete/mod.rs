//! Completion and help at the cursor. Neither runs any of the user's code.

mod receiver;
mod text;

use std::rc::Rc;

use tsr_engine::Device;

use crate::commands::{self, CELL_COMMANDS, COMMANDS};
use crate::error::Result;
use crate::eval::{Completions, Interpreter, Scope};
use crate::value::{Parameter, Value};
use crate::{Document, library};

const KEYWORDS: [&str; 28] = [
    "False", "None", "True", "and", "assert", "break", "class", "continue", "def", "del", "elif",
    "else", "except", "finally", "for", "from", "global", "if", "import", "in", "lambda", "not",
    "pass", "raise", "return", "while", "with", "yield",
];

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The dotted name at the end of `text`.
fn trailing_path(text: &str) -> &str {
    &text[text.trim_end_matches(|character| is_in_name(character) || character == '.').len()..]
}

impl Interpreter {
    /// `typed` is the input up to the cursor.
    pub(crate) fn complete(&mut self, scope: &Scope, typed: &str) -> Completions {
        let mut completions =
            self.complete_text(scope, typed).unwrap_or_else(|| self.complete_name(scope, typed));
        let Completions { start, candidates } = &mut completions;
        // A name from a file could otherwise steer the terminal.
        candidates.retain(|it| it.starts_with(&typed[*start..]) && !it.contains(char::is_control));
        candidates.sort();
        candidates.dedup();
        completions
    }

    fn complete_name(&mut self, scope: &Scope, typed: &str) -> Completions {
        let before = typed.trim_end_matches(is_in_name);
        let wants_private = typed[before.len()..].starts_with('_');
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        let mut candidates =
            self.after_command(line).unwrap_or_else(|| self.in_code(scope, before));
        candidates.retain(|name| wants_private || !name.starts_with('_'));
        Completions { start: before.len(), candidates }
    }

    /// Help on the command or the name at `cursor`, or else on the callee of the call around it.
    pub(crate) fn inspect(&mut self, code: &str, cursor: usize) -> Option<Result<Document>> {
        let typed = &code[..code.len() - code[cursor..].trim_start_matches(is_in_name).len()];
        let line = typed.rsplit('\n').next().unwrap_or_default().trim_start();
        if let Some(manual) = commands::on_written(line) {
            return Some(Ok(manual));
        }
        let globals = Rc::clone(&self.globals);
        let named = |text| Some((trailing_path(text), self.receiver(&globals, text)?));
        let (name, value) = [Some(typed), before_open_call(typed)]
            .into_iter()
            .flatten()
            .filter(|text| text.ends_with(is_in_name))
            .find_map(named)?;
        Some(commands::on_value(self, name.trim_start_matches('.'), &value))
    }

    /// The words that a command takes, unless code is due.
    fn after_command(&self, line: &str) -> Option<Vec<String>> {
        let commands = || COMMANDS.iter().map(|command| command.name.to_owned());
        let devices = || Device::all().map(|device| device.kind().to_owned());
        let settings = || {
            self.engine.settings().list().into_iter().map(|(name, ..)| format!("{name}=")).collect()
        };
        if line == "%" {
            return Some(commands().collect());
        }
        if line == "%%" {
            return Some(CELL_COMMANDS.iter().map(|command| command.name.to_owned()).collect());
        }
        let (command, rest) = line.strip_prefix('%')?.trim_start_matches('%').split_once(' ')?;
        let is_in_list = !rest.trim_start().replace(", ", ",").contains(' ');
        match command {
            "set" => Some(settings()),
            "help" if rest.is_empty() => Some(commands().chain(devices()).collect()),
            "compare" | "devices" | "device" if is_in_list && rest.rfind('[') > rest.rfind(']') => {
                Some(settings())
            }
            "compare" | "devices" | "device"
                if is_in_list && (rest.trim().is_empty() || rest.trim_end().ends_with(',')) =>
            {
                Some(devices().collect())
            }
            _ => None,
        }
    }

    fn in_code(&mut self, scope: &Scope, before: &str) -> Vec<String> {
        if let Some(owner) = before.strip_suffix('.') {
            return self
                .receiver(scope, owner)
                .map(|owner| self.attribute_names(&owner))
                .unwrap_or_default();
        }
        let keywords =
            self.open_call(scope, before).map(|callee| keywords_of(&callee)).unwrap_or_default();
        let names = self.visible_names(scope).into_iter().chain(KEYWORDS.map(str::to_owned));
        names.chain(keywords.into_iter().map(|keyword| keyword + "=")).collect()
    }

    /// The callee of the innermost call that is still open, if an argument may start here.
    fn open_call(&mut self, scope: &Scope, before: &str) -> Option<Value> {
        self.receiver(scope, before_open_call(before)?)
            .filter(|_| before.trim_end().ends_with(['(', ',']))
    }
}

/// The text before the innermost bracket that is still open, if that is a round one.
fn before_open_call(text: &str) -> Option<&str> {
    let mut depth = 0;
    let opens = |&(_, character): &(usize, char)| {
        depth += i32::from(")]}".contains(character)) - i32::from("([{".contains(character));
        depth < 0
    };
    let (at, bracket) = text.char_indices().rev().find(opens)?;
    (bracket == '(').then(|| &text[..at])
}

fn keywords_of(callee: &Value) -> Vec<String> {
    let named = |parameters: &[Parameter]| {
        let usable = parameters
            .iter()
            .filter(|parameter| parameter.takes_keyword() && parameter.name != "self");
        usable.map(|parameter| parameter.name.to_owned()).collect()
    };
    match callee {
        Value::Op(entry) => entry.keywords().into_iter().map(str::to_owned).collect(),
        Value::Native(native) => named(&native.parameters().0),
        Value::Function(function) => named(&function.parameters()),
        Value::Method(method) => keywords_of(&method.0),
        Value::Type(_) => callee
            .inherited(&callee.ancestry(), "__init__")
            .map(|init| keywords_of(&init))
            .unwrap_or_default(),
        Value::Class(class) => library::constructor(class)
            .map(|constructor| named(&constructor.parameters().0))
            .unwrap_or_default(),
        _ => Vec::new(),
    }
}
