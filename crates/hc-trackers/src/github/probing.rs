//! What `check --online` asks of GitHub alone, where each kind of token tells of itself in another way.

use async_trait::async_trait;
use hc_provider::http::{Body, HttpResponse};
use hc_provider::{Error, WriteError};

use super::{FIRST_VERSION_WITH_DEPENDENCIES, GitHub, VERSION_HEADER, has_dependencies};
use crate::forge::flavor::Probes;
use crate::forge::probe::{Findings, Outcome, Overview};
use crate::forge::repository::Repository;
use crate::forge::writing::Session;

const ACTIONS_LOGIN: &str = "github-actions[bot]";

#[async_trait]
impl Probes for GitHub {
    async fn can_answer_by(&self, _: &Repository) -> Result<Outcome, Error> {
        Ok(Outcome::Ok)
    }

    async fn can_read_checks(&self, repository: &Repository, branch: &str) -> Result<Outcome, Error> {
        repository.api.require_token()?;
        repository.require_access(&["actions", "runs"], "Actions").await?;
        if repository.may_get(&["commits", branch, "check-runs"]).await? {
            return Ok(Outcome::Ok);
        }
        let note = "the token reads Actions and commit statuses, but not Checks, which no fine-grained token can; \
                    if another app's check fails, `checks` stays `pending`";
        Ok(Outcome::Warning(note.to_owned()))
    }

    async fn can_read_dependencies(&self, repository: &Repository) -> Option<Result<Outcome, Error>> {
        let ask = async {
            repository.api.require_token()?;
            let overview = repository.api.ask_for_overview(&repository.identity.full_name).await?;
            if overview.header(VERSION_HEADER).is_none_or(has_dependencies) {
                return Ok(Outcome::Ok);
            }
            let (major, minor) = FIRST_VERSION_WITH_DEPENDENCIES;
            let advice = "remove `dependencies`, and each `wait_for` on `blocked`";
            Err(Error::Source(format!("Enterprise Server has them only from {major}.{minor}; {advice}")))
        };
        Some(ask.await)
    }

    async fn can_write(&self, session: &Session, overview: &HttpResponse<Overview>) -> Result<Outcome, WriteError> {
        let refuse = |why: &str| Err(WriteError::Refused(why.to_owned()));
        // A classic token and `gh`'s login have scopes.
        if let Some(scopes) = overview.header("x-oauth-scopes") {
            let is_public = matches!(overview.body, Body::Value(Overview { private: false, .. }));
            let has_scope =
                scopes.split(',').map(str::trim).any(|scope| scope == "repo" || (scope == "public_repo" && is_public));
            return if has_scope { Ok(Outcome::Ok) } else { refuse("the token needs the scope `repo`") };
        }
        match &session.api.token.app {
            Some(app) if app.may_write("issues", &session.repository).await => Ok(Outcome::Ok),
            Some(_) => refuse("the App needs write access to Issues"),
            None => Ok(Outcome::Unknown(format!(
                "GitHub does not say what such a token may do; make sure that it has {}",
                session.terms.issue_permission
            ))),
        }
    }

    fn can_open_pull_requests(&self, login: Option<&str>) -> Outcome {
        let note = "the token has the permission; make sure that the repository's settings allow GitHub Actions \
                    to create pull requests";
        if login == Some(ACTIONS_LOGIN) { Outcome::Unknown(note.to_owned()) } else { Outcome::Ok }
    }

    async fn warn_of_pull_requests(
        &self,
        session: &Session,
        login: Option<&str>,
        bases: &[String],
        findings: &mut Findings<'_>,
    ) {
        if login == Some(ACTIONS_LOGIN) {
            let note = "what Actions' own token pushes or opens starts no workflow, or one that awaits approval; \
                        give the source a `write_token` or an `app`";
            findings.warn("start CI", note);
        }
        let Ok(overview) = session.api.overview(&session.repository).await else { return };
        for base in bases.iter().filter(|base| **base != overview.default_branch) {
            let note = format!(
                "a merge into `{base}` closes no issue, since that is not the default branch; \
                 a hook on `merged: true` can do it with `set: {{ state: closed }}`"
            );
            findings.warn("close issues", note);
        }
    }
}
