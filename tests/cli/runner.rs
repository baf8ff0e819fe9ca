//! `tsr test` and `%save`.

mod bless;
mod functions;
mod notebooks;
mod reports;

use crate::{Scratch, assert_has, converse, finish};

/// Runs each text as a test, and checks the exit code and a part of the report.
#[track_caller]
fn assert_verdicts(cases: &[(&str, &str, i32)]) {
    for &(text, said, code) in cases {
        let ended = Scratch::with(&[("a.tsr", text)]).run(&["test"]);
        assert_has(&ended.out, said);
        assert_eq!(ended.code, code, "{text}\n{}", ended.out);
    }
}

#[test]
fn each_way_to_end_has_its_outcome_and_exit_code() {
    let cases = [
        ("1 + 1\n#> 2", "1 passed", 0),
        ("1 / 0\n#> fails ZeroDivisionError\nassert False", "1 failed as expected", 0),
        ("1 + 1  #> 3", "`2` instead of `3`", 1),
        ("print(1)\n#>", "`1` instead of the end", 1),
        ("torch.ones(2)\n#> tensor([1., 1.])\n#> float32 (2,)  strides (2,)", "OutputMismatch", 1),
        ("x = 1\n#> fails ZeroDivisionError", "UnexpectedPass", 1),
        ("1 / 0\n#> raises KeyError", "the file expects `raises KeyError`", 1),
        ("if False:\n    1\n    #> 1", "NotReached", 1),
        ("for i in [1, 2]:\n    i\n    #> 1", "`2` instead of `1`", 1),
        ("while True: pass", "a.tsr:1:13: Timeout", 1),
        ("#> 1\n1", "must follow a statement", 2),
        ("f(1,\n  #> 1\n  2)", "must follow a statement", 2),
        ("1\n#cdua> 1", "cdua", 2),
        ("1\n#cpu> 1\n#cpu,xla> 1", "for that device already", 2),
        ("%who #> x", "goes on the lines below", 2),
        ("torch.sparse", "1 unsupported", 3),
        ("torch._panic(torch.ones(1))", "a planted fault", 101),
    ];
    for (text, said, code) in cases {
        let timeout = if text.starts_with("while") { "0.2" } else { "0" };
        let ended = Scratch::with(&[("a.tsr", text)]).run(&["test", "--timeout", timeout]);
        assert_has(&ended.out, said);
        assert_eq!(ended.code, code, "{text}");
    }
    assert_eq!(Scratch::with(&[("a.py", "")]).run(&["test"]).code, 2);
}

#[test]
fn an_expectation_that_would_not_be_checked_is_an_error() {
    assert_verdicts(&[
        ("print(3)\n#cpu, cuda> 3", "a.tsr:2:1: SyntaxError: this looks like expected output", 2),
        ("print(3)  # > 3", "a.tsr:1:11: SyntaxError: this looks like expected output", 2),
        ("print(3)  # why #> 3", "must start its comment", 2),
        ("print(3)\n#cpu:0> 4", "`3` instead of `4`", 1),
        (
            "if True:\n    assert (1 == 2, 'why')",
            "a.tsr:2:12: SyntaxError: a tuple is always true",
            2,
        ),
        ("%who  #cpu> x", "goes on the lines below", 2),
        (">>> 1 + 1\n3", "a.tsr:2:1: SyntaxError: this pasted line", 2),
        ("```python\nprint(3)  # 3 > 2\n# print(4)  #> 4\n```", "1 passed", 0),
    ]);
    let scratch = Scratch::with(&[("a.tsr", "print(3)\n#cuda:0> 4")]);
    assert_eq!(scratch.run(&["test", "--device", "cuda"]).code, 1);
}

#[test]
fn only_the_tolerance_gives_slack() {
    assert_verdicts(&[
        ("print(0.0001)\n#> 0.0002", "`0.0001` instead of `0.0002`", 1),
        ("torch.tensor([1, 2])\n#> tensor([1., 2.])", "`1` instead of `1.`", 1),
        ("print('2.9.1')\n#> 2.9.10", "`2.9.1` instead of `2.9.10`", 1),
        ("%atol 0.001\nprint(0.0001)\n#> 0.0002", "1 passed", 0),
    ]);
    let scratch = Scratch::with(&[("a.tsr", "print(0.99999994)\n#> 1.0")]);
    assert_eq!(scratch.run(&["test"]).code, 1);
    assert_eq!(scratch.run(&["test", "--rtol", "1e-7"]).code, 0);
}

