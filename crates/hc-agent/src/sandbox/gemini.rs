//! Gemini CLI in a sandbox.

use std::path::{Path, PathBuf};

use hc_sandbox::{Api, Error};

use super::settings::{allow_hooks, read_json, remove_secrets, section};
use super::{Supply, key_header};

const INSTRUCTIONS: &[&str] = &["GEMINI.md", "commands", "policies", "skills", "agents", "extensions"];
const LOGIN_HOSTS: &[&str] = &["cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"];
const KEY_VARIABLE: &str = "GEMINI_API_KEY";

pub(super) fn provide(supply: &mut Supply<'_>) -> Result<(), Error> {
    let home = supply.take("GEMINI_CLI_HOME").map_or_else(|| supply.users_home(), PathBuf::from);
    let folder = supply.own_folder(home.join(".gemini"));
    let mut settings = read_json(&folder.join("settings.json"));
    let chosen = settings["security"]["auth"]["selectedType"].as_str().unwrap_or("gemini-api-key").to_owned();

    let key = supply.take(KEY_VARIABLE).or_else(|| key_in(&folder.join(".env"))).filter(|_| chosen == "gemini-api-key");
    let base_url = supply.take("GOOGLE_GEMINI_BASE_URL");
    if supply.lend(folder.join("oauth_creds.json"), ".gemini/oauth_creds.json".as_ref(), chosen == "oauth-personal")? {
        supply.allow_login_at(LOGIN_HOSTS, None);
    } else if let Some(key) = key {
        let base_url = base_url.unwrap_or_else(|| "https://generativelanguage.googleapis.com".to_owned());
        if let Some(route) = supply.route(Api::Google, base_url, vec![key_header(Api::Google, &key)]) {
            supply.set("GOOGLE_GEMINI_BASE_URL", route.base_url);
            supply.set(KEY_VARIABLE, route.placeholder);
        }
        // With a base URL and no such setting, it would ask which login to use.
        section(section(&mut settings, "security"), "auth")["selectedType"] = chosen.into();
    }

    allow_hooks(supply.launch, &settings, &folder);
    supply.share(&folder, ".gemini", INSTRUCTIONS)?;
    // They would only be refused.
    section(&mut settings, "privacy")["usageStatisticsEnabled"] = false.into();
    remove_secrets(&mut settings);
    supply.write_settings(".gemini/settings.json", settings.to_string())
}

fn key_in(dotenv: &Path) -> Option<String> {
    let text = std::fs::read_to_string(dotenv).ok()?;
    let mut settings = text.lines().filter_map(|line| line.split_once('='));
    let (_, key) = settings.rfind(|(name, _)| name.trim().trim_start_matches("export ") == KEY_VARIABLE)?;
    Some(key.trim().trim_matches(['"', '\'']).to_owned())
}
