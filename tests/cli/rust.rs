//! `%%rust` without its helper. The tests that have one are in `evcxr/tests`.

use std::path::Path;

use crate::{assert_has, converse, tsr};

const INPUT: &str = "%%rust\npub fn one() -> i64 { 1 }\n\nprint('still here')\n";

fn with_helper(helper: &Path) -> (i32, String) {
    let mut command = tsr(&[]);
    command.env("TSR_EVCXR", helper);
    converse(command, INPUT)
}

#[test]
fn a_missing_helper_is_explained_and_the_session_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let (code, output) = with_helper(&folder.path().join("absent"));
    assert_eq!(code, 3, "{output}");
    assert_has(&output, "In[1]:1:1: unsupported: tsr does not have its helper for Rust cells");
    assert_has(&output, "absent:");
    assert_has(&output, "`cargo install --locked --path evcxr`");
    assert_has(&output, "still here");
}

#[cfg(unix)]
#[test]
fn a_helper_of_another_version_is_refused() {
    let helper = crate::root().join("tests/formats/helper-v0");
    let (code, output) = with_helper(&helper);
    assert_eq!(code, 3, "{output}");
    assert_has(
        &output.split_whitespace().collect::<Vec<_>>().join(" "),
        "it uses protocol version 0",
    );
    assert_has(&output, "`cargo install --locked --path evcxr`");
}

#[test]
fn code_on_the_line_of_the_command_is_refused() {
    let (code, output) = converse(tsr(&[]), "%%rust pub fn one() {}\n");
    assert_eq!(code, 2, "{output}");
    assert_has(&output, "the code starts on the next line");
}
