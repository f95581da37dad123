//! Claude Code, as `claude -p`.

use std::collections::HashMap;
use std::path::Path;

use hc_exec::Process;
use hc_report::Usd;
use hc_template::quote;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Driver, Hooks, count, items, text};
use crate::run::launch::Launch;
use crate::run::tool_call::ToolCall;
use crate::run::transcript::{Ending, Refusal, Transcript};
use crate::run::{AgentRun, McpServer, Tokens, commands};

const EDIT_TOOLS: &[&str] = &["Edit", "Write", "NotebookEdit"];

pub(super) struct Claude<'a> {
    run: &'a AgentRun,
    is_resumed: bool,
    /// Why the host has denied a call, by the call's id. The call's result follows.
    denials: HashMap<String, Value>,
    /// The kind of the last API error, such as `authentication_failed`.
    api_error: String,
    limit_resets_at: Option<Timestamp>,
    tokens: Tokens,
    cost: Usd,
    ending: Option<Ending>,
}

impl<'a> Claude<'a> {
    pub(super) fn new(run: &'a AgentRun) -> Self {
        Self {
            run,
            is_resumed: false,
            denials: HashMap::new(),
            api_error: String::new(),
            limit_resets_at: None,
            tokens: Tokens::default(),
            cost: Usd::ZERO,
            ending: None,
        }
    }

    fn permission_flags(&self) -> [String; 3] {
        let rule = |prefix: &str| format!("Bash({prefix} *)");
        let mut allowed: Vec<String> = commands::allowed(self.run).iter().map(|prefix| rule(prefix)).collect();
        allowed.extend(commands::allows_any(self.run).then(|| "Bash".to_owned()));
        allowed.extend(self.run.mcp_server.iter().map(|server| format!("mcp__{}", server.name)));
        // A denial beats whatever the user's or the project's settings allow.
        let mut denied = Vec::new();
        if !commands::may_push(self.run) {
            denied.push(rule(commands::GIT_PUSH));
        }
        if self.run.read_only {
            denied.extend(EDIT_TOOLS.iter().map(|tool| (*tool).to_owned()));
        }
        [
            format!("--permission-mode={}", if self.run.read_only { "dontAsk" } else { "acceptEdits" }),
            format!("--allowedTools={}", allowed.join(",")),
            format!("--disallowedTools={}", denied.join(",")),
        ]
    }

    fn read_system(&mut self, event: &Value, transcript: &mut Transcript<'_>) {
        match text(&event["subtype"]) {
            "init" => {
                // A background command that ends wakes the agent again, so an earlier result may not be the last.
                self.ending = None;
                transcript.started(text(&event["session_id"]), event["model"].as_str(), self.is_resumed);
                self.check_mcp_server(items(&event["mcp_servers"]), transcript);
            }
            "permission_denied" => drop(self.denials.insert(text(&event["tool_use_id"]).to_owned(), event.clone())),
            "api_retry" => {
                let attempt = count(&event["attempt"]);
                transcript.notice(format!("the API has failed ({}); retry {attempt}", text(&event["error"])));
            }
            _ => {}
        }
    }

    /// The host goes on in silence without a server that has failed.
    fn check_mcp_server(&self, listed: &[Value], transcript: &mut Transcript<'_>) {
        let Some(McpServer { name, .. }) = &self.run.mcp_server else { return };
        if !listed.iter().any(|server| server["name"] == **name && server["status"] != "failed") {
            transcript.notice(format!("the MCP server {name} has not started, so the agent lacks its tools"));
        }
    }

    fn read_answer(&mut self, event: &Value, transcript: &mut Transcript<'_>) {
        // An answer with `error` comes from the host and not the model. The result repeats its text.
        if let Some(error) = event["error"].as_str() {
            return error.clone_into(&mut self.api_error);
        }
        let is_subagent = event["parent_tool_use_id"].is_string();
        for block in items(&event["message"]["content"]) {
            match text(&block["type"]) {
                "text" if !is_subagent => transcript.said(text(&block["text"])),
                "tool_use" => {
                    transcript
                        .called(text(&block["id"]), ToolCall::with_arguments(text(&block["name"]), &block["input"]));
                }
                _ => {}
            }
        }
    }

