//! Finds out what a forge's tokens may do, and changes nothing.

mod reading;
mod writing;

use hc_provider::{Context, Error, Finding, FindingStatus, Needs};
use serde::Deserialize;

use super::api::Api;
use super::repository::Repository;
use super::writing::Session;
use super::{Forge, discovery};

/// Of an organisation's repositories, only so many are tried.
const REPOSITORIES_PER_OWNER: usize = 5;

/// A try that has not failed.
enum Outcome {
    Ok,
    Warning(String),
    Unknown(String),
}

/// What a repository's own description tells of it, and of the token that asked.
#[derive(Deserialize)]
struct Overview {
    default_branch: String,
    private: bool,
    permissions: Option<Role>,
    /// Those of a classic token, or of `gh`'s login.
    #[serde(skip)]
    scopes: Option<String>,
    #[serde(skip)]
    enterprise_version: Option<String>,
}

#[derive(Deserialize)]
struct Role {
    push: bool,
    #[serde(default)]
    triage: bool,
}

/// The findings about one repository.
struct Findings<'a> {
    subject: &'a str,
    all: Vec<Finding>,
}

impl Findings<'_> {
    fn add(&mut self, ability: impl Into<String>, result: Result<Outcome, impl ToString>) {
        self.all.push(match result {
            Ok(Outcome::Warning(note)) => Finding::noted(self.subject, ability, FindingStatus::Warning, note),
            Ok(Outcome::Unknown(note)) => Finding::noted(self.subject, ability, FindingStatus::Unknown, note),
            result => Finding::new(self.subject, ability, result.map(drop)),
        });
    }
}

impl Api {
    async fn overview(&self, repository: &str) -> Result<Overview, Error> {
        let response =
            self.get::<Overview>(&self.url(["repos"].into_iter().chain(repository.split('/'))), None).await?;
        let scopes = response.header("x-oauth-scopes").map(str::to_owned);
        let enterprise_version = response.header(super::detect::VERSION_HEADER).map(str::to_owned);
        Ok(Overview { scopes, enterprise_version, ..self.value(response)? })
    }
}

impl Forge {
    pub(super) async fn probe_all(&self, context: &Context, needs: &Needs) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, is_owner) in
            self.repos.iter().map(|name| (name, false)).chain(self.orgs.iter().map(|name| (name, true)))
        {
            let found = async {
                let api = Api::connect(self, &self.token, name, context).await?.into();
                if is_owner {
                    discovery::owned_by(&api, name).await
                } else {
                    Ok(vec![discovery::named(&api, name).await?])
                }
            };
            match found.await {
                Ok(repositories) => {
                    for repository in repositories.iter().filter(|it| !it.lacks_issues).take(REPOSITORIES_PER_OWNER) {
                        findings.extend(self.probe_repository(repository, needs).await);
                    }
                }
                Err(error) => findings.push(Finding::new(name, "read", Err(error))),
            }
        }
        findings
    }

    async fn probe_repository(&self, repository: &Repository, needs: &Needs) -> Vec<Finding> {
        let name = &repository.identity.full_name;
        let mut findings = Findings { subject: name, all: Vec::new() };
        repository.probe_reading(needs, &mut findings).await;
        match Session::for_repository(self, repository.api.client.context(), name, "0", false).await {
            Ok(session) => self.probe_writing(&session, needs, &mut findings).await,
            Err(error) => findings.add("write", Err(error)),
        }
        findings.all
    }
}
