//! The real agent hosts, in a project whose home is empty and whose only model is a scripted one.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::{Model, Project, needed};

/// Codex's sandbox lets an agent write anywhere in `/tmp`, so a project there could not test it.
const OUTSIDE_TMP: &str = "/var/tmp";
const NO_REAL_KEY: &str = "no-real-key";

impl Project {
    /// An empty project with the hosts in the folder `HC_TEST_HOSTS` on its `PATH`.
    pub fn with_hosts(binary: impl Into<PathBuf>, model: &Model) -> Self {
        let project = Self::new_in(Path::new(OUTSIDE_TMP), binary.into());
        let hosts = PathBuf::from(needed("HC_TEST_HOSTS"));
        std::fs::remove_file(project.path(".bin/claude")).expect("the stand-in is there");
        for host in ["claude", "codex", "gemini", "opencode", "copilot"] {
            std::os::unix::fs::symlink(hosts.join(host), project.path(".bin").join(host)).expect("a writable folder");
        }
        project.write(
            "home/.gitconfig",
            "[user]\nname = Agent\nemail = agent@example.com\n[init]\ndefaultBranch = main\n",
        );
        project.write("home/.codex/config.toml", codex_config(model));
        project.write("home/.gemini/settings.json", gemini_settings());
        project.write("home/.config/opencode/opencode.json", opencode_config(model));
        // Without these OpenCode would fetch a package.
        let lock = json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
        project.write("home/.config/opencode/package-lock.json", lock.to_string());
        project.write("home/.config/opencode/node_modules/.keep", "");
        project.write("tmp/.keep", "");

        let tmp = project.path("tmp").to_string_lossy().into_owned();
        project
            .env("TMPDIR", &tmp)
            .env("ANTHROPIC_BASE_URL", &model.url())
            .env("ANTHROPIC_API_KEY", NO_REAL_KEY)
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .env("CLAUDE_CODE_MAX_RETRIES", "0")
            .env("SCRIPTED_MODEL_KEY", NO_REAL_KEY)
            .env("GOOGLE_GEMINI_BASE_URL", &model.url())
            .env("GEMINI_API_KEY", NO_REAL_KEY)
            .env("OPENCODE_DISABLE_MODELS_FETCH", "1")
            .env("COPILOT_OFFLINE", "true")
            .env("COPILOT_MODEL", "claude-sonnet-4-5")
            .env("COPILOT_PROVIDER_TYPE", "anthropic")
            .env("COPILOT_PROVIDER_BASE_URL", &model.url())
            .env("COPILOT_PROVIDER_API_KEY", NO_REAL_KEY)
            .env("COPILOT_PKG_CACHE_HOME", &hosts.join("../../unpacked").to_string_lossy())
    }
}

fn codex_config(model: &Model) -> String {
    format!(
        r#"model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{}/v1"
wire_api = "responses"
env_key = "SCRIPTED_MODEL_KEY"
request_max_retries = 0
stream_max_retries = 0
"#,
        model.url()
    )
}

/// With a comment and a last comma, as people write it.
fn opencode_config(model: &Model) -> String {
    format!(
        r#"{{
  "model": "anthropic/claude-sonnet-4-5",
  // A title would be one more call.
  "agent": {{ "title": {{ "disable": true }} }},
  "provider": {{ "anthropic": {{ "options": {{ "baseURL": "{}/v1", "apiKey": "{{env:SCRIPTED_MODEL_KEY}}" }} }} }},
}}"#,
        model.url()
    )
}

fn gemini_settings() -> String {
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "model": { "name": "gemini-2.5-pro" },
        "general": { "maxAttempts": 1, "enableAutoUpdate": false },
        "privacy": { "usageStatisticsEnabled": false },
    });
    settings.to_string()
}
