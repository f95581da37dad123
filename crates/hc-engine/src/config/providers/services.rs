//! The settings of `gitlab`, `jira` and `linear`.

use hc_provider::Error;
use hc_sync::Source;
use hc_trackers::{GitLab, Jira, Linear, Options};

use super::forge::{Followed, expand_token};
use super::{Settings, Setup};
use crate::config::Problem;
use crate::config::scalars::{Names, Period, ScalarString, any_case, expand};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawGitLab {
    /// Projects, by their whole paths.
    repos: Option<Names>,
    /// Groups, for every project in them and in their subgroups.
    groups: Option<Names>,
    /// Where the API is, if not at gitlab.com.
    api_url: Option<String>,
    /// Its token, as `${VAR}`, in place of `GITLAB_TOKEN`.
    token: Option<ScalarString>,
    /// Whether to mirror notes too.
    comments: Option<bool>,
    /// Whether to ask what each open issue is blocked by.
    dependencies: Option<bool>,
    /// Which merge requests' pipelines, conflicts and reviews to ask for.
    #[serde(default, deserialize_with = "any_case")]
    follow_pull_requests: Option<Followed>,
    /// How long checks must have been quiet before they count as a success.
    settle_time: Option<Period>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawJira {
    /// The site, such as `https://acme.atlassian.net`.
    url: String,
    /// The keys of its projects.
    projects: Option<Names>,
    /// For a token with scopes: `https://api.atlassian.com/ex/jira/CLOUD_ID`.
    api_url: Option<String>,
    /// The address of the token's account, in place of `JIRA_EMAIL`.
    email: Option<ScalarString>,
    /// Its token, as `${VAR}`, in place of `JIRA_API_TOKEN`.
    token: Option<ScalarString>,
    /// Whether to mirror comments too.
    comments: Option<bool>,
    /// Whether to ask what each open issue is blocked by.
    dependencies: Option<bool>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawLinear {
    /// The keys of its teams.
    teams: Option<Names>,
    /// Where the API is, if not at linear.app.
    api_url: Option<String>,
    /// Its key, as `${VAR}`, in place of `LINEAR_API_KEY`.
    token: Option<ScalarString>,
    /// Whether to mirror comments too.
    comments: Option<bool>,
    /// Whether to ask what each open issue is blocked by.
    dependencies: Option<bool>,
}

impl Settings for RawGitLab {
    fn build(self, _provider: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        let options = setup.options(self.token, self.comments, self.dependencies);
        let api_url = setup.expanded("api_url", self.api_url)?;
        let mut gitlab = GitLab::new(api_url.as_deref(), options).map_err(setup.problem_at("api_url"))?;
        if let Some(which) = self.follow_pull_requests {
            gitlab = gitlab.follow_pull_requests(which.into());
        }
        if let Some(Period(time)) = self.settle_time {
            gitlab = gitlab.settle_time(time);
        }
        setup.require_any(&[&self.repos, &self.groups], "add `repos: [group/name]` or `groups: [group]`")?;
        setup.repositories.set(if self.groups.is_some() {
            usize::MAX
        } else {
            self.repos.iter().map(|it| it.0.len()).sum()
        });
        let gitlab = setup.add_each("repos", self.repos, gitlab, GitLab::repo)?;
        Ok(Source::new(setup.name, setup.add_each("groups", self.groups, gitlab, GitLab::group)?))
    }
}

impl Settings for RawJira {
    fn build(self, _provider: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        let options = setup.options(self.token, self.comments, self.dependencies);
        let mut jira =
            Jira::new(&expand(&self.url, &setup.place.at("url"))?, options).map_err(setup.problem_at("url"))?;
        if let Some(url) = setup.expanded("api_url", self.api_url)? {
            jira = jira.api_url(&url).map_err(setup.problem_at("api_url"))?;
        }
        if let Some(ScalarString(email)) = self.email {
            jira = jira.email(expand_token(&email, "email", setup));
        }
        setup.require_any(&[&self.projects], "add `projects: [KEY]`")?;
        Ok(Source::new(setup.name, setup.add_each("projects", self.projects, jira, Jira::project)?))
    }
}

impl Settings for RawLinear {
    fn build(self, _provider: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        let options = setup.options(self.token, self.comments, self.dependencies);
        let api_url = setup.expanded("api_url", self.api_url)?;
        let linear = Linear::new(setup.name, api_url.as_deref(), options).map_err(setup.problem_at("api_url"))?;
        setup.require_any(&[&self.teams], "add `teams: [KEY]`")?;
        Ok(Source::new(setup.name, setup.add_each("teams", self.teams, linear, Linear::team)?))
    }
}

impl Setup<'_> {
    fn options(&self, token: Option<ScalarString>, comments: Option<bool>, dependencies: Option<bool>) -> Options {
        let mut options = Options::default();
        options.token = token.map(|ScalarString(token)| expand_token(&token, "token", self));
        options.timeout = self.timeout;
        options.requests_per_minute = self.requests_per_minute.take();
        options.comments = comments == Some(true);
        options.dependencies = dependencies == Some(true);
        options
    }

    fn expanded(&self, key: &str, written: Option<String>) -> Result<Option<String>, Problem> {
        written.map(|written| expand(&written, &self.place.at(key))).transpose()
    }

    fn problem_at(&self, key: &str) -> impl Fn(Error) -> Problem {
        move |error| self.place.at(key).problem(error.to_string())
    }

    fn require_any(&self, lists: &[&Option<Names>], help: &str) -> Result<(), Problem> {
        let has_any = lists.iter().any(|names| names.as_ref().is_some_and(|names| !names.0.is_empty()));
        if has_any { Ok(()) } else { Err(self.place.problem("this source names nothing to mirror").help(help)) }
    }

    fn add_each<P>(
        &self,
        key: &str,
        names: Option<Names>,
        provider: P,
        add: fn(P, &str) -> Result<P, Error>,
    ) -> Result<P, Problem> {
        let mut names = names.into_iter().flat_map(|names| names.0).enumerate();
        names.try_fold(provider, |provider, (index, name)| {
            add(provider, &name).map_err(|error| self.place.at(key).at(index).problem(error.to_string()))
        })
    }
}
