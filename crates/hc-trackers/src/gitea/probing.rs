//! What `check --online` asks of Gitea alone. It refuses a token for its scopes at once, so little is left to ask.

use async_trait::async_trait;
use hc_provider::http::HttpResponse;
use hc_provider::{Error, WriteError};

use super::Gitea;
use crate::forge::flavor::Probes;
use crate::forge::probe::{Findings, Outcome, Overview};
use crate::forge::repository::Repository;
use crate::forge::writing::Session;

#[async_trait]
impl Probes for Gitea {
    async fn can_answer_by(&self, repository: &Repository) -> Result<Outcome, Error> {
        repository.can_read_teams().await.map(|()| Outcome::Ok)
    }

    /// All of its checks are statuses.
    async fn can_read_checks(&self, _: &Repository, _branch: &str) -> Result<Outcome, Error> {
        Ok(Outcome::Ok)
    }

    async fn can_read_dependencies(&self, _: &Repository) -> Option<Result<Outcome, Error>> {
        None
    }

    async fn can_write(&self, _: &Session, _: &HttpResponse<Overview>) -> Result<Outcome, WriteError> {
        Ok(Outcome::Ok)
    }

    fn can_open_pull_requests(&self, _login: Option<&str>) -> Outcome {
        Outcome::Ok
    }

    async fn warn_of_pull_requests(&self, _: &Session, _login: Option<&str>, _bases: &[String], _: &mut Findings<'_>) {}
}
