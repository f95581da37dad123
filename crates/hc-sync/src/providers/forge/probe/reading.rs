//! What the token may read.

use hc_provider::http::StatusCode;
use hc_provider::{Error, Needs, People};
use serde::de::IgnoredAny;

use super::{Findings, Outcome};
use crate::providers::forge::detect::{FIRST_VERSION_WITH_DEPENDENCIES, has_dependencies};
use crate::providers::forge::repository::Repository;

/// No account can have this name, so the question is never about the token's owner, which anyone may ask.
const NOBODY: &str = "no--such--person";

impl Repository {
    pub(super) async fn probe_reading(&self, needs: &Needs, findings: &mut Findings<'_>) {
        findings.add("read", self.can_read().await);
        if needs.permissions {
            findings.add("answer `by`", self.can_answer_by().await);
        }
        if self.api.following.pull_requests.is_some() {
            findings.add("read checks", self.can_read_checks().await);
        }
        if self.api.following.dependencies && self.api.graphql_url().is_some() {
            findings.add("read dependencies", self.can_read_dependencies().await);
        }
    }

    async fn can_read(&self) -> Result<Outcome, Error> {
        let mut url = self.url(&["issues"]);
        url.set_query(Some(self.api.site.flavor.paging));
        let response = self.page(&url, None).await?;
        let limit = response.header("x-ratelimit-limit").and_then(|limit| limit.parse::<u32>().ok());
        self.api.value(response)?;
        Ok(match limit.filter(|_| !self.api.has_token) {
            Some(limit) => Outcome::Warning(format!(
                "with no token the limit is {limit} requests an hour, and even a poll that finds nothing counts; {}",
                self.api.token.advice
            )),
            None => Outcome::Ok,
        })
    }

    async fn can_answer_by(&self) -> Result<Outcome, Error> {
        self.can_write(NOBODY).await?;
        if self.api.site.flavor.permission_omits_teams {
            self.can_read_teams().await?;
        }
        Ok(Outcome::Ok)
    }

    async fn can_read_checks(&self) -> Result<Outcome, Error> {
        let branch = self.api.overview(&self.identity.full_name).await?.default_branch;
        let require = |is_allowed: bool, permission: &str| match is_allowed {
            true => Ok(()),
            false => Err(Error::Source(format!("the token needs read access to {permission}"))),
        };
        require(self.may_get(&["commits", &branch, "status"]).await?, "Commit statuses")?;
        if self.api.graphql_url().is_none() {
            return Ok(Outcome::Ok);
        }
        self.require_token()?;
        require(self.may_get(&["actions", "runs"]).await?, "Actions")?;
        if self.may_get(&["commits", &branch, "check-runs"]).await? {
            return Ok(Outcome::Ok);
        }
        let note = "the token reads Actions and commit statuses, but not Checks, which no fine-grained token can; \
                    if another app's check fails, `checks` stays `pending`";
        Ok(Outcome::Warning(note.to_owned()))
    }

    async fn can_read_dependencies(&self) -> Result<Outcome, Error> {
        self.require_token()?;
        match self.api.overview(&self.identity.full_name).await?.enterprise_version {
            Some(version) if !has_dependencies(&version) => {
                let (major, minor) = FIRST_VERSION_WITH_DEPENDENCIES;
                let advice = "remove `dependencies`, and each `wait_for` on `blocked`";
                Err(Error::Source(format!("Enterprise Server has them only from {major}.{minor}; {advice}")))
            }
            _ => Ok(Outcome::Ok),
        }
    }

    /// GitHub has no GraphQL for a client without one.
    fn require_token(&self) -> Result<(), Error> {
        if self.api.has_token { Ok(()) } else { Err(self.api.needs_token()) }
    }

    /// A token that lacks the permission is refused before anything is found to be missing.
    async fn may_get(&self, path: &[&str]) -> Result<bool, Error> {
        let response = self.api.get::<IgnoredAny>(&self.url(path), None).await?;
        Ok(response.status != StatusCode::FORBIDDEN)
    }
}
