//! The settings that Codex gets for one run, each as `-c KEY=TOML`.

use serde_json::{Map, Value, json};

use crate::hooks::checkout::Checkout;
use crate::run::driver::{Hooks, items, text, toml};
use crate::run::launch::Launch;
use crate::run::{AgentRun, McpServer};

/// The flags of `codex exec` that can decide whether hooks run, and that `codex app-server` takes too.
const CONFIG_FLAGS: &[&str] = &["-c", "--config", "--enable", "--disable"];
const LIST_HOOKS_ID: u64 = 2;

pub(super) fn permission_flags(run: &AgentRun) -> Vec<String> {
    let report_file = run.report_file.iter().filter(|_| run.can_ask);
    let reports: Map<String, Value> =
        report_file.map(|file| (file.to_string_lossy().into_owned(), "write".into())).collect();
    let mut settings = vec![("approval_policy", json!("never")), ("web_search", json!("disabled"))];
    if run.is_sandboxed {
        // Its own sandbox cannot be made within another.
        settings.push(("default_permissions", json!(":danger-full-access")));
    } else if run.read_only && reports.is_empty() {
        settings.push(("default_permissions", json!(":read-only")));
    } else {
        let (base, mut writable) =
            if run.read_only { (":read-only", Map::new()) } else { (":workspace", git_access(run)) };
        writable.extend(reports);
        settings.push(("default_permissions", json!("hardcopy")));
        settings.push(("permissions.hardcopy", json!({ "extends": base, "filesystem": writable })));
    }
    settings.iter().flat_map(|(key, value)| setting(key, value)).collect()
}

/// Makes git's folders writable. By default the sandbox keeps them read-only, and the agent cannot commit.
///
/// Git's hooks and config stay read-only, since a command written there would later run outside the sandbox.
fn git_access(run: &AgentRun) -> Map<String, Value> {
    let Some(checkout) = Checkout::around(&run.folder) else { return Map::new() };
    let common_dir = checkout.common_dir();
    let access = [
        (common_dir.to_owned(), "write"),
        (checkout.git_dir.clone(), "write"),
        (common_dir.join("hooks"), "read"),
        (common_dir.join("config"), "read"),
    ];
    access.into_iter().map(|(path, access)| (path.to_string_lossy().into_owned(), access.into())).collect()
}

pub(super) fn mcp_flags(server: &McpServer) -> [String; 2] {
    let mut settings = server.settings();
    // Codex passes on only the variables that are listed, and cancels each call that it would have to ask about.
    settings["env_vars"] = McpServer::inherited_variables().into();
    settings["default_tools_approval_mode"] = "approve".into();
    // Otherwise it would go on without a server that has failed.
    settings["required"] = true.into();
    setting(&format!("mcp_servers.{}", server.name), &settings)
}

pub(super) fn hook_flags(hooks: &Hooks) -> Vec<String> {
    let events = hooks.events.as_object().into_iter().flatten();
    let events = events.flat_map(|(event, entries)| setting(&format!("hooks.{event}"), entries));
    events.chain(hooks.flags.iter().cloned()).collect()
}

/// Asks Codex's app server for the hooks' hashes. Codex runs only the hooks whose hash it has been told to trust.
pub(super) fn list_hooks(run: &AgentRun, hooks: &Hooks) -> Launch {
    let client = json!({ "name": "hardcopy", "version": env!("CARGO_PKG_VERSION") });
    let requests = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } }),
        json!({ "method": "initialized" }),
        json!({ "id": LIST_HOOKS_ID, "method": "hooks/list", "params": { "cwds": [run.folder.to_string_lossy()] } }),
    ];
    let mut launch = Launch { stdin: requests.map(|request| format!("{request}\n")).concat(), ..Launch::default() };
    launch.add(["app-server"]);
    let mut flags = run.flags.iter();
    while let Some(flag) = flags.next() {
        if CONFIG_FLAGS.contains(&flag.as_str()) {
            launch.add([flag].into_iter().chain(flags.next()));
        } else if CONFIG_FLAGS.iter().any(|name| flag.starts_with(name)) {
            launch.add([flag]);
        }
    }
    launch.add(hook_flags(hooks));
    launch
}

/// Trusts these hooks for this run, and no others.
pub(super) fn trust_hooks(answer: &Value, hooks: &mut Hooks) -> Option<Result<(), String>> {
    if let Some(error) = answer.get("error") {
        return Some(Err(text(&error["message"]).to_owned()));
    }
    if answer["id"] != LIST_HOOKS_ID {
        return None;
    }
    let listed = items(&answer["result"]["data"][0]["hooks"]).iter();
    let ours = listed.filter(|hook| hook["source"] == "sessionFlags" && hook["enabled"] == true);
    let trusted: Map<String, Value> =
        ours.map(|hook| (text(&hook["key"]).to_owned(), json!({ "trusted_hash": hook["currentHash"] }))).collect();
    if trusted.len() < hooks.events.as_object().map_or(0, Map::len) {
        return Some(Err("a setting, a flag or a policy has switched hooks off".to_owned()));
    }
    hooks.flags.extend(setting("hooks.state", &trusted.into()));
    Some(Ok(()))
}

fn setting(key: &str, value: &Value) -> [String; 2] {
    ["-c".to_owned(), format!("{key}={}", toml(value))]
}
