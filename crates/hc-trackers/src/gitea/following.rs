//! Pull requests and blockers. Gitea has no way to ask about many at once.

use std::collections::HashMap;

use async_trait::async_trait;
use futures_util::future::join_all;
use hc_provider::http::StatusCode;
use hc_provider::{Error, Incomplete};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Gitea;
use super::threads::Thread;
use crate::following::pull::{Check, Mergeability, Pull};
use crate::following::review::{LineComment, MAX_COMMENTS, Review, end_of_hunk};
use crate::following::{Answer, Asked};
use crate::forge::User;
use crate::forge::flavor::Follows;
use crate::forge::repository::Repository;

#[derive(Deserialize)]
struct WirePull {
    state: String,
    merged: bool,
    /// False for a conflict, for a draft, and while Gitea is finding out.
    mergeable: bool,
    #[serde(default)]
    draft: bool,
    head: Branch,
    base: Branch,
}

#[derive(Deserialize)]
struct Branch {
    /// `ref` is no longer the branch's name once that is deleted.
    label: String,
    sha: String,
    repo_id: i64,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
    updated_at: Option<Timestamp>,
}

impl Status {
    /// Gitea reports a job of its own that was cancelled as a failure.
    fn state(&self) -> &str {
        if self.description.as_deref() == Some("Has been cancelled") { "cancelled" } else { &self.status }
    }
}

#[derive(Deserialize)]
struct WireReview {
    id: u64,
    state: String,
    body: String,
    user: Option<User>,
    commit_id: String,
    dismissed: bool,
    comments_count: usize,
    html_url: String,
    submitted_at: Timestamp,
}

impl WireReview {
    fn is_verdict(&self) -> bool {
        matches!(self.state.as_str(), "APPROVED" | "REQUEST_CHANGES")
    }

    fn author(&self) -> Option<String> {
        self.user.as_ref().map(|user| user.login.clone())
    }
}

#[derive(Deserialize)]
struct WireComment {
    id: u64,
    user: Option<User>,
    #[serde(default)]
    diff_hunk: String,
    path: String,
    body: String,
    /// A line of the new file, or else 0.
    position: u64,
    original_position: u64,
}

#[async_trait]
impl Follows for Gitea {
    async fn ask_about_pulls(&self, repository: &Repository, asked: &[Asked<'_>]) -> Vec<Result<Answer, Error>> {
        join_all(asked.iter().map(|asked| repository.ask_about_one(asked))).await
    }

    async fn add_blockers(&self, repository: &Repository, issues: Vec<&mut Incomplete>) -> Result<(), Error> {
        repository.add_blockers_one_by_one(issues, |number| repository.url(&["issues", number, "dependencies"])).await
    }

    async fn job_of(&self, repository: &Repository, check: &Check, commit: &str) -> Result<Option<u64>, Error> {
        match check.url.as_ref().filter(|url| url.contains("/actions/runs/")) {
            Some(page) => repository.job_at(page, commit).await,
            None => Ok(None),
        }
    }
}

impl Repository {
    async fn ask_about_one(&self, asked: &Asked<'_>) -> Result<Answer, Error> {
        let number = asked.number();
        let response = self.api.get::<WirePull>(&self.url(&["pulls", number]), None).await?;
        let now = response.date();
        if response.status == StatusCode::NOT_FOUND {
            return Ok(Answer { pull: None, now });
        }
        let WirePull { state, merged, mergeable, draft, head, base } = self.api.value(response)?;
        let known = asked.known().map_or(&[][..], |known| &known.reviews);
        let pull = Pull {
            fingerprint: String::new(),
            is_open: state == "open",
            is_merged: merged,
            is_fork: head.repo_id != base.repo_id,
            checks: self.statuses(&head.sha).await?,
            reviews: self.reviews(number, known).await?,
            mergeability: match (mergeable, draft) {
                (true, _) => Mergeability::Clean,
                (false, true) => Mergeability::Unknown,
                (false, false) => Mergeability::Doubtful(base.sha),
            },
            head: head.label,
            head_sha: head.sha,
            base: base.label,
            cache: Value::Null,
        };
        Ok(Answer { pull: Some(pull), now })
    }

