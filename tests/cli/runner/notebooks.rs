//! Notebooks as tests and as scripts.

use serde_json::{Value, json};

use crate::{Scratch, assert_has, converse, finish};

fn cell(code: &str) -> Value {
    json!({"cell_type": "code", "source": Vec::from_iter(code.split_inclusive('\n'))})
}

/// Its first cell is prose, so the first with code is the second.
fn notebook(cells: impl IntoIterator<Item = Value>) -> String {
    let prose = json!({"cell_type": "markdown", "source": "assert False"});
    let cells = Vec::from_iter([prose].into_iter().chain(cells));
    json!({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}).to_string()
}

#[test]
fn a_failure_names_its_cell() {
    let text = notebook(["def f():\n    assert 1 == 2", "torch.empty(2).sum()\nf()"].map(cell));
    let scratch = Scratch::with(&[("tests/a.ipynb", &text)]);
    let ended = finish(scratch.command(&["test"]).env("GITHUB_ACTIONS", "true"));
    assert_has(&ended.out, "tests/a.ipynb:cell 2:2:5: AssertionError");
    assert_has(&ended.out, "called from tests/a.ipynb:cell 3:2:1");
    assert_has(&ended.out, "::error file=tests/a.ipynb,title=");
    assert_eq!(ended.code, 1);

    let report = |words: &[&str]| serde_json::from_str::<Value>(&scratch.run(words).out).unwrap();
    let place = |it: &Value| json!([it["file"], it["cell"], it["line"]]);
    let result = &report(&["test", "--format", "json"])["results"][0];
    assert_eq!(place(&result["problems"][0]), json!(["tests/a.ipynb", 2, 2]));
    assert_eq!(place(&result["findings"][0]), json!(["tests/a.ipynb", 3, 1]));
    let script = report(&["run", "tests/a.ipynb", "--format", "json"]);
    assert_eq!(place(&script["error"]), json!(["tests/a.ipynb", 2, 2]));
}

#[test]
fn cells_run_as_in_the_kernel_wherever_a_script_can() {
    let text = notebook(["x = 20\nx\nx + 1", "_ * 2", "x;"].map(cell));
    let scratch = Scratch::with(&[("a.ipynb", &text), ("renamed.json", &text)]);
    for arguments in [
        &["run", "a.ipynb"][..],
        &["run", "renamed.json"],
        &["run", "a.ipynb", "--record", "a.rec"],
        &["-c", "%run a.ipynb"],
    ] {
        assert_eq!(scratch.run(arguments).out, "21\n42\n", "{arguments:?}");
    }
    assert_eq!(converse(scratch.command(&["-"]), &text), (0, "21\n42\n".to_owned()));

    let divided = "torch.tensor([41.]) / 41";
    for code in [format!("%%compare cpu,cuda\n{divided}"), format!("%devices cpu,cuda\n{divided}")]
    {
        scratch.write("a.ipynb", notebook([cell(&code)]));
        assert_has(&scratch.run(&["run", "a.ipynb"]).out, "0.99999994");
    }
    for (code, exit_code) in [(divided, 1), ("torch.ones(2) + 1", 0)] {
        scratch.write("a.ipynb", notebook([cell(code)]));
        assert_eq!(scratch.run(&["run", "a.ipynb", "--devices", "cpu,cuda"]).code, exit_code);
    }
}

#[test]
fn a_notebook_is_held_to_what_a_script_is() {
    let tagged =
        |tag: &str| json!({"cell_type": "code", "source": "1 / 0", "metadata": {"tags": [tag]}});
    let in_r = json!({"nbformat": 4, "cells": [], "metadata": {"kernelspec": {"language": "R"}}});
    for (text, said, code) in [
        (notebook(["1\n#> 1", "2\n#> 1"].map(cell)), "cell 3:1:1: OutputMismatch", 1),
        (notebook(["def test_a():\n    assert x == 2", "x = 1"].map(cell)), "AssertionError", 1),
        (notebook(["exit()", "1 / 0"].map(cell)), "EarlyExit", 1),
        (notebook(["x = 1", "("].map(cell)), "cell 3:1:", 2),
        (notebook([cell("%%time\n1\n#> 2")]), "cannot have expected output", 2),
        (notebook([cell("")]), "no code that runs", 2),
        (notebook([tagged("skip-execution"), tagged("raises-exception")]), "1 passed", 0),
        (notebook([tagged("raises-exception"), cell("[][0]")]), "IndexError", 1),
        ("{\"cells\": [".to_owned(), "not a valid notebook: EOF while parsing a list at line 1", 2),
        (json!({"nbformat": 3, "worksheets": []}).to_string(), "version 3 of the notebook", 2),
        (in_r.to_string(), "its language is R", 2),
    ] {
        let scratch = Scratch::with(&[("a.ipynb", &text)]);
        let ended = scratch.run(&["test", "--bless"]);
        assert_has(&ended.out, said);
        assert_eq!((ended.code, scratch.read("a.ipynb")), (code, text));
    }
}
