//! Jira's documents, to Markdown and back. The code is private, so the checks are in `hc-trackers`.
#![no_main]

libfuzzer_sys::fuzz_target!(|_bytes: &[u8]| {
    #[cfg(fuzzing)]
    hc_trackers::check_documents(_bytes);
});
