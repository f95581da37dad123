//! What a command's own words say that it needs. They are the config's or a person's, and never an agent's.

use std::path::{Path, PathBuf};

use hc_agent::{AgentRun, Host, Price};

use crate::mcp::Permission;

#[derive(Default)]
pub(super) struct Needs {
    /// The hosts that it runs, by `agent run`, by `agent review` or by their own names.
    pub(super) hosts: Vec<Host>,
    pub(super) prices: Vec<(Host, Price)>,
    pub(super) guards: Vec<PathBuf>,
    pub(super) programs: Vec<PathBuf>,
    /// Set if it starts hardcopy's MCP server.
    pub(super) mcp: Option<Vec<Permission>>,
}

impl Needs {
    pub(super) fn of(commands: &[Vec<String>], users_home: Option<&Path>) -> Self {
        let host_named = |name: &str| AgentRun::HOSTS.iter().copied().find(|host| host.name() == name);
        // A relative path lies in the command's own folder.
        let outside = |path: &str| match path.strip_prefix("~/") {
            Some(rest) => users_home.map(|home| home.join(rest)),
            None => Some(PathBuf::from(path)).filter(|path| path.is_absolute()),
        };
        let mut needs = Self::default();
        for words in commands {
            let Some((program, arguments)) = words.split_first() else { continue };
            let program = program.rsplit('/').next().unwrap_or_default();
            needs.hosts.extend(host_named(program));
            let own = arguments.split(|word| word == "--").next().unwrap_or_default();
            if program == "hardcopy" && own.iter().any(|word| word == "mcp") {
                needs.allow_mcp(values(own, "--allow"));
            }
            if arguments_of_agent(words).is_none() {
                continue;
            }
            let host = own.iter().find_map(|word| host_named(word));
            needs.hosts.extend(host);
            needs.prices.extend(host.zip(values(own, "--price").find_map(|price| price.parse().ok())));
            needs.guards.extend(values(own, "--guards").filter_map(outside));
            needs.programs.extend(values(own, "--program").filter_map(outside));
            if own.iter().any(|word| word == "--mcp" || word.starts_with("--mcp=")) {
                needs.allow_mcp(own.iter().filter_map(|word| word.strip_prefix("--mcp=")));
            }
        }
        needs
    }

    fn allow_mcp<'a>(&mut self, lists: impl Iterator<Item = &'a str>) {
        let named = Permission::named(lists.flat_map(|list| list.split(',')));
        self.mcp.get_or_insert_default().extend(named);
    }
}

/// What follows `agent run` or `agent review` in the words of a command.
pub(crate) fn arguments_of_agent<T: AsRef<str>>(words: &[T]) -> Option<&[T]> {
    let starts_agent = |pair: &[T]| pair[0].as_ref() == "agent" && ["run", "review"].contains(&pair[1].as_ref());
    Some(&words[words.windows(2).position(starts_agent)? + 2..])
}

/// What follows each `--flag` or `--flag=`.
fn values<'a>(words: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    let apart = words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str());
    apart.chain(words.iter().filter_map(move |word| word.strip_prefix(flag)?.strip_prefix('=')))
}
