//! A host's settings on their way into a sandbox.

use std::path::{Path, PathBuf};

use hc_sandbox::{Launch, is_named_like_a_secret, is_secret};
use hc_template::ShellTemplate;
use serde_json::{Value, json};

/// A hook may name a file of hooks, as a bridge does.
const MAX_DEPTH: usize = 2;

/// A file that is missing or broken has no settings.
pub(super) fn read_json(file: &Path) -> Value {
    let settings = std::fs::read(file).ok().and_then(|json| hc_json::parse::<Value>(&json).ok());
    settings.filter(Value::is_object).unwrap_or_else(|| json!({}))
}

/// The object under this key, which is made if it is missing.
pub(super) fn section<'a>(settings: &'a mut Value, name: &str) -> &'a mut Value {
    if !settings[name].is_object() {
        settings[name] = json!({});
    }
    &mut settings[name]
}

/// Such as the token in the `env` of an MCP server.
pub(super) fn remove_secrets(settings: &mut Value) {
    match settings {
        Value::Object(entries) => {
            // These hold a command, or the name of a variable.
            let is_reference = |key: &str| {
                key == "command" || key == "env_key" || key.ends_with("_env_var") || key.ends_with("_store")
            };
            // A rule of permission has a pattern for its key, such as `*.key`.
            let is_hidden =
                |key: &str, text: &str| !["allow", "ask", "deny"].contains(&text) && holds_secret(key, text);
            entries.retain(|key, value| is_reference(key) || !value.as_str().is_some_and(|text| is_hidden(key, text)));
            entries.values_mut().for_each(remove_secrets);
        }
        Value::Array(items) => {
            remove_secret_arguments(items);
            items.iter_mut().for_each(remove_secrets);
        }
        _ => {}
    }
}

/// Also if it is a URL with one in its query.
fn holds_secret(name: &str, text: &str) -> bool {
    let query = text.split_once('?').filter(|_| text.starts_with("http")).map_or("", |(_, query)| query);
    is_secret(name, text)
        || query.split('&').filter_map(|pair| pair.split_once('=')).any(|(name, value)| is_secret(name, value))
}

/// Such as what follows `--api-key` in the command of an MCP server.
fn remove_secret_arguments(words: &mut [Value]) {
    let is_secret_flag = |word: &str| word.starts_with("--") && is_named_like_a_secret(&word.replace('-', "_"));
    let mut follows_flag = false;
    for word in words {
        let text = word.as_str().unwrap_or_default().to_owned();
        let (flag, value) = text.split_once('=').map_or((text.as_str(), None), |(flag, value)| (flag, Some(value)));
        if follows_flag || holds_secret("", &text) {
            *word = "".into();
        } else if value.is_some() && is_secret_flag(flag) {
            *word = format!("{flag}=").into();
        }
        follows_flag = value.is_none() && is_secret_flag(flag);
    }
}

/// Lets the command read a file of hooks, the scripts that it names, and what lies beside it.
pub fn allow_scripts_of(launch: &mut Launch, file: &Path) {
    allow_file(launch, file.to_owned(), 0);
    // A script may import its neighbours. A folder such as `~/.config` holds much else.
    let is_own_folder =
        |folder: &&Path| !folder.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."));
    let folder = file.parent().filter(is_own_folder).filter(|folder| !launch.is_private(folder));
    launch.sandbox.read.extend(folder.map(Path::to_owned));
}

/// Lets the command read each file that the hooks in these settings name. A guard that cannot be read would not guard.
pub(super) fn allow_hooks(launch: &mut Launch, settings: &Value, folder: &Path) {
    allow_named_files(launch, &settings["hooks"], folder, 0);
}

fn allow_file(launch: &mut Launch, file: PathBuf, depth: usize) {
    // What the command itself can write must not decide what it may read.
    if !file.is_file() || launch.sandbox.write.iter().any(|folder| file.starts_with(folder)) {
        return;
    }
    if depth < MAX_DEPTH && file.extension().is_some_and(|extension| extension == "json") {
        allow_named_files(launch, &read_json(&file), file.parent().unwrap_or(&file), depth + 1);
    }
    launch.sandbox.read.push(file);
}

fn allow_named_files(launch: &mut Launch, hooks: &Value, folder: &Path, depth: usize) {
    match hooks {
        Value::Array(items) => items.iter().for_each(|item| allow_named_files(launch, item, folder, depth)),
        Value::Object(entries) => {
            let command = entries.get("command").or(entries.get("bash")).and_then(Value::as_str).unwrap_or_default();
            let users_home = launch.sandbox.users_home.clone().unwrap_or_default();
            let command = command.replace("${HOME}/", "~/").replace("$HOME/", "~/");
            // A guard's script is looked for from its file's folder, and from the one above.
            let command = command.replace("${CLAUDE_PROJECT_DIR}/", "").replace("$CLAUDE_PROJECT_DIR/", "");
            let words = ShellTemplate::parse(&command, &[]).map(|script| script.commands()).unwrap_or_default();
            for word in words.into_iter().flatten().flatten() {
                for folder in folder.ancestors().take(2) {
                    let file = word.strip_prefix("~/").map_or_else(|| folder.join(&word), |rest| users_home.join(rest));
                    allow_file(launch, file, depth);
                }
            }
            entries.values().for_each(|entry| allow_named_files(launch, entry, folder, depth));
        }
        _ => {}
    }
}
