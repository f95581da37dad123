//! What a command's own words say that it needs. They are the config's or a person's, and never an agent's.

use std::path::{Path, PathBuf};

use hc_agent::Agent;
use hc_agent::sandbox::GivenPrice;

use crate::mcp::Permission;

#[derive(Default)]
pub(super) struct Needs {
    /// The agents that it runs, by `agent run`, by `agent review` or by their own names.
    pub(super) agents: Vec<Agent>,
    pub(super) prices: Vec<GivenPrice>,
    pub(super) guards: Vec<PathBuf>,
    pub(super) programs: Vec<PathBuf>,
    /// Set if it starts hardcopy's MCP server.
    pub(super) mcp: Option<Vec<Permission>>,
}

impl Needs {
    pub(super) fn of(commands: &[Vec<String>], users_home: Option<&Path>) -> Self {
        // A relative path lies in the command's own folder.
        let outside = |path: &str| match path.strip_prefix("~/") {
            Some(rest) => users_home.map(|home| home.join(rest)),
            None => Some(PathBuf::from(path)).filter(|path| path.is_absolute()),
        };
        let mut needs = Self::default();
        for words in commands {
            let Some((program, arguments)) = words.split_first() else { continue };
            let program = program.rsplit('/').next().unwrap_or_default();
            needs.agents.extend(Agent::named(program).filter(|agent| agent.program().is_some()));
            let own = arguments.split(|word| word == "--").next().unwrap_or_default();
            if program == "hardcopy" && own.iter().any(|word| word == "mcp") {
                needs.allow_mcp(values(own, "--allow"));
            }
            if arguments_of_agent(words).is_none() {
                continue;
            }
            let (agent, fallback) = agents_in(own);
            needs.agents.extend(agent.into_iter().chain(fallback));
            let model = values(own, "--model").next().map(str::to_owned);
            let price = values(own, "--price").find_map(|price| price.parse().ok());
            needs.prices.extend(agent.zip(price).map(|(agent, price)| GivenPrice { agent, model, price }));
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

/// The agent that these arguments name, and its fallback.
pub(crate) fn agents_in<T: AsRef<str>>(arguments: &[T]) -> (Option<Agent>, Option<Agent>) {
    let own = arguments.split(|word| word.as_ref() == "--").next().unwrap_or_default();
    let is_a_value = |index: usize| {
        let takes_a_name =
            |flag: &T| ["--fallback", "--program", "--allow", "--dialect", "--model"].contains(&flag.as_ref());
        own[..index].last().is_some_and(takes_a_name)
    };
    let mut named = own.iter().enumerate().filter(|(index, _)| !is_a_value(*index));
    (named.find_map(|(_, word)| Agent::named(word.as_ref())), values(own, "--fallback").find_map(Agent::named))
}

/// What follows each `--flag` or `--flag=`.
pub(crate) fn values<'a, T: AsRef<str>>(words: &'a [T], flag: &'a str) -> impl Iterator<Item = &'a str> {
    let apart = words.windows(2).filter(move |pair| pair[0].as_ref() == flag).map(|pair| pair[1].as_ref());
    apart.chain(words.iter().filter_map(move |word| word.as_ref().strip_prefix(flag)?.strip_prefix('=')))
}
