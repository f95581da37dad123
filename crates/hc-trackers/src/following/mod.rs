//! Pull requests' checks and reviews, and issues' blockers. None of these moves an `updated_at`, so they are asked for.

pub(crate) mod blockers;
mod logs;
mod memo;
pub(crate) mod pull;
pub(crate) mod review;

use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, Node};
use hc_provider::{Context, Error, Incomplete, People, Record, Scope};
use jiff::Timestamp;
use serde_json::{Value, json};

use self::memo::Memo;
use self::pull::{Check, CheckState, Pull};

pub(crate) const PULL_ATTRS: &[&str] =
    &["head", "head_sha", "base", "fork", "merged", "ours", "conflicts", "checks", "failed_checks", "review"];
pub(crate) const ALL_ATTRS: &[&str] = &[
    "head",
    "head_sha",
    "base",
    "fork",
    "merged",
    "ours",
    "conflicts",
    "checks",
    "failed_checks",
    "review",
    "blocked",
    "blocked_by",
];
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(20);

/// Which pull requests a source follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PullRequests {
    /// Those that a run of this store has opened.
    Ours,
    /// All that are open.
    All,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Following {
    pub(crate) pull_requests: Option<PullRequests>,
    pub(crate) dependencies: bool,
    /// How long checks must have been quiet before they count as complete.
    pub(crate) settle_time: Duration,
}

impl Default for Following {
    fn default() -> Self {
        Self { pull_requests: None, dependencies: false, settle_time: DEFAULT_SETTLE_TIME }
    }
}

impl Following {
    /// As [`Follower::settings`](hc_provider::Follower::settings).
    pub(crate) fn settings(self) -> String {
        let pull_requests = self.pull_requests.map(|which| format!("{which:?} pull requests;")).unwrap_or_default();
        pull_requests + if self.dependencies { "dependencies" } else { "" }
    }

    pub(crate) fn follows(self, node: &Node) -> bool {
        if is_pull_request(node) {
            return self.pull_requests.is_some() && (is_open(node) || is_merge_unknown(node));
        }
        let may_have_blockers = node.attr("blocked") != false || node.attr("blocked_by").get(0).is_some();
        self.dependencies && is_open(node) && may_have_blockers
    }

    /// The attrs that a node of this kind gains, each with a value of the right type.
    pub(crate) fn sample_attrs(self, is_pull_request: bool) -> Attrs {
        let sample = match (is_pull_request, self.pull_requests, self.dependencies) {
            (true, Some(_), _) => json!({
                "head": "", "head_sha": "", "base": "", "fork": false, "merged": false, "ours": false, "conflicts": false,
                "checks": "", "failed_checks": [{ "name": "", "url": "", "summary": "", "log": "" }], "review": "",
            }),
            (false, _, true) => json!({ "blocked": false, "blocked_by": [""] }),
            _ => json!({}),
        };
        sample.as_object().cloned().unwrap_or_default()
    }
}

/// A pull request that is to be asked about.
pub(crate) struct Asked<'a> {
    node: &'a mut Incomplete,
    memo: Option<Memo>,
}

impl Asked<'_> {
    pub(crate) fn number(&self) -> &str {
        &self.node.key
    }

    /// What the forge last said of it.
    pub(crate) fn known(&self) -> Option<&Pull> {
        self.memo.as_ref().map(|memo| &memo.pull)
    }
}

/// What the forge has said of a pull request.
pub(crate) struct Answer {
    /// `None` if it no longer has it.
    pub(crate) pull: Option<Pull>,
    /// By the forge's clock.
    pub(crate) now: Timestamp,
}

/// A repository whose pull requests can be followed.
#[async_trait]
pub(crate) trait PullHost: Scope + People {
    fn context(&self) -> &Context;

    fn following(&self) -> Following;

    /// Such as `acme/web`.
    fn repository(&self) -> &str;

