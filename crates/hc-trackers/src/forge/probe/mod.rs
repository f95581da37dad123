//! Finds out what a forge's tokens may do. It changes nothing, unless it is to create labels.

mod reading;
mod writing;

use hc_provider::http::HttpResponse;
use hc_provider::{Context, Error, Finding, FindingStatus, Needs};
use serde::Deserialize;

use super::api::Api;
use super::repository::Repository;
use super::writing::Session;
use super::{Forge, discovery};

/// Of an organisation's repositories, only so many are tried.
const REPOSITORIES_PER_OWNER: usize = 5;

/// A try that has not failed.
pub(crate) enum Outcome {
    Ok,
    Warning(String),
    Unknown(String),
}

/// What a repository's own description tells.
#[derive(Clone, Deserialize)]
pub(crate) struct Overview {
    pub(crate) default_branch: String,
    pub(crate) private: bool,
    permissions: Option<Role>,
}

#[derive(Clone, Deserialize)]
struct Role {
    push: bool,
    #[serde(default)]
    triage: bool,
}

/// The findings about one repository.
pub(crate) struct Findings<'a> {
    subject: &'a str,
    all: Vec<Finding>,
}

impl Findings<'_> {
    pub(crate) fn add(&mut self, ability: impl Into<String>, result: Result<Outcome, impl ToString>) {
        self.all.push(match result {
            Ok(Outcome::Warning(note)) => Finding::noted(self.subject, ability, FindingStatus::Warning, note),
            Ok(Outcome::Unknown(note)) => Finding::noted(self.subject, ability, FindingStatus::Unknown, note),
            result => Finding::new(self.subject, ability, result.map(drop)),
        });
    }

    fn lack_label(&mut self, ability: String) {
        let finding = Finding::new(self.subject, ability, Err("there is no such label; --create-labels creates it"));
        self.all.push(Finding { is_missing_label: true, ..finding });
    }

    pub(crate) fn warn(&mut self, ability: &str, note: impl Into<String>) {
        self.all.push(Finding::noted(self.subject, ability, FindingStatus::Warning, note));
    }
}

impl Api {
    /// The answer's headers may tell of the token and of the server.
    pub(crate) async fn ask_for_overview(&self, repository: &str) -> Result<HttpResponse<Overview>, Error> {
        self.get(&self.url(["repos"].into_iter().chain(repository.split('/'))), None).await
    }

    pub(crate) async fn overview(&self, repository: &str) -> Result<Overview, Error> {
        self.value(self.ask_for_overview(repository).await?)
    }
}

impl Forge {
    pub(crate) async fn probe_all(&self, context: &Context, needs: &Needs) -> Vec<Finding> {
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
