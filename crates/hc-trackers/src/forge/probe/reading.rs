//! What the token may read.

use hc_provider::http::StatusCode;
use hc_provider::{Error, Needs, People};
use serde::de::IgnoredAny;

use super::{Findings, Outcome};
use crate::forge::repository::Repository;

/// No account can have this name, so the question is never about the token's owner, which anyone may ask.
const NOBODY: &str = "no--such--person";

impl Repository {
    pub(crate) async fn probe_reading(&self, needs: &Needs, findings: &mut Findings<'_>) {
        findings.add("read", self.can_read().await);
        if needs.permissions {
            findings.add("answer `by`", self.can_answer_by().await);
        }
        if self.api.following.pull_requests.is_some() {
            findings.add("read checks", self.can_read_checks().await);
        }
        if self.api.following.dependencies
            && let Some(result) = self.api.site.flavor.can_read_dependencies(self).await
        {
            findings.add("read dependencies", result);
        }
    }

    async fn can_read(&self) -> Result<Outcome, Error> {
        let mut url = self.url(&["issues"]);
        url.set_query(Some(self.api.site.flavor.terms().paging));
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
        self.api.site.flavor.can_answer_by(self).await
    }

    async fn can_read_checks(&self) -> Result<Outcome, Error> {
        let branch = self.api.overview(&self.identity.full_name).await?.default_branch;
        self.require_access(&["commits", &branch, "status"], "Commit statuses").await?;
        self.api.site.flavor.can_read_checks(self, &branch).await
    }

    pub(crate) async fn require_access(&self, path: &[&str], permission: &str) -> Result<(), Error> {
        let refusal = || Error::Source(format!("the token needs read access to {permission}"));
        self.may_get(path).await?.then_some(()).ok_or_else(refusal)
    }

    /// A token that lacks the permission is refused before anything is found to be missing.
    pub(crate) async fn may_get(&self, path: &[&str]) -> Result<bool, Error> {
        let response = self.api.get::<IgnoredAny>(&self.url(path), None).await?;
        Ok(response.status != StatusCode::FORBIDDEN)
    }
}
