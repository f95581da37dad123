//! The temporary files that carry one run's permissions, hooks and MCP server, for which Gemini CLI has no flags.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Map, Value, json};

use crate::Host;
use crate::run::driver::{Hooks, toml};
use crate::run::launch::Launch;
use crate::run::{AgentRun, McpServer, commands};

const EXTENSION: &str = "hardcopy-guards";
/// The priorities of policy rules. A user's own rule with a higher priority overrides the first two.
const ALLOW: u32 = 1;
const DENY_BY_DEFAULT: u32 = 200;
const DENY_ALWAYS: u32 = 999;

/// The user's `.gemini` folder.
pub(super) fn user_folder() -> Option<PathBuf> {
    Some(Host::Gemini.user_settings_file(&std::env::home_dir()?).parent()?.to_owned())
}

/// Writes the files, and adds to `launch` what makes the host read them.
pub(super) fn provide(run: &AgentRun, hooks: Option<&Hooks>, launch: &mut Launch) -> io::Result<()> {
    let folder = tempfile::Builder::new().prefix("hardcopy-gemini-").tempdir()?;
    let user_folder = user_folder().ok_or_else(|| io::Error::other("there is no home folder; set HOME"))?;

    let policy_file = folder.path().join("policy.toml");
    fs::write(&policy_file, policy(run))?;
    // `--policy` replaces the user's own policies, so pass those too.
    for path in [policy_file, user_folder.join("policies")].iter().filter(|path| path.exists()) {
        launch.add([format!("--policy={}", path.display())]);
    }
    if hooks.is_some() || run.mcp_server.is_some() {
        write_home(folder.path(), &user_folder, hooks, run.mcp_server.as_ref())?;
        launch.env.push(("GEMINI_CLI_HOME", folder.path().into()));
    }
    launch.files = Some(folder);
    Ok(())
}

fn policy(run: &AgentRun) -> String {
    let shell = "run_shell_command";
    let mut rules = vec![
        json!({ "toolName": shell, "commandPrefix": commands::allowed(run), "decision": "allow", "priority": ALLOW }),
        json!({ "toolName": ["web_fetch", "google_web_search"], "decision": "deny", "priority": DENY_BY_DEFAULT }),
        // Deny plan mode, because the host allows a headless agent everything once it leaves that mode.
        json!({ "toolName": "enter_plan_mode", "decision": "deny", "priority": DENY_ALWAYS }),
    ];
    if commands::allows_any(run) {
        rules.push(json!({ "toolName": shell, "allowRedirection": true, "decision": "allow", "priority": ALLOW + 1 }));
    }
    if !commands::may_push(run) {
        rules.push(json!({ "toolName": shell, "commandPrefix": commands::GIT_PUSH, "decision": "deny", "priority": DENY_ALWAYS }));
    }
    if run.read_only {
        rules.push(json!({ "toolName": ["write_file", "replace"], "decision": "deny", "priority": DENY_ALWAYS }));
    }
    if let Some(server) = &run.mcp_server {
        rules.push(json!({ "mcpName": server.name, "toolName": "*", "decision": "allow", "priority": ALLOW }));
    }
    format!("rule = {}\n", toml(&rules.into()))
}

/// Makes a temporary home with symlinks to the user's Gemini files, and one more extension, which holds the hooks
/// and the server.
///
/// The host's system settings would be simpler, but it reads them only from a folder that root owns.
fn write_home(home: &Path, user_folder: &Path, hooks: Option<&Hooks>, server: Option<&McpServer>) -> io::Result<()> {
    // Sessions are kept in `tmp`. Create it in the user's folder, so that they outlast the temporary home.
    fs::create_dir_all(user_folder.join("tmp"))?;
    let extensions = home.join(".gemini/extensions");
    let extension = extensions.join(EXTENSION);
    fs::create_dir_all(extension.join("hooks"))?;
    let mut manifest = json!({ "name": EXTENSION, "version": "1.0.0" });
    if let Some(server) = server {
        manifest["mcpServers"] = json!({ &server.name: server_settings(server) });
    }
    fs::write(extension.join("gemini-extension.json"), manifest.to_string())?;
    if let Some(hooks) = hooks {
        fs::write(extension.join("hooks/hooks.json"), json!({ "hooks": hooks.events }).to_string())?;
    }

    link_other_entries(user_folder, &home.join(".gemini"))?;
    link_other_entries(&user_folder.join("extensions"), &extensions)
}

/// The host withholds each variable that looks like a secret, such as a database's URL, unless `env` names it.
fn server_settings(server: &McpServer) -> Value {
    let by_reference = |name: String| (name.clone(), format!("${{{name}}}").into());
    let mut settings = server.settings();
    settings["env"] = McpServer::inherited_variables().into_iter().map(by_reference).collect::<Map<_, _>>().into();
    settings
}

/// Gives `folder` a link to each entry of `original` that it lacks.
fn link_other_entries(original: &Path, folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(original).into_iter().flatten() {
        let entry = entry?;
        let link = folder.join(entry.file_name());
        if !link.exists() {
            symlink(std::path::absolute(entry.path())?, link)?;
        }
    }
    Ok(())
}
