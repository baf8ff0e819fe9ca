//! `%load`: the tensors of a file as variables.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use tsr_files::Entry;

use super::{convert, read};
use crate::error::Result;
use crate::eval::{Interpreter, Loaded};
use crate::value::Value;
use crate::{Document, Line, Role, show, syntax};

/// `%load` lists this many of the variables that it binds.
const MAX_LISTED: usize = 12;

/// Binds each tensor of a file to its name, and a container as a whole to the file's. A file that
/// was loaded before gets its variables back, and loses those of the tensors that have left it.
pub(crate) fn bind(this: &mut Interpreter, path: &Path) -> Result<Document> {
    let device = this.engine.default_device();
    let item = read(this, tsr_files::load_checkpoint, path, &|_| Ok(device))?.item;
    this.release_files();
    let absolute = std::path::absolute(path).unwrap_or(path.to_owned());
    // A link such as `latest.pt` stays one file, wherever it leads now.
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok());
    let file =
        folder.zip(absolute.file_name()).map_or(absolute.clone(), |(it, name)| it.join(name));
    let stem = absolute.file_stem().unwrap_or_default().to_string_lossy();
    let stem = [".safetensors.index", ".bin.index"]
        .iter()
        .fold(&*stem, |it, end| it.trim_end_matches(end));

    let named = |Entry { name, item, .. }| Some((Some(name), item.as_tensor()?.clone().into()));
    let mut values: Vec<(Option<String>, Value)> =
        item.flatten().into_iter().filter_map(named).collect();
    if item.as_tensor().is_none() {
        values.push((None, convert::to_value(item)?));
    }
    this.release_loaded();
    let mut earlier = this.prompt.loaded.remove(&file).unwrap_or_default();
    let kept: Vec<_> = values.iter().map(|(key, _)| Some(earlier.remove(key)?.variable)).collect();
    let stale = earlier.into_values().filter(|loaded| loaded.value.is_some());
    let removed = stale.filter_map(|loaded| this.globals.remove(&loaded.variable)).count();

    let reserved: HashSet<String> = kept.iter().flatten().cloned().collect();
    let (mut loaded, mut rows, mut whole) = (HashMap::new(), Vec::new(), None);
    for ((key, value), kept) in values.into_iter().zip(kept) {
        let text = key.as_deref().filter(|name| !name.is_empty()).unwrap_or(stem);
        let variable = kept.unwrap_or_else(|| free_name(this, text, &reserved));
        this.globals.define(&variable, value.clone());
        let name = Line::new(Role::Heading, &variable);
        match &value {
            Value::Tensor(tensor) => rows.push(vec![name, tensor.summary().to_string().into()]),
            _ => whole = Some(name),
        }
        loaded.insert(key, Loaded { variable, value: Some(value) });
    }
    // A name that was deleted, and that this file has taken, is no longer another file's.
    let taken: HashSet<&String> = loaded.values().map(|loaded| &loaded.variable).collect();
    for others in this.prompt.loaded.values_mut() {
        others.retain(|_, loaded| !taken.contains(&loaded.variable));
    }
    this.prompt.loaded.insert(file, loaded);
    Ok(summary(rows, whole, removed))
}

fn summary(rows: Vec<Vec<Line>>, whole: Option<Line>, removed: usize) -> Document {
    let unlisted = rows.len().saturating_sub(MAX_LISTED);
    let mut document = Document::default();
    document.table(rows.into_iter().take(MAX_LISTED));
    if unlisted > 0 {
        document.prose(format!("and {unlisted} more, which %who lists"));
    }
    if let Some(name) = whole {
        document.prose(name.with(Role::Plain, " is the whole file"));
    }
    if removed > 0 {
        let variables = show::count(removed, "variable");
        document.prose(format!("deleted {variables} that the file no longer holds"));
    }
    document
}

/// A variable's name like `text`, which hides nothing.
fn free_name(this: &Interpreter, text: &str, reserved: &HashSet<String>) -> String {
    let mut name = text.replace(|character: char| !character.is_alphanumeric(), "_");
    if !name.starts_with(char::is_alphabetic) {
        name.insert_str(0, "t_");
    }
    if !syntax::is_valid(&format!("{name} = 0")) {
        name = name.replace(|character: char| !character.is_ascii(), "_") + "_";
    }
    let is_taken = |name: &str| {
        matches!(this.builtins.prelude.get(this, name), Some(Value::Module(_)))
            || this.globals.variables.borrow().contains_key(name)
            || reserved.contains(name)
    };
    while is_taken(&name) {
        name.push('_');
    }
    name
}
