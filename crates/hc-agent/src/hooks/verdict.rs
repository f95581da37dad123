//! Combines the hooks' exit codes and output into one verdict.

use std::time::Duration;

use serde_json::Value;

use crate::hooks::handler::Action;
use crate::{Dialect, Event, Hook};

/// The events that no hook can block in Claude Code.
const UNBLOCKABLE_EVENTS: &[&str] =
    &["SessionStart", "SessionEnd", "Notification", "SubagentStart", "PostModelSwitch", "DirectoryAdded", "Interrupt"];

/// What an event's hooks have decided.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether the agent's action is refused. Blocking a stop makes the agent keep working.
    pub blocked: bool,
    /// Why the action is blocked or deferred, or why the user is to be asked.
    pub reason: Option<String>,
    /// What the agent should be told.
    pub feedback: Vec<String>,
    /// What the user should be told.
    pub warnings: Vec<String>,
    /// A hook's decision on a tool call that is not blocked.
    pub permission: Option<Permission>,
    /// The arguments that the tool should have instead.
    pub updated_input: Option<Value>,
    /// What the agent should get in place of the tool's output.
    pub updated_output: Option<Value>,
    /// Changes to Claude Code's permission rules, which go with an approval.
    pub updated_permissions: Vec<Value>,
    /// Whether a hook has asked that the agent end its work altogether.
    pub halts: bool,
    /// Each hook that ran, in the order written.
    pub results: Vec<HookResult>,
}

/// A decision other than blocking. If hooks disagree, the variant that is declared later wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Permission {
    /// The user need not be asked.
    Allow,
    /// The user must be asked.
    Ask,
    /// The agent must stop here, and the call is decided when its session is resumed.
    Defer,
}

/// The result of one hook. The first MiB of stdout and of stderr is kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HookResult {
    /// The hook's command, as written.
    pub command: String,
    /// `None` if the hook timed out or could not start.
    pub exit_code: Option<i32>,
    /// The hook's stdout.
    pub stdout: String,
    /// The hook's stderr, or why the hook could not start.
    pub stderr: String,
    /// Whether the hook was ended by its timeout.
    pub timed_out: bool,
    /// How long the hook took.
    pub duration: Duration,
    /// Whether the hook failed because its program or script is missing.
    pub(crate) is_missing: bool,
}

impl Permission {
    /// `allow`, `ask` or `defer`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Defer => "defer",
        }
    }
}

impl Verdict {
    /// The verdict when the guards could not be run: a tool call is blocked, and any other event gets a warning.
    pub fn unguarded(event: &Event, cause: impl std::fmt::Display) -> Self {
        let mut verdict = Self::default();
        verdict.block_if(event.is_tool_call(), cause.to_string());
        verdict
    }

    pub(crate) fn add(&mut self, result: HookResult, hook: &Hook, event: &Event, dialect: Dialect) {
        let can_block = dialect == Dialect::CodePuppy || !UNBLOCKABLE_EVENTS.contains(&event.name());
        let HookResult { command, stdout, stderr, .. } = &result;
        let stdout = stdout.trim();
        let stderr = stderr.trim();
        let words = [stderr, stdout].into_iter().find(|words| !words.is_empty()).map(str::to_owned);
        let failure_blocks = hook.fails_closed && can_block && !event.is_stop();
        match result.exit_code.filter(|_| !result.is_missing) {
            None if result.timed_out => {
                self.block_if(
                    dialect == Dialect::CodePuppy || failure_blocks,
                    format!("`{command}` timed out after {:?}", hook.timeout),
                );
            }
            None => self.block_if(event.is_tool_call() || failure_blocks, format!("`{command}` did not run: {stderr}")),
            Some(code) if code == dialect.blocking_code() => {
                self.block_if(
                    can_block,
                    words.unwrap_or_else(|| format!("`{command}` blocked this, and gave no reason")),
                );
            }
            Some(2) => self.feedback.extend(words),
            Some(0) if matches!(hook.action, Action::Print) => self.feedback.push(stdout.to_owned()),
            Some(0) => match hc_json::parse(stdout.as_bytes()) {
                Ok(output @ Value::Object(_)) => self.apply_json(&output, command, event, can_block),
                _ if stdout.starts_with('{') => {
                    self.block_if(failure_blocks, format!("`{command}` printed JSON that cannot be read"))
                }
                _ if ["SessionStart", "UserPromptSubmit"].contains(&event.name()) && !stdout.is_empty() => {
                    self.feedback.push(stdout.to_owned());
                }
                _ => {}
            },
            Some(code) => {
                let words = words.map(|words| format!(": {words}")).unwrap_or_default();
                let effect = if failure_blocks { "" } else { ", which does not block" };
                self.block_if(failure_blocks, format!("`{command}` exited with {code}{effect}{words}"));
            }
        }
        self.results.push(result);
    }

