//! Each agent host's protocol. A new host is one module, and one arm in `Host::protocol`.

mod claude;
mod codex;
mod cursor;
mod gemini;
mod terminal;

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};

use crate::{Aliases, Event, Permission, Scratch, Verdict};

/// A program that runs an agent and calls its hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Host {
    /// Claude Code.
    Claude,
    /// Cursor.
    Cursor,
    /// Gemini CLI.
    Gemini,
    /// Codex.
    Codex,
}

/// What a hook's process should print, and how it should exit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Answer {
    /// A JSON object, or `None` if the exit code and stderr are the whole answer.
    pub stdout: Option<Value>,
    /// The reason that goes with an exit code other than 0.
    pub stderr: Option<String>,
    /// Its exit code.
    pub exit_code: u8,
}

pub(crate) struct Protocol {
    name: &'static str,
    /// The settings file, relative to a project or the home folder.
    file: &'static str,
    /// The file for hooks that hold this machine's paths, relative to a project.
    private_file: &'static str,
    /// A variable that names another folder for the user's file, and that file's path below the folder.
    moved_file: Option<(&'static str, &'static str)>,
    /// The host's usual events, each as Claude Code's name and the host's own name.
    pub(crate) events: &'static [(&'static str, &'static str)],
    /// Whether the host also has this event, under Claude Code's name. Such an event is bridged only if a hook uses it.
    is_rare_event: fn(&str) -> bool,
    /// Whether its file lists hooks directly under an event, with no group around them.
    pub(crate) is_flat: bool,
    /// Converts a timeout in seconds to the value for the host's file. The first argument is Claude Code's event name.
    pub(crate) timeout: fn(&str, u64) -> u64,
    trust_advice: Option<&'static str>,
    /// Converts a payload to Claude Code's form. May return Claude Code's name for the event.
    read: fn(&str, &mut Map<String, Value>) -> Option<&'static str>,
    answer: fn(&Event, &Verdict) -> Answer,
}

impl Host {
    /// Every host.
    pub const ALL: &[Self] = &[Self::Claude, Self::Cursor, Self::Gemini, Self::Codex];