#[test]
fn a_device_that_an_expectation_names_must_be_printed() {
    for (code, exit_code) in [("torch.ones(1)", 0), ("torch.ones(1).cpu()", 1)] {
        let text = format!("{code}\n#> tensor([1.], device='cuda:0')");
        let ended = Scratch::with(&[("a.tsr", &text)]).run(&["test", "--device", "cuda"]);
        assert_eq!(ended.code, exit_code, "{}", ended.out);
    }
}

#[test]
fn a_file_that_stops_halfway_or_runs_nothing_does_not_pass() {
    let main = "import sys\nif __name__ == '__main__':\n    main()";
    assert_verdicts(&[
        ("import sys\nsys.exit(0)\nassert False", "a.tsr:2:1: EarlyExit", 1),
        ("for i in [0, 1]:\n    assert i == 0\n    exit()", "EarlyExit", 1),
        (&format!("def main():\n    exit()\n    assert False\n{main}"), "EarlyExit", 1),
        (&format!("def main():\n    exit()\n{main}\nassert False"), "EarlyExit", 1),
        (&format!("def main():\n    assert True\n    sys.exit(0)\n{main}"), "1 passed", 0),
        ("", "a.tsr has no code that runs", 2),
        ("# assert False\n'Soon.'\nimport torch\npass", "no code that runs", 2),
        ("def tset_sum():\n    assert False", "no code that runs", 2),
    ]);
}

#[cfg(unix)]
#[test]
fn linked_folders_are_searched_once() {
    let files = [("real/a.TSR", "1 / 0"), ("tests/b.tsr", "x = 1"), ("tests/env/pyvenv.cfg", "")];
    let scratch = Scratch::with(&files);
    scratch.write("tests/env/c.ipynb", "");
    let link = |to, name| std::os::unix::fs::symlink(to, scratch.0.path().join(name)).unwrap();
    link("../real", "tests/more");
    link("../real", "tests/again");
    link(".", "tests/loop");
    link("../tests", "real/back");
    link("gone", "tests/weights.pt");
    assert_has(&scratch.run(&["test", "tests", "real"]).out, "1 passed, 1 failed on");
    assert_has(&scratch.run(&["test", "tests"]).out, "1 passed, 1 failed on");

    link("gone", "tests/unmounted");
    let ended = scratch.run(&["test", "tests"]);
    assert_has(&ended.err, "tests/unmounted");
    assert_eq!(ended.code, 2);
}

#[test]
fn a_file_is_read_in_the_encoding_of_its_byte_order_mark() {
    let cell = r#"{"cell_type": "code", "source": "print(len('é'))\r\n#> 1"}"#;
    let notebook = format!("{{\"nbformat\": 4,\r\n\"cells\": [{cell}]}}");
    for (name, text) in [("a.tsr", "print(len('é'))\r\n#> 1\r\n"), ("a.ipynb", &notebook)] {
        let (scratch, marked) = (Scratch::with(&[]), format!("\u{feff}{text}"));
        for bytes in [
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            scratch.write(name, bytes);
            assert_has(&scratch.run(&["test"]).out, "1 passed");
            assert_eq!(scratch.run(&["run", name]).out, "1\n");
        }
    }
    let scratch = Scratch::with(&[]);
    for (bytes, line) in [(&b"1\n'\xe9'"[..], "line 2"), (b"1\0\n\0", "line 1")] {
        scratch.write("a.tsr", bytes);
        assert_has(&scratch.run(&["test"]).out, &format!("{line} is not text in UTF-8"));
    }
}

#[test]
fn a_warning_outlasts_a_flood_and_a_known_bug() {
    let flood = "import sys\nfor i in range(50): print('x' * 1000, file=sys.stderr)";
    assert_verdicts(&[
        (&format!("torch.empty(2).sum()\n{flood}"), "warning[uninit-read]", 0),
        ("torch.empty(2).sum()\n1 / 0\n#> fails ZeroDivisionError", "warning[uninit-read]", 0),
    ]);
}

#[test]
fn a_failed_assertion_shows_both_layouts_and_the_values_that_differ() {
    for check in
        ["assert torch.equal(a, b)", "assert (a == b).all()", "torch.testing.assert_close(b, a)"]
    {
        let text = format!("a = torch.arange(4).view(2, 2)\nb = a.t()\n{check}");
        let ended = Scratch::with(&[("a.tsr", &text)]).run(&["test"]);
        for part in [
            "a.tsr:3:1: AssertionError",
            check,
            "(2, 1)",
            "(1, 2) ≠",
            "worst at [0, 1]: 2 instead of 1",
        ] {
            assert_has(&ended.out, part);
        }
    }
}

