//! What the agent hosts need in a sandbox: the user's settings, a way to their model, and perhaps a login.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod login;
mod meter;
mod opencode;
mod settings;
mod tally;

use std::path::{Path, PathBuf};

use hc_sandbox::{Api, Error, HostPattern, Launch, Route, Sandbox, Upstream, is_secret};

pub use self::login::Login;
pub use self::meter::{CostMeter, GivenPrice};
pub use self::settings::allow_scripts_of;
pub(crate) use self::tally::Tally;
use crate::hooks::checkout::Checkout;
use crate::{Agent, Host};

/// The files and folders of a project from which a host takes its settings, hooks and MCP servers.
pub const PROJECT_SETTINGS: &[&str] = &[
    ".claude",
    ".mcp.json",
    ".codex",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".github/copilot",
    ".github/hooks",
];

/// The hosts' own variables begin so.
const PREFIXES: &[&str] = &[
    "ANTHROPIC_",
    "CLAUDE_",
    "DISABLE_",
    "MAX_THINKING_",
    "MAX_MCP_",
    "MCP_",
    "BASH_DEFAULT_",
    "BASH_MAX_",
    "API_TIMEOUT_",
    "CODEX_",
    "OPENAI_",
    "GEMINI_",
    "COPILOT_",
    "OPENCODE_",
    "GOOGLE_CLOUD_",
    "GOOGLE_GENAI_",
];

/// What people give a server that needs no key. Such a word must not be kept out of their commits.
const DUMMY_KEYS: &[&str] =
    &["ollama", "lm-studio", "lmstudio", "not-needed", "no-key", "placeholder", "sk-no-key-required"];

/// What the hosts have been given.
#[derive(Default)]
#[non_exhaustive]
pub struct Provisions {
    /// The hosts whose calls pass the proxy, and so are counted.
    pub metered: Vec<Agent>,
    /// Logins that are files. Keep each [in step](Login::keep_in_step) while the command runs.
    pub logins: Vec<Login>,
    /// The name and the value of each key that the proxy holds, and of each login that is a variable.
    pub secrets: Vec<(String, String)>,
}

/// Gives a command what each host needs. Without `has_model` it gets no way to a model, and only the
/// hosts that it `runs` get their logins.
pub fn provide(launch: &mut Launch, has_model: bool, runs: &[Agent]) -> Result<Provisions, Error> {
    let mut provisions = Provisions::default();
    // OpenCode is first, since it also goes by variables that the hosts take away.
    let providers: [(Agent, Provide); 5] = [
        (Agent::OPENCODE, opencode::provide),
        (Agent::COPILOT, copilot::provide),
        (Host::Claude.into(), claude::provide),
        (Host::Codex.into(), codex::provide),
        (Host::Gemini.into(), gemini::provide),
    ];
    for (agent, provide) in providers {
        let is_run = has_model && runs.contains(&agent);
        let mut supply = Supply {
            launch,
            provisions: &mut provisions,
            agent,
            has_model,
            is_run,
            has_route: false,
            has_login: false,
        };
        provide(&mut supply)?;
        if supply.has_route && !supply.has_login {
            provisions.metered.push(agent);
        }
    }
    let is_a_hosts =
        |(name, value): &(&String, &String)| PREFIXES.iter().any(|it| name.starts_with(it)) && !is_secret(name, value);
    launch.sandbox.variables.extend(launch.outside.iter().filter(is_a_hosts).map(|(name, _)| name.clone()));
    Ok(provisions)
}

/// Lets an agent in `folder` read the checkout around that, and commit. Git's hooks and config are protected, since
/// they run outside the sandbox later.
pub fn allow_checkout(sandbox: &mut Sandbox, folder: &Path) {
    // Some people keep their whole home in git.
    let is_home =
        |checkout: &Checkout| sandbox.users_home.as_ref().is_some_and(|home| home.starts_with(&checkout.root));
    let Some(checkout) = Checkout::around(folder).filter(|checkout| !is_home(checkout) && checkout.is_genuine()) else {
        return;
    };
    let pointers = [checkout.root.join(".git"), checkout.git_dir.join("commondir")];
    sandbox.protected.extend(pointers.into_iter().filter(|path| path.is_file()));
    sandbox.protected.extend(["hooks", "config"].map(|name| checkout.common_dir().join(name)));
    sandbox.write.extend([checkout.common_dir().to_owned(), checkout.git_dir.clone()]);
    sandbox.read.push(checkout.root);
}

