//! Finds out what a forge's tokens may do, and changes nothing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::api::Api;
use super::repository::Repository;
use super::writing::Session;
use super::{Forge, Label, discovery};
use crate::{Context, Error, Finding, Needs, People, WriteError};

/// Of an organisation's repositories, only so many are tried.
const REPOSITORIES_PER_OWNER: usize = 5;
/// No account can have this name, so the question is never about the token's owner, which anyone may ask.
const NOBODY: &str = "no--such--person";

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
        let mut findings = vec![Finding::new(name, "read", repository.can_read().await)];
        if needs.permissions {
            findings.push(Finding::new(name, "answer `by`", repository.can_answer_by().await));
        }
        let session = Session::for_repository(self, &repository.api.client.context, name, "0", false).await;
        let session = match session {
            Ok(session) => session,
            Err(error) => return findings.into_iter().chain([Finding::new(name, "write", Err(error))]).collect(),
        };
        if needs.write {
            findings.push(Finding::new(name, "write", session.can_write().await));
        }
        if needs.push {
            findings.push(Finding::new(name, "push", self.can_push(&session).await));
        }
        if !needs.labels.is_empty() {
            let known =
                session.known_labels().await.map(|labels| labels.into_iter().map(Label::into_name).collect::<Vec<_>>());
            for label in &needs.labels {
                let is_known =
                    |known: &Vec<String>| known.iter().any(|known| known.to_lowercase() == label.to_lowercase());
                let result = match &known {
                    Ok(known) if is_known(known) => Ok(()),
                    Ok(_) => Err("there is no such label; create it".to_owned()),
                    Err(error) => Err(error.to_string()),
                };
                findings.push(Finding::new(name, format!("label `{label}`"), result));
            }
        }
        findings
    }

    /// Asks as `git push` begins by asking.
    async fn can_push(&self, session: &Session) -> Result<(), Error> {
        let Api { site, client, token, .. } = &session.api;
        let password = token.get(&session.repository, self.timeout, &client.context).await?.unwrap_or_default();
        let url = format!("{}/info/refs?service=git-receive-pack", site.clone_url(&session.repository));
        let url = url::Url::parse(&url).map_err(|error| Error::Source(error.to_string()))?;
        let login = format!("Basic {}", STANDARD.encode(format!("x-access-token:{password}")));
        match client.status_of(&url, &login).await? {
            StatusCode::OK => Ok(()),
            status => Err(Error::Source(format!(
                "git was answered {status}; the token needs {}",
                session.flavor.push_permission
            ))),
        }
    }
}

impl Repository {
    async fn can_read(&self) -> Result<(), Error> {
        let mut url = self.url(&["issues"]);
        url.set_query(Some(self.api.site.flavor.paging));
        self.api.value(self.page(&url, None).await?).map(drop)
    }

    async fn can_answer_by(&self) -> Result<(), Error> {
        self.can_write(NOBODY).await?;
        if self.api.site.flavor.permission_omits_teams { self.can_read_teams().await } else { Ok(()) }
    }
}

impl Session {
    /// There is no issue 0, so this edit can change nothing. A token that lacks the right is refused before that is noticed.
    async fn can_write(&self) -> Result<(), WriteError> {
        let response = self.send(Method::PATCH, &self.url(&["issues", "0"]), Some(json!({}))).await?;
        if response.status != StatusCode::NOT_FOUND {
            self.value(response, self.flavor.issue_permission)?;
        }
        let repository: Value = self.get(&self.url(&[])).await?;
        let may = |what: &str| repository["permissions"][what] != false;
        // An App has no role in a repository.
        if may("push") || repository["permissions"]["triage"] == true || self.api.token.is_app() {
            return Ok(());
        }
        Err(WriteError::Refused("the token's owner has no write access".to_owned()))
    }
}
