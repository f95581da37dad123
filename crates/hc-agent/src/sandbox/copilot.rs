//! Copilot CLI in a sandbox.

use std::path::PathBuf;

use hc_sandbox::{Api, Error};

use super::settings::{allow_hooks, read_json, remove_secrets};
use super::{Supply, headers_in, key_header};

const INSTRUCTIONS: &[&str] = &["copilot-instructions.md", "instructions", "agents", "skills", "hooks"];
const SETTINGS: &[&str] = &["settings.json", "mcp-config.json"];
const LOGIN_HOSTS: &[&str] = &["api.github.com", "*.githubcopilot.com"];
/// Its other logins are never lent. They are tokens of GitHub that can write to the user's repositories.
const LOGIN_VARIABLE: &str = "COPILOT_GITHUB_TOKEN";
const URL_VARIABLE: &str = "COPILOT_PROVIDER_BASE_URL";
const KEY_VARIABLE: &str = "COPILOT_PROVIDER_API_KEY";

pub(super) fn provide(supply: &mut Supply<'_>) -> Result<(), Error> {
    let folder = supply.take("COPILOT_HOME").map_or_else(|| supply.users_home().join(".copilot"), PathBuf::from);
    let folder = supply.own_folder(folder);
    // It unpacks itself there, and can write only to the sandbox's home.
    ["COPILOT_CACHE_HOME", "COPILOT_PKG_CACHE_HOME"].iter().for_each(|name| drop(supply.take(name)));
    let token = supply.take(LOGIN_VARIABLE).filter(|_| supply.is_run);
    if supply.peek("COPILOT_PROVIDER_TYPE").is_some_and(|kind| kind == "azure") {
        // The proxy does not know Azure's paths, so that needs the sandbox's `env` and `network`.
    } else if let Some(base_url) = supply.take(URL_VARIABLE) {
        route_own_provider(supply, base_url);
    } else if let Some(token) = token {
        supply.lend_variable(LOGIN_VARIABLE, token);
        supply.allow_login_at(LOGIN_HOSTS, None);
    }
    if !folder.exists() {
        return Ok(());
    }
    supply.share(&folder, ".copilot", INSTRUCTIONS)?;
    for name in SETTINGS {
        let mut settings = read_json(&folder.join(name));
        allow_hooks(supply.launch, &settings, &folder);
        remove_secrets(&mut settings);
        if folder.join(name).exists() {
            supply.write_settings(&format!(".copilot/{name}"), settings.to_string())?;
        }
    }
    Ok(())
}

fn route_own_provider(supply: &mut Supply<'_>, base_url: String) {
    let is_anthropic = supply.peek("COPILOT_PROVIDER_TYPE").is_some_and(|kind| kind == "anthropic");
    let api = if is_anthropic { Api::Anthropic } else { Api::OpenAi };
    let bearer = supply.take("COPILOT_PROVIDER_BEARER_TOKEN").map(|token| key_header(Api::OpenAi, &token));
    let key = supply.take(KEY_VARIABLE).map(|key| key_header(api, &key));
    let own_headers = supply.take("COPILOT_PROVIDER_HEADERS").unwrap_or_default().replace("\\n", "\n");
    let headers = bearer.or(key).into_iter().chain(headers_in(&own_headers)).collect();
    if let Some(route) = supply.route(api, base_url, headers) {
        supply.set(URL_VARIABLE, route.base_url);
        supply.set(KEY_VARIABLE, route.placeholder);
        supply.set("COPILOT_PROVIDER_TYPE", if is_anthropic { "anthropic" } else { "openai" });
        // With no login, all else that it would reach needs one.
        supply.set("COPILOT_OFFLINE", "true");
    }
}
