//! Markdown from a tracker, and to one. The code is private, so the checks are in `hc-engine`.
#![no_main]

libfuzzer_sys::fuzz_target!(|_bytes: &[u8]| {
    #[cfg(fuzzing)]
    hc_engine::check_text(&String::from_utf8_lossy(_bytes));
});
