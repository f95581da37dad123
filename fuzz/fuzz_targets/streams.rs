//! What the agent hosts print, and their session files. The drivers are private, so the checks are in `hc-agent`.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::json;

const SESSION: &str = "00000000-0000-0000-0000-000000000000";

/// Where Codex and Gemini CLI would record `SESSION`.
static SESSION_FILES: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let home = tempfile::tempdir().expect("a folder").keep();
    // SAFETY: this target starts no thread, and libFuzzer's own does not read the environment.
    unsafe {
        std::env::set_var("HOME", &home);
        std::env::remove_var("CODEX_HOME");
        std::env::remove_var("GEMINI_CLI_HOME");
    }
    let files = [
        home.join(format!(".codex/sessions/2000/01/01/rollout-0-{SESSION}.jsonl")),
        home.join(format!(".gemini/tmp/project/chats/session-0-{}.jsonl", &SESSION[..8])),
    ];
    for folder in files.iter().filter_map(|file| file.parent()) {
        std::fs::create_dir_all(folder).expect("a writable folder");
    }
    files
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for file in SESSION_FILES.iter() {
        std::fs::write(file, bytes).expect("a writable file");
    }
    let codex_start = json!({ "type": "thread.started", "thread_id": SESSION });
    let gemini_start = json!({ "type": "init", "session_id": SESSION });
    let _stream = [format!("{codex_start}\n{gemini_start}\n").as_bytes(), bytes].concat();
    #[cfg(fuzzing)]
    hc_agent::check_stream(&_stream);
});
