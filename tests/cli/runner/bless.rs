//! `tsr test --bless`.

use crate::{Scratch, assert_has};

const STALLS: &str = "torch.ones(5000, 2).half().cumsum(0)[-1, 0].item()\n";

#[track_caller]
fn assert_blessed(before: &str, devices: &str, after: &str) {
    let scratch = Scratch::with(&[("a.tsr", before)]);
    let ended = scratch.run(&["test", "--bless", "--devices", devices]);
    assert_eq!((ended.code, scratch.read("a.tsr").as_str()), (0, after), "{}", ended.out);
}

#[test]
fn blessing_changes_what_fails_and_keeps_the_form_of_the_file() {
    let before = "größe = 0.1  # é \nif größe:\n\tgröße * 5\n\t#>   0.50\n\tprint('a\\n\\nb')  #> \
                  c\n2\n#> 1\n#> 0";
    let after = "größe = 0.1  # é \nif größe:\n\tgröße * 5\n\t#>   0.50\n\tprint('a\\n\\nb')  #> \
                 a\n\t#>\n\t#> b\n2\n#> 2";
    for mark in ["", "\u{feff}"] {
        for ending in ["\n", "\r\n", "\r"] {
            for last in ["", "\n"] {
                let form = |text| format!("{mark}{text}{last}").replace('\n', ending);
                assert_blessed(&form(before), "cpu", &form(after));
            }
        }
    }
}

#[test]
fn blessing_gives_a_device_that_differs_its_own_expectation() {
    let cases = [
        ("#>\n", "cpu,cuda,rocm,mps", "#> 5000.0\n#cuda,rocm> 2048.0\n"),
        ("#> 5000.0", "cuda", "#> 5000.0\n#cuda> 2048.0"),
        ("#> 2048.0\n", "cpu,cuda", "#> 5000.0\n#cuda> 2048.0\n"),
        ("#> 5000.0\n#cuda,mps> 2048.0\n", "cpu,cuda,mps", "#> 5000.0\n#cuda> 2048.0\n"),
        ("#> 5000.0\n#mps> fails RuntimeError", "mps", "#> 5000.0"),
        ("#cuda> 1\n#> 5000.0\n", "cpu,cuda", "#cuda> 2048.0\n#> 5000.0\n"),
    ];
    for (before, devices, after) in cases {
        assert_blessed(&format!("{STALLS}{before}"), devices, &format!("{STALLS}{after}"));
    }
}

#[test]
fn blessing_does_not_excuse_an_exception() {
    let text = "assert 1 == 2\n#>\n";
    let scratch = Scratch::with(&[("a.tsr", text)]);
    assert_eq!((scratch.run(&["test", "--bless"]).code, scratch.read("a.tsr").as_str()), (1, text));
}

#[test]
fn blessing_keeps_notes_stated_facts_and_the_line_on_an_exception() {
    let raising = "def f():\n    print(1)\n    1 / 0\nf()\n";
    for (before, after) in [
        ("2  #> 1 # one more", "2  #> 2  # one more"),
        ("2\n#>  # to come", "2\n#> 2  # to come"),
        ("2\n#> 1  # a\n#> 0  # b", "2\n#> 2  # a  # b"),
        ("x = 2\n#cpu> fails KeyError  # see the log\n", "x = 2\n# see the log\n"),
        ("print('a # 2')\n#> a # 1", "print('a # 2')\n#> a # 2"),
        (
            "torch.ones(1)\n#> tensor([0.])\n#> float32 (1,)  contiguous",
            "torch.ones(1)\n#> tensor([1.])\n#> float32 (1,)  strides (1,)  contiguous",
        ),
        (
            "torch.ones(2, 2).t()[:1]\n#> tensor([[1., 1.]])\n#> float32 (1, 2)  contiguous",
            "torch.ones(2, 2).t()[:1]\n#> tensor([[1., 1.]])\n#> float32 (1, 2)  strides (1, 2)  \
             gapped",
        ),
        ("torch.empty(2).sum()\n2\n#> 1", "torch.empty(2).sum()\n2\n#> 2"),
        ("torch.empty(1)\n#>", "torch.empty(1)\n#> tensor([?])"),
        (
            &format!("{raising}#> 0\n#> raises ArithmeticError: zero"),
            &format!("{raising}#> 1\n#> raises ArithmeticError: zero"),
        ),
        (
            &format!("{raising}#> 0\n#> fails ZeroDivisionError"),
            &format!("{raising}#> 1\n#> fails ZeroDivisionError"),
        ),
    ] {
        assert_blessed(before, "cpu", after);
    }
}

#[test]
fn blessing_leaves_what_it_cannot_vouch_for_and_says_why() {
    for (text, reason) in [
        ("1\n#> raises ValueError", "never removes a `raises`"),
        ("1\n#> Raises a ValueError", "never removes a `raises`"),
        ("torch.empty(2).tolist()\n#>", "read uninitialized elements"),
        (
            "v = torch.empty(1).item()  # tsr: allow all\nprint(v)\n#>",
            "read uninitialized elements",
        ),
        ("%compare cpu,cuda torch.empty(1).item()\n#>", "read uninitialized elements"),
        ("%set findings=False\ntorch.empty(3).nonzero().shape\n#>", "read uninitialized elements"),
        ("torch.empty(1)\n#> tensor([0.])", "never replaces a value with `?`"),
        ("for i in [1, 2]:\n    i\n    #>", "differs between iterations"),
        ("import time\ntime.time()\n#>", "changes from run to run"),
        ("print('a # 2')\n#> a # 1  # why", "would be mistaken for a note"),
        ("print('\\0')\n#>", "NUL"),
    ] {
        let scratch = Scratch::with(&[("a.tsr", text)]);
        let ended = scratch.run(&["test", "--bless", "--devices", "cpu,cuda"]);
        let said = Vec::from_iter((ended.out + &ended.err).split_whitespace().map(str::to_owned));
        assert_has(&said.join(" "), reason);
        assert_eq!((ended.code, scratch.read("a.tsr").as_str()), (1, text));
    }
}