    fn read_tool_results(&mut self, event: &Value, transcript: &mut Transcript<'_>) {
        for result in items(&event["message"]["content"]) {
            let id = text(&result["tool_use_id"]);
            let Some(call) = transcript.take_call(id) else { continue };
            let meta = items(&event["tool_result_meta"]).iter().find(|meta| meta["id"] == id).unwrap_or(&Value::Null);
            let denial = self.denials.remove(id);
            let words = text(&result["content"]);

            let decision = &meta["permission_decision"];
            if decision["decision"] == "reject" && decision["source"] == "hook" {
                let reason = words.strip_prefix(text(&meta["hook_framing"]["lead"])).unwrap_or(words);
                // After exit 2 the reason is `PreToolUse:Bash hook error: [the hook's command]: its stderr`.
                let after_command = reason.split_once(" hook error: [").and_then(|(_, rest)| rest.split_once("]: "));
                let after_command = after_command.map(|(_, stderr)| stderr);
                transcript.refused(call, Refusal::by_guard(after_command.unwrap_or(reason)));
            } else if denial.is_some() || decision["decision"] == "reject" || meta["call_ended"] == "target_unavailable"
            {
                let refusal = self.refusal(&call, &denial.unwrap_or_default(), words);
                transcript.refused(call, refusal);
            } else if result["is_error"] == true {
                let (exit_code, output) = failure_in(&result["content"]);
                transcript.failed(call, exit_code, output);
            } else {
                transcript.succeeded(&call);
            }
        }
    }

    fn refusal(&self, call: &ToolCall, denial: &Value, hosts_words: &str) -> Refusal {
        if call.is_edit() && self.run.read_only {
            return Refusal::read_only();
        }
        if denial["decision_reason_type"] == "workingDir" {
            let folder = Path::new(&call.input).parent().filter(|folder| folder.is_absolute() && !call.is_command());
            let folder = folder.map_or_else(|| "FOLDER".to_owned(), |folder| quote(&folder.to_string_lossy()));
            return Refusal::new("it is outside the agent's folder", Some(format!("-- --add-dir {folder}")));
        }
        if call.is_command() {
            return match commands::flags_to_allow(&call.input, self.run) {
                Some(flags) => Refusal::new("this command is not allowed", Some(flags)),
                None => Refusal::new(hosts_words, None),
            };
        }
        if call.is_edit() {
            return Refusal::new(hosts_words, None);
        }
        Refusal::new("this tool is not allowed", Some(format!("-- --allowedTools {}", quote(&call.tool))))
    }

    fn read_result(&mut self, result: &Value, transcript: &mut Transcript<'_>) {
        // Use this key, since the result's other totals include the earlier runs of a resumed session.
        for usage in result["model_usage_since_last_result"].as_object().into_iter().flat_map(|models| models.values())
        {
            let cached = count(&usage["cacheReadInputTokens"]);
            let uncached = count(&usage["inputTokens"]).saturating_add(count(&usage["cacheCreationInputTokens"]));
            let tokens =
                Tokens { input: uncached.saturating_add(cached), cached, output: count(&usage["outputTokens"]) };
            self.tokens = self.tokens.plus(tokens);
            self.cost = self.cost + Usd::deserialize(&usage["costUSD"]).unwrap_or_default();
        }
        // Without this key the cost is unknown, and must not be reported as zero.
        let is_cost_known = result["model_usage_since_last_result"].is_object() || result["total_cost_usd"] == 0;
        transcript.record_total_usage(self.tokens, is_cost_known.then_some(self.cost));
        self.ending = Some(self.ending_of(result));
    }

