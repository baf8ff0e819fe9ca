//! Completes what is not a name: paths, the keys of dicts, and devices in strings.

use std::fs;
use std::path::Path;

use tsr_engine::Device;

use super::before_open_call;
use super::receiver::entries;
use crate::commands::with_home;
use crate::eval::{Completions, Interpreter, Scope};

/// The commands whose whole argument is a path.
const PATH_COMMANDS: [&str; 5] = ["%cd ", "%export ", "%load ", "%run ", "%save "];
const DEVICE_KEYWORDS: [&str; 3] = ["device", "device_type", "map_location"];
/// The functions whose strs name devices.
const DEVICE_FUNCTIONS: [&str; 7] =
    ["acc_type", "autocast", "compare", "device", "set_default_device", "sweep", "to"];

impl Interpreter {
    /// It is `None` where a name is due.
    pub(super) fn complete_text(&mut self, scope: &Scope, typed: &str) -> Option<Completions> {
        let line = typed.rsplit('\n').next().unwrap_or_default().trim_start();
        let ending =
            |part: &str, candidates| Completions { start: typed.len() - part.len(), candidates };
        let path = |written: &str, only_folders| {
            let (folder, name) = written.split_at(written.rfind('/').map_or(0, |at| at + 1));
            ending(name, files_in(folder, name, only_folders))
        };
        if let Some(argument) = PATH_COMMANDS.iter().find_map(|it| line.strip_prefix(it)) {
            let written = argument.trim_start().trim_start_matches("-f ");
            return Some(path(written.trim_start_matches(['"', '\'']), line.starts_with("%cd")));
        }
        if line.starts_with('!') {
            return Some(path(
                line.rsplit([' ', '!', '"', '\'']).next().unwrap_or_default(),
                false,
            ));
        }
        let (before, quote, text) = open_string(line)?;
        let before = before.trim_end();
        if let Some(owner) = before.strip_suffix('[').and_then(|it| self.receiver(scope, it)) {
            let keys = entries(&owner).into_iter().filter_map(|(key, _)| {
                // A key that needs an escape would not mean itself.
                let key = key.str().ok().filter(|key| !key.contains([quote, '\\']))?;
                Some(key.to_owned())
            });
            return Some(ending(text, keys.collect()));
        }
        if names_device(before) {
            let name = text.rsplit(',').next().unwrap_or_default();
            return Some(ending(name, Device::all().map(|it| it.kind().to_owned()).collect()));
        }
        Some(path(text, false))
    }
}

/// The code before a string that the line leaves open, its quote, and its text so far.
fn open_string(line: &str) -> Option<(&str, char, &str)> {
    let (mut open, mut is_escaped) = (None, false);
    for (at, character) in line.char_indices() {
        match open {
            _ if std::mem::take(&mut is_escaped) => {}
            Some(_) if character == '\\' => is_escaped = true,
            Some((_, quote)) if character == quote => open = None,
            None if matches!(character, '"' | '\'') => open = Some((at, character)),
            _ => {}
        }
    }
    let (at, quote) = open?;
    let (before, text) = (&line[..at], &line[at + 1..]);
    // A field of an f-string holds code.
    let is_in_field = before.ends_with(['f', 'F']) && text.rfind('{') > text.rfind('}');
    (!is_in_field).then_some((before, quote, text))
}

/// Whether a string that follows `before` names a device.
fn names_device(before: &str) -> bool {
    let last_name = |text: &'_ str, names: &[&str]| {
        let name = text.trim_end().rsplit(|it| !super::is_in_name(it)).next();
        name.is_some_and(|name| names.contains(&name))
    };
    match before.strip_suffix('=') {
        Some(keyword) => last_name(keyword, &DEVICE_KEYWORDS),
        None => before_open_call(before).is_some_and(|it| last_name(it, &DEVICE_FUNCTIONS)),
    }
}

/// A folder's name ends with `/`. A hidden name is offered only after its dot.
fn files_in(folder: &str, start: &str, only_folders: bool) -> Vec<String> {
    let entries = fs::read_dir(with_home(Path::new(if folder.is_empty() { "." } else { folder })));
    let names = entries.into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let is_hidden = name.starts_with('.') && !start.starts_with('.');
        if is_hidden || !name.starts_with(start) {
            return None;
        }
        if entry.path().is_dir() { Some(name + "/") } else { (!only_folders).then_some(name) }
    });
    names.collect()
}
