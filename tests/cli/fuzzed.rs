//! What the fuzzers have found.

use crate::{assert_has, converse, finish, tsr};

#[test]
fn a_comma_after_mismatched_brackets_is_a_syntax_error() {
    for code in ["{)\n,", "1 != {)\n,"] {
        let ended = finish(&mut tsr(&["-c", code]));
        assert_has(&ended.err, "SyntaxError");
        assert!(!ended.err.contains("panicked"), "{ended:?}");
        assert_eq!(ended.code, 2);
    }
    assert_has(&converse(tsr(&[]), "[{)\n,]\nprint(6 * 7)\n").1, "\n42\n");
}
