//! The reports for machines, and the files that they go to.

use serde_json::Value;

use crate::{Scratch, assert_has, finish, root};

#[test]
fn machines_get_json_junit_and_annotations() {
    let failing = "print('<a>\\x01 100%')\nassert 1 == 2, 'no\\nway'";
    let scratch = Scratch::with(&[("a.tsr", "1\n#> 1"), ("b,c.tsr", failing)]);
    let arguments = ["test", "--format", "json", "--junit", "out/junit.xml", "--device", "cuda"];
    let ended = finish(scratch.command(&arguments).env("GITHUB_ACTIONS", "true"));

    let mut report: Value = serde_json::from_str(&ended.out).unwrap();
    for result in report["results"].as_array_mut().unwrap() {
        assert!(result["seconds"].take().is_f64());
    }
    let fixture = std::fs::read_to_string(root().join("tests/formats/report-v1.json")).unwrap();
    assert_eq!(report, serde_json::from_str::<Value>(&fixture).unwrap());

    assert_has(
        &ended.err,
        "::error file=b%2Cc.tsr,line=2,col=1,title=AssertionError on cuda (model)::",
    );
    assert_eq!(ended.err.lines().count(), 1);
    let junit = scratch.read("out/junit.xml");
    assert_has(&junit, r#"<testsuite name="cuda (model)" tests="2""#);
    assert_has(&junit, "&lt;a&gt; 100%");
}

#[test]
fn github_finds_no_command_in_the_text_of_users() {
    let message = "a ##[error]b #\u{200b}#[group]c\n \u{200b}::add-mask::d\r::error::e";
    let raising = format!("raise ValueError({message:?})").replace("\\u{200b}", "\u{200b}");
    let scratch = Scratch::with(&[("##[error]a.tsr", &raising)]);
    let on_github = |words: &[&str]| finish(scratch.command(words).env("GITHUB_ACTIONS", "true"));
    for (arguments, annotations) in [
        (&["test"][..], 1),
        (&["test", "--format", "json"], 1),
        (&["test", "##[error]missing"], 0),
        (&["run", "##[error]a.tsr"], 0),
        (&["run", "##[error]a.tsr", "--format", "json"], 0),
    ] {
        let ended = on_github(arguments);
        let log = (ended.out + &ended.err).replace('\u{200b}', "");
        let commands = log.split(['\n', '\r']).filter(|line| line.trim_start().starts_with("::"));
        assert_eq!((commands.count(), log.contains("##[")), (annotations, false), "{log}");
    }
    let report: Value =
        serde_json::from_str(&on_github(&["test", "--format", "json"]).out).unwrap();
    assert_eq!(report["results"][0]["problems"][0]["message"], message);
}

#[test]
fn an_annotation_has_the_path_within_the_workspace() {
    let scratch = Scratch::with(&[("lib/tests/a.tsr", "1 / 0")]);
    let whole = scratch.0.path().join("lib/tests");
    for path in ["tests", "../lib/tests/a.tsr", whole.to_str().unwrap()] {
        let mut command = scratch.command(&["test", path]);
        command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", scratch.0.path());
        let ended = finish(command.current_dir(scratch.0.path().join("lib")));
        assert_has(&ended.out, "::error file=lib/tests/a.tsr,line=1,");
    }
}

#[test]
fn junit_holds_only_characters_that_xml_allows() {
    let text = r"'\ufffe\uffff\x00\x0b\x1f'";
    let script =
        format!("import sys\nprint({text})\nprint({text}, file=sys.stderr)\nassert 0, {text}");
    let scratch = Scratch::with(&[("\u{ffff}.tsr", &script)]);
    assert_eq!(scratch.run(&["test", "--junit", "a.xml"]).code, 1);
    let junit = scratch.read("a.xml");
    assert_has(&junit, r"<system-out>\ufffe\uffff");
    assert!(!junit.contains(['\u{fffe}', '\u{ffff}', '\0', '\x0b', '\x1f']), "{junit:?}");
}

#[test]
fn an_output_replaces_only_its_like() {
    let script = "torch.ones(1) + 1";
    let scratch = Scratch::with(&[("a.tsr", script), ("b.tsr", script), ("plain", script)]);
    let mut precious = vec!["a.tsr", "plain"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("a.tsr", scratch.0.path().join("link.xml")).unwrap();
        precious.push("link.xml");
    }
    for [command, flag, own] in [["test", "--junit", "report"], ["run", "--record", "recording"]] {
        for name in &precious {
            let ended = scratch.run(&[command, flag, name, "b.tsr"]);
            assert_has(&ended.err, "will not write");
            assert_eq!((ended.code, scratch.read(name).as_str()), (2, script));
        }
        assert_eq!(scratch.run(&[command, flag, "new.ipynb", "b.tsr"]).code, 2);
        for _ in 0..2 {
            assert_eq!(scratch.run(&[command, flag, own, "b.tsr"]).code, 0);
        }
    }
}
