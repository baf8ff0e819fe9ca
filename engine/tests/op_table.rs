//! What must hold for every op in the table.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use tsr_engine::{Entry, Namespace};

const INTRODUCTION: &str = "# Ops

The op table writes this page: `BLESS=1 cargo test --test op_table`. At the prompt, `NAME?` gives an
op's parameters. `torch.ops.aten` reaches the same ops by [ATen's overloads](differences.md#aten).

| op | spellings | does |
| --- | --- | --- |
";

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Each op's help, and every way to write it, by its name and help.
fn ops() -> BTreeMap<(String, &'static str), Vec<(&'static str, &'static str)>> {
    let mut ops: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &namespace in Namespace::ALL {
        let prefix = match namespace.path() {
            "torch.nn.functional" => "F",
            "torch.Tensor" => "x",
            path => path,
        };
        let mut names = Vec::from_iter(Entry::names(namespace).filter(|&name| name != "_panic"));
        names.sort();
        for name in names {
            let entry = Entry::find(namespace, name).unwrap();
            let path = entry.path();
            let written = path.rsplit('.').next().unwrap();
            let op = if written.ends_with("__") { written } else { written.trim_end_matches('_') };
            ops.entry((op.to_owned(), entry.help())).or_default().push((prefix, name));
        }
    }
    ops
}

#[test]
fn the_manual_lists_the_table() {
    let mut page = INTRODUCTION.to_owned();
    for ((op, help), spellings) in ops() {
        let spellings: Vec<_> =
            spellings.iter().map(|(prefix, name)| format!("`{prefix}.{name}`")).collect();
        let help = help.replace('|', "\\|").replace('*', "\\*");
        page += &format!("| `{op}` | {} | {help} |\n", spellings.join(" "));
    }
    let path = root().join("docs/ops.md");
    if env::var_os("BLESS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/ops.md is out of date");
}
