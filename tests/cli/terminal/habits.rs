//! What a user of IPython expects of the prompt.

use super::{CTRL_D, ENTER, Prompt, UP};
use crate::{Scratch, assert_has, checkpoints};

const BACKSPACE: &str = "\x7f";

#[test]
fn a_def_is_indented_after_a_continuation_prompt() {
    let mut prompt = Prompt::without_history();
    prompt.press(&format!("def f(x):\rif x:\rx += 1\r{BACKSPACE}else:\rreturn 0\rreturn x\r\r"));
    prompt.wait_for(
        ">>> def f(x):\n...     if x:\n...         x += 1\n...     else:\n...         return 0\n\
         ...     return x\n...\n>>>",
    );
    prompt.enter("f(41)", "42");
}

#[test]
fn up_reopens_the_lines_above() {
    let mut prompt = Prompt::without_history();
    prompt
        .press("for i in [0]:\rprint(4\r")
        .press(UP)
        .wait_for("exits.\n>>> for i in [0]:\n    print(4");
    prompt.press("2)\r\r").wait_for("    print(42)\n...\n42\n>>>");
}

#[test]
fn a_paste_that_the_terminal_does_not_mark_keeps_its_indentation() {
    let mut prompt = Prompt::without_history();
    prompt.press("def f():\r  for _ in 'a':\r    s = '''a:\rb'''\r  return s\r\rf()\r");
    prompt.wait_for("...   return s\n...\n>>> f()\n'a:\\nb'\n>>>");
    prompt
        .press("if True:\r\x1b[200~    a = 6\r    print(a * 7)\x1b[201~\r\r")
        .wait_for("\n42\n>>>");
}

#[test]
fn debug_opens_the_frame_that_failed() {
    let mut prompt = Prompt::without_history();
    prompt.press("def inner(q):\rwidth = q + 1\rreturn q / 0\r\router = lambda n: inner(n * 2)\r");
    prompt.press("outer(10)\r1 + 1\r%debug\r").wait_for("where and quit.\ndbg>");
    assert_has(&prompt.text(), ">  3      return q / 0\nq      20\nwidth  21\n");
    prompt.press("wid\t * 2\r").wait_for("dbg> width * 2\n42\ndbg>");
    prompt.press("q\r").wait_for("dbg> q\n20\ndbg>");
    prompt.press("nothing\rup\rn\r").wait_for("dbg> n\n10\ndbg>");
    prompt.press("quit\r").wait_for("quit\n>>>");
    prompt
        .press("moved_on = 1\r")
        .wait_for("= 1\n>>>")
        .enter("%debug", "There is no error to debug.");
}

#[test]
fn a_breakpoint_stops_the_code_until_it_continues() {
    let mut prompt = Prompt::without_history();
    prompt
        .press("def f(x):\rbreakpoint()\rreturn x * 2\r\rf(1)\r")
        .wait_for("continue and quit.\ndbg>");
    prompt.press("x = 21\rc\r").wait_for("dbg> c\n42\n>>>");
    prompt.press("f(2)\r").wait_for("\ndbg>").press(CTRL_D).wait_for("^\n>>>");
    assert_has(&prompt.text(), "BdbQuit");
}

#[test]
fn a_breakpoint_in_a_script_reads_its_input_and_fails_a_test() {
    let scratch = Scratch::with(&[("a.tsr", "x = 1\nbreakpoint()\nprint(x)")]);
    let (code, output) = crate::converse(scratch.command(&["run", "a.tsr"]), "x = 42\nc\n");
    assert!(code == 0 && output.ends_with("\n42\n"), "{output}");
    assert_eq!(scratch.run(&["run", "a.tsr"]).code, 1);
    assert_eq!(scratch.run(&["test"]).code, 3);
}

#[test]
fn results_are_kept_in_out_unless_a_semicolon_hides_them() {
    let mut prompt = Prompt::without_history();
    prompt.enter("6 * 7", "42").enter("1 + 1;  # hidden", "").enter("Out[1] + 1", "43");
    prompt.enter("list(Out), In[1]", "([1, 3], '6 * 7')");
    prompt.enter("x = torch.ones(2, 3)", "");
    prompt.enter("%whos", "x     Tensor  24 B     float32 (2, 3)  strides (3, 1)  cpu");
    prompt.enter("x.summ()", "did you mean `sum`?");
    prompt.enter("help('rtol')", "The default is 0.").enter("help", "exits.");
    assert!(prompt.press("exit").press(ENTER).child.wait().unwrap().success());
}

#[test]
fn timeit_repeats_code_and_keeps_none_of_its_names() {
    let mut prompt = Prompt::without_history();
    prompt.enter("calls = []", "");
    prompt.enter(
        "%timeit -n 3 -r2 y = calls.append(1)",
        "(mean ± std. dev. of 2 runs, 3 loops each)",
    );
    prompt.enter("len(calls), 'y' in dir()", "(6, False)");
}

#[test]
fn the_shell_runs_in_the_folder_of_cd_and_never_from_a_file() {
    let scratch = Scratch::with(&[("sub/a.tsr", "!touch made")]);
    let mut prompt = Prompt::within(&scratch, 80);
    prompt.press("%cd s\t").wait_for("%cd sub/").press(ENTER).wait_for("/sub\n>>>");
    prompt.enter("name = 'a.tsr'", "").enter("!wc -c < {name} | tr -d ' '", "11");
    prompt.enter("!exit 3", "the command failed, exit status: 3");
    prompt.press("%run a.\t\r").wait_for("in real PyTorch\n>>>");
    assert_has(&prompt.text(), "shell escapes in a file");
    assert!(!scratch.0.path().join("sub/made").exists());

    let input = "!echo out; echo err >&2\n6 * 7\nOut[2]\n%timeit -n1 -r1 0\n%save s\n";
    assert_has(&crate::converse(scratch.command(&[]), input).1, "out\nerr\n42\n42\n");
    assert_has(&scratch.run(&["test", "s.tsr"]).out, "1 passed");
}

#[test]
fn tab_completes_paths_keys_layers_and_devices() {
    let scratch = Scratch::with(&[("dumps/step 1.pt", "")]);
    let mut prompt = Prompt::within(&scratch, 80);
    prompt.enter("m = nn.Sequential(nn.Linear(1, 1)); d = {'net.0': m}", "");
    for (typed, completed) in [
        ("m[0].we\t", "m[0].weight"),
        ("d['n\t'][-1].in_f\t", "d['net.0'][-1].in_features"),
        ("torch.load('du\ts\t", "torch.load('dumps/step 1.pt"),
        ("torch.ones(1, device='m\t').to(\"x\t", "torch.ones(1, device='mps').to(\"xla"),
        ("f'{m.trainin\t", "f'{m.training"),
    ] {
        prompt.press(typed).wait_for(completed).press("\x15").wait_for(">>>");
    }
}

#[test]
fn show_and_diff_fit_a_narrow_terminal() {
    let (model, pair) = (checkpoints::sharded(), checkpoints::differing());
    let mut prompt = Prompt::within(&model, 50);
    prompt.press(&format!("!{} show model\r", crate::BINARY)).wait_for("config.json\n>>>");
    assert_has(&prompt.text(), "\nhead.weight   float32  (3,)   0    2\n");

    let mut prompt = Prompt::within(&pair, 50);
    prompt
        .press(&format!("!{} diff a.pt b.pt 2>&1 || true\r", crate::BINARY))
        .wait_for("7 names\n>>>");
    assert_has(
        &prompt.text(),
        "\nnear  rel error 0.100  1 of 2  worst at [1]\n  a.pt: 4.0  b.pt: 3.5\n",
    );
}
