//! `def test…` functions.

use super::assert_verdicts;
use crate::{Scratch, assert_has};

#[test]
fn each_test_function_runs_whatever_became_of_the_others() {
    let text = "def test_a():\n    assert 1 == 2\ndef test_b():\n    1 / 0\n    #> fails ZeroDivisionError\n\
        def test_c():\n    torch.sparse\ndef testD(x=3):\n    x\n    #> 4\ntest_e = lambda: [][0]";
    let scratch = Scratch::with(&[("a.tsr", text)]);
    let ended = scratch.run(&["test"]);
    for part in ["2:5: AssertionError", "def test_a", "unsupported", "`3` instead", "IndexError"] {
        assert_has(&ended.out, part);
    }
    assert_eq!(ended.code, 1);
    assert_eq!(scratch.run(&["run", "a.tsr"]).code, 0);
}

#[test]
fn a_known_bug_excuses_only_the_code_that_it_ends() {
    let bug = "def test_a():\n    1 / 0\n    #> fails ZeroDivisionError\n    2\n    #> 2\n";
    assert_verdicts(&[
        (bug, "1 failed as expected", 0),
        (&format!("{bug}def test_b():\n    if False:\n        1\n        #> 1"), "NotReached", 1),
        ("def test_a():\n    [][0]\n1 / 0\n#> fails ZeroDivisionError", "IndexError", 1),
    ]);
    let scratch =
        Scratch::with(&[("a.tsr", &format!("{bug}%run b.py\n[][0]")), ("b.py", "test_a()")]);
    assert_has(&scratch.run(&["test"]).out, "IndexError");
}

#[test]
fn a_test_that_the_file_calls_is_not_called_again() {
    assert_verdicts(&[
        (
            "calls = []\ndef test_a():\n    assert not calls\n    calls.append(1)\ntest_a()",
            "1 passed",
            0,
        ),
        ("def test_a(n):\n    assert n\nfor n in [1, 2]:\n    test_a(n)", "1 passed", 0),
        (
            "class TestA:\n    def test_a(self):\n        assert True\nTestA().test_a()",
            "1 passed",
            0,
        ),
        ("def test_a():\n    assert True", "1 passed", 0),
    ]);
}

#[test]
fn a_test_is_found_behind_a_decorator_a_factory_or_an_exit() {
    let factory = "def make(n):\n    def test():\n        assert n\n    return test\n";
    assert_verdicts(&[
        ("@torch.no_grad()\ndef test_a():\n    assert False", "AssertionError", 1),
        (&format!("{factory}test_a, test_b = make(1), make(0)"), "AssertionError", 1),
        ("def test_a():\n    assert False\nexit(0)", "AssertionError", 1),
        ("def test_a():\n    exit(0)\n    assert False", "EarlyExit", 1),
        ("def test_a():\n    return 1 == 2", "`test_a` returned False", 1),
    ]);
}

#[test]
fn a_test_that_cannot_run_does_not_pass() {
    let method = "    def test_a(self):\n        pass\n";
    assert_verdicts(&[
        ("def test_a(dtype):\n    pass", "a.tsr:1:5: unsupported: tsr does not have fixtures", 3),
        ("def test_a():\n    yield 1", "generators", 3),
        ("async def test_a():\n    pass", "`async`", 3),
        (&format!("class TestA:\n{method}"), "classes of tests", 3),
        (&format!("class A:\n{method}class TestB(A):\n    pass"), "classes of tests", 3),
        ("def teardown_function():\n    pass\ndef test_a():\n    pass", "setup and teardown", 3),
        ("def test_a():\n    1 / 0\ndef test_a():\n    pass", "a.tsr:1:5: NotReached", 1),
        ("def test_a():\n    def test_b():\n        1 / 0", "`test_b` did not run", 1),
    ]);
}

#[test]
fn other_things_named_test_are_left_alone() {
    assert_verdicts(&[
        ("test_model, test_input = nn.Linear(1, 1), torch.ones(1)", "1 passed", 0),
        ("class Net:\n    def test_step(self, batch):\n        pass\nNet()", "1 passed", 0),
        ("if torch.cuda.is_available():\n    def test_a():\n        1 / 0", "1 passed", 0),
    ]);
}
