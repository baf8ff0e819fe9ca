#![no_main]

use tsr_engine::Column;
use tsr_fuzz::{in_session, is_harmless};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if is_harmless(text) {
        in_session(|session| {
            let run = session.run_test("fuzzed.tsr", text, &Column::default());
            if let Some(blessed) = tsr_lang::bless(text, &[(Column::default(), run.observations)]) {
                assert!(tsr_lang::is_valid(&blessed), "blessing broke the file:\n{blessed}");
            }
        });
    }
});
