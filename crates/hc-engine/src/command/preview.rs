use hc_sync::Cause;
use serde::Serialize;

use super::Invocation;
use crate::config::Hook;

/// A run as it would be started.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// The name of its hook.
    pub hook: String,
    /// The id of its node.
    pub node: Option<String>,
    /// Its command with the values filled in, unless it would not start.
    pub command: Option<String>,
    /// What that would read.
    pub stdin: Option<String>,
    /// Why it would not start.
    pub reason: Option<String>,
    /// The variables of `env` that would hold something of the node, as `NAME=value`.
    #[serde(skip)]
    pub variables: Vec<String>,
    /// Its `on_success` and `on_failure`, each with that key.
    #[serde(skip)]
    pub follow_ups: Vec<(String, String)>,
    /// For a rerun, the attrs that have been edited since. The run would get their text of that time.
    #[serde(skip)]
    pub edited: Vec<String>,
}

impl Preview {
    pub(crate) fn new(hook: &Hook, cause: &Cause, source: Option<&str>, skip: Option<String>) -> Self {
        let node = cause.node().map(|node| node.id.clone());
        let mut preview = Self { hook: hook.name.clone(), node, reason: skip, ..Self::default() };
        if preview.reason.is_some() {
            return preview;
        }
        let invocation = Invocation::new(hook, cause, source);
        match invocation.preview() {
            Ok(command) => {
                preview.command = Some(command);
                preview.stdin = invocation.stdin().ok().flatten();
                preview.follow_ups = invocation.preview_follow_ups().unwrap_or_default();
                preview.variables = invocation.filled_variables().unwrap_or_default();
            }
            Err(error) => preview.reason = Some(error.to_string()),
        }
        preview
    }
}
