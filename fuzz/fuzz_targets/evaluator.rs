#![no_main]

use tsr_fuzz::{in_session, is_harmless};

libfuzzer_sys::fuzz_target!(|code: &str| {
    if is_harmless(code) {
        in_session(|mut session| {
            // An error ends only its own paragraph.
            code.split("\n\n").for_each(|input| _ = session.run_input(input));
            session.complete(code);
        });
    }
});
