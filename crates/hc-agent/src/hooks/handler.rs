//! Runs one hook's process: builds its command and environment, and captures its output.

use std::io::Write;
use std::time::Instant;

use hc_exec::{Command, Exit};
use hc_template::{Context, ShellTemplate, quote};
use serde_json::json;

use crate::hooks::scratch::digest;
use crate::hooks::scripts::Location;
use crate::{Dialect, Event, Hook, HookResult};

const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Linux refuses a single variable of 128 KiB, and macOS limits the size of the whole environment.
const MAX_VARIABLE_BYTES: usize = 100 << 10;
/// Names the digests of the hooks that started this process, so that a hook that calls the engine cannot recurse.
const ANCESTORS: &str = "HC_AGENT_HOOKS";
/// What Code Puppy fills in, as `${file}` or `$file`.
const VARIABLES: [&str; 3] = ["file", "tool_name", "event_type"];
const ROOT: &str = "_hook";
/// The shell's exit codes for a program that it cannot start.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Script,
    Template(Box<ShellTemplate>),
    /// A program and its arguments, which no shell reads.
    Program(Vec<String>),
    Print,
}

impl Action {
    pub(crate) fn new(command: &str, arguments: Option<Vec<String>>, dialect: Dialect) -> Result<Self, String> {
        if let Some(arguments) = arguments {
            return Ok(Self::Program([command.to_owned()].into_iter().chain(arguments).collect()));
        }
        let template = with_placeholders(command);
        if dialect == Dialect::Claude || template == command {
            return Ok(Self::Script);
        }
        let parsed = ShellTemplate::parse(&template, &[ROOT]).map_err(|error| {
            let message = error.message.replace(&format!("{{{{{ROOT}."), "${").replace("}}", "}");
            format!("{message}; read it from stdin or from a CLAUDE_ variable instead")
        })?;
        Ok(Self::Template(Box::new(parsed)))
    }
}

fn with_placeholders(command: &str) -> String {
    let mut pieces = command.split('$');
    let mut template = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let variable = VARIABLES.iter().filter(|_| !template.ends_with('\\')).find_map(|name| {
            let braced = piece.strip_prefix('{').and_then(|rest| rest.strip_prefix(name)?.strip_prefix('}'));
            let bare =
                piece.strip_prefix(name).filter(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'));
            Some(format!("{{{{{ROOT}.{name}}}}}{}", braced.or(bare)?))
        });
        template += &variable.unwrap_or_else(|| format!("${piece}"));
    }
    template
}

/// A hook that an event calls for.
pub(crate) struct Call<'a> {
    pub(crate) hook: &'a Hook,
    pub(crate) event: &'a Event,
    /// The file that the hook's matcher matched.
    pub(crate) file: Option<&'a str>,
    /// Whether scripts beside the hook's settings file come before any in the agent's folder.
    pub(crate) prefers_own_scripts: bool,
}

impl Call<'_> {
    pub(crate) fn is_recursive(&self) -> bool {
        std::env::var(ANCESTORS).is_ok_and(|ancestors| ancestors.contains(&digest(&self.hook.command)))
    }

    pub(crate) async fn run(&self, stdin: &str) -> HookResult {
        let began = Instant::now();
        let mut stdout = TruncatingWriter::default();
        let mut stderr = TruncatingWriter::default();
        let given = Location { cwd: self.event.cwd().to_owned(), project: self.event.project() };
        let location = self.hook.locate(given, self.prefers_own_scripts);
        let exit = match self.command(stdin, &location) {
            Ok(None) => {
                stdout.write(self.hook.command.as_bytes()).map(|_| Exit::Code(0)).map_err(|error| error.to_string())
            }
            Ok(Some(command)) if self.hook.is_async => {
                command.start_unwatched().map(|()| Exit::Code(0)).map_err(|error| error.to_string())
            }
            Ok(Some(command)) => {
                command.run(self.hook.timeout, &mut stdout, &mut stderr).await.map_err(|error| error.to_string())
            }
            Err(cause) => Err(cause),
        };
        let is_missing = match exit {
            Ok(Exit::Code(0)) => false,
            Ok(Exit::Code(NOT_EXECUTABLE | NOT_FOUND)) => true,
            // An interpreter that cannot open its script exits 1 or 2, just like a hook that blocks. So look
            // for a missing script that stderr names.
            Ok(Exit::Code(_)) => self.hook.scripts().iter().any(|script| {
                let path = script.path(&location);
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                !path.exists() && String::from_utf8_lossy(&stderr.0).contains(&*name)
            }),
            _ => false,
        };
        HookResult {
            is_missing,
            command: self.hook.command.clone(),
            exit_code: if let Ok(Exit::Code(code)) = exit { Some(code) } else { None },
            timed_out: exit == Ok(Exit::TimedOut),
            stdout: String::from_utf8_lossy(&stdout.0).into_owned(),
            stderr: exit.err().unwrap_or_else(|| String::from_utf8_lossy(&stderr.0).into_owned()),
            duration: began.elapsed(),
        }
    }

    fn command(&self, stdin: &str, location: &Location) -> Result<Option<Command>, String> {
        let Self { hook, event, .. } = self;
        let tool = event.text("tool_name");
        let input = event.field("tool_input");
        let project = location.project.to_string_lossy();
        // If the hook runs outside the agent's folder, make the path absolute, so that it still names the same file.
        let absolute = self.file.filter(|_| location.cwd != event.cwd()).map(|file| event.cwd().join(file));
        let file = absolute.as_deref().and_then(std::path::Path::to_str).or(self.file);
        let script = match &hook.action {
            Action::Print => return Ok(None),
            Action::Script => hook.command.clone(),
            Action::Program(words) => words
                .iter()
                .map(|word| quote(&word.replace("${CLAUDE_PROJECT_DIR}", &project)))
                .collect::<Vec<_>>()
                .join(" "),
            Action::Template(template) => {
                let values = json!({ ROOT: { "file": file, "tool_name": tool, "event_type": event.name() } });
                template
                    .render(&Context::new(&values))
                    .map_err(|_| "a value holds a NUL byte, which no command can take")?
            }
        };
        let ancestors = format!("{} {}", std::env::var(ANCESTORS).unwrap_or_default(), digest(&hook.command));
        let mut command = Command::new(script).shell(hook.shell).stdin(stdin).env(ANCESTORS, ancestors);
        if location.cwd.is_dir() {
            command = command.cwd(&location.cwd);
        }
        let input = if input.is_null() { "{}".to_owned() } else { input.to_string() };
        let variables = [
            ("CLAUDE_PROJECT_DIR", Some(&*project)),
            ("CLAUDE_HOOK_EVENT", Some(event.name())),
            ("CLAUDE_TOOL_NAME", Some(tool)),
            ("CLAUDE_TOOL_INPUT", Some(&input)),
            ("CLAUDE_FILE_PATH", file),
        ];
        Ok(Some(variables.into_iter().fold(command, |command, (name, value)| {
            match value.filter(|value| value.len() <= MAX_VARIABLE_BYTES && !value.contains('\0')) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            }
        })))
    }
}

/// Keeps the beginning of a stream, and discards the rest so that the hook never blocks on a full pipe.
#[derive(Default)]
struct TruncatingWriter(Vec<u8>);

impl Write for TruncatingWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.extend_from_slice(&bytes[..bytes.len().min(MAX_OUTPUT_BYTES - self.0.len())]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