    /// Ignores `subtype`, since Claude Code sets it to `success` even after an API error.
    fn ending_of(&self, result: &Value) -> Ending {
        let errors: Vec<&str> = items(&result["errors"]).iter().map(text).collect();
        let words = if errors.is_empty() { text(&result["result"]).to_owned() } else { errors.join("; ") };
        let terminal_reason = result["terminal_reason"].as_str().unwrap_or("completed");
        if result["api_error"] == "usage_limit_reached" {
            Ending::UsageLimit(words, self.limit_resets_at)
        } else if result["is_error"] == true && self.api_error == "authentication_failed" {
            Ending::Failed(format!(
                "claude is not logged in; run `claude auth login`, or set ANTHROPIC_API_KEY ({words})"
            ))
        } else if matches!(result["api_error_status"].as_u64(), Some(400 | 413)) || terminal_reason == "prompt_too_long"
        {
            Ending::BadRequest(words)
        } else if result["is_error"] == true && !words.is_empty() {
            Ending::Failed(words)
        } else if result["is_error"] == true || terminal_reason != "completed" {
            Ending::Failed(format!("claude has stopped before the end ({terminal_reason})"))
        } else {
            Ending::Finished
        }
    }
}

impl Driver for Claude<'_> {
    fn npm_package(&self) -> &'static str {
        "@anthropic-ai/claude-code"
    }

    fn limits_cost(&self) -> bool {
        true
    }

    fn launch(&mut self, session: Option<&str>, hooks: Option<&Hooks>) -> Result<Launch, String> {
        self.is_resumed = session.is_some();
        let mut launch = Launch::default();
        launch.add(["-p", "--verbose", "--output-format=stream-json", "--input-format=stream-json"]);
        launch.add(self.permission_flags());
        launch.add(self.run.model.iter().map(|model| format!("--model={model}")));
        launch.add(self.run.max_cost.map(|limit| format!("--max-budget-usd={}", limit.dollars())));
        launch.add(self.run.images.iter().map(|folder| format!("--add-dir={}", folder.display())));
        launch.add(session.map(|id| format!("--resume={id}")));
        if let Some(hooks) = hooks {
            launch.add(["--settings".to_owned(), json!({ "hooks": hooks.events }).to_string()]);
        }
        if let Some(server) = &self.run.mcp_server {
            let mut settings = server.settings();
            // Otherwise the model is told only the tools' names, and has to search for each before it can use it.
            settings["alwaysLoad"] = true.into();
            launch.add([format!("--mcp-config={}", json!({ "mcpServers": { &server.name: settings } }))]);
        }
        launch.add(&self.run.flags);
        if !self.run.prompt.is_empty() {
            // `client_composed` keeps the host from running a `/command` in the prompt, or inlining a file
            // named by `@path`.
            let message = json!({ "role": "user", "content": self.run.prompt });
            launch.stdin = format!("{}\n", json!({ "type": "user", "message": message, "client_composed": true }));
        }
        Ok(launch)
    }

    fn read(&mut self, event: &Value, transcript: &mut Transcript<'_>) {
        match text(&event["type"]) {
            "system" => self.read_system(event, transcript),
            "assistant" => self.read_answer(event, transcript),
            "user" => self.read_tool_results(event, transcript),
            "result" => self.read_result(event, transcript),
            "rate_limit_event" if event["rate_limit_info"]["status"] == "rejected" => {
                let seconds = event["rate_limit_info"]["resetsAt"].as_i64();
                self.limit_resets_at = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
            }
            _ => {}
        }
    }

    /// Sends INT, after which Claude Code prints a result with the cost. After TERM it prints nothing.
    fn stop(&self, process: &Process) {
        process.interrupt();
    }

    fn ending(&self) -> Option<Ending> {
        self.ending.clone()
    }
}

/// A command's result begins with the line `Exit code 1`. An MCP server's is a list of blocks.
fn failure_in(content: &Value) -> (Option<i32>, &str) {
    let words = content.as_str().unwrap_or_else(|| text(&content[0]["text"]));
    let words = words.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
    let (first_line, rest) = words.split_once('\n').unwrap_or((words, ""));
    match first_line.strip_prefix("Exit code ").and_then(|code| code.parse().ok()) {
        Some(code) => (Some(code), rest),
        None => (None, words),
    }
}
