//! Codex in a sandbox.

use std::path::PathBuf;

use hc_sandbox::{Api, Error};
use serde_json::{Value, json};

use super::settings::{allow_hooks, read_json, remove_secrets};
use super::{Supply, key_header};

const INSTRUCTIONS: &[&str] = &["AGENTS.md", "AGENTS.override.md", "prompts", "rules", "agents", "hooks.json"];
const LOGIN_HOSTS: &[&str] = &["chatgpt.com", "auth.openai.com"];
/// The settings of a provider that the proxy takes over.
const TAKEN_OVER: [&str; 4] = ["experimental_bearer_token", "http_headers", "env_http_headers", "requires_openai_auth"];

pub(super) fn provide(supply: &mut Supply<'_>) -> Result<(), Error> {
    let folder = supply.take("CODEX_HOME").map_or_else(|| supply.users_home().join(".codex"), PathBuf::from);
    let folder = supply.own_folder(folder);
    let text = std::fs::read_to_string(folder.join("config.toml")).unwrap_or_default();
    let mut config: Value = toml::from_str(&text).unwrap_or_else(|_| json!({}));
    let stored = read_json(&folder.join("auth.json"));
    let text_of = |value: &Value| value.as_str().map(str::to_owned);

    let name = text_of(&config["model_provider"]).unwrap_or_default();
    let own_provider = Some(config["model_providers"][&name].clone()).filter(Value::is_object);
    let of_provider = own_provider.as_ref().and_then(|provider| {
        provider["env_key"]
            .as_str()
            .and_then(|variable| supply.take(variable))
            .or(text_of(&provider["experimental_bearer_token"]))
    });
    // As in Codex itself, a login wins over `OPENAI_API_KEY`.
    let general = supply.take("OPENAI_API_KEY").filter(|_| !stored["tokens"].is_object() || !supply.is_run);
    let of_openai = supply.take("CODEX_API_KEY").or(text_of(&stored["OPENAI_API_KEY"])).or(general);
    let base_url = supply.take("OPENAI_BASE_URL").or(text_of(&config["openai_base_url"]));
    let needs_openai = own_provider.as_ref().is_none_or(|provider| provider["requires_openai_auth"] == true);
    let key = if needs_openai { of_openai } else { of_provider };

    if supply.lend(folder.join("auth.json"), ".codex/auth.json".as_ref(), needs_openai && key.is_none())? {
        let own_url = own_provider.as_ref().and_then(|provider| text_of(&provider["base_url"]));
        supply.allow_login_at(LOGIN_HOSTS, own_url.or(base_url).as_deref());
    } else if key.is_some() || !needs_openai {
        let mut provider = own_provider.unwrap_or_else(|| json!({ "name": "OpenAI", "wire_api": "responses" }));
        let mut headers = Vec::from_iter(key.map(|key| key_header(Api::OpenAi, &key)));
        headers.extend(
            provider["http_headers"]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(name, value)| Some((name.clone(), text_of(value)?))),
        );
        for (name, variable) in provider["env_http_headers"].as_object().into_iter().flatten() {
            headers.extend(
                variable.as_str().and_then(|variable| supply.take(variable)).map(|value| (name.clone(), value)),
            );
        }
        let base_url =
            text_of(&provider["base_url"]).or(base_url).unwrap_or_else(|| "https://api.openai.com/v1".to_owned());
        provider
            .as_object_mut()
            .into_iter()
            .for_each(|provider| provider.retain(|key, _| !TAKEN_OVER.contains(&key.as_str())));
        if let Some(route) = supply.route(Api::OpenAi, base_url, headers) {
            provider["base_url"] = route.base_url.as_str().into();
            provider["env_key"] = "OPENAI_API_KEY".into();
            provider["supports_websockets"] = false.into();
            supply.set("OPENAI_BASE_URL", route.base_url);
            supply.set("OPENAI_API_KEY", route.placeholder);
        }
        // No provider of the user's may have the name of a built-in one.
        let name = if config["model_providers"][&name].is_object() { name } else { "hardcopy".to_owned() };
        config["model_providers"] = json!({ &name: provider });
        config["model_provider"] = name.into();
    }

    for settings in [&config, &read_json(&folder.join("hooks.json"))] {
        allow_hooks(supply.launch, settings, &folder);
    }
    supply.share(&folder, ".codex", INSTRUCTIONS)?;
    remove_secrets(&mut config);
    supply.write_settings(".codex/config.toml", toml::to_string(&config).unwrap_or_default())
}
