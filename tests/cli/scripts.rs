//! The `.tsr` files of the project.

use crate::{assert_has, files, finish, tsr};

fn run_all(folder: &str, check: impl Fn(&std::path::Path, &str)) {
    for script in files(folder, "tsr") {
        let ended = finish(tsr(&["run"]).arg(&script));
        assert_eq!(ended.code, 0, "{}:\n{}", script.display(), ended.err);
        check(&script, &ended.out);
    }
}

fn matches_recording(script: &std::path::Path, out: &str) {
    let recorded = std::fs::read_to_string(script.with_extension("out")).unwrap();
    for (number, (ours, theirs)) in (1..).zip(out.lines().zip(recorded.lines())) {
        assert_eq!(ours, theirs, "line {number} of the output of {}", script.display());
    }
    assert_eq!(out.lines().count(), recorded.lines().count(), "{}", script.display());
}

#[test]
fn the_investigations_fit_the_page() {
    run_all("examples", |script, out| {
        let fits = |line: &str| line.chars().count() <= 80;
        assert!(!out.is_empty() && out.lines().all(fits), "{}:\n{out}", script.display());
    });
}

#[test]
fn the_examples_and_the_debugger_scripts_pass_as_tests() {
    let mut tests = files("examples", "tsr");
    // The notebook that has no script needs the helper for Rust cells.
    tests.extend(tests.clone().iter().map(|script| script.with_extension("ipynb")));
    tests.extend(files("tests/debugger", "tsr"));
    let (count, ended) = (tests.len(), finish(tsr(&["test"]).args(&tests)));
    assert_eq!(ended.code, 0, "{}", ended.out);
    assert_has(&ended.out, &format!("{count} passed on cpu (native)"));
}

#[test]
fn every_op_gives_what_pytorch_gave_for_its_samples() {
    let ended = finish(&mut tsr(&["test", "tests/ops"]));
    assert_eq!(ended.code, 0, "{}", ended.out);
}

#[test]
fn repros_print_what_python_with_pytorch_printed() {
    run_all("tests/parity/repros", matches_recording);
}

#[test]
fn scripts_print_what_python_with_pytorch_printed() {
    run_all("tests/parity", matches_recording);
}

#[test]
fn the_xla_model_prints_what_torch_xla_printed() {
    run_all("tests/parity/xla", matches_recording);
}
