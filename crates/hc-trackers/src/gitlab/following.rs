//! What no listing has: a merge request's pipeline, reviews and conflicts, and an issue's blockers.

use async_trait::async_trait;
use futures_util::future::join_all;
use hc_diff::Node;
use hc_provider::http::StatusCode;
use hc_provider::{Context, Error, Follower, Incomplete, Record};
use serde::Deserialize;
use serde_json::Value;

use super::NAME;
use super::nodes::{Issue, Item, User};
use super::pipelines::{Pipeline, without_markers};
use super::scope::ProjectPart;
use crate::following::blockers::{self, Blocker};
use crate::following::pull::{Check, Mergeability, Pull};
use crate::following::{ALL_ATTRS, Answer, Asked, Following, PullHost, is_pull_request};

#[derive(Deserialize)]
pub(super) struct MergeRequest {
    #[serde(flatten)]
    pub(super) common: Issue,
    pub(super) source_branch: String,
    pub(super) target_branch: String,
    /// Null once a fork is deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
    pub(super) sha: Option<String>,
    has_conflicts: Option<bool>,
    pub(super) detailed_merge_status: Option<String>,
    pub(super) head_pipeline: Option<Pipeline>,
    pub(super) reviewers: Option<Vec<User>>,
}

#[derive(Deserialize)]
struct Link {
    link_type: String,
    state: String,
    references: Value,
}

impl MergeRequest {
    /// A branch's name proves nothing, since a stranger's fork can have the same.
    pub(super) fn is_from_fork(&self) -> bool {
        self.source_project_id != Some(self.target_project_id)
    }

    /// Whether GitLab has yet to find out if it can be merged.
    pub(super) fn is_being_checked(&self) -> bool {
        matches!(
            self.detailed_merge_status.as_deref(),
            Some("preparing" | "unchecked" | "checking" | "approvals_syncing")
        )
    }
}

impl ProjectPart {
    async fn ask_about(&self, asked: &Asked<'_>) -> Result<Answer, Error> {
        let item = Item::parse(asked.number())
            .ok_or_else(|| Error::Source(format!("`{}` is no merge request", asked.number())))?;
        let response = self.api.service.ask::<MergeRequest>(&self.api.url_of(self.project.id, item, &[])).await?;
        let now = response.date();
        if response.status == StatusCode::NOT_FOUND {
            return Ok(Answer { pull: None, now });
        }
        let request = self.api.service.value(response)?;
        let mut pull = Pull {
            is_open: request.common.is_open(),
            is_merged: request.common.state == "merged",
            is_fork: request.is_from_fork(),
            mergeability: match request.has_conflicts {
                _ if request.is_being_checked() => Mergeability::Unknown,
                Some(true) => Mergeability::Conflicting,
                _ => Mergeability::Clean,
            },
            head_sha: request.sha.clone().unwrap_or_default(),
            head: request.source_branch,
            base: request.target_branch,
            reviews: self.reviews(item, asked.known()).await?,
            ..Pull::default()
        };
        if let Some(pipeline) = &request.head_pipeline {
            self.add_checks(&mut pull, pipeline, asked.known()).await?;
        }
        Ok(Answer { pull: Some(pull), now })
    }

    /// GitLab leaves out a link to an issue that the token may not see.
    async fn blockers_of(&self, key: &str) -> Result<Vec<Blocker>, Error> {
        let Some(item) = Item::parse(key) else { return Ok(Vec::new()) };
        let links: Vec<Link> =
            self.api.all(self.api.url_of(self.project.id, item, &["links"])).await?.unwrap_or_default();
        let blocker = |link: &Link| Blocker {
            id: link.references["full"].as_str().map(|name| format!("{NAME}:{name}")),
            is_open: link.state == "opened",
        };
        Ok(links.iter().filter(|link| link.link_type == "is_blocked_by").map(blocker).collect())
    }
}

#[async_trait]
impl Follower for ProjectPart {
    fn attrs(&self) -> &[&str] {
        ALL_ATTRS
    }

    fn settings(&self) -> String {
        self.following.settings()
    }

    fn follows(&self, node: &Node) -> bool {
        self.following.follows(node)
    }

    async fn complete(&self, nodes: &mut [Incomplete]) -> Result<Vec<Record>, Error> {
        let (pulls, issues): (Vec<_>, Vec<_>) = nodes.iter_mut().partition(|it| is_pull_request(&it.node));
        if self.following.dependencies {
            let mut open = blockers::open_among(issues);
            let found =
                join_all(open.iter().map(async |it| Ok((it.key.clone(), self.blockers_of(&it.key).await?)))).await;
            blockers::set_all(&mut open, found.into_iter().collect(), self.context())?;
        }
        (self as &dyn PullHost).complete_pull_requests(pulls).await
    }
}

#[async_trait]
impl PullHost for ProjectPart {
    fn context(&self) -> &Context {
        self.api.service.context()
    }

    fn following(&self) -> Following {
        self.following
    }

    fn repository(&self) -> &str {
        &self.project.path_with_namespace
    }

    async fn ask_about_pulls(&self, asked: &[Asked<'_>]) -> Vec<Result<Answer, Error>> {
        join_all(asked.iter().map(|asked| self.ask_about(asked))).await
    }

    async fn end_of_log(&self, check: &Check, pull: &Pull, bytes: usize) -> Result<Option<String>, Error> {
        let Some((job, project)) = check.job.and_then(|job| Some((job, pull.cache[job.to_string()].as_u64()?))) else {
            return Ok(None);
        };
        let url = self.api.url(project, &["jobs", &job.to_string(), "trace"], &[]);
        Ok(Some(without_markers(&self.api.service.client.clone().accepting("*/*").download_end(&url, bytes).await?)))
    }
}
