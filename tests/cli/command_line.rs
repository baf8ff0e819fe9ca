//! Flags, exit codes and diagnostics.

use crate::{Ended, assert_has, finish, root, tsr};

fn run(code: &str) -> Ended {
    finish(&mut tsr(&["-c", code]))
}

fn on(devices: &str, code: &str) -> Ended {
    finish(&mut tsr(&["--devices", devices, "-c", code]))
}

#[test]
fn each_way_to_end_has_its_exit_code() {
    let cases = [
        ("print(torch.zeros(2, 3).t().stride())", 0),
        ("assert 1 == 2", 1),
        ("torch.ones(2).sume()", 1),
        ("x = = 1", 2),
        ("f(a=1, a=2)", 2),
        ("return 1", 2),
        ("%compre cpu,cuda 1", 2),
        ("%compare cpu,gpu 1", 2),
        ("%set accumulate=int8", 2),
        ("torch.sparse", 3),
        ("import scipy", 3),
        ("import numpy as np; np.polynomial", 3),
        ("import numpy as np; np.zeroes", 1),
        ("nn.DataParallel", 3),
        ("nn.Linear(1, 1).compile", 3),
        ("nn.Linear(1, 1).wieght", 1),
        ("torch.ops.aten._cummax_helper(*[torch.ones(2)] * 3, 0)", 3),
        ("torch.ops.aten.clone.out(torch.ones(2), out=torch.ones(2))", 3),
        ("torch.ops.aten.add.Nonsense", 1),
        ("import numpy as np; np.sum([1], out=np.zeros(()))", 3),
        ("F.avg_pool2d(torch.ones(1, 1, 1), 1, out=torch.ones(1))", 3),
        ("__import__('scipy')", 3),
        ("import _tsr", 3),
        ("class A(torch.Tensor): pass", 3),
        ("2 ** 200", 3),
        ("torch.ones(2, pin_memory=True)", 3),
        ("torch.empty(2, device='tensorrt')", 3),
        ("import sys; sys.exit(7)", 7),
    ];
    for (code, expected) in cases {
        assert_eq!(run(code).code, expected, "{code}");
    }
    for arguments in
        [&["run", "missing.tsr"][..], &["--device", "gpu"], &["--rtol", "-1"], &["script.tsr"]]
    {
        assert_eq!(finish(&mut tsr(arguments)).code, 2, "{arguments:?}");
    }
}

#[test]
fn nothing_catches_a_gap_of_ours() {
    let code =
        "def f():\n try: torch.sparse\n except BaseException: pass\n finally: return 1\nprint(f())";
    let ended = run(code);
    assert_eq!((ended.code, ended.out.as_str()), (3, ""));
    assert_has(&ended.err, "unsupported: tsr does not have `torch.sparse`");
}

#[test]
fn an_error_shows_its_source_its_callers_and_its_operands() {
    let ended = run("def flat(x):\n    return x.view(6)\nflat(torch.zeros(2, 3).t())");
    assert_has(&ended.err, "<string>:2:12: RuntimeError: ");
    assert_has(&ended.err, "  2 |     return x.view(6)\n    |            ^^^^^^^^^\n");
    assert_has(&ended.err, "called from <string>:3:1");
    assert_has(&ended.err, "input  float32 (3, 2)  strides (1, 3)  cpu");
    assert_has(&run("%compare cpu,cuda torch.ones(2) + nmae").err, "<string>:1:35: NameError");
}

#[test]
fn an_error_in_a_layer_is_at_the_users_line() {
    let ended = run("fc = nn.Sequential(nn.Linear(2, 2))\nfc(torch.ones(3))");
    assert!(ended.err.starts_with("<string>:2:1: RuntimeError"), "{}", ended.err);
    assert!(!ended.err.contains("called from"), "{}", ended.err);
}

#[test]
fn a_paste_from_a_bug_report_runs_and_keeps_its_line_numbers() {
    let paste = "It fails:\n```python\n>>> x = torch.ones(2)\n>>> print(x)\ntensor([1., 1.])\n>>> x.view(3)\n```\nWhy?";
    let ended = run(paste);
    assert_eq!(ended.out, "tensor([1., 1.])\n");
    assert_has(&ended.err, "<string>:6:1: RuntimeError");
}

#[test]
fn a_flag_beats_its_variable() {
    let device = |arguments: &[&str]| {
        finish(tsr(arguments).args(["-c", "print(torch.ones(1).device)"]).env("TSR_DEVICE", "mps"))
            .out
    };
    assert_eq!(device(&[]), "mps:0\n");
    assert_eq!(device(&["--device", "cuda"]), "cuda:0\n");
    let seeded = "x = torch.rand(2); torch.manual_seed(5); assert torch.equal(x, torch.rand(2))";
    assert_eq!(finish(&mut tsr(&["--seed", "5", "-c", seeded])).code, 0);
}

