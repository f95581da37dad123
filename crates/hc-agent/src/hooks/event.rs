//! What an agent is about to do or has done, in the form that Claude Code gives its hooks.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

/// The events of both dialects, each with the field that its matchers are tried on.
const COMMON: &[(&str, &str)] = &[
    ("PreToolUse", "tool_name"),
    ("PostToolUse", "tool_name"),
    ("UserPromptSubmit", ""),
    ("SessionStart", "source"),
    ("SessionEnd", "reason"),
    ("Stop", ""),
    ("SubagentStop", "agent_type"),
    ("PreCompact", "trigger"),
    ("Notification", "notification_type"),
];
const CLAUDE_ONLY: &[(&str, &str)] = &[
    ("PermissionRequest", "tool_name"),
    ("PermissionDenied", "tool_name"),
    ("PostToolUseFailure", "tool_name"),
    ("PreSkillShellCommand", "tool_name"),
    ("PostToolBatch", ""),
    ("PreModelSwitch", "to_model"),
    ("PostModelSwitch", "to_model"),
    ("DirectoryAdded", "source"),
    ("MessageDisplay", ""),
    ("Interrupt", ""),
    ("SubagentStart", "agent_type"),
    ("PostCompact", "trigger"),
    ("Setup", "trigger"),
    ("StopFailure", "error"),
    ("ConfigChange", "source"),
    ("InstructionsLoaded", "load_reason"),
    ("UserPromptExpansion", "command_name"),
    ("Elicitation", "mcp_server_name"),
    ("ElicitationResult", "mcp_server_name"),
    ("CwdChanged", ""),
    ("FileChanged", ""),
    ("TaskCreated", ""),
    ("TaskCompleted", ""),
    ("TeammateIdle", ""),
    ("WorktreeCreate", ""),
    ("WorktreeRemove", ""),
];
const PATH_KEYS: &[&str] =
    &["file_path", "notebook_path", "absolute_path", "path", "dir_path", "file", "filename", "target_file"];
const PATCH_HEADERS: &[&str] = &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// One event, with all that its hooks are given on stdin.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) fields: Map<String, Value>,
    /// The host's own name for the event.
    pub(crate) native_name: String,
}

/// What is known of an event by its name.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    /// The field that matchers are tried on. Empty if the event takes no matcher.
    pub(crate) matched_field: &'static str,
    pub(crate) is_common: bool,
}

impl Kind {
    pub(crate) fn of(name: &str) -> Option<Self> {
        let (index, (name, matched_field)) =
            COMMON.iter().chain(CLAUDE_ONLY).enumerate().find(|(_, (known, _))| known.eq_ignore_ascii_case(name))?;
        Some(Self { name, matched_field, is_common: index < COMMON.len() })
    }

    pub(crate) fn has_tool(self) -> bool {
        self.matched_field == "tool_name"
    }
}

impl Event {
    /// An event such as `PreToolUse`, with no details yet.
    pub fn new(name: &str) -> Self {
        Self::from_payload(name, Map::new())
    }

    /// An event with these fields, all of which reach its hooks. Missing standard fields, such as `cwd`, get defaults.
    pub fn from_payload(name: &str, mut fields: Map<String, Value>) -> Self {
        fields.insert("hook_event_name".to_owned(), Kind::of(name).map_or(name, |kind| kind.name).into());
        let here = std::env::current_dir().unwrap_or_default();
        for (key, default) in
            [("session_id", "codepuppy-session"), ("cwd", &here.to_string_lossy()), ("permission_mode", "default")]
        {
            if !fields.get(key).is_some_and(Value::is_string) {
                fields.insert(key.to_owned(), default.into());
            }
        }
        Self { fields, native_name: name.to_owned() }
    }

    /// Sets the event's tool and the tool's arguments.
    #[must_use]
    pub fn tool(self, name: &str, input: Value) -> Self {
        self.with("tool_name", name).with("tool_input", input)
    }

    /// Sets any field, such as `session_id`, `cwd` or `tool_response`.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(key.to_owned(), value.into());
        self
    }

    /// The event's name, such as `PreToolUse`.
    pub fn name(&self) -> &str {
        self.text("hook_event_name")
    }

    /// A field, or `null`.
    pub fn field(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    /// The id of the session or conversation.
    pub fn session(&self) -> &str {
        self.text("session_id")
    }

    /// The folder that the agent works in.
    pub fn cwd(&self) -> &Path {
        Path::new(self.text("cwd"))
    }

    /// The files that the event's tool acts on: usually one, but a patch may name several.
    pub fn files(&self) -> Vec<&str> {
        let input = self.field("tool_input");
        let patch = input["command"].as_str().or(input.as_str()).filter(|_| self.subject() == Some("apply_patch"));
        match patch {
            Some(patch) => {
                let named = |line| PATCH_HEADERS.iter().find_map(|header| str::strip_prefix(line, header));
                patch.lines().map(str::trim).filter_map(named).collect()
            }
            None if self.subject() == Some("read_many_files") => {
                input["include"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
            }
            // Code Puppy's `edit_file` has its arguments one level down.
            None => [input, &input["payload"]]
                .iter()
                .find_map(|input| PATH_KEYS.iter().find_map(|key| input[key].as_str()))
                .into_iter()
                .collect(),
        }
    }

    /// Whether the agent is about to use a tool, which is what a guard is for.
    pub fn is_tool_call(&self) -> bool {
        matches!(self.name(), "PreToolUse" | "PermissionRequest" | "PreSkillShellCommand")
    }

    /// Whether an agent is about to end its turn. Blocking such an event makes the agent keep working.
    pub fn is_stop(&self) -> bool {
        matches!(self.name(), "Stop" | "SubagentStop")
    }

    /// Whether the host says that this stop follows an earlier stop that was blocked.
    pub fn is_continuation(&self) -> bool {
        self.field("stop_hook_active") == true || self.field("loop_count").as_u64() > Some(0)
    }

    pub(crate) fn text(&self, key: &str) -> &str {
        self.field(key).as_str().unwrap_or_default()
    }

    /// What matchers are tried on: the host's own name for the tool, or else a field such as `source` or `trigger`.
    pub(crate) fn subject(&self) -> Option<&str> {
        let occasion = Kind::of(self.name()).map_or("", |kind| kind.matched_field);
        ["host_tool_name", "tool_name", occasion].iter().find_map(|key| self.field(key).as_str())
    }

    /// The project's folder: `CLAUDE_PROJECT_DIR` if the host has set it, since the agent may have changed
    /// folder. Otherwise [`cwd`](Self::cwd).
    pub fn project(&self) -> PathBuf {
        std::env::var_os("CLAUDE_PROJECT_DIR")
            .filter(|dir| !dir.is_empty())
            .map_or_else(|| self.cwd().to_owned(), PathBuf::from)
    }

    /// The JSON that a hook reads. A tool's result is copied to `result_key`, whatever key the host used.
    pub(crate) fn stdin(&self, result_key: &str) -> String {
        let mut fields = self.fields.clone();
        if let Some(result) =
            ["tool_response", "tool_result", "tool_output"].iter().find_map(|key| self.fields.get(*key))
        {
            fields.entry(result_key).or_insert_with(|| result.clone());
        }
        if Kind::of(self.name()).is_some_and(Kind::has_tool) {
            fields.entry("tool_input").or_insert_with(|| json!({}));
        }
        format!("{}\n", Value::Object(fields))
    }
}
