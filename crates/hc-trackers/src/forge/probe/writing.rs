//! What the token for writes may do. Each request that tries this is one that cannot succeed, and so changes nothing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hc_provider::http::{Method, StatusCode};
use hc_provider::{Error, Needs, WriteError, Writer};
use serde_json::json;

use super::{Findings, Outcome, Overview};
use crate::forge::Forge;
use crate::forge::api::Api;
use crate::forge::writing::Session;

const LABEL_COLOUR: &str = "1d76db";

impl Forge {
    pub(crate) async fn probe_writing(&self, session: &Session, needs: &Needs, findings: &mut Findings<'_>) {
        let login = Writer::login(self, session.api.client.context()).await;
        if needs.write {
            findings.add("write", session.can_write(login.as_deref()).await);
        }
        if needs.push {
            findings.add("push", self.can_push(session).await);
        }
        if needs.pull_requests {
            findings.add("open pull requests", session.can_open_pull_requests(login.as_deref()).await);
            session.warn_of_pull_requests(login.as_deref(), &needs.bases, findings).await;
        }
        if !needs.labels.is_empty() {
            session.probe_labels(needs, findings).await;
        }
    }

    /// Asks as `git push` begins by asking.
    async fn can_push(&self, session: &Session) -> Result<Outcome, Error> {
        let Api { site, client, token, .. } = &session.api;
        let password = token.get(&session.repository, self.timeout, client.context()).await?.unwrap_or_default();
        let url = format!("{}/info/refs?service=git-receive-pack", site.clone_url(&session.repository));
        let url = url::Url::parse(&url).map_err(|error| Error::Source(error.to_string()))?;
        let login = format!("Basic {}", STANDARD.encode(format!("x-access-token:{password}")));
        match client.status_of(&url, &login).await? {
            StatusCode::OK => Ok(Outcome::Ok),
            status => Err(Error::Source(format!(
                "git was answered {status}; the token needs {}",
                session.terms.push_permission
            ))),
        }
    }
}

impl Session {
    async fn can_write(&self, login: Option<&str>) -> Result<Outcome, WriteError> {
        // There is no issue 0. Gitea refuses a token that lacks the scope before it notices that, and GitHub may not.
        let response = self.send(Method::PATCH, &self.url(&["issues", "0"]), Some(json!({}))).await?;
        if response.status != StatusCode::NOT_FOUND {
            self.value(response, self.terms.issue_permission)?;
        }
        let overview = self.api.ask_for_overview(&self.repository).await?;
        let role = self.api.value(overview.with_body(Overview::clone))?.permissions;
        // An installation has no role in a repository, whatever it may do.
        if login.is_some_and(is_person) && role.is_some_and(|role| !role.push && !role.triage) {
            return Err(WriteError::Refused("the token's owner has no write access".to_owned()));
        }
        self.api.site.flavor.can_write(self, &overview).await
    }

    async fn can_open_pull_requests(&self, login: Option<&str>) -> Result<Outcome, WriteError> {
        // A pull request from a branch into itself is found to be empty only once the token has passed.
        let branch = self.api.overview(&self.repository).await?.default_branch;
        let request = json!({ "title": "hardcopy check", "head": branch, "base": branch });
        let response = self.send(Method::POST, &self.url(&["pulls"]), Some(request)).await?;
        if response.status != StatusCode::UNPROCESSABLE_ENTITY {
            self.value(response, self.terms.pull_request_permission)?;
        }
        Ok(self.api.site.flavor.can_open_pull_requests(login))
    }

    async fn warn_of_pull_requests(&self, login: Option<&str>, bases: &[String], findings: &mut Findings<'_>) {
        if let Some(login) = login.filter(|login| is_person(login)) {
            let note = format!(
                "the pull requests will be {login}'s own, so {login} can comment on them and cannot approve them; \
                 if the branch needs that approval, give the source a bot's `write_token`"
            );
            findings.warn("review", note);
        }
        self.api.site.flavor.warn_of_pull_requests(self, login, bases, findings).await;
    }

    async fn probe_labels(&self, needs: &Needs, findings: &mut Findings<'_>) {
        let known = self.api.site.flavor.known_labels(self).await;
        let known = known.map(|known| known.into_iter().map(|label| label.name.to_lowercase()).collect::<Vec<_>>());
        for label in &needs.labels {
            let ability = format!("label `{label}`");
            match &known {
                Ok(known) if known.contains(&label.to_lowercase()) => {
                    findings.add(ability, Ok::<_, Error>(Outcome::Ok))
                }
                Ok(_) if needs.creates_labels => findings.add(ability, self.create_label(label).await),
                Ok(_) => findings.lack_label(ability),
                Err(error) => findings.add(ability, Err(error)),
            }
        }
    }

    async fn create_label(&self, name: &str) -> Result<Outcome, WriteError> {
        let label = json!({ "name": name, "color": LABEL_COLOUR });
        self.write::<serde_json::Value>(Method::POST, &self.url(&["labels"]), label).await.map(|_| Outcome::Ok)
    }
}

fn is_person(login: &str) -> bool {
    !login.ends_with("[bot]")
}
