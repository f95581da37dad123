use hc_provider::Error;
use hc_sync::Source;
use hc_trackers::{Forge, PullRequests};

use super::{Settings, Setup};
use crate::config::Problem;
use crate::config::scalars::{Names, Period, ScalarString, any_case, expand};
use crate::config::stdin::read as read_file;
use crate::paths::resolve;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawForge {
    /// Repositories, as `owner/name`.
    repos: Option<Names>,
    /// Organisations or people, for every repository that they own.
    orgs: Option<Names>,
    /// Where the API is, if not at github.com.
    api_url: Option<String>,
    /// Whether to mirror comments too.
    comments: Option<bool>,
    /// Which pull requests' checks, conflicts and reviews to ask for.
    #[serde(default, deserialize_with = "any_case")]
    follow_pull_requests: Option<Followed>,
    /// How long checks must have been quiet before they count as a success.
    settle_time: Option<Period>,
    /// Whether to ask what each open issue is blocked by.
    dependencies: Option<bool>,
    app: Option<App>,
    /// Its token, as `${VAR}`, in place of the provider's usual variables.
    token: Option<ScalarString>,
    /// The token that it writes and pushes with, if that is another.
    write_token: Option<ScalarString>,
    /// The least time between two writes.
    write_interval: Option<Period>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Followed {
    Ours,
    All,
}

impl From<Followed> for PullRequests {
    fn from(followed: Followed) -> Self {
        match followed {
            Followed::Ours => Self::Ours,
            Followed::All => Self::All,
        }
    }
}

/// The GitHub App that it signs in as.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `id` and `private_key`")]
struct App {
    /// The App's id, or its client id.
    id: ScalarString,
    /// The path of its key's file, or the key itself as `${VAR}`.
    private_key: ScalarString,
}

impl App {
    fn sign_in(&self, forge: Forge, setup: &Setup<'_>) -> Result<Forge, Problem> {
        let place = setup.place.at("app");
        let found = || {
            let key = expand(&self.private_key.0, &place.at("private_key"))?;
            let unreadable = |cause| {
                place.at("private_key").problem(format!("this is no key, and no file that can be read: {cause}"))
            };
            let key = if key.contains("PRIVATE KEY") {
                key
            } else {
                read_file(&resolve(setup.root, key.as_ref())).map_err(unreadable)?
            };
            Ok((expand(&self.id.0, &place.at("id"))?, key))
        };
        match found() {
            Ok((id, key)) => forge.app(&id, &key).map_err(|error| place.key_problem(error.to_string())),
            // A key that is missing matters only to a command that uses the source.
            Err(problem) => {
                setup.unset.borrow_mut().get_or_insert(problem);
                Ok(forge.token(""))
            }
        }
    }
}

type Add = fn(Forge, &str) -> Result<Forge, Error>;

impl Settings for RawForge {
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
        if let Some(cap) = setup.requests_per_minute.take() {
            forge = forge.requests_per_minute(cap);
        }
        if let Some(ScalarString(token)) = &self.token {
            forge = forge.token(expand_token(token, "token", setup));
        }
        if let Some(app) = &self.app {
            if self.token.is_some() {
                return Err(setup.place.at("token").key_problem("a source has `app` or `token`, and not both"));
            }
            forge = app.sign_in(forge, setup)?;
        }
        if let Some(which) = self.follow_pull_requests {
            forge = forge.follow_pull_requests(which.into());
        }
        if let Some(Period(time)) = self.settle_time {
            forge = forge.settle_time(time);
        }
        if self.dependencies == Some(true) {
            forge = forge.with_dependencies();
        }
        if let Some(ScalarString(token)) = &self.write_token {
            forge = forge.write_token(expand_token(token, "write_token", setup));
        }
        if let Some(Period(interval)) = self.write_interval {
            forge = forge.write_interval(interval);
        }
        let count = |names: &Option<Names>| names.as_ref().map_or(0, |names| names.0.len());
        setup.repositories.set(if count(&self.orgs) > 0 { usize::MAX } else { count(&self.repos) });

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
        setup.mirrored.set(Some(forge.mirrored()));
        let forge = forge.after(setup.earlier_forges.clone());
        Ok(Source::new(setup.name, if self.comments == Some(true) { forge.with_comments() } else { forge }))
    }
}

/// A variable that is not set matters only to a command that uses the source.
pub(super) fn expand_token(written: &str, key: &str, setup: &Setup<'_>) -> String {
    expand(written, &setup.place.at(key)).unwrap_or_else(|problem| {
        setup.unset.borrow_mut().get_or_insert(problem);
        String::new()
    })
}
