#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    tsr_lang::is_valid(text);
    tsr_lang::is_finished(text);
    tsr_lang::highlight(text).render(true);
});