    pub(crate) fn protocol(self) -> &'static Protocol {
        match self {
            Self::Claude => &claude::CLAUDE,
            Self::Cursor => &cursor::CURSOR,
            Self::Gemini => &gemini::GEMINI,
            Self::Codex => &codex::CODEX,
        }
    }

    /// The host's name, such as `claude`.
    pub fn name(self) -> &'static str {
        self.protocol().name
    }

    /// The host's file of hooks, below a project's folder or the home folder.
    pub fn settings_file(self, folder: &Path) -> PathBuf {
        folder.join(self.protocol().file)
    }

    /// The file below a project's folder for hooks that hold this machine's paths.
    pub fn private_settings_file(self, project: &Path) -> PathBuf {
        project.join(self.protocol().private_file)
    }

    /// The user's own file of hooks: below `home`, unless the host's variable, such as `CODEX_HOME`, moves it.
    pub fn user_settings_file(self, home: &Path) -> PathBuf {
        let moved = self.protocol().moved_file.and_then(|(variable, file)| {
            let folder = std::env::var_os(variable).filter(|folder| !folder.is_empty())?;
            Some(Path::new(&folder).join(file))
        });
        moved.unwrap_or_else(|| self.settings_file(home))
    }

    /// What the user must do before the host runs the hooks in its files, if anything.
    pub fn trust_advice(self) -> Option<&'static str> {
        self.protocol().trust_advice
    }

    /// The host that really sent a payload to this host's hooks. Cursor calls Claude Code's hooks too.
    pub fn sender(self, payload: &Map<String, Value>) -> Self {
        if self == Self::Claude && cursor::has_sent(payload) { Self::Cursor } else { self }
    }

    /// This host's name for Claude Code's `event`, or `None` if the host has no such event that can be bridged.
    pub fn event_name(self, event: &str) -> Option<&str> {
        let known = self.protocol().events.iter().find(|(common, _)| *common == event);
        known.map(|(_, own)| *own).or((self.protocol().is_rare_event)(event).then_some(event))
    }

    /// The usual tool names, and what is particular to this host.
    pub fn aliases(self) -> Aliases {
        // Cursor reports every change to a file as a `Write`.
        if self == Self::Cursor { Aliases::default().with("Write", "Edit") } else { Aliases::default() }
    }

    /// Converts the host's event `name` to Claude Code's form. If the conversion renames the tool, the host's
    /// own name for the tool is kept in `host_tool_name`.
    pub fn read(self, name: &str, mut payload: Map<String, Value>) -> Event {
        let sender = self.sender(&payload);
        let protocol = sender.protocol();
        let listed = protocol.events.iter().find(|(_, own)| own.eq_ignore_ascii_case(name)).map(|(common, _)| *common);
        let common = (protocol.read)(name, &mut payload).or(listed).unwrap_or(name);
        let mut event = Event { native_name: name.to_owned(), ..Event::from_payload(common, payload) };

        let aliases = Aliases::default();
        let tool = event.text("tool_name").to_owned();
        if sender != Self::Claude && aliases.in_claude_code(&tool) != tool {
            event = event.with("tool_name", aliases.in_claude_code(&tool)).with("host_tool_name", tool);
        }
        // Hooks that were written for Claude Code expect an absolute path, under the key that Claude Code uses.
        let path_key = match event.text("tool_name") {
            "Edit" | "Write" | "Read" => "file_path",
            "Glob" | "Grep" if sender != Self::Claude => "path",
            _ => return event,
        };
        let path = event.files().first().map(|file| without_dots(&event.cwd().join(file)));
        if let (Some(path), Some(Value::Object(input))) = (path, event.fields.get_mut("tool_input")) {
            input.insert(path_key.to_owned(), path.to_string_lossy().into());
        }
        event
    }

    /// Gemini CLI never shows the agent feedback before a tool call, so this delays the feedback until after
    /// the call. For other hosts it does nothing. Call it for each event, before [`answer`](Self::answer).
    pub fn carry_feedback(self, event: &Event, verdict: &mut Verdict, scratch: &Scratch) {
        if self == Self::Gemini
            && let Err(cause) = gemini::carry_feedback(event, verdict, scratch)
        {
            verdict.warnings.push(format!("cannot keep feedback until the tool has run: {cause}"));
        }
    }

    /// The verdict, as this host expects it.
    pub fn answer(self, event: &Event, verdict: &Verdict) -> Answer {
        (self.protocol().answer)(event, verdict)
    }
}

impl Answer {
    /// Leaves out each key that is null, and each object that is then empty.
    fn json(mut object: Value) -> Self {
        fn is_empty(value: &Value) -> bool {
            value.as_object().map_or(value.is_null(), |object| object.keys().all(|key| key == "hookEventName"))
        }
        if let Some(specific) = object.get_mut("hookSpecificOutput").and_then(Value::as_object_mut) {
            specific.retain(|_, value| !value.is_null());
        }
        if let Some(object) = object.as_object_mut() {
            object.retain(|_, value| !is_empty(value));
        }
        Self { stdout: Some(object), ..Self::default() }
    }
}

/// The reason to refuse a call, on a host that cannot ask or defer. A call that needs approval is refused there.
pub(crate) fn refusal(verdict: &Verdict) -> Option<String> {
    let reason = verdict.reason_or_default();
    match verdict.permission {
        Some(Permission::Ask) => {
            Some(format!("a hook wants the user's approval, which this host cannot ask for: {reason}"))
        }
        Some(Permission::Defer) => {
            Some(format!("a hook wants to defer this call, which this host cannot do: {reason}"))
        }
        _ => verdict.blocked.then_some(reason),
    }
}

/// A tool's output for a host that takes only text. The text is never blank, since a host ignores a blank answer.
fn as_text(output: &Value) -> String {
    match output {
        Value::String(text) if !text.trim().is_empty() => text.clone(),
        other => other.to_string(),
    }
}

/// Resolves `..`, so that `src/../.env` matches a hook for `.env`, and does not match a hook for `src`.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

fn joined(lines: &[String]) -> Option<String> {
    (!lines.is_empty()).then(|| lines.join("\n"))
}
