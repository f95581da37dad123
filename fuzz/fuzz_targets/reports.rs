//! What a command writes to `$HC_REPORT`. The reader is private, so the checks are in `hc-engine`.
#![no_main]

libfuzzer_sys::fuzz_target!(|_bytes: &[u8]| {
    #[cfg(fuzzing)]
    hc_engine::check_reports(_bytes);
});
