//! What an agent may do when it asks: first by the run's settings, and then by its guards.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::ToolKind;
use serde_json::{Value, json};

use super::Profile;
use super::call::Call;
use crate::run::transcript::Refusal;
use crate::run::{AgentRun, commands};
use crate::{Event, HookEngine, Verdict};

/// The events for which the protocol has a moment.
const BEFORE: &str = "PreToolUse";
const AFTER: &str = "PostToolUse";

pub(super) fn by_settings(call: &Call, run: &AgentRun) -> Result<(), Refusal> {
    let is_within = |folders: &[Option<&PathBuf>]| {
        let is_inside = |file: &PathBuf| folders.iter().flatten().any(|folder| file.starts_with(folder));
        let outside = Refusal::new("it is outside the agent's folder", None);
        if run.is_sandboxed || call.files(&run.folder).iter().all(is_inside) { Ok(()) } else { Err(outside) }
    };
    let is_hardcopys = run.mcp_server.as_ref().is_some_and(|server| server.full_name(&call.tool(run)).is_some());
    match call.kind {
        _ if commands::allows_any(run) || is_hardcopys => Ok(()),
        _ if call.is_edit() && run.read_only => Err(Refusal::read_only()),
        _ if call.is_edit() && !run.is_sandboxed && call.files(&run.folder).is_empty() => {
            Err(Refusal::new("the agent does not say which file that is", None))
        }
        _ if call.is_edit() => is_within(&[Some(&run.folder)]),
        ToolKind::Read | ToolKind::Search => is_within(&[Some(&run.folder), run.images.as_ref()]),
        ToolKind::Think => Ok(()),
        ToolKind::Execute => match call.command().unwrap_or_default() {
            script if script.is_empty() => Err(Refusal::new("the agent does not say which command that is", None)),
            script if commands::is_allowed(&script, run) => Ok(()),
            script => Err(Refusal::new("this command is not allowed", commands::flags_to_allow(&script, run))),
        },
        _ => Err(Refusal::new("this tool is not allowed", None)),
    }
}

/// Says why the agent would not put each call before these guards, if it would not.
pub(in crate::run) fn check_guards(engine: &HookEngine, profile: &Profile, run: &AgentRun) -> Result<(), String> {
    let name = profile.name;
    let Some(asking) = &profile.asking else {
        return Err("the protocol does not make an agent ask before it acts, so guards might never be called".into());
    };
    if let Some(flag) = run.flags.iter().find(|flag| asking.defeating_flags.iter().any(|it| flag.starts_with(it))) {
        return Err(format!("with {flag}, {name} would not ask, and so would not call the guards"));
    }
    if let Some(hook) = engine.hooks().iter().find(|hook| ![BEFORE, AFTER].contains(&hook.event.as_str())) {
        return Err(format!("{name} would never call the guards for {}", hook.event));
    }
    let guards_of = |tool: &str| engine.hooks_for(&Event::new(BEFORE).tool(tool, json!({ "file_path": ".env" }))).len();
    if !asking.includes_reading && ["Read", "Grep", "Glob"].iter().any(|tool| guards_of(tool) > guards_of("Other")) {
        return Err(format!("{name} does not ask before it reads, and so would not call the guards for that"));
    }
    Ok(())
}

/// The guards of one session.
pub(super) struct Guarding<'a> {
    pub(super) engine: &'a HookEngine,
    pub(super) run: &'a AgentRun,
    pub(super) session: &'a str,
}

/// What the guards make of a call.
#[derive(Default)]
pub(super) struct Judgement {
    pub(super) objection: Option<String>,
    /// For the agent.
    pub(super) feedback: Vec<String>,
    /// For the user.
    pub(super) warnings: Vec<String>,
    pub(super) halts: bool,
}

impl Guarding<'_> {
    pub(super) async fn before(&self, call: &Call) -> Judgement {
        self.judge(BEFORE, call, Value::Null).await
    }

    pub(super) async fn after(&self, call: &Call) -> Judgement {
        self.judge(AFTER, call, call.output().into()).await
    }

    async fn judge(&self, moment: &str, call: &Call, output: Value) -> Judgement {
        let mut judgement = Judgement::default();
        for input in call.inputs_for_guards(&self.run.folder) {
            let mut event = Event::new(moment)
                .tool(&call.tool(self.run), input)
                .with("session_id", self.session)
                .with("cwd", self.run.folder.to_string_lossy());
            if !output.is_null() {
                event = event.with("tool_response", output.clone());
            }
            judgement.add(self.engine.process_event(&event).await);
        }
        judgement
    }
}

impl Judgement {
    fn add(&mut self, verdict: Verdict) {
        let replaces_input = verdict.updated_input.as_ref().map(|input| format!("use these arguments: {input}"));
        self.objection = self.objection.take().or(crate::host::refusal(&verdict)).or(replaces_input);
        if verdict.updated_output.is_some() {
            self.warnings.push("a guard would replace a call's output, which this agent has read already".to_owned());
        }
        self.halts |= verdict.halts;
        self.feedback.extend(verdict.feedback);
        self.warnings.extend(verdict.warnings);
    }
}
