//! OpenCode in a sandbox. Each of its providers that speaks one of the proxy's protocols is led through the proxy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hc_sandbox::{Api, Error};
use serde_json::{Value, json};

use super::settings::{read_json, remove_secrets, section};
use super::{Supply, key_header};
use crate::files::{merge_json, parse_commented};

/// Later ones override earlier ones.
const CONFIG_FILES: &[&str] = &["config.json", "opencode.json", "opencode.jsonc"];
const INSTRUCTIONS: &[&str] = &["AGENTS.md", "agent", "agents", "command", "commands", "prompts", "skill", "skills"];
/// What it would otherwise download.
const CACHED: &[&str] = &["models.json", "bin/rg"];
const LOGIN_FILE: &str = ".local/share/opencode/auth.json";
const LOGIN_HOSTS: &[(&str, &[&str])] =
    &[("openai", &["chatgpt.com", "auth.openai.com"]), ("github-copilot", &["api.github.com", "*.githubcopilot.com"])];

/// A provider that needs only a key: its id, its protocol, its base URL, and the beginning of its variables' names.
type Known = (&'static str, Api, &'static str, &'static str);
const KNOWN: &[Known] = &[
    ("anthropic", Api::Anthropic, "https://api.anthropic.com", "ANTHROPIC"),
    ("openai", Api::OpenAi, "https://api.openai.com/v1", "OPENAI"),
    ("google", Api::Google, "https://generativelanguage.googleapis.com", "GEMINI"),
    ("openrouter", Api::OpenAi, "https://openrouter.ai/api/v1", "OPENROUTER"),
    ("deepseek", Api::OpenAi, "https://api.deepseek.com", "DEEPSEEK"),
    ("groq", Api::OpenAi, "https://api.groq.com/openai/v1", "GROQ"),
    ("mistral", Api::OpenAi, "https://api.mistral.ai/v1", "MISTRAL"),
    ("xai", Api::OpenAi, "https://api.x.ai/v1", "XAI"),
];

pub(super) fn provide(supply: &mut Supply<'_>) -> Result<(), Error> {
    let [folder, data, cache] =
        [("CONFIG", ".config"), ("DATA", ".local/share"), ("CACHE", ".cache")].map(|(kind, usual)| {
            let moved = supply.peek(&format!("XDG_{kind}_HOME"));
            moved.map_or_else(|| supply.users_home().join(usual), PathBuf::from).join("opencode")
        });
    let (folder, data) = (supply.own_folder(folder), supply.own_folder(data));
    let mut config = read_config(supply, &folder);
    let given = supply.take("OPENCODE_AUTH_CONTENT").and_then(|text| parse_commented(&text)).filter(Value::is_object);
    let is_unused = !supply.is_run && !folder.exists() && given.is_none();
    let stored = given.unwrap_or_else(|| read_json(&data.join("auth.json")));
    let has_logins = lend_logins(supply, &data)?;
    if is_unused {
        return Ok(());
    }

    let configured = config["provider"].as_object().into_iter().flat_map(|providers| providers.keys().cloned());
    let ids: BTreeSet<String> = configured.chain(KNOWN.iter().map(|(id, ..)| (*id).to_owned())).collect();
    let mut routed = json!({});
    for id in ids.into_iter().filter(|id| !has_logins || stored[id].is_null()) {
        if let Some(options) = route(supply, &id, &config["provider"][&id], &stored[&id], &folder) {
            routed[&id] = json!({ "options": options });
        }
        // Any of these may be a key. The proxy adds them.
        if let Some(Value::Object(headers)) = config.pointer_mut(&format!("/provider/{id}/options/headers")) {
            headers.clear();
        }
    }
    config["plugin"] = json!([]);
    remove_secrets(&mut config);
    merge_json(section(&mut config, "provider"), routed);
    // It would otherwise add this itself, to a file that it cannot write.
    config["$schema"] = "https://opencode.ai/config.json".into();

    for name in ["OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_LSP_DOWNLOAD"] {
        supply.set(name, "1");
    }
    // Without these it would try to install the package for plugins, which are not shared.
    let home = supply.launch.home();
    home.write(".config/opencode/node_modules/.keep", "")?;
    home.write(
        ".config/opencode/package-lock.json",
        r#"{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}"#,
    )?;
    supply.share(&folder, ".config/opencode", INSTRUCTIONS)?;
    supply.share(&cache, ".cache/opencode", CACHED)?;
    supply.write_settings(".config/opencode/opencode.jsonc", config.to_string())
}

fn read_config(supply: &mut Supply<'_>, folder: &Path) -> Value {
    let named = supply.take("OPENCODE_CONFIG").map(PathBuf::from);
    let files = CONFIG_FILES.iter().map(|name| folder.join(name)).chain(named);
    let texts =
        files.filter_map(|file| std::fs::read_to_string(file).ok()).chain(supply.take("OPENCODE_CONFIG_CONTENT"));
    let mut config = json!({});
    texts.filter_map(|text| parse_commented(&text)).filter(Value::is_object).for_each(|it| merge_json(&mut config, it));
    config
}

/// The file is lent whole, and so not if it also holds a key. Returns whether it has been.
fn lend_logins(supply: &mut Supply<'_>, data: &Path) -> Result<bool, Error> {
    let (file, stored) = (data.join("auth.json"), read_json(&data.join("auth.json")));
    let entries = || stored.as_object().into_iter().flatten();
    let has_only_logins = entries().next().is_some() && entries().all(|(_, entry)| entry["type"] == "oauth");
    let is_lent = supply.lend(file, LOGIN_FILE.as_ref(), has_only_logins)?;
    for (_, hosts) in LOGIN_HOSTS.iter().filter(|(id, _)| is_lent && stored[id].is_object()) {
        supply.allow_login_at(hosts, None);
    }
    Ok(is_lent)
}

/// Returns the options that lead this provider's calls to the proxy.
fn route(supply: &mut Supply<'_>, id: &str, provider: &Value, stored: &Value, folder: &Path) -> Option<Value> {
    let known = KNOWN.iter().find(|(known, ..)| *known == id);
    let api = match provider["npm"].as_str() {
        Some("@ai-sdk/anthropic") => Api::Anthropic,
        Some("@ai-sdk/google") => Api::Google,
        _ => known.map_or(Api::OpenAi, |(_, api, ..)| *api),
    };
    let options = &provider["options"];
    let variable = |end: &str| supply.peek(&format!("{}_{end}", known?.3));
    let key = resolve(supply, &options["apiKey"], folder).or(stored["key"].as_str().map(str::to_owned));
    let usual = if id == "google" { "GOOGLE_GENERATIVE_AI".to_owned() } else { id.to_uppercase().replace('-', "_") };
    let key = key.or_else(|| supply.peek(&format!("{usual}_API_KEY"))).or_else(|| variable("API_KEY"));
    // A model on this machine needs no key.
    let configured_url = resolve(supply, &options["baseURL"], folder);
    let usual_url = || variable("BASE_URL").or(known.map(|(_, _, url, _)| (*url).to_owned())).filter(|_| key.is_some());
    let base_url = configured_url.or_else(usual_url)?;

    let own_headers = options["headers"].as_object().into_iter().flatten();
    let own_headers =
        own_headers.filter_map(|(name, value)| Some((name.to_lowercase(), resolve(supply, value, folder)?)));
    let headers = key.map(|key| key_header(api, &key)).into_iter().chain(own_headers).collect();
    // OpenCode's base URLs end in the version of the protocol, which the proxy has as a part of the path.
    let version = match api {
        Api::Anthropic => "/v1",
        Api::Google => "/v1beta",
        _ => "",
    };
    let base_url = base_url.trim_end_matches('/');
    let route = supply.route(api, base_url.strip_suffix(version).unwrap_or(base_url).to_owned(), headers)?;
    Some(json!({ "baseURL": route.base_url + version, "apiKey": route.placeholder }))
}

/// The text, with the values of its `{env:NAME}` and `{file:PATH}`.
fn resolve(supply: &Supply<'_>, written: &Value, folder: &Path) -> Option<String> {
    let mut text = String::new();
    for piece in written.as_str()?.split_inclusive('}') {
        let reference = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
        let (before, value) = match reference.and_then(|(before, inner)| Some((before, inner.split_once(':')?))) {
            Some((before, ("env", name))) => (before, supply.peek(name)?),
            Some((before, ("file", path))) => {
                let file = path.strip_prefix("~/").map_or_else(|| folder.join(path), |it| supply.users_home().join(it));
                (before, std::fs::read_to_string(file).ok()?)
            }
            _ => (piece, String::new()),
        };
        text.extend([before, value.trim()]);
    }
    Some(text).filter(|text| !text.is_empty())
}