    async fn statuses(&self, commit: &str) -> Result<Vec<Check>, Error> {
        let items = |page: Statuses| page.statuses.unwrap_or_default();
        let statuses = if commit.is_empty() {
            Vec::new()
        } else {
            self.all(self.url(&["commits", commit, "status"]), items).await?
        };
        let mut checks: Vec<Check> = (statuses.into_iter())
            .map(|status| Check {
                // Gitea gives its own jobs' URLs without the host.
                url: status
                    .target_url
                    .as_deref()
                    .filter(|url| !url.is_empty())
                    .and_then(|url| self.api.site.base.join(url).ok())
                    .map(String::from),
                at: status.updated_at,
                ..Check::new(status.context.clone(), status.state(), status.description.as_deref().unwrap_or_default())
            })
            .collect();
        checks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(checks)
    }

    /// The comments of a review that is `known` are asked for again only if it has gained or lost one.
    async fn reviews(&self, number: &str, known: &[Review]) -> Result<Vec<Review>, Error> {
        let mut reviews = Vec::new();
        let all = self.all(self.url(&["pulls", number, "reviews"]), |page: Vec<WireReview>| page).await?;
        let last_verdicts: HashMap<Option<String>, u64> =
            all.iter().filter(|wire| wire.is_verdict()).map(|wire| (wire.author(), wire.id)).collect();
        for wire in all {
            // Gitea also calls a review dismissed once its author gives another verdict, but its comments still stand.
            let is_superseded = last_verdicts.get(&wire.author()) != Some(&wire.id)
                && !known.iter().any(|known| known.id == wire.id && known.state == "dismissed");
            let state = match wire.state.as_str() {
                _ if wire.is_verdict() && wire.dismissed && !is_superseded => "dismissed",
                "APPROVED" => "approved",
                "REQUEST_CHANGES" => "changes_requested",
                "COMMENT" => "commented",
                // A draft, or a request for a review.
                _ => continue,
            };
            let comments =
                match known.iter().find(|known| known.id == wire.id && known.comments.len() == wire.comments_count) {
                    Some(known) => known.comments.clone(),
                    None if wire.comments_count == 0 => Vec::new(),
                    None => self.line_comments(number, wire.id).await?,
                };
            reviews.push(Review {
                id: wire.id,
                state: state.to_owned(),
                author: wire.author(),
                body: wire.body,
                commit: wire.commit_id,
                url: wire.html_url,
                created_at: wire.submitted_at,
                comments,
            });
        }
        Ok(reviews)
    }

    async fn line_comments(&self, number: &str, review: u64) -> Result<Vec<LineComment>, Error> {
        let url = self.url(&["pulls", number, "reviews", &review.to_string(), "comments"]);
        let mut comments: Vec<WireComment> = self.api.value(self.api.get(&url, None).await?)?;
        // Gitea gives them in no fixed order.
        comments.sort_by(|a, b| (&a.path, a.position, a.id).cmp(&(&b.path, b.position, b.id)));
        let convert = |WireComment { path, body, position, original_position, user, diff_hunk, .. }| LineComment {
            thread: Thread { path: path.clone(), new_position: position, old_position: original_position }.to_string(),
            path,
            body,
            line: [position, original_position].into_iter().find(|line| *line > 0),
            // A deleted account must not pass for the reviewer.
            author: Some(user.map(|user| user.login).unwrap_or_default()),
            code: end_of_hunk(&diff_hunk),
        };
        Ok(comments.into_iter().map(convert).take(MAX_COMMENTS).collect())
    }

    /// Gitea's status names the job's page, and not its id.
    async fn job_at(&self, page: &str, commit: &str) -> Result<Option<u64>, Error> {
        let place = |url: &str| url.split_once("/actions/runs/").map(|(_, place)| place.to_owned());
        let mut url = self.url(&["actions", "runs"]);
        url.query_pairs_mut().append_pair("head_sha", commit);
        let runs: Value = self.api.value(self.api.get(&url, None).await?)?;
        for run in runs["workflow_runs"].as_array().into_iter().flatten().filter_map(|run| run["id"].as_u64()) {
            let jobs: Value =
                self.api.value(self.api.get(&self.url(&["actions", "runs", &run.to_string(), "jobs"]), None).await?)?;
            let mut jobs = jobs["jobs"].as_array().into_iter().flatten();
            if let Some(job) = jobs.find(|job| job["html_url"].as_str().and_then(place) == place(page)) {
                return Ok(job["id"].as_u64());
            }
        }
        Ok(None)
    }
}
