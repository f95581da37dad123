use hc_sync::{Error, Forge, Source};

use super::{Settings, Setup};
use crate::config::Problem;
use crate::config::scalars::{Names, expand};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    /// Repositories, as `owner/name`.
    repos: Option<Names>,
    /// Organisations or people, for every repository that they own.
    orgs: Option<Names>,
    /// Where the API is, if not at github.com.
    api_url: Option<String>,
    /// Whether to mirror comments too.
    comments: Option<bool>,
}

type Add = fn(Forge, &str) -> Result<Forge, Error>;

impl Settings for Written {
    fn build(self, provider: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        let place = setup.place.at("api_url");
        let forge = match (provider, self.api_url.map(|url| expand(&url, &place)).transpose()?) {
            ("github", api_url) => Forge::github(api_url.as_deref()),
            (_, Some(api_url)) => Forge::gitea(&api_url),
            (_, None) => {
                return Err(setup.place.problem("missing key `api_url`").help("write `api_url: https://HOST/api/v1`"));
            }
        };
        let mut forge = forge.map_err(|error| place.problem(error.to_string()))?;
        if let Some(timeout) = setup.timeout {
            forge = forge.timeout(timeout);
        }

        let lists = [("repos", self.repos, Forge::repo as Add), ("orgs", self.orgs, Forge::org)];
        if lists.iter().all(|(_, names, _)| names.as_ref().is_none_or(|names| names.0.is_empty())) {
            return Err(setup
                .place
                .problem("this source names nothing to mirror")
                .help("add `repos: [owner/name]` or `orgs: [owner]`"));
        }
        for (key, names, add) in lists {
            for (index, name) in names.iter().flat_map(|names| &names.0).enumerate() {
                forge = add(forge, name).map_err(|error| setup.place.at(key).at(index).problem(error.to_string()))?;
            }
        }
        Ok(Source::new(setup.name, if self.comments == Some(true) { forge.with_comments() } else { forge }))
    }
}
