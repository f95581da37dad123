//! Codex, as `codex exec`. Codex has no list of allowed commands, and runs every command in a sandbox.

mod config;
mod rollout;
mod usage_limit;

use hc_template::ShellTemplate;
use serde_json::Value;

use self::rollout::Rollout;
use super::{Driver, Hooks, count, items, text};
use crate::run::launch::Launch;
use crate::run::tool_call::ToolCall;
use crate::run::transcript::{Ending, Refusal, Transcript};
use crate::run::{AgentRun, Tokens};

/// What a command prints when the sandbox has stopped it, on Linux and on macOS.
const SANDBOX_ERRORS: &[&str] = &["Read-only file system", "Operation not permitted"];

pub(super) struct Codex<'a> {
    run: &'a AgentRun,
    resumed: Option<String>,
    rollout: Rollout<'a>,
    ending: Option<Ending>,
}

impl<'a> Codex<'a> {
    pub(super) fn new(run: &'a AgentRun) -> Self {
        Self { run, resumed: None, rollout: Rollout::new(run), ending: None }
    }

    fn read_item(&self, item: &Value, is_completed: bool, transcript: &mut Transcript<'_>) {
        let call = match text(&item["type"]) {
            "agent_message" if is_completed => return transcript.said(text(&item["text"])),
            "error" if is_completed => return transcript.notice(text(&item["message"])),
            "command_execution" => ToolCall::new("Bash", without_shell(text(&item["command"]))),
            "file_change" => edit_of(items(&item["changes"]).iter().map(|change| text(&change["path"])), self.run),
            "mcp_tool_call" => {
                let name = format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"]));
                ToolCall::with_arguments(&name, &item["arguments"])
            }
            "web_search" => ToolCall::new("WebSearch", text(&item["query"])),
            _ => return,
        };
        let id = text(&item["id"]);
        transcript.called(id, call);
        if is_completed && let Some(call) = transcript.take_call(id) {
            let has_succeeded = item["status"] == "completed";
            if item["status"] == "declined" || (!has_succeeded && is_sandbox_error(text(&item["aggregated_output"]))) {
                transcript.refused(call, sandbox_refusal(self.run));
            } else if has_succeeded || item["status"].is_null() {
                transcript.succeeded(&call);
            } else {
                let outputs =
                    [&item["aggregated_output"], &item["error"]["message"], &item["result"]["content"][0]["text"]];
                let exit_code = item["exit_code"].as_i64().and_then(|code| code.try_into().ok());
                transcript.failed(call, exit_code, outputs.into_iter().find_map(Value::as_str).unwrap_or_default());
            }
        }
    }

    /// Classifies an error by its text, since Codex's errors have no codes.
    fn failure(&self, words: &str) -> Ending {
        if words.contains("hit your usage limit") {
            Ending::UsageLimit(words.to_owned(), usage_limit::reset_time(words))
        } else if words.contains("401 Unauthorized") || words.starts_with("Missing environment variable") {
            Ending::Failed(format!("codex is not logged in; run `codex login`, or set its API key ({words})"))
        } else if words.starts_with('{') || words.contains("context window") {
            // It names any other status, and gives the body of a 400 alone.
            Ending::BadRequest(words.to_owned())
        } else {
            Ending::Failed(words.to_owned())
        }
    }
}

impl Driver for Codex<'_> {
    fn npm_package(&self) -> &'static str {
        "@openai/codex"
    }

    fn launch(&mut self, session: Option<&str>, hooks: Option<&Hooks>) -> Result<Launch, String> {
        let mut launch = Launch { stdin: self.run.prompt.clone(), ..Launch::default() };
        // Without `--cd`, a resumed thread goes back to its first folder.
        launch.add(["exec", "--json", "--skip-git-repo-check", "--cd", "."]);
        launch.add(config::permission_flags(self.run));
        launch.add(self.run.mcp_server.iter().flat_map(config::mcp_flags));
        launch.add(self.run.model.iter().map(|model| format!("--model={model}")));
        launch.add(&self.run.flags);
        if let Some(hooks) = hooks {
            launch.add(config::hook_flags(hooks));
        }
        if let Some(id) = session {
            self.resumed = Some(id.to_owned());
            self.rollout.skip_earlier_runs(id);
            launch.add(["resume", id]);
        }
        launch.add(["-"]);
        Ok(launch)
    }

    /// Its own sandbox cannot be made within another.
    fn interactive_arguments(&self, session: &str) -> Vec<String> {
        let unconfined = self.run.is_sandboxed.then_some("--sandbox=danger-full-access");
        ["resume", session].into_iter().chain(unconfined).map(str::to_owned).collect()
    }

    fn list_hooks(&self, hooks: &Hooks) -> Option<Launch> {
        Some(config::list_hooks(self.run, hooks))
    }

    fn trust_hooks(&mut self, line: &str, hooks: &mut Hooks) -> Option<Result<(), String>> {
        config::trust_hooks(&serde_json::from_str(line).ok()?, hooks)
    }

    fn read(&mut self, event: &Value, transcript: &mut Transcript<'_>) {
        self.read_files(transcript);
        match text(&event["type"]) {
            "thread.started" => {
                let id = text(&event["thread_id"]);
                self.rollout.follow(id);
                transcript.started(id, None, self.resumed.as_deref() == Some(id));
            }
            "item.started" => self.read_item(&event["item"], false, transcript),
            "item.completed" => self.read_item(&event["item"], true, transcript),
            "error" if text(&event["message"]).starts_with("Reconnecting") => {
                transcript.notice(text(&event["message"]))
            }
            "turn.completed" => {
                self.rollout.spent_in_thread(tokens_of(&event["usage"]), transcript);
                self.ending = Some(Ending::Finished);
            }
            "turn.failed" => self.ending = Some(self.failure(text(&event["error"]["message"]))),
            _ => {}
        }
    }

    fn read_files(&mut self, transcript: &mut Transcript<'_>) {
        self.rollout.read(transcript);
    }

    fn ending(&self) -> Option<Ending> {
        self.ending.clone()
    }
}

fn tokens_of(usage: &Value) -> Tokens {
    Tokens {
        input: count(&usage["input_tokens"]),
        cached: count(&usage["cached_input_tokens"]),
        output: count(&usage["output_tokens"]),
    }
}

/// The script in `/bin/bash -lc 'SCRIPT'`.
fn without_shell(command: &str) -> String {
    let commands = ShellTemplate::parse(command, &[]).map(|script| script.commands()).unwrap_or_default();
    match commands.first().map(Vec::as_slice) {
        Some([Some(_), Some(flag), Some(script)]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.to_owned(),
    }
}

/// One patch may change several files.
fn edit_of<'p>(paths: impl Iterator<Item = &'p str>, run: &AgentRun) -> ToolCall {
    let paths: Vec<String> = paths.map(|path| ToolCall::new("Edit", path).relative_to(&run.folder).input).collect();
    ToolCall::new("Edit", paths.join(", "))
}

fn is_sandbox_error(output: &str) -> bool {
    SANDBOX_ERRORS.iter().any(|error| output.contains(error))
}

fn sandbox_refusal(run: &AgentRun) -> Refusal {
    if run.read_only {
        return Refusal::read_only();
    }
    Refusal::new("it reaches outside the sandbox", Some("-- --sandbox danger-full-access".to_owned()))
}
