use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use futures_util::future::join_all;
use serde_json::Value;

use super::lint;
use crate::files::{parse_object, read_text};
use crate::hooks::config::Config;
use crate::hooks::handler::Call;
use crate::hooks::matcher::Subject;
use crate::hooks::sessions::Sessions;
use crate::{Aliases, Dialect, Error, Event, Hook, HookResult, Scratch, Verdict};

/// How many stops in a row hooks may block. This ends the loop on a host that does not set `stop_hook_active`.
const MAX_BLOCKED_STOPS: u32 = 8;

/// Runs the hooks that an event calls for.
#[derive(Debug)]
pub struct HookEngine {
    config: Config,
    aliases: Aliases,
    sessions: Sessions,
    prefers_own_scripts: bool,
}

impl HookEngine {
    /// An engine for a bare map of events, or for a whole settings file with `hooks`.
    pub fn new(dialect: Dialect, config: &Value) -> Result<Self, Error> {
        let mut engine = Self::from_files(dialect, None::<&Path>)?;
        engine
            .config
            .add(config.as_object().ok_or_else(|| Error::new("the config", "it is not a JSON object"))?, "")?;
        Ok(engine)
    }

    /// An engine for the hooks of all these files together.
    pub fn from_files(dialect: Dialect, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let mut config = Config { dialect, ..Config::default() };
        for path in paths {
            let name = path.as_ref().display();
            let settings = File::open(&path).and_then(read_text).and_then(|text| parse_object(&text));
            config.current_file = std::path::absolute(&path).ok();
            config.add(&settings.map_err(|cause| Error::new(&name, cause))?, &format!("{name}: "))?;
        }
        Ok(Self {
            config,
            aliases: Aliases::default(),
            sessions: Sessions::Memory(Default::default()),
            prefers_own_scripts: false,
        })
    }

    /// Replaces the table of tool names.
    #[must_use]
    pub fn aliases(self, aliases: Aliases) -> Self {
        Self { aliases, ..self }
    }

    /// Keeps session state in `scratch`, so that `once` holds across processes.
    #[must_use]
    pub fn shared_through(self, scratch: Scratch) -> Self {
        Self { sessions: Sessions::Shared(scratch), ..self }
    }

    /// Makes each hook use the scripts beside its settings file, even if the agent's folder has scripts of
    /// the same name. Then an agent that cannot write beside the settings file cannot replace a guard.
    #[must_use]
    pub fn prefer_own_scripts(self, prefers_own_scripts: bool) -> Self {
        Self { prefers_own_scripts, ..self }
    }

    /// The hooks that can run, in the order written.
    pub fn hooks(&self) -> &[Hook] {
        if self.config.is_disabled { &[] } else { &self.config.hooks }
    }

    /// A warning for each part of the config that is ignored, and each timeout that seems to be in the wrong unit.
    pub fn warnings(&self) -> Vec<Error> {
        let timeouts = self.hooks().iter().filter_map(|hook| lint::timeout(hook, self.config.dialect));
        self.config.warnings.iter().cloned().chain(timeouts).collect()
    }

    /// The [`warnings`](Self::warnings), and one more for each matcher that can never fire, each program or
    /// script that is not found from `project`, and each bridge, since a bridge's hooks are in another file.
    pub fn check(&self, project: &Path) -> Vec<Error> {
        let each = |hook| {
            lint::matcher(hook, self.config.dialect, &self.aliases).into_iter().chain(lint::programs(hook, project))
        };
        let mut warnings: Vec<Error> = self.warnings().into_iter().chain(self.hooks().iter().flat_map(each)).collect();
        warnings.dedup();
        warnings.extend(self.config.bridges.iter().map(|(options, place)| {
            Error::new(place, format!("this is a bridge; to list its hooks, run `hardcopy agent check {options}`"))
        }));
        warnings
    }

    /// The hooks whose event, matcher and `if` hold for this event.
    pub fn hooks_for<'a>(&'a self, event: &'a Event) -> Vec<&'a Hook> {
        self.calls(event).into_iter().map(|call| call.hook).collect()
    }