    /// Applies the JSON that a hook printed.
    fn apply_json(&mut self, output: &Value, command: &str, event: &Event, can_block: bool) {
        let text = |value: &Value| value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
        let specific = &output["hookSpecificOutput"];
        // A PermissionRequest has its answer one level down.
        let nested = &specific["decision"];

        let decisions = [&specific["permissionDecision"], &nested["behavior"], &output["decision"]];
        let says = |word: &str| decisions.iter().any(|decision| *decision == word);
        let reasons =
            [&specific["permissionDecisionReason"], &nested["message"], &output["reason"], &output["stopReason"]];
        let reason = reasons.into_iter().find_map(text).unwrap_or_else(|| format!("`{command}` gave no reason"));

        let halts = output["continue"] == false || (says("deny") && nested["interrupt"] == true);
        self.halts |= halts;
        if says("deny") || says("block") || halts {
            self.block_if(can_block, reason);
        } else if says("defer") {
            self.decide(Permission::Defer, Some(reason));
        } else if says("ask") {
            self.decide(Permission::Ask, Some(reason));
        } else if says("allow") || says("approve") {
            self.decide(Permission::Allow, None);
        }

        if let Some(input) =
            [&specific["updatedInput"], &nested["updatedInput"]].into_iter().find(|input| input.is_object())
        {
            self.updated_input = Some(input.clone());
        }
        let is_mcp_tool = event.text("tool_name").starts_with("mcp__");
        let for_mcp_tool = specific.get("updatedMCPToolOutput").filter(|_| is_mcp_tool);
        if let Some(replacement) = specific.get("updatedToolOutput").or(for_mcp_tool)
            && event.name() == "PostToolUse"
            && !replacement.is_null()
        {
            self.updated_output = Some(replacement.clone());
        }
        self.updated_permissions.extend(nested["updatedPermissions"].as_array().into_iter().flatten().cloned());
        self.feedback.extend(text(&specific["additionalContext"]));
        self.warnings.extend(text(&output["systemMessage"]));
    }

    /// Keeps the strictest of the hooks' decisions.
    fn decide(&mut self, permission: Permission, reason: Option<String>) {
        if !self.blocked && self.permission <= Some(permission) {
            self.permission = Some(permission);
            self.reason = reason;
        }
    }

    /// The reason, never blank: Codex ignores a refusal that has a blank reason.
    pub(crate) fn reason_or_default(&self) -> String {
        let reason = self.reason.as_deref().filter(|reason| !reason.trim().is_empty());
        reason.unwrap_or("a hook blocked this, and gave no reason").to_owned()
    }

    fn block_if(&mut self, blocks: bool, reason: String) {
        if !blocks {
            return self.warnings.push(reason);
        }
        let earlier = self.reason.take().filter(|_| self.blocked);
        self.reason = Some(earlier.into_iter().chain([reason]).collect::<Vec<_>>().join("\n"));
        self.blocked = true;
        self.permission = None;
    }

    /// Unblocks a stop, and turns the reason for the block into a warning.
    pub(crate) fn release(&mut self, because: &str) {
        self.blocked = false;
        self.warnings.extend(self.reason.take().map(|reason| format!("the agent may stop, {because}: {reason}")));
    }
}
