use hc_provider::{Write, Writer};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Checkout, Invocation, Subject};
use crate::config::{Action, Config, Hook, Step, Steps};
use crate::error::Result;

/// A run as it would be started.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// The name of its hook.
    pub hook: String,
    /// The id of its node.
    pub node: Option<String>,
    /// Its command or its steps with the values filled in, unless it would not start.
    pub command: Option<String>,
    /// What its commands would read.
    pub stdin: Option<String>,
    /// What its steps would write. A value that is known only later stands as `<run.summary>`.
    pub writes: Vec<Write>,
    /// Whether it would keep a status comment.
    pub status_comment: bool,
    /// Why it would not start.
    pub reason: Option<String>,
    /// What would be left out of the tracker's text, since its page hides it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The variables of `env` that would hold something of the node, as `NAME=value`.
    #[serde(skip)]
    pub variables: Vec<String>,
    /// Its `on_success`, `on_failure` and `on_cancel`, each with that key.
    #[serde(skip)]
    pub follow_ups: Vec<(String, String)>,
    /// For a rerun, what has become of its node and its ticket since. The run would get their text of that time.
    #[serde(skip)]
    pub outdated: Vec<Outdated>,
}

/// A node that is no longer as a run has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outdated {
    /// Its id.
    pub node: String,
    /// Whether it is the ticket of the run's node.
    pub is_ticket: bool,
    /// The attrs that have been edited.
    pub edited: Vec<String>,
    /// Whether it has been deleted.
    pub is_deleted: bool,
}

impl Preview {
    pub(crate) fn new(config: &Config, hook: &Hook, subject: &Subject, skip: Option<String>) -> Self {
        let node = subject.cause.node().map(|node| node.id.clone());
        let mut preview = Self { hook: hook.name.clone(), node, reason: skip, ..Self::default() };
        if preview.reason.is_some() {
            return preview;
        }
        let checkout = hook.steps.workspace.as_ref().map(|_| Checkout {
            path: "<workspace.path>".into(),
            branch: "<workspace.branch>".to_owned(),
            base: "<workspace.base>".to_owned(),
            ..Checkout::default()
        });
        let invocation = Invocation::new(config, hook, subject, unknown_run(hook), checkout);
        match describe(&hook.steps, &invocation) {
            Ok(command) => {
                preview.command = Some(command);
                preview.stdin = invocation.stdin(None).ok().flatten();
                let write = |step| invocation.write(step, writer_of(config, subject)).ok().flatten();
                preview.writes = hook.steps.list.iter().filter_map(write).collect();
                preview.status_comment = hook.has_status_comment;
                let follow_up = |(key, steps): (&str, &_)| Some((key.to_owned(), describe(steps, &invocation).ok()?));
                preview.follow_ups = hook.follow_ups().filter_map(|(key, steps)| follow_up((key, steps))).collect();
                preview.left_out = invocation.left_out();
                preview.variables = invocation.filled_variables().unwrap_or_default();
            }
            Err(error) => preview.reason = Some(error.to_string()),
        }
        preview
    }
}

fn unknown_run(hook: &Hook) -> Value {
    let mut run = json!({ "hook": hook.name });
    for field in ["id", "state", "reason", "error", "progress", "summary", "session", "pull_request"] {
        run[field] = format!("<run.{field}>").into();
    }
    // These may be used in arithmetic.
    for field in ["attempt", "cost_usd", "tokens"] {
        run[field] = 0.into();
    }
    run
}

fn writer_of<'a>(config: &'a Config, subject: &Subject) -> Option<&'a dyn Writer> {
    Some(config.source(subject.source.as_deref()?)?.feed.provider.tracker()?)
}

/// A lone command as it is, and anything else as a config would have it.
fn describe(steps: &Steps, invocation: &Invocation<'_>) -> Result<String> {
    let mut entries = Vec::new();
    if let Some(setup) = steps.workspace.as_ref().and_then(|workspace| workspace.setup.as_ref()) {
        entries.extend(std::ptr::eq(steps, &*invocation.hook.steps).then_some(("setup", invocation.preview(setup)?)));
    }
    for step in &steps.list {
        entries.extend(describe_step(step, invocation)?);
    }
    if let [("run", command)] = entries.as_slice() {
        return Ok(command.clone());
    }
    let entries = entries.iter().map(|(key, text)| format!("{key}: {}", text.trim_end().replace('\n', "\n  ")));
    Ok(entries.collect::<Vec<_>>().join("\n"))
}

fn describe_step(step: &Step, invocation: &Invocation<'_>) -> Result<Vec<(&'static str, String)>> {
    if let Action::Run { script, stdin } = &step.action {
        let stdin = if stdin.is_some() { invocation.stdin(stdin.as_ref())? } else { None };
        return Ok([("run", invocation.preview(script)?)].into_iter().chain(stdin.map(|it| ("  stdin", it))).collect());
    }
    if let Action::Verify(verify) = &step.action {
        return Ok(vec![("verify", invocation.preview(&verify.script)?)]);
    }
    let text = match invocation.write(step, writer_of(invocation.config, invocation.subject)) {
        Ok(Some(Write::Comment(text))) => text,
        Ok(Some(Write::Labels { add, remove })) => json!({ "add": add, "remove": remove }).to_string(),
        Ok(Some(Write::Set(attrs))) => Value::from(attrs).to_string(),
        Ok(Some(Write::PullRequest { title, body, draft, .. })) => {
            format!("{title}{}\n{body}", if draft { " (a draft)" } else { "" })
        }
        Ok(Some(Write::Merge { commit, method, .. })) => format!("{method}, at {commit}"),
        Ok(_) => "(nothing, as far as is known now)".to_owned(),
        // It may need what an earlier step has yet to report.
        Err(error) => format!("({error})"),
    };
    Ok(vec![(step.name(), text)])
}
