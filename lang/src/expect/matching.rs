//! Whether two texts say the same. Space does not count, and numbers are compared as numbers.

use std::sync::LazyLock;

use regex_lite::Regex;
use tsr_engine::Tolerance;

/// A quoted word, a version such as `2.9.1`, a number, a dotted name, or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"[-+]?(\d+(\.\d+){2,}|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)";
    Regex::new(&format!(r"'[^'\s]*'|{number}|\w+(\.\w+)*|\S")).expect("the pattern is valid")
});

/// What changes when a line is added to the file, or a session becomes a file.
static UNSTABLE_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let place = r"In\[\d+\](:\d+)?|(<\w+>|\S+\.[a-zA-Z]\w*(:cell\s+\d+)?):\d+";
    Regex::new(&format!(r"\sat\s+({place})|\bstorage\s+#\d+,")).expect("the pattern is valid")
});

fn tokens(text: &str) -> Vec<String> {
    let text = UNSTABLE_TEXT.replace_all(text, " ");
    TOKEN.find_iter(&text).map(|token| token.as_str().to_owned()).collect()
}

/// The first tokens that differ. One is empty if its text ends there.
pub(super) fn difference(
    expected: &str,
    actual: &str,
    tolerance: Tolerance,
) -> Option<[String; 2]> {
    let (expected, actual) = (tokens(expected), tokens(actual));
    let pairs = (0..expected.len().max(actual.len()))
        .map(|nth| [&expected, &actual].map(|tokens| tokens.get(nth).cloned().unwrap_or_default()));
    pairs.into_iter().find(|[a, b]| a != b && !are_same_float(a, b, tolerance))
}

fn are_same_float(a: &str, b: &str, tolerance: Tolerance) -> bool {
    let Some((a, b)) = float(a).zip(float(b)) else { return false };
    if tolerance.rtol == 0.0 && tolerance.atol == 0.0 {
        // The sign of a zero counts too.
        return a.to_bits() == b.to_bits();
    }
    tolerance.accepts(a.into(), b.into())
}

/// An integer is none, and neither is `inf` or `nan`: those must be written as they are printed.
fn float(token: &str) -> Option<f64> {
    token.parse().ok().filter(|value: &f64| value.is_finite() && token.contains(['.', 'e', 'E']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(expected: &str, actual: &str) -> bool {
        difference(expected, actual, Tolerance::EXACT).is_none()
    }

    #[test]
    fn spelling_and_places_do_not_count() {
        for (expected, actual) in [
            ("tensor([1.0, 2.5])", "tensor([1.0000,\n   2.5000])"),
            ("1e-3 -0.", "0.001 -0.0000"),
            ("t at a.ipynb:cell 2:1", "t at <string>:3"),
            ("storage #1, 2 elements", "storage #4, 2 elements"),
            ("cumsum at In[1], nan", "cumsum at a.tsr:7, nan"),
        ] {
            assert!(same(expected, actual), "{expected} and {actual}");
        }
    }

    #[test]
    fn other_numbers_and_words_do() {
        for (expected, actual) in [
            ("2048.", "2049."),
            ("16777216.0", "16777218.0"),
            ("9007199254740993", "9007199254740992"),
            ("0.5", "0.54"),
            ("0.3333", "0.3334"),
            ("0.0002", "0.0001"),
            ("0.1", "0.10000000149011612"),
            ("1.0", "0.99999994"),
            ("1.2345e+08", "1.2346e+08"),
            ("0.", "-0."),
            ("1.", "1"),
            ("1", "1.0"),
            ("7", "007"),
            ("2.9.10", "2.9.1"),
            ("v3.10", "v3.1"),
            ("'3.10'", "'3.1'"),
            ("done at 10:30", "done at 11:45"),
            ("it is at cuda:0", "it is at cuda:1"),
            ("run #1, ok", "run #2, ok"),
            ("0.0000e+00", "1.0000e-09"),
            ("inf", "-inf"),
            ("float32", "float64"),
            ("1 2", "12"),
            ("[1, 2]", "[1, 2], 3"),
            ("?", "0."),
        ] {
            assert!(!same(expected, actual), "{expected} and {actual}");
        }
    }

    #[test]
    fn a_tolerance_is_for_floats_alone() {
        let tolerance = Tolerance { rtol: 0.0, atol: 1.0 };
        assert!(difference("1.5 -0.", "2.5 0.", tolerance).is_none());
        for (expected, actual) in [("1.5", "2.6"), ("1", "2"), ("1.", "1"), ("2.9.1", "2.9.2")] {
            assert!(difference(expected, actual, tolerance).is_some(), "{expected} and {actual}");
        }
    }
}