    /// Runs the event's hooks. Dropping the future kills the hooks that are running.
    pub async fn process_event(&self, event: &Event) -> Verdict {
        let dialect = self.config.dialect;
        let calls = self.calls(event);
        let mut verdict = Verdict::default();
        if !calls.is_empty() {
            let stdin = event.stdin(if dialect == Dialect::Claude { "tool_response" } else { "tool_result" });
            let batch_size = if dialect == Dialect::Claude { calls.len() } else { 1 };
            for calls in calls.chunks(batch_size) {
                let results = join_all(calls.iter().map(|call| self.run_unless_once_used(call, &stdin))).await;
                for (call, (result, state_error)) in calls.iter().zip(results) {
                    verdict.warnings.extend(state_error);
                    if let Some(result) = result {
                        verdict.add(result, call.hook, event, dialect);
                    }
                }
                if verdict.blocked {
                    break;
                }
            }
            if event.is_stop() {
                self.limit_blocked_stops(event, &mut verdict).await;
            }
        }
        if event.name() == "SessionEnd" {
            self.sessions.forget(event.session());
        }
        verdict
    }

    fn calls<'a>(&'a self, event: &'a Event) -> Vec<Call<'a>> {
        let is_claude = self.config.dialect == Dialect::Claude;
        let mut names = event.subject().map(|name| self.aliases.of(name)).unwrap_or_default();
        let mcp_names = [event.text("tool_name"), event.text("tool_alias")];
        names.extend(mcp_names.into_iter().filter(|name| name.starts_with("mcp__")));
        let mut files: Vec<Option<&str>> = event.files().into_iter().map(Some).collect();
        files.resize(files.len().max(1), None);
        let name = event.name();
        let mut commands = HashSet::new();
        let calls = self.hooks().iter().filter(|hook| hook.event == name).filter_map(|hook| {
            let file = *files.iter().find(|file| {
                let subject = Subject { names: &names, file: **file };
                // Claude Code ignores matchers on events that have no field to match against.
                (hook.selector.matches(subject) || (is_claude && names.is_empty()))
                    && hook.rule.as_ref().is_none_or(|rule| rule.holds(subject, event))
            })?;
            Some(Call { hook, event, file, prefers_own_scripts: self.prefers_own_scripts })
        });
        calls.filter(|call| !call.is_recursive() && (!is_claude || commands.insert(&call.hook.command))).collect()
    }

    /// If the state of a `once` hook cannot be read or saved, the hook still runs, and a warning is returned.
    async fn run_unless_once_used(&self, call: &Call<'_>, stdin: &str) -> (Option<HookResult>, Option<String>) {
        let Hook { once, place, command, .. } = call.hook;
        if !once {
            return (Some(call.run(stdin).await), None);
        }
        let spent = self.sessions.counter(call.event.session(), &format!("{place}\0{command}")).await;
        if spent.as_ref().is_ok_and(|spent| spent.get() > 0) {
            return (None, None);
        }
        let result = call.run(stdin).await;
        let mut alone = Verdict::default();
        alone.add(result.clone(), call.hook, call.event, self.config.dialect);
        let kept = spent.and_then(|mut spent| spent.set(u32::from(result.exit_code == Some(0) && !alone.blocked)));
        (Some(result), kept.err().map(|cause| format!("cannot keep track of `once`: {cause}")))
    }

    async fn limit_blocked_stops(&self, event: &Event, verdict: &mut Verdict) {
        if verdict.halts {
            // A hook that halts the agent wants it to stop, so the stop must not be blocked.
            verdict.blocked = false;
        } else if verdict.blocked && event.is_continuation() {
            verdict.release("since it was already sent back once");
        }
        let counted = self.sessions.counter(event.session(), &format!("{}\0{}", event.name(), event.text("cwd"))).await;
        let counted = counted.and_then(|mut blocked| {
            if verdict.blocked && blocked.get() >= MAX_BLOCKED_STOPS {
                verdict.release(&format!("since it was sent back {MAX_BLOCKED_STOPS} times in a row"));
            }
            blocked.set(if verdict.blocked { blocked.get() + 1 } else { 0 })
        });
        verdict.warnings.extend(counted.err().map(|cause| format!("cannot count blocked stops: {cause}")));
    }
}
