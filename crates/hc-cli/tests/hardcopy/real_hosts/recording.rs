//! Keeps what a real host has printed in `fixtures/agent-runs`, for the tests that need no host.

use std::fs;

use serde_json::Value;

use super::Workplace;
use crate::support::in_repository;

/// The records of Codex's rollout that hardcopy reads. The others hold the host's own prompts.
const ROLLOUT_RECORDS: &[&str] = &[
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
    "item_completed",
    "token_count",
];

impl Workplace {
    /// With `UPDATE=1`, saves the file `raw`, which the last run must have been given as `--raw`.
    pub(super) fn record(&self, host: &str, case: &str) {
        if std::env::var_os("UPDATE").is_none() {
            return;
        }
        // These lists are the agent's own texts, and hardcopy does not read them.
        let is_list = |line: &&str| line.contains("available_commands_update") || line.contains("config_option_update");
        let stream: String =
            self.project.read("raw").split_inclusive('\n').filter(|line| !is_list(line)).map(without_choices).collect();
        self.save(&format!("{host}-{case}.jsonl"), &stream);
        if host == "codex" {
            let rollout = self.project.shell("cat home/.codex/sessions/*/*/*/rollout-*.jsonl").exits(0).stdout;
            let is_read = |line: &&str| {
                let record: Value = serde_json::from_str(line).expect("a line of JSON");
                ROLLOUT_RECORDS.iter().any(|kind| record["payload"]["type"] == *kind)
            };
            let records: String = rollout.split_inclusive('\n').filter(is_read).collect();
            self.save(&format!("codex-{case}.rollout.jsonl"), &records);
        }
    }

    fn save(&self, name: &str, text: &str) {
        let root = self.project.path("tree").with_file_name("");
        let scratch = root.parent().expect("a parent").to_string_lossy().into_owned();
        let scratch_name = scratch.rsplit('/').next().unwrap_or_default().trim_start_matches('.');
        let text = text
            .replace(env!("CARGO_BIN_EXE_hardcopy"), "/bin/hardcopy")
            .replace(&*root.to_string_lossy(), "/project/")
            .replace(&scratch, "/scratch")
            .replace(scratch_name, "scratch");
        let folder = in_repository("fixtures/agent-runs");
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), text)).expect("a writable folder");
    }
}

/// Leaves of a session's options only their present values.
fn without_choices(line: &str) -> String {
    let mut message: Value = serde_json::from_str(line).unwrap_or_default();
    let Some(Value::Array(options)) = message.pointer_mut("/result/configOptions") else { return line.to_owned() };
    options.iter_mut().for_each(|option| option["options"] = Value::Array(Vec::new()));
    format!("{message}\n")
}
