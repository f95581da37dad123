//! `workspace.repository`, and which source hosts it.

use std::path::Path;

use hc_provider::CodeHost;
use hc_template::TextTemplate;

use super::scalars::ScalarString;
use super::script::Placed;
use super::{Config, Place, PlacedText, Problem};
use crate::paths::resolve;

pub(crate) struct RepositorySetting {
    written: PlacedText,
    /// What git takes it for, unless a source hosts it: a URL, or an absolute path.
    pub(crate) remote: String,
}

/// A repository of one of the config's sources.
pub(crate) struct Hosted<'a> {
    pub(crate) source: &'a str,
    pub(crate) host: &'a dyn CodeHost,
    pub(crate) name: String,
    pub(crate) is_by_url: bool,
}

impl RepositorySetting {
    pub(super) fn compile(written: ScalarString, place: Place, root: &Path) -> Result<Self, Problem> {
        let text = &written.0;
        let authority = text.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        if text.starts_with("http") && authority.is_some_and(|authority| authority.contains('@')) {
            let problem = place.problem("this URL holds a login or a token, which the agent could read");
            return Err(problem.help("leave that out; git gets the source's token, or uses your credential helper"));
        }
        let remote =
            if is_url(text) { text.clone() } else { resolve(root, text.as_ref()).to_string_lossy().into_owned() };
        Ok(Self { written: Placed::compile(written, place, TextTemplate::parse)?, remote })
    }

    /// It is one if it chooses a name for each ticket.
    pub(crate) fn template(&self) -> Option<&PlacedText> {
        self.written.template.expressions().next().map(|_| &self.written)
    }

    /// The text that a template's every name begins with, or else all that is written.
    pub(crate) fn fixed_start(&self) -> &str {
        self.written.source.split(['{', '<']).next().unwrap_or_default()
    }

    pub(crate) fn url(&self) -> Option<&str> {
        Some(self.remote.as_str()).filter(|remote| is_url(remote) && self.template().is_none())
    }
}

/// As git does, this takes anything with a colon before its first slash for a URL.
fn is_url(written: &str) -> bool {
    written.split('/').next().is_some_and(|start| start.contains(':'))
}

impl Config {
    /// For a setting that is no template. A folder wins over a name, and a URL is just a remote until a hook opens pull requests.
    pub(crate) fn host_of(&self, setting: &RepositorySetting, preferred: Option<&str>) -> Option<Hosted<'_>> {
        let is_plain_remote = match setting.url() {
            Some(_) => !self.hooks.iter().any(|hook| hook.steps.pushes_after(0)),
            None => Path::new(&setting.remote).is_dir(),
        };
        self.hosted(&setting.written.source, preferred).filter(|_| !is_plain_remote)
    }

    /// The first source that hosts the repository with this name or URL, unless the `preferred` one does.
    pub(crate) fn hosted(&self, written: &str, preferred: Option<&str>) -> Option<Hosted<'_>> {
        preferred.and_then(|name| self.source(name)).into_iter().chain(&self.sources).find_map(|source| {
            let host = source.feed.provider.code_host()?;
            Some(Hosted { source: source.name(), host, name: host.hosted(written)?, is_by_url: is_url(written) })
        })
    }

    /// Whether a workspace with this setting may be in a repository of this source, by the setting alone.
    pub(crate) fn may_choose(&self, setting: &RepositorySetting, source: &super::Source) -> bool {
        match setting.template() {
            Some(_) => source.feed.provider.code_host().is_some(),
            None => self.host_of(setting, Some(source.name())).is_some_and(|hosted| hosted.source == source.name()),
        }
    }
}
