use hc_sync::{Git, Source};

use super::{Settings, Setup};
use crate::config::Problem;
use crate::paths::resolve;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawGit {
    /// The repositories on this machine.
    repositories: Vec<Repository>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ path: . }`")]
struct Repository {
    /// Its folder.
    path: String,
}

impl Settings for RawGit {
    fn build(self, _: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        if self.repositories.is_empty() {
            return Err(setup
                .place
                .at("repositories")
                .problem("this source names nothing to mirror")
                .help("write `[{ path: . }]`"));
        }
        let add = |git: Git, Repository { path }: &Repository| git.repository(path, resolve(setup.root, path.as_ref()));
        Ok(Source::new(setup.name, self.repositories.iter().fold(Git::default(), add)))
    }
}
