//! Holds tsr to the files of PyTorch's results that `tests/cuda/on-gpu` saves.

use std::path::Path;

use crate::{BINARY, Ended, Scratch, assert_has, clean_command, files, finish, root};

/// It sees no GPU, so `cuda` is the model on every machine.
fn hold(file: &Path, known: Option<&Path>) -> Ended {
    let mut command = clean_command(&root().join("tests/cuda/hold"));
    command.env("TSR", BINARY).env("CUDA_VISIBLE_DEVICES", "").env_remove("KNOWN");
    finish(command.envs(known.map(|known| ("KNOWN", known))).arg(file))
}

#[test]
fn tsr_gives_the_saved_results() {
    for file in files("tests/cuda/results", "tsr") {
        let ended = hold(&file, None);
        assert_eq!(ended.code, 0, "{}:\n{}{}", file.display(), ended.out, ended.err);
    }
}

/// Holds the model to one case, whose `result` is made up for the test and not measured.
fn hold_model(is_exact: &str, code: &str, result: &str, known: &str) -> Ended {
    let file = format!(
        "# tsr measured results 1\n# device: cuda\n\
         case('float32', 'it', {is_exact}, 0, lambda: [torch.tensor([1e8, 1, -1e8, 1])], \
         lambda x: {code}, {result})\n"
    );
    let scratch = Scratch::with(&[("results.tsr", &file), ("known.txt", known)]);
    hold(&scratch.0.path().join("results.tsr"), Some(&scratch.0.path().join("known.txt")))
}

#[test]
fn results_of_a_gpu_are_held_against_the_cuda_model() {
    // A GPU adds the second half onto the first. The CPU would give 1.
    let scalar = |value| format!("[('torch.float32', [], [], [{value}])]");
    let (right, next, far) = (scalar("2.0"), scalar("2.000000238418579"), scalar("1.0"));
    for (is_exact, code, result, known, exit_code, says) in [
        ("True", "x.sum()", right.as_str(), "", 0, "1  model, PyTorch: same"),
        ("True", "x.sum()", &next, "", 1, "model, PyTorch differ: float32 it"),
        ("False", "x.sum()", &next, "", 0, "1  model, PyTorch: close"),
        ("False", "x.sum()", &far, "", 1, "2.0 against 1.0"),
        ("False", "x.sum()", &scalar("nan"), "", 1, "2.0 against nan"),
        ("False", "x.sum().double()", &right, "", 1, "torch.float64"),
        ("False", "x.sum()", "['raises RuntimeError']", "", 1, "against ['raises RuntimeError']"),
        ("False", "x.sum()", &far, "float32 it", 0, "differs, as known"),
        ("False", "x.sum()", &right, "float32 it", 1, "no longer differ"),
        ("False", "x.no_such_op()", &right, "", 1, "did not end: float32 it"),
        ("False", "x.sum(", &right, "", 1, "only 0 of 1 cases began"),
    ] {
        let ended = hold_model(is_exact, code, result, known);
        assert_eq!(ended.code, exit_code, "{code} against {result}: {}", ended.out);
        assert_has(&ended.out, says);
    }
}

#[test]
fn results_in_a_later_format_are_refused() {
    let scratch = Scratch::with(&[("results.tsr", "# tsr measured results 2\n")]);
    let ended = hold(&scratch.0.path().join("results.tsr"), None);
    assert_eq!(ended.code, 2);
    assert_has(&ended.err, "not in version 1");
}
