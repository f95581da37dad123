//! The agents that can be run.

use super::acp::{self, Profile};
use super::{AgentRun, driver};
use crate::Host;

/// What an [`AgentRun`] starts: a [`Host`] with a driver of its own, or a program that speaks the Agent Client Protocol.
#[derive(Clone, Copy, Debug)]
pub struct Agent(pub(crate) Kind);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Host(Host),
    Acp(&'static Profile),
}

impl Agent {
    /// OpenCode.
    pub const OPENCODE: Self = Self(Kind::Acp(&acp::OPENCODE));
    /// GitHub's Copilot CLI.
    pub const COPILOT: Self = Self(Kind::Acp(&acp::COPILOT));
    /// Any other that speaks the protocol. The run's [`program`](AgentRun::program) names it.
    pub const ACP: Self = Self(Kind::Acp(&acp::ANY));

    /// Every agent that can be run.
    pub const ALL: &[Self] = &[
        Self(Kind::Host(Host::Claude)),
        Self(Kind::Host(Host::Codex)),
        Self(Kind::Host(Host::Gemini)),
        Self::OPENCODE,
        Self::COPILOT,
        Self::ACP,
    ];

    /// The one with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|agent| agent.name() == name)
    }

    /// Its name, such as `claude`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Host(host) => host.name(),
            Kind::Acp(profile) => profile.name,
        }
    }

    /// The name of its program, unless each run has to give one.
    pub fn program(self) -> Option<&'static str> {
        (self != Self::ACP).then(|| self.name())
    }

    /// The host that it is, unless it is run through the protocol.
    pub fn host(self) -> Option<Host> {
        match self.0 {
            Kind::Host(host) => Some(host),
            Kind::Acp(_) => None,
        }
    }

    /// An agent can report any text as its session, and the id goes into an argument and a path.
    pub(super) fn takes_session(self, id: &str) -> bool {
        match self.0 {
            Kind::Host(_) => is_uuid(id),
            Kind::Acp(_) => is_plain(id),
        }
    }
}

impl From<Host> for Agent {
    fn from(host: Host) -> Self {
        Self(Kind::Host(host))
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl AgentRun {
    /// The command with which a person goes on in this [`session`](super::RunResult::session), if its agent has one.
    pub fn interactive_command(session: &str, is_sandboxed: bool) -> Option<Vec<String>> {
        let (name, id) = session.split_once(':')?;
        let agent = Agent::named(name).filter(|agent| agent.takes_session(id))?;
        let arguments = match agent.0 {
            Kind::Host(_) => driver::of(&Self { is_sandboxed, ..Self::new(agent, "") }).ok()?.interactive_arguments(id),
            Kind::Acp(profile) => vec![format!("{}={id}", profile.resume_flag?)],
        };
        Some([agent.program()?.to_owned()].into_iter().chain(arguments).collect())
    }
}

pub(super) fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

fn is_plain(id: &str) -> bool {
    const MAX_BYTES: usize = 200;
    id.len() <= MAX_BYTES
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
