//! The examples in the README and the manual.
//!
//! A `pycon` block is a session at the prompt. A `console` block is one `$ tsr …` command, and a
//! `python` block is a test that must pass.

use crate::{Scratch, converse, files, root, tsr};

/// Each fenced block of the given language, with the name of its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    for page in files("docs", "md").into_iter().chain([root().join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let fenced = text.split("```").skip(1).step_by(2);
        let bodies = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        blocks.extend(bodies.map(|body| (page.display().to_string(), body.to_owned())));
    }
    assert!(!blocks.is_empty(), "the docs have no {language} block");
    blocks
}

#[test]
fn sessions_show_what_the_docs_say() {
    for (page, block) in blocks("pycon") {
        let (typed, shown): (Vec<_>, Vec<_>) =
            block.split_inclusive('\n').partition(|line| line.starts_with(">>> "));
        let input: String = typed.iter().map(|line| &line[">>> ".len()..]).collect();
        assert_eq!(converse(tsr(&[]), &input).1, shown.concat(), "in {page}, after:\n{input}");
    }
}

#[test]
fn commands_show_what_the_docs_say() {
    for (page, block) in blocks("console") {
        let (command, shown) = block.strip_prefix("$ tsr ").unwrap().split_once('\n').unwrap();
        // Between single quotes is one argument.
        let words = |(nth, part)| {
            if nth % 2 == 1 { vec![part] } else { str::split_whitespace(part).collect() }
        };
        let arguments: Vec<&str> = command.split('\'').enumerate().flat_map(words).collect();
        assert_eq!(converse(tsr(&arguments), "").1, shown, "in {page}, after: tsr {command}");
    }
}

#[test]
fn scripts_in_the_docs_pass() {
    for (page, block) in blocks("python") {
        let scratch = Scratch::with(&[("page.tsr", &block)]);
        let devices = if block.contains("#cuda") { "cpu,cuda" } else { "cpu" };
        let ended = scratch.run(&["test", "--devices", devices]);
        assert_eq!(ended.code, 0, "in {page}:\n{}", ended.out);
    }
}
