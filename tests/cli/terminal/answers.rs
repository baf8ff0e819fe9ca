//! The answer comes first, and nothing that matters is cut.

use super::{ENTER, Prompt};
use crate::{Scratch, assert_has};

/// What the last of `lines` shows. The others must show nothing.
fn shown(lines: &[&str]) -> String {
    let mut prompt = Prompt::without_history();
    let (last, before) = lines.split_last().unwrap();
    for line in before {
        prompt.enter(line, "");
    }
    prompt.press(last).wait_for(last).press(ENTER).wait_for("\n>>>");
    prompt.text().rsplit_once(&format!("{last}\n")).unwrap().1.to_owned()
}

#[test]
fn a_comparison_leads_with_its_cause_and_shows_where_the_columns_part() {
    let text = shown(&["%compare cpu,cuda torch.ones(2100, 2).half().cumsum(0)"]);
    assert!(text.starts_with("first difference: cumsum"), "{text}");
    let (_, table) = text.split_once("by how it accumulates").unwrap();
    assert_has(table, "float16 ≠");
    // 2049 rounds to 2048, so 2050 is the first sum that cuda does not reach.
    assert_has(table, "[2049, 0] 2050.0  [2049, 0] 2048.0 ≠");
}

#[test]
fn equal_columns_are_shown_once() {
    let text = shown(&["%compare cpu,cuda,mps torch.ones(64, 64) + 1"]);
    assert!(text.starts_with("the columns agree\n"), "{text}");
    assert_has(&text, "cpu (native), cuda (model), mps (model)");
    assert_eq!(text.matches("[[2.").count(), 1, "{text}");

    let text = shown(&["%compare cpu,cuda torch.ones(4, 4).half().cumsum(0)"]);
    assert_has(&text, "same as cpu");
}

#[test]
fn long_prints_are_shown_from_where_they_part() {
    let text = shown(&[
        "s = lambda n: torch.ones(n, 2).half().cumsum(0)[-1, 0].item()",
        "%compare cpu,cuda print(*range(30), s(2100), 'end', sep='\\n')",
    ]);
    let lines = Vec::from_iter(text.lines().skip_while(|line| !line.starts_with("prints")));
    let words = |nth: usize| Vec::from_iter(lines[nth].split_whitespace()).join(" ");
    assert_eq!([words(0), words(1)], ["prints … 2100.0 … 2048.0 ≠", "end end"]);
}

#[test]
fn a_large_tensor_has_a_summary() {
    let text = shown(&["x = torch.arange(1003.); x[500], x[501] = math.nan, -math.inf", "x - 2"]);
    // The mean is (1002 * 1003 / 2 - 1001) / 1001 - 2.
    assert_has(&text, "min -2  max 1000  mean 499  std ");
    assert_has(&text, "1 NaN  1 -inf");
    assert_has(&shown(&["torch.ones(1001)"]), "no NaN or inf");
    assert!(!shown(&["torch.ones(3)"]).contains("min"));
}

#[test]
fn a_failed_assertion_shows_the_elements_that_differ() {
    let setup = "a = torch.zeros(40, 40); b = a.clone(); b[20, 21] = 1; b[25, 9] = -7";
    for check in ["assert torch.equal(a, b)", "torch.testing.assert_close(b, a)"] {
        let text = shown(&[setup, check]);
        assert_has(&text, "[20, 21] 0.0  [20, 21] 1.0 ≠");
        assert_has(&text, "[25, 9]  0.0  [25, 9]  -7.0 ≠");
    }
}

#[test]
fn a_trace_takes_a_filter() {
    let image = "x = torch.ones(2, 3, 4, 4).to(memory_format=torch.channels_last)";
    let text = shown(&[image, "%trace --only formats x.relu().reshape(2, -1).neg()"]);
    assert!(text.contains("reshape") && !text.contains("relu") && !text.contains("neg"), "{text}");
}

#[test]
fn tables_and_headlines_fit_a_narrow_terminal() {
    let folder = Scratch::with(&[]);
    for (line, part) in [
        ("%acc", "tensorrt"),
        ("%trace torch.ones(2, 3, 4, 5).mT.softmax(1)", "copies"),
        ("%diff {1: torch.eye(3)}, {1: torch.eye(2)}", "(2, 2)"),
        ("torch.ones(2, 3) @ torch.ones(4, 5)", "RuntimeError"),
    ] {
        let mut prompt = Prompt::within(&folder, 50);
        prompt.press(line).wait_for(line).press(ENTER).wait_for("\n>>>");
        let (text, screen) = (prompt.text(), prompt.screen.screen());
        let output = (0..).zip(text.lines()).skip_while(|(_, row)| !row.ends_with(line)).skip(1);
        assert!(!output.clone().any(|(row, _)| screen.row_wrapped(row)), "{text}");
        assert!(output.clone().any(|(_, row)| row.contains(part)), "{text}");
    }
}
