//! What is remembered of an open pull request from poll to poll, and the attrs that follow from that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hc_diff::{Attrs, Node};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::logs::Retry;
use super::pull::{Check, CheckState, Mergeability, Pull};

const MAX_FAILED_CHECKS: usize = 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memo {
    pub(crate) pull: Pull,
    /// Set if its head has had no check yet, and the one before had some.
    expects_checks_since: Option<Timestamp>,
    /// Since when its mergeability has been as it is.
    mergeability_since: Timestamp,
    /// The reviews that it had when it was first followed, which are no news.
    pub(crate) old_reviews: Vec<u64>,
    /// The end of each failed check's log, by the check's name.
    pub(crate) logs: BTreeMap<String, Option<String>>,
    /// The downloads of logs that have failed, by the check's name.
    #[serde(default)]
    pub(crate) log_retries: BTreeMap<String, Retry>,
    /// Whether each reviewer has write access.
    pub(crate) writers: BTreeMap<String, bool>,
}

impl Memo {
    pub(crate) fn after(earlier: Option<Self>, pull: Pull, now: Timestamp, are_reviews_news: bool) -> Self {
        let Some(mut memo) = earlier else {
            let old_reviews = pull.reviews.iter().filter(|_| !are_reviews_news).map(|review| review.id).collect();
            return Self { pull, mergeability_since: now, old_reviews, ..Self::default() };
        };
        let has_new_head = pull.head_sha != memo.pull.head_sha;
        if has_new_head && (!memo.pull.checks.is_empty() || memo.expects_checks_since.is_some()) {
            memo.expects_checks_since = Some(now);
        }
        if has_new_head || pull.mergeability != memo.pull.mergeability {
            memo.mergeability_since = now;
        }
        if pull.reviews != memo.pull.reviews {
            memo.writers.clear();
        }
        let is_unchanged = |check: &Check| memo.pull.checks.contains(check) && !has_new_head;
        let has_same_log = |name: &String| pull.checks.iter().any(|check| check.name == *name && is_unchanged(check));
        memo.logs.retain(|name, _| has_same_log(name));
        memo.log_retries.retain(|name, _| has_same_log(name));
        Self { pull, ..memo }
    }

    pub(crate) fn failed_checks(&self) -> impl Iterator<Item = &Check> {
        self.pull.checks.iter().filter(|check| check.state == CheckState::Failed).take(MAX_FAILED_CHECKS)
    }

    /// `stored` is its node as the store has it. A result must have lasted for `settle_time` to be believed.
    pub(crate) fn attrs(&self, is_ours: bool, stored: Option<&Node>, now: Timestamp, settle_time: Duration) -> Attrs {
        let pull = &self.pull;
        let stored = stored.filter(|stored| stored.attr("head_sha") == pull.head_sha.as_str());
        let was = |attr: &str, value: Value| stored.is_some_and(|stored| *stored.attr(attr) == value);
        let has_settled =
            |since: Timestamp| settle_time.is_zero() || since.checked_add(settle_time).is_ok_and(|end| end <= now);

        let has = |state| pull.checks.iter().any(|check| check.state == state);
        let checks = if has(CheckState::Failed) {
            "failure"
        } else if has(CheckState::Pending) || has(CheckState::AwaitsApproval) {
            "pending"
        } else if has(CheckState::Cancelled) {
            "cancelled"
        } else if pull.checks.is_empty() {
            if self.expects_checks_since.is_none_or(has_settled) { "none" } else { "pending" }
        } else if was("checks", "success".into()) || pull.checks.iter().filter_map(|check| check.at).all(has_settled) {
            "success"
        } else {
            // Others may still be registering.
            "pending"
        };
        let conflicts = match pull.mergeability {
            Mergeability::Clean => false,
            Mergeability::Conflicting => true,
            Mergeability::Doubtful(_) if now > self.mergeability_since && has_settled(self.mergeability_since) => true,
            Mergeability::Doubtful(_) | Mergeability::Unknown => was("conflicts", true.into()),
        };
        let failed = |check: &Check| json!({ "name": check.name, "url": check.url, "summary": check.summary, "log": self.logs.get(&check.name) });
        let attrs = json!({
            "head": pull.head,
            "head_sha": pull.head_sha,
            "base": pull.base,
            "fork": pull.is_fork,
            "merged": pull.is_merged,
            "ours": is_ours,
            "conflicts": conflicts && pull.is_open,
            "checks": checks,
            "failed_checks": self.failed_checks().map(failed).collect::<Value>(),
            "review": self.review(was("review", "changes_requested".into())),
        });
        attrs.as_object().cloned().unwrap_or_default()
    }

    /// Those who have given a verdict, and of whom it is not known whether they have write access.
    pub(crate) fn unknown_reviewers(&self) -> BTreeSet<String> {
        let verdicts = self.pull.reviews.iter().filter(|review| review.is_verdict());
        verdicts
            .filter_map(|review| review.author.clone())
            .filter(|author| !self.writers.contains_key(author))
            .collect()
    }

    /// Each writer's last verdict counts, and an approval only at the present head.
    fn review(&self, were_changes_requested: bool) -> &'static str {
        // While a reviewer's permission is unknown, a request for changes stands and nothing is approved.
        if !self.unknown_reviewers().is_empty() {
            return if were_changes_requested { "changes_requested" } else { "none" };
        }
        let mut verdicts = BTreeMap::new();
        for review in self.pull.reviews.iter().filter(|review| review.is_verdict()) {
            if let Some(author) = review.author.as_ref().filter(|author| self.writers.get(*author) == Some(&true)) {
                verdicts.insert(author, review);
            }
        }
        if verdicts.values().any(|review| review.state == "changes_requested") {
            "changes_requested"
        } else if verdicts.values().any(|review| review.state == "approved" && review.commit == self.pull.head_sha) {
            "approved"
        } else {
            "none"
        }
    }
}
