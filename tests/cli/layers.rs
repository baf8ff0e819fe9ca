//! The folders of a crate import one way. This reads the source as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex_lite::Regex;
use walkdir::WalkDir;

use crate::root;

struct Layers {
    /// The folder that holds `lib.rs`.
    source: &'static str,
    /// Every folder and top-level file, from the bottom up. Each may use only those before it.
    order: &'static str,
    /// A layer, and the paths above it that it may use all the same. docs/architecture.md says why.
    exceptions: &'static [(&'static str, &'static [&'static str])],
}

const CRATES: &[Layers] = &[
    Layers {
        source: "lang/src",
        order: "document syntax status marks scratch transcript error value names output show eval \
            compare files python torch tsr library program commands complete expect session",
        exceptions: &[
            ("error", &["value::Exception", "value::Value"]),
            ("value", &["eval::Function", "eval::Interpreter", "eval::Iter"]),
        ],
    },
    Layers {
        source: "engine/src",
        order: "error place names numerals limits layout dtypes tolerance random device remarks \
                tensor value globals op history findings uncertainty autograd print encoding \
                compare run ops backward diagnose statistics drawable watch",
        exceptions: &[
            ("tensor", &["autograd::AutogradMeta", "history::Lineage", "history::WriteLog"]),
            ("tensor", &["findings::Tracking"]),
            ("op", &["ops", "autograd::Derivative", "run::Context"]),
            ("op", &["run::evaluate()", "run::invoke()", "run::tracker()"]),
            ("autograd", &["run::invoke()", "run::is_grad_enabled()"]),
        ],
    },
];

#[test]
fn folders_use_only_the_folders_below_them() {
    for layers in CRATES {
        let files = read_files(&root().join(layers.source));
        let problems = layers.problems(&files);
        assert!(problems.is_empty(), "in {}:\n{}", layers.source, problems.join("\n"));
    }
}

#[test]
fn each_way_to_reach_upward_is_found() {
    let layers = Layers { source: "", order: "low high", exceptions: &[("low", &["high::Let"])] };
    let problems = |path: &str, code: &str| {
        let files = [
            ("lib.rs", "pub use high::{Other, Thing as Renamed};"),
            ("high.rs", "use crate::low::Low; impl Low { pub(crate) fn above(&self) {} }"),
            ("low/allowed.rs", "use crate::high::Let; // crate::high::Mentioned"),
            (path, code),
        ];
        layers.problems(&files.map(|(path, code)| (path.to_owned(), code.to_owned())).into())
    };
    for (path, code, used) in [
        ("low/a.rs", "use crate::high::Thing;", "high::Thing"),
        ("low/a.rs", "use crate::{\n low::{A, B},\n high::{self, Let},\n};", "high::self"),
        ("low/a.rs", "use crate::Renamed;", "high::Thing"),
        ("low/a.rs", "fn f() { crate::high::g() }", "high::g"),
        ("low/a.rs", "use super::super::high::Thing;", "high::Thing"),
        ("low/mod.rs", "use super::Other;", "high::Other"),
        ("low/a.rs", "fn f(&self) { self.above() }", "high::above()"),
    ] {
        assert_eq!(problems(path, code), [format!("{path} uses {used}")]);
    }
    assert_eq!(problems("low/a.rs", "use super::high;"), [""; 0]);
    assert_eq!(problems("new.rs", ""), ["new has no place in the order"]);
}

/// The text of each file, by its path within the crate.
type Files = BTreeMap<String, String>;

fn read_files(source: &Path) -> Files {
    let mut files = Files::new();
    for entry in WalkDir::new(source) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(source).unwrap().to_str().unwrap().replace('\\', "/");
            files.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
    files
}

impl Layers {
    fn rank(&self, layer: &str) -> Option<usize> {
        self.order.split_whitespace().position(|known| known == layer)
    }

    fn problems(&self, files: &Files) -> Vec<String> {
        let mut files: Files =
            files.iter().map(|(path, text)| (path.clone(), code_of(text))).collect();
        let exports = exports(&files.remove("lib.rs").unwrap());
        let methods = self.lowest_methods(&files);
        let mut problems = BTreeSet::new();
        let mut excepted = BTreeSet::new();
        for (file, code) in &files {
            let layer = layer_of(file);
            let Some(rank) = self.rank(layer) else {
                problems.insert(format!("{layer} has no place in the order"));
                continue;
            };
            let imports = paths_from_root(file, code)
                .into_iter()
                .map(|path| exports.get(layer_of(&path)).cloned().unwrap_or(path));
            let calls = own_calls(code)
                .into_iter()
                .filter_map(|name| Some(format!("{}::{name}()", methods.get(&name)?)));
            for path in imports.chain(calls) {
                if self.rank(layer_of(&path)).is_none_or(|used| used <= rank) {
                    continue;
                }
                if self.exceptions().any(|exception| exception == (layer, &path)) {
                    excepted.insert((layer, path));
                } else {
                    problems.insert(format!("{file} uses {path}"));
                }
            }
        }
        for (layer, path) in self.exceptions() {
            if !excepted.contains(&(layer, path.to_owned())) {
                problems.insert(format!("{layer} no longer needs its exception for {path}"));
            }
        }
        for layer in self.order.split_whitespace() {
            if !files.keys().any(|file| layer_of(file) == layer) {
                problems.insert(format!("{layer} is in the order, and does not exist"));
            }
        }
        problems.into_iter().collect()
    }

