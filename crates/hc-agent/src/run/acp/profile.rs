//! What is particular to each agent that speaks the protocol. A further one is a row here, and a line in `Agent::ALL`.

use serde_json::json;

use crate::files::merge_json;
use crate::run::launch::Launch;
use crate::run::{AgentRun, commands};

#[derive(Debug)]
pub(crate) struct Profile {
    /// Also the name of its program.
    pub(crate) name: &'static str,
    pub(in crate::run) npm_package: &'static str,
    /// These make it speak the protocol.
    arguments: &'static [&'static str],
    /// A JSON object is added to one that the variable holds already.
    env: &'static [(&'static str, &'static str)],
    /// With this flag a person goes on in a session.
    pub(in crate::run) resume_flag: Option<&'static str>,
    /// Without one, the model is set as an option of the session.
    pub(super) model_flag: Option<&'static str>,
    /// For an agent that ignores the MCP servers of a session.
    pub(super) mcp_flag: Option<&'static str>,
    /// `None` if it is not known to ask before each change.
    pub(super) asking: Option<Asking>,
    pub(super) login_advice: &'static str,
    /// Whether it tells of its own state as if the model spoke, after `Info: `, `Warning: ` or `Error: `.
    pub(super) has_status_lines: bool,
    /// On its stderr, the error of a call of the model follows this.
    pub(super) error_marker: Option<&'static str>,
    /// Where a command's exit code is in the raw output of its call.
    pub(super) exit_code_pointer: Option<&'static str>,
    pub(super) tokens_are_of: Span,
}

/// What the tokens cover that an agent tells at the end of a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Span {
    LastCall,
    Turn,
    Process,
}

/// How an agent is made to ask before each change.
#[derive(Debug)]
pub(super) struct Asking {
    env: &'static [(&'static str, &'static str)],
    /// Options of its session, with their values.
    pub(super) options: &'static [(&'static str, &'static str)],
    /// The beginnings of the arguments that keep it from asking.
    pub(super) defeating_flags: &'static [&'static str],
    pub(super) includes_reading: bool,
}

pub(crate) const ANY: Profile = Profile {
    name: "acp",
    npm_package: "",
    arguments: &[],
    env: &[],
    resume_flag: None,
    model_flag: None,
    mcp_flag: None,
    asking: None,
    login_advice: "log in with the agent's own command",
    has_status_lines: false,
    error_marker: None,
    exit_code_pointer: None,
    tokens_are_of: Span::Turn,
};

pub(crate) const OPENCODE: Profile = Profile {
    name: "opencode",
    npm_package: "opencode-ai",
    arguments: &["acp", "--print-logs", "--log-level=ERROR"],
    // A subagent's request for permission never reaches the client, and the turn then hangs.
    env: &[("OPENCODE_PERMISSION", r#"{"task": "deny"}"#)],
    resume_flag: Some("--session"),
    asking: Some(Asking {
        // The rules of one of its own agents come after all others, and so win.
        env: &[(
            "OPENCODE_CONFIG_CONTENT",
            r#"{"agent": {"hardcopy": {"mode": "primary",
                "permission": {"*": "ask", "task": "deny", "skill": "allow", "todowrite": "allow"}}}}"#,
        )],
        options: &[("mode", "hardcopy")],
        defeating_flags: &[],
        includes_reading: true,
    }),
    login_advice: "run `opencode auth login`, or set its provider's key",
    error_marker: Some("error.error="),
    exit_code_pointer: Some("/metadata/exit"),
    tokens_are_of: Span::LastCall,
    ..ANY
};

pub(crate) const COPILOT: Profile = Profile {
    name: "copilot",
    npm_package: "@github/copilot",
    arguments: &["--acp", "--no-auto-update"],
    resume_flag: Some("--resume"),
    model_flag: Some("--model"),
    mcp_flag: Some("--additional-mcp-config"),
    asking: Some(Asking {
        env: &[("COPILOT_ALLOW_ALL", "false")],
        options: &[("allow_all", "off")],
        defeating_flags: &["--allow-all", "--allow-tool", "--yolo", "--autopilot", "--mode=", "--assisted-approval"],
        includes_reading: false,
    }),
    login_advice: "set COPILOT_GITHUB_TOKEN, or COPILOT_PROVIDER_BASE_URL for a model of your own",
    has_status_lines: true,
    exit_code_pointer: Some("/contents/0/exitCode"),
    tokens_are_of: Span::Process,
    ..ANY
};

impl Profile {
    /// `None` if the run allows everything, so that the agent's own settings can stay as they are.
    pub(super) fn asking_in(&self, run: &AgentRun) -> Option<&Asking> {
        self.asking.as_ref().filter(|_| run.guards.is_some() || !commands::allows_any(run))
    }

    pub(super) fn launch(&self, run: &AgentRun) -> Launch {
        let mut launch = Launch::default();
        launch.add(self.arguments.iter().copied());
        launch.add(self.model_flag.zip(run.model.as_ref()).map(|(flag, model)| format!("{flag}={model}")));
        if let Some((flag, server)) = self.mcp_flag.zip(run.mcp_server.as_ref()) {
            let mut settings = server.settings();
            settings["tools"] = json!(["*"]);
            launch.add([format!("{flag}={}", json!({ "mcpServers": { &server.name: settings } }))]);
        }
        launch.add(&run.flags);
        let to_ask = self.asking_in(run).map_or(&[][..], |asking| asking.env);
        let variables = self.env.iter().chain(to_ask);
        launch.env.extend(variables.map(|(name, value)| (*name, added_to_variable(name, value).into())));
        launch
    }
}

fn added_to_variable(name: &str, value: &str) -> String {
    let object = |text: &str| crate::files::parse_commented(text).filter(serde_json::Value::is_object);
    match std::env::var(name).ok().and_then(|present| object(&present)).zip(object(value)) {
        Some((mut present, added)) => {
            merge_json(&mut present, added);
            present.to_string()
        }
        None => value.to_owned(),
    }
}
