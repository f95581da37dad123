//! What the token for writes may do. Each request here is one that cannot succeed, and so changes nothing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hc_provider::http::{Method, StatusCode};
use hc_provider::{Error, Needs, WriteError, Writer};
use serde_json::json;

use super::{Findings, Outcome};
use crate::providers::forge::api::Api;
use crate::providers::forge::writing::Session;
use crate::providers::forge::{Forge, Label};

const ACTIONS_LOGIN: &str = "github-actions[bot]";

impl Forge {
    pub(super) async fn probe_writing(&self, session: &Session, needs: &Needs, findings: &mut Findings<'_>) {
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
            session.probe_labels(&needs.labels, findings).await;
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
                session.flavor.push_permission
            ))),
        }
    }
}

impl Session {
    async fn can_write(&self, login: Option<&str>) -> Result<Outcome, WriteError> {
        // There is no issue 0. Gitea refuses a token that lacks the scope before it notices that, and GitHub may not.
        let response = self.send(Method::PATCH, &self.url(&["issues", "0"]), Some(json!({}))).await?;
        if response.status != StatusCode::NOT_FOUND {
            self.value(response, self.flavor.issue_permission)?;
        }
        let overview = self.api.overview(&self.repository).await?;
        let refuse = |why: &str| Err(WriteError::Refused(why.to_owned()));
        // An installation has no role in a repository, whatever it may do.
        if login.is_some_and(is_person) && overview.permissions.is_some_and(|role| !role.push && !role.triage) {
            return refuse("the token's owner has no write access");
        }
        if self.api.graphql_url().is_none() {
            return Ok(Outcome::Ok);
        }
        if let Some(scopes) = &overview.scopes {
            let is_enough = |scope: &str| scope == "repo" || (scope == "public_repo" && !overview.private);
            let has_scope = scopes.split(',').map(str::trim).any(is_enough);
            return if has_scope { Ok(Outcome::Ok) } else { refuse("the token needs the scope `repo`") };
        }
        match &self.api.token.app {
            Some(app) if app.may_write("issues", &self.repository).await => Ok(Outcome::Ok),
            Some(_) => refuse("the App needs write access to Issues"),
            None => Ok(Outcome::Unknown(format!(
                "GitHub does not say what such a token may do; make sure that it has {}",
                self.flavor.issue_permission
            ))),
        }
    }

    async fn can_open_pull_requests(&self, login: Option<&str>) -> Result<Outcome, WriteError> {
        // A pull request from a branch into itself is found to be empty only once the token has passed.
        let branch = self.api.overview(&self.repository).await?.default_branch;
        let request = json!({ "title": "hardcopy check", "head": branch, "base": branch });
        let response = self.send(Method::POST, &self.url(&["pulls"]), Some(request)).await?;
        if response.status != StatusCode::UNPROCESSABLE_ENTITY {
            self.value(response, self.flavor.pull_request_permission)?;
        }
        if login != Some(ACTIONS_LOGIN) {
            return Ok(Outcome::Ok);
        }
        let note = "the token has the permission; make sure that the repository's settings allow GitHub Actions \
                    to create pull requests";
        Ok(Outcome::Unknown(note.to_owned()))
    }

    async fn warn_of_pull_requests(&self, login: Option<&str>, bases: &[String], findings: &mut Findings<'_>) {
        let mut warn = |ability: &str, note: String| findings.add(ability, Ok::<_, Error>(Outcome::Warning(note)));
        if let Some(login) = login.filter(|login| is_person(login)) {
            let note = format!(
                "the pull requests will be {login}'s own, so {login} can neither approve them nor ask for changes; \
                 if that is a reviewer's account, give the source a bot's `write_token`"
            );
            warn("review", note);
        }
        if login == Some(ACTIONS_LOGIN) {
            let note = "what Actions' own token pushes or opens starts no workflow, or one that awaits approval; \
                        give the source a `write_token` or an `app`";
            warn("start CI", note.to_owned());
        }
        if self.flavor.closes_only_on_default_branch
            && let Ok(overview) = self.api.overview(&self.repository).await
        {
            for base in bases.iter().filter(|base| **base != overview.default_branch) {
                let note = format!(
                    "a merge into `{base}` closes no issue, since that is not the default branch; \
                     a hook on `merged: true` can do it with `set: {{ state: closed }}`"
                );
                warn("close issues", note);
            }
        }
    }

    async fn probe_labels(&self, labels: &[String], findings: &mut Findings<'_>) {
        let known = self.known_labels::<Label>().await;
        let known =
            known.map(|known| known.into_iter().map(|label| label.into_name().to_lowercase()).collect::<Vec<_>>());
        for label in labels {
            let result = match &known {
                Ok(known) if known.contains(&label.to_lowercase()) => Ok(Outcome::Ok),
                Ok(_) => Err("there is no such label; create it".to_owned()),
                Err(error) => Err(error.to_string()),
            };
            findings.add(format!("label `{label}`"), result);
        }
    }
}

fn is_person(login: &str) -> bool {
    !login.ends_with("[bot]")
}
