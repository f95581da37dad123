//! A model's answers, whose tokens the proxy counts. The code is private, so the checks are in `hc-sandbox`.
#![no_main]

libfuzzer_sys::fuzz_target!(|_bytes: &[u8]| {
    #[cfg(fuzzing)]
    hc_sandbox::check_answer(_bytes);
});
