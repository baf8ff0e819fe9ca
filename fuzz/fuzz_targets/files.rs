#![no_main]

use std::{env, fs, process};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    tsr_engine::set_memory_limit(1 << 30);
    let path = env::temp_dir().join(format!("tsr-fuzz-{}", process::id()));
    fs::write(&path, bytes).expect("the temporary folder can be written");
    tsr_lang::show_file(&path, &mut tsr_fuzz::Sink);
    let _ = fs::remove_file(&path);
});
