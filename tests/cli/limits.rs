//! Inputs past the limits, and surroundings that fail.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use crate::{Scratch, assert_has, converse, finish, tsr};

const VAST: &str = "torch.ones(1).expand(10**15)";

#[test]
fn past_a_limit_the_refusal_is_clear_and_the_session_lives() {
    let brackets = "[".repeat(100_000) + &"]".repeat(100_000);
    for (input, refusal) in [
        ("torch.empty(10**12)", "cannot allocate 4000000000000 bytes"),
        ("torch.ones(10**8)", "the limit is 128 MiB"),
        ("print(VAST)", "tensor([1., 1., 1.,  ..., 1., 1., 1.])"),
        ("VAST.sum()", "go through 1000000000000000 elements"),
        ("VAST.nonzero()", "go through"),
        ("VAST.fill_(2)", "go through"),
        (
            "tsr.assert_same(VAST, VAST[:1].neg().expand(10**15))",
            "1000000000000000 elements differ",
        ),
        ("x = torch.ones(10**6).expand(10**6, -1)\n%diff x, x.t()", "go through"),
        ("%compare cpu,cuda VAST", "agree"),
        ("%compare cpu,cuda torch.ones(2 * 10**6).unfold(0, 10**6, 1)", "go through"),
        ("torch.testing.assert_close(VAST, VAST)", "go through"),
        ("torch.ones(1).expand([2] * 40)", "too many to print"),
        ("torch.ones([1] * 100_000)", "more than 256 dims"),
        ("torch.empty(2**40, 2**40)", "overflows 64-bit sizes"),
        ("torch.empty_strided((2, 2), (2**62, 2**62))", "overflows 64-bit sizes"),
        ("torch.ones(4).as_strided((4,), (2,))", "needs 7 elements"),
        ("torch.ops.aten.gather_rows(torch.ones(2), 5, torch.ones(2))", "AttributeError"),
        ("[0] * 10**12", "MemoryError"),
        ("10**10**10", "beyond 128 bits"),
        ("s = 'a'\nwhile True: s += s", "MemoryError"),
        ("s = []\nwhile True: s.append('a' * 10**6)\ndel s", "used up its 128 MiB"),
        ("def f(): f()\nf()", "RecursionError"),
        ("a = []\na.append(a)\nprint(a)", "[[...]]"),
        ("a = []\na.append(a)\ntorch.tensor(a)", "nest more than"),
        ("eval('(' * 10**7)", "nests more than 1000 levels"),
        (&brackets, "nests more than 1000 levels"),
    ] {
        let typed = format!("kept = 42\n{}\n\nprint(kept)\n", input.replace("VAST", VAST));
        let (_, text) = converse(tsr(&["--max-memory", "128M"]), &typed);
        assert_has(&text, refusal);
        assert!(text.ends_with("\n42\n"), "{text}");
    }
}

#[test]
fn a_script_without_an_end_is_refused() {
    let ended = finish(&mut tsr(&["run", "/dev/zero"]));
    assert_eq!(ended.code, 2);
    assert_has(&ended.err, "longer than 32 MiB");
}

#[test]
fn a_closed_pipe_ends_the_script_quietly() {
    let mut command = tsr(&["-c", "while True: print('more')"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &[][..]));
}

#[test]
fn a_full_disk_is_an_error_and_no_crash() {
    let full = || File::options().write(true).open("/dev/full").unwrap();
    for arguments in [
        &["-c", "print(1)"][..],
        &["--help"],
        &["examples"],
        &["test", "examples/resize_tails.tsr"],
    ] {
        let ended = finish(tsr(arguments).stdout(full()));
        assert!(matches!(ended.code, 1 | 2), "{ended:?}");
        assert_has(&ended.err, "cannot write the output");
    }
    assert_eq!(finish(tsr(&["run", "missing.tsr"]).stderr(full())).code, 2);
}

#[test]
fn control_characters_from_a_file_do_not_reach_the_terminal() {
    let scratch = Scratch::with(&[]);
    let save = r"tsr.save({'a\x1b]0;title\x07\x9b': torch.ones(1)}, 'names.safetensors')";
    assert_eq!(scratch.run(&["-c", save]).code, 0);
    assert_eq!(scratch.run(&["-c", "tsr.save({'b': torch.ones(1)}, 'b.pt')"]).code, 0);
    for arguments in [
        &["show", "names.safetensors"][..],
        &["diff", "names.safetensors", "b.pt"],
        &["--load", "names.safetensors", "-c", "pass"],
    ] {
        let ended = scratch.run(arguments);
        let text = ended.out + &ended.err;
        assert_has(&text, "title");
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}']), "{text:?}");
    }
}

#[test]
fn text_stays_text_in_each_report() {
    let script = r#"raise ValueError('</failure><b>"]]>\x1b\n::error::forged')"#;
    let scratch = Scratch::with(&[("a.tsr", script)]);
    let ended =
        finish(scratch.command(&["test", "--junit", "a.xml"]).env("GITHUB_ACTIONS", "true"));
    let commands = ended.out.lines().filter(|line| line.trim_start().starts_with("::error"));
    assert_eq!(commands.count(), 1, "{}", ended.out);

    let junit = scratch.read("a.xml");
    assert!(!junit.contains("<b>") && !junit.contains('\x1b'), "{junit}");
    let json = scratch.run(&["test", "--format", "json"]).out;
    let report: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_has(report["results"][0]["problems"][0]["message"].as_str().unwrap(), "<b>\"]]>");
}
