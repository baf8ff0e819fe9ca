//! What comparisons do around the code: files, guards, recordings, and the exit code of a script.

use crate::{Scratch, assert_has, finish, tsr};

const PRODUCT: &str = "a = torch.randn(4, 50)\nb = a @ a.T\n";

#[test]
fn a_script_agrees_only_if_the_estimate_fits_the_tolerance() {
    let exact = finish(&mut tsr(&["--devices", "cpu,cuda", "-c", PRODUCT]));
    assert_eq!(exact.code, 3);
    assert_has(&exact.out, "no verdict: cuda may differ by about");
    assert_has(&exact.out, "matmul at <string>:2");

    let loose = finish(&mut tsr(&["--devices", "cpu,cuda", "--atol", "1e-3", "-c", PRODUCT]));
    assert_eq!(loose.code, 0, "{}", loose.out);
}

#[test]
fn a_recorded_model_keeps_what_it_does_not_know() {
    let scratch = Scratch::with(&[("sum.tsr", "torch.randn(100).sum()\n")]);
    assert_eq!(scratch.run(&["run", "--device", "mps", "--record", "mps.rec", "sum.tsr"]).code, 0);
    let ended = scratch.run(&["run", "--devices", "cpu,@mps.rec", "sum.tsr"]);
    assert_eq!(ended.code, 3);
    assert_has(&ended.out, "no verdict: on @mps.rec, sum at sum.tsr:1 may give a different result");
}

#[test]
fn comparing_and_looking_write_no_file() {
    let script = "\
def bump():
    torch.save(torch.load('n.pt') + 1, './n.pt')
    tsr.save(torch.ones(1), 'new.npy')
    return torch.load('n.pt').item()

torch.save(torch.zeros(1), 'n.pt')
c = tsr.compare(bump, 'cpu', 'xla')
assert c[0].value == c[1].value == 1
tsr.trace(bump)
assert torch.load('n.pt').item() == 0
with tsr.raises(FileNotFoundError):
    tsr.load('new.npy')

totals = lambda: torch.save(torch.ones(3000, 2).half().cumsum(0), 'n.pt') or 'saved'
assert tsr.compare(totals, 'cpu', 'cuda').agree is False
";
    let ended = Scratch::with(&[("files.tsr", script)]).run(&["run", "files.tsr"]);
    assert_eq!(ended.code, 0, "{}", ended.err);
}

#[test]
fn a_script_that_stops_at_a_guard_gets_a_hint() {
    for (guard, device) in [("torch.cuda", "cuda"), ("torch.backends.mps", "mps")] {
        let code = format!(
            "import sys\nif not {guard}.is_available():\n    sys.exit()\n\
             x = torch.ones(2)\nprint((x.to('{device}') + 1).cpu() - x)"
        );
        let stopped = finish(&mut tsr(&["-c", &code]));
        assert_has(&stopped.err.replace("\n  ", " "), &format!("use --devices cpu,{device}"));

        let compared = finish(&mut tsr(&["--devices", &format!("cpu,{device}"), "-c", &code]));
        assert_eq!((compared.code, compared.err.as_str()), (0, ""));
        assert_has(&compared.out, "tensor([1., 1.])");
    }
    let goes_on = "torch.ones(2, device='cuda' if torch.cuda.is_available() else 'cpu')";
    assert_eq!(finish(&mut tsr(&["-c", goes_on])).err, "");
}

#[test]
fn a_sweep_names_only_the_devices_that_ran() {
    let ended = finish(&mut tsr(&["-c", "%sweep torch.ones(3000, 2).half().cumsum(0)"]));
    assert_has(&ended.out, "no result on cpu depends on the layout");
}

#[test]
fn a_denied_finding_fails_a_script_on_which_the_devices_agree() {
    let code = "print((torch.tensor([1e38]) * 10).isinf())";
    assert_eq!(finish(&mut tsr(&["--devices", "cpu,cuda", "-c", code])).code, 0);

    let denied = finish(&mut tsr(&["--devices", "cpu,cuda", "--deny", "all", "-c", code]));
    assert_eq!((denied.code, denied.err.matches("[nonfinite]").count()), (1, 1), "{}", denied.err);
}

#[test]
fn the_made_up_values_of_a_trial_are_no_finding() {
    // The difference is 0, and negative in a trial that lowers `exp`.
    let code = "import math; print((torch.tensor([1.]).exp() - math.e).sqrt())";
    let ended = finish(&mut tsr(&["--devices", "cpu,cuda", "--deny", "nonfinite", "-c", code]));
    assert_has(&ended.out, "tensor([0.]");
    assert_eq!((ended.code, ended.err.as_str()), (3, ""));
}

#[test]
fn a_loaded_tensor_names_its_device_and_an_inner_comparison_does_not() {
    let scratch = Scratch::with(&[]);
    assert_eq!(scratch.run(&["-c", "torch.save(torch.tensor([41.]).cuda(), 'x.pt')"]).code, 0);
    let loading = scratch.run(&["--devices", "cpu,cuda", "-c", "torch.load('x.pt') / 41"]);
    assert_has(&loading.out, "first difference: div");

    let code = "x = torch.ones(2) + 1; tsr.compare(lambda: x, 'mps')[0].value.flatten().tolist()";
    let comparing = scratch.run(&["--devices", "cpu,cuda", "-c", code]);
    assert!(comparing.code == 0 && !comparing.out.contains("as written"), "{}", comparing.out);
}
