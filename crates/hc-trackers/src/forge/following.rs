//! A repository's part in following pull requests and blockers.

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::{Context, Error, Follower, Incomplete, Record};

use super::repository::Repository;
use crate::following::pull::{Check, Pull};
use crate::following::{ALL_ATTRS, Answer, Asked, Following, PullHost, blockers, is_pull_request};

#[async_trait]
impl Follower for Repository {
    fn attrs(&self) -> &[&str] {
        ALL_ATTRS
    }

    fn settings(&self) -> String {
        self.api.following.settings()
    }

    fn follows(&self, node: &Node) -> bool {
        self.api.following.follows(node)
    }

    async fn complete(&self, nodes: &mut [Incomplete]) -> Result<Vec<Record>, Error> {
        let (pulls, issues): (Vec<_>, Vec<_>) = nodes.iter_mut().partition(|it| is_pull_request(&it.node));
        if self.api.following.dependencies {
            self.api.site.flavor.add_blockers(self, blockers::open_among(issues)).await?;
        }
        (self as &dyn PullHost).complete_pull_requests(pulls).await
    }
}

#[async_trait]
impl PullHost for Repository {
    fn context(&self) -> &Context {
        self.api.client.context()
    }

    fn following(&self) -> Following {
        self.api.following
    }

    fn repository(&self) -> &str {
        &self.identity.full_name
    }

    async fn ask_about_pulls(&self, asked: &[Asked<'_>]) -> Vec<Result<Answer, Error>> {
        self.api.site.flavor.ask_about_pulls(self, asked).await
    }

    async fn end_of_log(&self, check: &Check, pull: &Pull, bytes: usize) -> Result<Option<String>, Error> {
        let Some(job) = self.api.site.flavor.job_of(self, check, &pull.head_sha).await? else { return Ok(None) };
        let url = self.url(&["actions", "jobs", &job.to_string(), "logs"]);
        self.api.client.download_end(&url, bytes).await.map(Some)
    }
}

impl Repository {
    /// Reports that `what` of this repository cannot be read.
    pub(crate) fn report_gap(&self, what: &str, cause: Error) -> Result<(), Error> {
        self.context().report_gap(&format!("{what} of {}", self.identity.full_name), cause)
    }
}