    fn exceptions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.exceptions.iter().flat_map(|&(layer, paths)| paths.iter().map(move |&it| (layer, it)))
    }

    /// Finds the lowest layer that defines a method of each name. A layer can add methods to a type
    /// of a lower one, and calling those needs no import.
    fn lowest_methods<'a>(&self, files: &'a Files) -> BTreeMap<String, &'a str> {
        let method =
            Regex::new(r"pub\S* (?:const )?fn (\w+)(?:<[^{;]*?>)?\(\s*&?(?:'\w+ )?(?:mut )?self\b")
                .unwrap();
        let mut methods = BTreeMap::new();
        for (file, code) in files {
            let layer = layer_of(file);
            for found in method.captures_iter(code) {
                let lowest = methods.entry(found[1].to_owned()).or_insert(layer);
                if self.rank(layer) < self.rank(lowest) {
                    *lowest = layer;
                }
            }
        }
        methods
    }
}

/// Returns the first name in the path of a file or an item.
fn layer_of(path: &str) -> &str {
    path.split(['/', '.', ':']).next().unwrap()
}

/// Drops the comments, and the unit tests at the end of a file.
fn code_of(text: &str) -> String {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    Regex::new(r"(?m)(^|\s)//.*").unwrap().replace_all(code, "").into_owned()
}

/// Finds the methods that are called on `self`, or on the interpreter or the context, and that the
/// file does not define itself.
fn own_calls(code: &str) -> Vec<String> {
    let call = Regex::new(r"\b(?:self|this|interpreter|cx)\s*\.(\w+)\(").unwrap();
    let names = call.captures_iter(code).map(|found| found[1].to_owned());
    let is_own = |name: &str| ["(", "<"].iter().any(|it| code.contains(&format!("fn {name}{it}")));
    names.filter(|name| !is_own(name)).collect()
}

/// Finds the path behind each name that `lib.rs` re-exports.
fn exports(lib: &str) -> BTreeMap<String, String> {
    let mut exports = BTreeMap::new();
    for found in Regex::new(r"\buse ").unwrap().find_iter(lib) {
        for (path, name) in use_tree(&mut &lib[found.end()..]) {
            exports.insert(name, path);
        }
    }
    exports
}

/// Finds the paths that start at the root of the crate, with `crate` or with enough `super`s.
fn paths_from_root(file: &str, code: &str) -> Vec<String> {
    let depth = file.trim_end_matches("/mod.rs").split('/').count();
    let start = Regex::new(r"\bcrate::|\b(?:super::)+").unwrap();
    let mut paths = Vec::new();
    for found in start.find_iter(code) {
        if found.as_str() == "crate::" || found.as_str() == "super::".repeat(depth) {
            paths.extend(use_tree(&mut &code[found.end()..]).into_iter().map(|(path, _)| path));
        }
    }
    paths
}

/// Reads `a::{b, c::d as e}` from the start of `text`. Returns each path and the name that it gets.
fn use_tree(text: &mut &str) -> Vec<(String, String)> {
    if take(text, "{") {
        let mut paths = Vec::new();
        while !take(text, "}") {
            paths.extend(use_tree(text));
            take(text, ",");
        }
        return paths;
    }
    let name = word(text);
    if take(text, "::") {
        let inner = use_tree(text).into_iter();
        return inner.map(|(path, alias)| (format!("{name}::{path}"), alias)).collect();
    }
    let alias = if take(text, "as ") { word(text) } else { name };
    vec![(name.to_owned(), alias.to_owned())]
}

fn take(text: &mut &str, token: &str) -> bool {
    let rest = text.trim_start().strip_prefix(token);
    *text = rest.unwrap_or(text);
    rest.is_some()
}

fn word<'a>(text: &mut &'a str) -> &'a str {
    let trimmed = text.trim_start();
    let end = trimmed.find(|it: char| !it.is_alphanumeric() && !"_*".contains(it));
    let (word, rest) = trimmed.split_at(end.unwrap_or(trimmed.len()));
    *text = rest;
    word
}
