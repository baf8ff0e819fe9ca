//! Completion and help at the cursor. Neither runs any of the user's code.

use tsr_engine::Device;

use crate::commands::{self, CELL_COMMANDS, COMMANDS};
use crate::error::Result;
use crate::eval::Interpreter;
use crate::value::{Parameter, Value};
use crate::{Document, library};

const KEYWORDS: [&str; 28] = [
    "False", "None", "True", "and", "assert", "break", "class", "continue", "def", "del", "elif",
    "else", "except", "finally", "for", "from", "global", "if", "import", "in", "lambda", "not",
    "pass", "raise", "return", "while", "with", "yield",
];

/// What the name before the cursor could become.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completions {
    /// The byte at which the text that a candidate replaces starts.
    pub start: usize,
    /// The candidates are whole names, sorted and without repeats.
    pub candidates: Vec<String>,
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The dotted name at the end of `text`.
fn trailing_path(text: &str) -> &str {
    &text[text.trim_end_matches(|character| is_in_name(character) || character == '.').len()..]
}

impl Interpreter {
    /// `typed` is the input up to the cursor.
    pub(crate) fn complete(&mut self, typed: &str) -> Completions {
        let before = typed.trim_end_matches(is_in_name);
        let prefix = &typed[before.len()..];
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        let mut candidates = self.after_command(line).unwrap_or_else(|| self.in_code(before));
        candidates.retain(|name| {
            name.starts_with(prefix) && (!name.starts_with('_') || prefix.starts_with('_'))
        });
        candidates.sort();
        candidates.dedup();
        Completions { start: before.len(), candidates }
    }

    /// Help on the command or the name at `cursor`, or else on the callee of the call around it.
    pub(crate) fn inspect(&mut self, code: &str, cursor: usize) -> Option<Result<Document>> {
        let typed = &code[..code.len() - code[cursor..].trim_start_matches(is_in_name).len()];
        let line = typed.rsplit('\n').next().unwrap_or_default().trim_start();
        if let Some(manual) = commands::on_written(line) {
            return Some(Ok(manual));
        }
        let named = |text| Some((trailing_path(text), self.receiver(text)?));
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

    fn in_code(&mut self, before: &str) -> Vec<String> {
        if let Some(owner) = before.strip_suffix('.') {
            return self
                .receiver(owner)
                .map(|owner| self.attribute_names(&owner))
                .unwrap_or_default();
        }
        let keywords =
            self.open_call(before).map(|callee| keywords_of(&callee)).unwrap_or_default();
        let names =
            self.visible_names(&self.globals).into_iter().chain(KEYWORDS.map(str::to_owned));
        names.chain(keywords.into_iter().map(|keyword| keyword + "=")).collect()
    }

    /// What the expression at the end of `text` stands for. The result of a call or a subscript
    /// is taken to be a tensor, which it mostly is.
    fn receiver(&mut self, text: &str) -> Option<Value> {
        let path = trailing_path(text);
        let tensor = Value::Class("torch.Tensor");
        if text[..text.len() - path.len()].ends_with([')', ']']) {
            return path
                .split('.')
                .skip(1)
                .try_fold(tensor, |owner, name| self.find_attribute(&owner, name));
        }
        self.resolve(path)
    }

    /// The callee of the innermost call that is still open, if an argument may start here.
    fn open_call(&mut self, before: &str) -> Option<Value> {
        self.receiver(before_open_call(before)?).filter(|_| before.trim_end().ends_with(['(', ',']))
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