    /// One answer for each, in their order.
    async fn ask_about_pulls(&self, asked: &[Asked<'_>]) -> Vec<Result<Answer, Error>>;

    /// The last so many bytes of a check's log, if the host itself ran that.
    async fn end_of_log(&self, check: &Check, pull: &Pull, bytes: usize) -> Result<Option<String>, Error>;
}

pub(crate) fn is_pull_request(node: &Node) -> bool {
    node.attrs.contains_key("draft")
}

pub(crate) fn is_open(node: &Node) -> bool {
    node.attr("state") == "open"
}

fn is_merge_unknown(node: &Node) -> bool {
    node.attrs.get("merged").is_some_and(Value::is_null)
}

/// For a pull request that the forge has not answered about.
fn leave_unknown(Asked { node, .. }: Asked<'_>) {
    node.leave_unknown(PULL_ATTRS);
    // One that has just closed must not pass for unmerged.
    let merged = if is_open(&node.node) { false.into() } else { Value::Null };
    if node.node.attrs.contains_key("merged") {
        node.node.attrs.extend([("merged".to_owned(), merged), ("ours".to_owned(), node.is_ours.into())]);
    }
}

impl dyn PullHost {
    /// Reports that `what` of this repository cannot be read.
    fn report_gap(&self, what: &str, cause: Error) -> Result<(), Error> {
        self.context().report_gap(&format!("{what} of {}", self.repository()), cause)
    }

    /// Returns their reviews.
    pub(crate) async fn complete_pull_requests(&self, pulls: Vec<&mut Incomplete>) -> Result<Vec<Record>, Error> {
        let Some(which) = self.following().pull_requests else { return Ok(Vec::new()) };
        let context = self.context();
        let mut asked = Vec::new();
        for node in pulls {
            if which == PullRequests::Ours && !node.is_ours {
                continue;
            }
            // One that has closed is asked about a last time, to learn whether it was merged.
            let was_unsettled = node.stored.as_ref().is_some_and(|stored| is_open(stored) || is_merge_unknown(stored));
            if is_open(&node.node) || node.is_new || was_unsettled {
                let memo = context.recall(&self.memo_key(&node.key)).await?;
                asked.push(Asked { node, memo });
            } else {
                node.keep(PULL_ATTRS);
            }
        }
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let answers = self.ask_about_pulls(&asked).await;
        let mut reviews = Vec::new();
        for (asked, answer) in asked.into_iter().zip(answers) {
            match answer {
                // The listing is behind. To wait for it makes `state` and `merged` one change.
                Ok(Answer { pull: Some(pull), .. })
                    if !pull.is_open && is_open(&asked.node.node) && asked.memo.is_some() =>
                {
                    asked.node.keep(PULL_ATTRS)
                }
                Ok(Answer { pull: Some(pull), now }) => reviews.extend(self.take_answer(asked, pull, now).await?),
                Ok(Answer { pull: None, .. }) => asked.node.keep(PULL_ATTRS),
                Err(error) => {
                    leave_unknown(asked);
                    self.report_gap("the checks and reviews", error)?;
                }
            }
        }
        Ok(reviews)
    }

    async fn take_answer(&self, asked: Asked<'_>, pull: Pull, now: Timestamp) -> Result<Vec<Record>, Error> {
        let Asked { node, memo: earlier } = asked;
        let is_ours = node.is_ours;
        let was_followed = node.stored.as_ref().is_some_and(|stored| stored.attrs.contains_key("head_sha"));
        let is_news = node.is_new || was_followed;
        let mut memo = Memo::after(earlier.clone().filter(|_| is_news), pull, now, is_news);
        self.add_logs(&mut memo, now).await;
        self.add_permissions(&mut memo).await?;

        let context = self.context();
        if memo.pull.is_open && memo.pull.checks.iter().any(|check| check.state == CheckState::AwaitsApproval) {
            let name = node.node.id.split_once(':').unwrap_or_default().1;
            context.warn(format!("the checks of {name} do not start until someone approves its workflows"));
        }
        if !is_open(&node.node) {
            context.forget(&self.memo_key(&node.key)).await?;
        } else if earlier.as_ref() != Some(&memo) {
            context.remember(&self.memo_key(&node.key), &memo).await?;
        }
        let attrs = memo.attrs(is_ours, node.stored.as_ref(), now, self.following().settle_time);
        node.node.attrs.extend(attrs);
        let record = |review: &review::Review| {
            let record = review.to_record(self.provider(), self.repository(), &node.node, is_ours);
            Record { is_old: memo.old_reviews.contains(&review.id), ..record }
        };
        Ok(memo.pull.reviews.iter().map(record).collect())
    }

    async fn add_permissions(&self, memo: &mut Memo) -> Result<(), Error> {
        for reviewer in memo.unknown_reviewers() {
            match self.can_write(&reviewer).await {
                Ok(can_write) => _ = memo.writers.insert(reviewer, can_write),
                Err(error) => return self.report_gap("whose verdicts count in the reviews", error),
            }
        }
        Ok(())
    }

    fn memo_key(&self, number: &str) -> String {
        format!("pull request {} {number}", self.key())
    }
}
