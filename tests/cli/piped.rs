//! The prompt and its commands, fed through a pipe.

use crate::{Scratch, assert_has, converse, tsr};

fn session(input: &str) -> String {
    converse(tsr(&[]), input).1
}

#[test]
fn it_goes_on_after_an_error_and_ends_with_its_code() {
    let (code, output) = converse(tsr(&[]), "x = 20\n1 / 0\nx + 1\n_ * 2\n");
    assert_eq!(code, 1);
    assert!(
        output.starts_with("In[2]:1:1: ZeroDivisionError") && output.ends_with("21\n42\n"),
        "{output}"
    );
}

#[test]
fn a_block_ends_where_the_indentation_does() {
    assert_eq!(session("if False:\n    x = 1\n\nelse:\n    x = [2,\n3]\nx\n"), "[2, 3]\n");
}

#[test]
fn the_prompt_can_follow_a_script() {
    assert_eq!(converse(tsr(&["-i", "-c", "x = 6"]), "x * 7\n").1, "42\n");
}

#[test]
fn marks_keep_their_origins_apart() {
    let output = session("a = torch.empty(1)\nb = torch.zeros(1).resize_(3)\ntorch.cat([a, b])\n");
    assert_has(&output, "tensor([?, 0., ?, ?])");
    assert_has(&output, "? 1 from memory never written: empty at In[1] allocated 1 element");
    assert_has(
        &output,
        "? 2 from memory never written: resize_ at In[2] grew the storage from 1 to 3",
    );
}

#[test]
fn devices_shows_each_result_on_all_and_still_runs_it() {
    let output =
        session("%devices cpu,xla\nx = torch.arange(2.)\nx.resize_(3)\n%devices off\nx.shape\n");
    assert_has(&output, "[0., 1.,  ?]  [0., 1., 0.]");
    assert!(output.ends_with("torch.Size([3])\n"), "{output}");
}

#[test]
fn devices_shows_an_assignment_only_if_they_differ() {
    assert_eq!(session("%devices cpu,cuda\nx = torch.ones(5000, 2).half()\n"), "");
    assert_has(
        &session("%devices cpu,cuda\ny = torch.ones(5000, 2).half().cumsum(0)\n"),
        "first difference: cumsum",
    );
}

#[test]
fn layout_tells_of_gaps_overlaps_and_other_viewers() {
    let output =
        session("x = torch.arange(6)\n%layout x[::2]\n%layout x.as_strided((2, 3), (1, 1))\n");
    assert_has(&output, "gaps: the view skips 2 cells");
    assert_has(&output, "overlaps: 6 elements share 4 cells");
    assert_has(&output, "also viewed by: x");
}

#[test]
fn a_large_tensor_takes_little_room() {
    let output = session(
        "x = torch.zeros(1000).resize_(100, 100, 100)\n%layout x\n%compare \
         cpu,cuda,xla x + 1\n%diff x, x + 1\n",
    );
    assert!(
        output.lines().count() < 70 && output.lines().all(|line| line.chars().count() <= 80),
        "{output}"
    );
}

#[test]
fn who_lists_the_variables_until_reset() {
    let output = session("x = torch.ones(2)\nn = 3\n%who\n%reset\n%who\n");
    assert_eq!(output, "n  3\nx  float32 (2,)  strides (1,)  cpu\nThere are no variables.\n");
}

#[test]
fn time_shows_the_result_too() {
    assert!(session("%time 6 * 7\n").starts_with("42\nwall time: "));
}

#[test]
fn run_keeps_the_variables_of_a_script() {
    assert!(
        session("%run examples/memory_format.tsr\nimage.stride()\n").ends_with("(60, 1, 15, 3)\n")
    );
    assert_has(&session("%run missing.tsr\n"), "OSError: cannot read missing.tsr");
}

#[test]
fn help_covers_commands_devices_ops_and_values() {
    assert_has(&session("%help\n"), "%compare [A,B] EXPR");
    assert_has(&session("%help diff\n"), "tsr.assert_same");
    assert_has(&session("%help cuda\n"), "native/cuda/Reduce.cuh");
    assert_has(&session("torch.flip?\n"), "torch.flip(input: Tensor, *dims: Size)");
    assert_has(
        &session("x = torch.ones(2)\nx?\n"),
        "x: torch.Tensor\ntensor([1., 1.])\nfloat32 (2,)",
    );
}

#[test]
fn a_transcript_goes_on_after_an_error() {
    let (code, text) = converse(tsr(&[]), ">>> 1 / 0\nTraceback\n>>> print(6 * 7)\n");
    assert!(code == 1 && text.ends_with("\n42\n"), "{text}");
}

#[test]
fn a_tilde_in_a_command_is_the_home_folder() {
    let scratch = Scratch::with(&[("a b.tsr", "print(6 * 7)")]);
    let mut command = tsr(&[]);
    command.env("HOME", scratch.command(&[]).get_current_dir().unwrap());
    let (_, text) = converse(command, "%run ~/a b.tsr\n%save ~/c d\n");
    assert_has(&text, "42\n");
    assert_has(&text, "d.tsr'`");
    assert_has(&scratch.read("c d.tsr"), "%run");
}

#[cfg(debug_assertions)]
#[test]
fn a_panic_leaves_no_mode_behind() {
    let output = session(
        "x = torch.tensor([0.125])
def column():
    torch.set_printoptions(precision=1)
    torch._panic(x)
def generator():
    try:
        1 / 0
    except ZeroDivisionError:
        yield tsr.compare(column, 'cpu,mps')
next(generator())
print(x, torch.backends.mps.is_available())
raise
",
    );
    assert_has(&output, "a bug in tsr: a planted fault");
    assert_has(&output, "tensor([0.1250]) False");
    assert_has(&output, "RuntimeError: there is no exception to raise again");
}
