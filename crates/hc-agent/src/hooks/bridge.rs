//! The bridge: the entries in a host's settings that call `hardcopy agent hook`.

use std::path::Path;

use hc_template::quote;

use crate::hooks::event::Kind;
use crate::{Dialect, Hook, Host, Installation};

/// The least timeout of a bridge. It equals the longest default of a hook, so that the host does not kill the engine.
const MIN_TIMEOUT_SECS: u64 = 600;
/// If `hardcopy` has been moved, the shell exits 127, and most hosts then allow the call. Every host blocks on exit 2.
const FAIL_CLOSED: &str = " || exit 2";

impl Installation {
    /// The bridge: entries that make the host call `hardcopy agent hook` for each of its usual events, and
    /// for any other event that `hooks` use. `arguments` are appended to each command.
    pub fn bridge(host: Host, dialect: Dialect, program: &Path, arguments: &str, hooks: &[Hook]) -> Self {
        let program = quote(&program.to_string_lossy());
        let options = format!("--host {} --dialect {} {arguments}", host.name(), dialect.name());
        let mut bridge = Self::new(host);
        for (event, own_name) in events(host, hooks) {
            let hooks: Vec<&Hook> = hooks.iter().filter(|hook| hook.event == event).collect();
            let is_guarded = event == "PreToolUse" && !hooks.is_empty();
            let ending = if is_guarded { FAIL_CLOSED } else { "" };
            bridge = bridge.hook(own_name, None, &format!("{program} agent hook {own_name} {options}{ending}"));

            // Add up the timeouts, since hooks run one after another in the code-puppy dialect.
            let seconds =
                hooks.iter().fold(0, |sum: u64, hook| sum.saturating_add(hook.timeout.as_secs().saturating_add(1)));
            if let Some((.., handler)) = bridge.entries.last_mut() {
                handler["timeout"] = (host.protocol().timeout)(event, seconds.max(MIN_TIMEOUT_SECS)).into();
                if is_guarded && host == Host::Cursor {
                    handler["failClosed"] = true.into();
                }
            }
        }
        bridge
    }

    /// Whether `command` belongs to a [`bridge`](Self::bridge).
    pub fn is_bridge(command: &str) -> bool {
        [" agent hook ", " --host ", " --dialect "].iter().all(|words| command.contains(words))
    }

    /// Whether `command` belongs to a [`bridge`](Self::bridge) that was made with these `arguments`.
    pub fn is_bridge_with(command: &str, arguments: &str) -> bool {
        let own_arguments = bridge_options(command).splitn(3, ' ').nth(2).unwrap_or_default();
        Self::is_bridge(command) && own_arguments == arguments
    }
}

/// The part of a bridge's command that says which hooks it runs, from `--dialect` on.
pub(crate) fn bridge_options(command: &str) -> &str {
    let options = command.find("--dialect ").map_or("", |start| &command[start..]);
    options.strip_suffix(FAIL_CLOSED).unwrap_or(options)
}

/// The events that a bridge to these hooks needs, each as Claude Code's name and the host's own name.
fn events(host: Host, hooks: &[Hook]) -> Vec<(&str, &str)> {
    let mut events = host.protocol().events.to_vec();
    for hook in hooks.iter().filter(|hook| Kind::of(&hook.event).is_some()) {
        let names_mcp_server =
            hook.matcher.contains("mcp__") || hook.condition.iter().any(|rule| rule.contains("mcp__"));
        let own_name = match (host, hook.event.as_str()) {
            // Only these two Cursor events name a tool's MCP server.
            (Host::Cursor, "PreToolUse") if names_mcp_server => Some("beforeMCPExecution"),
            (Host::Cursor, "PostToolUse") if names_mcp_server => Some("afterMCPExecution"),
            (_, event) => host.event_name(event),
        };
        if let Some(own_name) = own_name
            && !events.iter().any(|(_, listed)| *listed == own_name)
        {
            events.push((&hook.event, own_name));
        }
    }
    events
}