type Provide = fn(&mut Supply<'_>) -> Result<(), Error>;

fn key_header(api: Api, key: &str) -> (String, String) {
    match api {
        Api::Anthropic => ("x-api-key".to_owned(), key.to_owned()),
        Api::Google => ("x-goog-api-key".to_owned(), key.to_owned()),
        _ => ("authorization".to_owned(), format!("Bearer {key}")),
    }
}

/// From lines of the form `Name: value`.
fn headers_in(lines: &str) -> impl Iterator<Item = (String, String)> {
    let headers = lines.lines().filter_map(|line| line.split_once(':'));
    headers.map(|(name, value)| (name.trim().to_lowercase(), value.trim().to_owned()))
}

/// One agent's part in a launch.
struct Supply<'a> {
    launch: &'a mut Launch,
    provisions: &'a mut Provisions,
    agent: Agent,
    has_model: bool,
    is_run: bool,
    has_route: bool,
    has_login: bool,
}

impl Supply<'_> {
    /// The value of one of the worker's variables.
    fn peek(&self, name: &str) -> Option<String> {
        self.launch.outside.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// As [`peek`](Self::peek). The command then does not get it.
    fn take(&mut self, name: &str) -> Option<String> {
        let value = self.peek(name);
        self.launch.outside.remove(name);
        value
    }

    /// Gives the command a login that is a variable.
    fn lend_variable(&mut self, name: &str, token: String) {
        self.provisions.secrets.push((name.to_owned(), token.clone()));
        self.set(name, token);
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.launch.inside.insert(name.to_owned(), value.into());
    }

    fn users_home(&self) -> PathBuf {
        self.launch.sandbox.users_home.clone().unwrap_or_else(|| "/nonexistent".into())
    }

    /// The host's own folder, which holds every session and the login. So it is never given whole by chance.
    fn own_folder(&mut self, folder: PathBuf) -> PathBuf {
        self.launch.sandbox.private.push(folder.clone());
        folder
    }

    /// Has the proxy pass the host's calls on with these `headers`, of which the first holds its key.
    fn route(&mut self, api: Api, base_url: String, headers: Vec<(String, String)>) -> Option<Route> {
        let header = headers.first().filter(|(name, _)| name == "authorization" || name.ends_with("key"));
        let key = header.and_then(|(_, value)| value.split_whitespace().last()).filter(|key| !DUMMY_KEYS.contains(key));
        self.provisions.secrets.extend(key.map(|key| (format!("the key of {}", self.agent.name()), key.to_owned())));
        self.has_route = self.has_model;
        self.has_model.then(|| self.launch.route_to(Upstream { api, base_url, headers }))
    }

    /// A login's calls go to the provider under its own TLS, and so are not counted.
    fn allow_login_at(&mut self, hosts: &[&str], base_url: Option<&str>) {
        self.has_login = true;
        let usual = hosts.iter().filter_map(|host| format!("{host}:443").parse().ok());
        self.launch.sandbox.network.extend(usual.chain(base_url.and_then(HostPattern::of_url)));
    }

    /// Lends the `users_file` as `inside`, if it is `wanted` and the command runs this host. Returns whether it has.
    fn lend(&mut self, users_file: PathBuf, inside: &Path, is_wanted: bool) -> Result<bool, Error> {
        let home = self.launch.home();
        // A sandbox that was killed has left it there.
        home.remove(inside)?;
        let login = if is_wanted && self.is_run { Login::lend(self.agent, users_file, home, inside)? } else { None };
        Ok(login.map(|login| self.provisions.logins.push(login)).is_some())
    }

    /// Lets the command read these entries of the user's folder, at the same names below `inside`.
    fn share(&mut self, folder: &Path, inside: &str, names: &[&str]) -> Result<(), Error> {
        let home = self.launch.home();
        for (original, link) in names.iter().map(|name| (folder.join(name), Path::new(inside).join(name))) {
            if original.exists() {
                home.link(link, &original)?;
                self.launch.sandbox.read.push(original);
            } else {
                // What an earlier command has put there would count as the user's.
                home.remove(link)?;
            }
        }
        Ok(())
    }

    /// Writes a file of settings, which is the user's without its secrets.
    fn write_settings(&mut self, inside: &str, text: String) -> Result<(), Error> {
        let home = self.launch.home();
        self.launch.sandbox.protected.push(home.path().join(inside));
        home.write(inside, text)
    }
}
