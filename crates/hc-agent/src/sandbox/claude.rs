//! Claude Code in a sandbox.

use std::path::PathBuf;

use hc_sandbox::{Api, Error};
use serde_json::json;

use super::settings::{allow_hooks, read_json, remove_secrets};
use super::{Supply, headers_in, key_header};

const INSTRUCTIONS: &[&str] =
    &["CLAUDE.md", "rules", "agents", "commands", "skills", "output-styles", "hooks", "plugins"];
const LOGIN_HOSTS: &[&str] = &["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"];
/// Claude Code knows a key by so much of its end.
const KEY_END_CHARS: usize = 20;
const LOGIN_VARIABLE: &str = "CLAUDE_CODE_OAUTH_TOKEN";

pub(super) fn provide(supply: &mut Supply<'_>) -> Result<(), Error> {
    let moved = supply.take("CLAUDE_CONFIG_DIR").map(PathBuf::from);
    let mut state = read_json(&moved.clone().unwrap_or_else(|| supply.users_home()).join(".claude.json"));
    let folder = supply.own_folder(moved.unwrap_or_else(|| supply.users_home().join(".claude")));
    let mut settings = read_json(&folder.join("settings.json"));
    // These would override the way to the proxy, so they are treated as the worker's own variables are.
    for (name, value) in settings["env"].take().as_object().into_iter().flatten() {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        supply.launch.sandbox.variables.extend((!hc_sandbox::is_secret(name, &value)).then(|| name.clone()));
        supply.launch.outside.insert(name.clone(), value);
    }
    settings["env"] = json!({});

    let base_url = supply.take("ANTHROPIC_BASE_URL");
    let bearer = supply.take("ANTHROPIC_AUTH_TOKEN").map(|token| key_header(Api::OpenAi, &token));
    let key = supply.take("ANTHROPIC_API_KEY").or(state["primaryApiKey"].as_str().map(str::to_owned));
    let mut headers = Vec::from_iter(bearer.into_iter().chain(key.map(|key| key_header(Api::Anthropic, &key))));
    let has_key = !headers.is_empty();
    headers.extend(headers_in(&supply.take("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default()));

    let token = supply.take(LOGIN_VARIABLE).filter(|_| supply.is_run && !has_key);
    let has_login_file =
        supply.lend(folder.join(".credentials.json"), ".claude/.credentials.json".as_ref(), !has_key)?;
    let mut approved_keys = Vec::new();
    if has_key {
        let base_url = base_url.unwrap_or_else(|| "https://api.anthropic.com".to_owned());
        if let Some(route) = supply.route(Api::Anthropic, base_url, headers) {
            supply.set("ANTHROPIC_BASE_URL", route.base_url);
            approved_keys.push(route.placeholder[route.placeholder.len().saturating_sub(KEY_END_CHARS)..].to_owned());
            supply.set("ANTHROPIC_API_KEY", route.placeholder);
        }
    } else if has_login_file || token.is_some() {
        supply.allow_login_at(LOGIN_HOSTS, base_url.as_deref());
        token.into_iter().for_each(|token| supply.lend_variable(LOGIN_VARIABLE, token));
        base_url.into_iter().for_each(|base_url| supply.set("ANTHROPIC_BASE_URL", base_url));
    }

    // Its telemetry and its updates would only be refused, and it writes to `/tmp` unless it is told otherwise.
    supply.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    supply.set("CLAUDE_CODE_TMPDIR", supply.launch.sandbox.tmp.to_string_lossy().into_owned());
    allow_hooks(supply.launch, &settings, &folder);
    supply.share(&folder, ".claude", INSTRUCTIONS)?;
    let mut state = json!({ "mcpServers": state["mcpServers"].take().as_object().cloned().unwrap_or_default() });
    [&mut settings, &mut state].into_iter().for_each(remove_secrets);
    // Otherwise a person who takes over would be asked about each of these, every time.
    state["hasCompletedOnboarding"] = true.into();
    state["customApiKeyResponses"] = json!({ "approved": approved_keys, "rejected": [] });
    supply.launch.home().write(".claude.json", state.to_string())?;
    supply.write_settings(".claude/settings.json", settings.to_string())
}