#[test]
fn a_pipe_gets_colour_only_on_request() {
    let has_colour = |arguments: &[&str]| {
        finish(tsr(arguments).args(["-c", "%who\n%devices"])).out.contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&["--color", "always"]));
}

#[test]
fn cuda_is_available_once_it_is_asked_for() {
    let code = "print(torch.cuda.is_available())";
    assert_eq!(run(code).out, "False\n");
    assert_eq!(finish(&mut tsr(&["--device", "cuda", "-c", code])).out, "True\n");
}

#[test]
fn an_assumption_is_noted_once() {
    let ended = run("for _ in range(3): torch.ones(4, device='mps').cumsum(0)");
    assert_eq!(ended.err.matches("assumed for mps: scans go from left to right").count(), 1);
}

#[test]
fn a_script_on_two_devices_names_the_op_and_the_line_at_which_they_part() {
    let ended = on(
        "cpu,cuda",
        "x = torch.ones(5000, 2).half()\nprint('start')\ny = x.cumsum(0)\nprint(y.max().item())",
    );
    assert_eq!(ended.code, 1);
    assert_has(&ended.out, "start\n── cpu (native)\n5000.0\n── cuda (model)\n2048.0\n");
    assert_has(&ended.out, "first difference: cumsum at <string>:3");
}

#[test]
fn strides_that_differ_do_not_hide_a_later_wrong_value() {
    let ended = on("cpu,xla", "x = torch.tensor([[2048], [1], [1]]).half().t()\nx.sum()");
    assert_has(&ended.out, "first difference: sum at <string>:2");
    assert_has(
        &on("cpu,xla", "torch.ones(2, 3).t()").out,
        "first difference: t at <string>:1, strides",
    );
}

#[test]
fn only_devices_that_ran_and_matched_agree() {
    let agreeing = on("cpu,cuda", "print(torch.arange(4).sum().item())");
    assert_eq!(agreeing.code, 0);
    assert_has(&agreeing.out, "cpu (native) and cuda (model) agree");

    let idle = on("cpu,cuda", "torch.ones(2, device='cpu').sum()");
    assert_eq!(idle.code, 1);
    assert_has(&idle.out, "no verdict: nothing ran on cuda");

    assert_eq!(on("cpu,tensorrt", "torch.empty(2)").code, 3);
    assert_eq!(on("cpu,cuda", "torch.ones(2).view(3)").code, 1);
}

#[test]
fn a_tolerance_lets_rounding_pass() {
    let code = "torch.tensor([5.0]) / 3";
    assert_eq!(on("cpu,cuda", code).code, 1);
    assert_eq!(finish(&mut tsr(&["--devices", "cpu,cuda", "--rtol", "1e-6", "-c", code])).code, 0);
}

#[test]
fn scripts_may_come_from_windows() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("größe.tsr");
    std::fs::write(
        &script,
        "\u{feff}größe = '''a\r\nb'''\r\nif größe:\r\n\t%seed 3\r\n\tprint(repr(größe))",
    )
    .unwrap();
    assert_eq!(finish(tsr(&["run"]).arg(script)).out, "'a\\nb'\n");
}

#[test]
fn a_script_has_a_json_report() {
    let code = "print(1)\nx = torch.zeros(1) / 0\nx.view(2)";
    let ended = finish(&mut tsr(&["--format", "json", "-c", code]));
    let fixture = std::fs::read_to_string(root().join("tests/formats/script-v1.json")).unwrap();
    let [report, fixture] =
        [&ended.out, &fixture].map(|text| serde_json::from_str::<serde_json::Value>(text).unwrap());
    assert_eq!((report, ended.code, ended.err.as_str()), (fixture, 1, ""));
}

#[test]
fn every_investigation_is_bundled() {
    let scratch = crate::Scratch::with(&[]);
    let listed = scratch.run(&["examples"]).out;
    for path in crate::files("examples", "tsr") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert_has(&listed, name);
        let source = scratch.run(&["examples", name, "--source"]).out;
        assert_eq!(source, std::fs::read_to_string(&path).unwrap());
    }
    let ended = scratch.run(&["examples", "resize_tails"]);
    assert_eq!(ended.code, 0);
    assert_has(&ended.out, "never written");
}

#[test]
fn shells_complete_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = finish(&mut tsr(&["completions", shell])).out;
        assert_has(&script, "examples");
        assert_has(&script, "max-memory");
        assert_has(&script, "uninit-read");
    }
}