#[test]
fn files_are_selected_and_share_nothing() {
    let fresh = "with tsr.raises(NameError): x\nx = torch.rand(1)\n#>\nx\n#> tensor([0.4963])";
    let files = [
        ("a/1.tsr", fresh),
        ("a/2.tsr", fresh),
        ("b.tsr", "1 / 0"),
        ("c.tsr", fresh),
        (".git/d.tsr", "("),
    ];
    let scratch = Scratch::with(&files);
    for (arguments, summary) in [
        (&["-j1"][..], "3 passed, 1 failed on"),
        (&["-j1", "--fail-fast"], "2 passed, 1 failed, 1 not run on"),
        (&["-k", "a/"], "2 passed on"),
        (&["--shard", "1/2"], "1 passed, 1 failed on"),
        (&["--shard", "2/2"], "2 passed on"),
        (&["--shard", "9/9"], "this shard has no tests"),
    ] {
        assert_has(&scratch.run(&[&["test"], arguments].concat()).out, summary);
    }
    assert_eq!(scratch.run(&["test", "--require", "cuda"]).code, 4);
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_that_dies_or_cannot_be_stopped_costs_one_file() {
    let scratch = Scratch::with(&[("a.tsr", "torch.load('pipe')"), ("b.tsr", "1\n#> 1")]);
    let in_scratch = |program| {
        let mut command = crate::clean_command(std::path::Path::new(program));
        command.current_dir(scratch.0.path());
        command
    };
    assert_eq!(finish(in_scratch("mkfifo").arg("pipe")).code, 0);
    assert_has(&scratch.run(&["test", "-j1", "--timeout", "1"]).out, "1 passed, 1 timed out");

    scratch.write("a.tsr", "while True: pass");
    let limited = ["-c", "ulimit -t 1; exec \"$0\" test -j1", crate::BINARY];
    let ended = finish(in_scratch("sh").args(limited));
    assert_has(&ended.out, "1 passed, 1 crashed");
    assert_has(&ended.out, "its process ended with signal");
}

#[test]
fn a_denied_finding_fails_unless_its_line_allows_it() {
    let read = "torch.ones(2).resize_(3).sum()";
    let scratch =
        Scratch::with(&[("a.tsr", read), ("b.tsr", &format!("{read}  # tsr: allow uninit-read"))]);
    let warned = scratch.run(&["test"]);
    assert_has(
        &warned.out,
        "a.tsr:1:26: warning[uninit-read]: sum reads 1 element that nobody wrote",
    );
    assert_eq!(warned.code, 0);
    assert_has(&scratch.run(&["test", "--deny", "all"]).out, "1 passed, 1 failed");
    assert_eq!(scratch.run(&["run", "a.tsr", "--deny", "uninit-read"]).code, 1);
    assert_eq!(scratch.run(&["test", "--deny", "typo"]).code, 2);
}

#[test]
fn a_saved_session_passes_until_its_behaviour_changes() {
    let scratch = Scratch::with(&[]);
    let session = "x = torch.rand(2, 3)\nx.t()\n_.view(6)\nnmae\n%who\ntorch.sparse\n\
        for i in range(2):\n    print(i)\n%layout x.resize_(7)\n%compare cpu,cuda x[:6] / 41\n%save a\n%save a\n";
    let (_, said) = converse(scratch.command(&["--seed", "3"]), session);
    assert_has(&said, "Saved 6 statements");
    assert_has(&said, "FileExistsError: a.tsr exists");

    let saved = scratch.read("a.tsr");
    assert_has(&saved, "#> float32 (3, 2)  strides (1, 3)\n_.view(6)\n#> raises RuntimeError\n");
    let ended = scratch.run(&["test"]);
    assert_eq!(ended.code, 0, "{saved}\n{}", ended.out);
    scratch.write("a.tsr", saved.replace("x.t()", "x.t().contiguous()"));
    assert_has(&scratch.run(&["test"]).out, "strides (2, 1)");
}

#[test]
fn a_saved_session_holds_no_garbage_and_replaces_no_notebook() {
    let scratch = Scratch::with(&[("b.ipynb", "{}")]);
    converse(scratch.command(&[]), "torch.empty(1).item()\n2\n%save a\n%save -f b.ipynb\n");
    assert_eq!(scratch.read("a.tsr"), "torch.empty(1).item()\n2\n#> 2\n");
    assert_eq!(scratch.read("b.ipynb"), "{}");
}
