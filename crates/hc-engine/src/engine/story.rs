//! What has happened to a ticket, to its runs and to its pull requests, in order.

use std::collections::HashMap;

use hc_diff::{Change, ChangeType};
use hc_provider::Role;
use hc_sync::{Cost, Outbox, Outcome, RunFilter, RunId, StoredChange, StoredNode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Engine;
use crate::error::Result;
use crate::observe::RunInfo;

/// Of runs, of each node's changes, and of each pull request's reviews.
const MAX_OF_EACH: u32 = 50;
const MAX_PULL_REQUESTS: usize = 5;
/// The attrs that have a [`Happening`] of their own.
const TOLD_ATTRS: [&str; 5] = ["labels", "head_sha", "checks", "merged", "state"];
/// These only follow from something that is told.
const ECHOES: [&str; 6] = ["updated_at", "closed_at", "state_reason", "comments", "failed_checks", "review"];

/// What has happened to a ticket.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Story {
    /// Oldest first.
    pub moments: Vec<Moment>,
    /// Whether there was more than is told, and the oldest of it was left out.
    pub is_cut: bool,
    /// What its runs were charged, those that were left out included.
    pub cost: Cost,
    /// What each was charged.
    pub costs_of_runs: HashMap<RunId, Cost>,
    /// The `url` of each of its pull requests, by id.
    pub urls: HashMap<String, String>,
}

/// One entry of a [`Story`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Moment {
    /// When a sync saw it, or when the run was queued.
    pub at: Timestamp,
    /// The id of the pull request that it happened to, unless it happened to the ticket itself.
    pub pull_request: Option<String>,
    /// What it was.
    #[serde(flatten)]
    pub what: Happening,
}

/// What a [`Moment`] tells of.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Happening {
    /// It appeared.
    Opened,
    /// The attrs with these names changed.
    Edited(Vec<String>),
    /// It gained these labels.
    Labelled(Vec<String>),
    /// It lost these labels.
    Unlabelled(Vec<String>),
    /// Its branch moved to this commit.
    Pushed(String),
    /// Its `checks` changed.
    #[non_exhaustive]
    Checks {
        /// What they became.
        state: String,
        /// Those that had failed then.
        failed: Vec<FailedCheck>,
    },
    /// Someone reviewed it.
    #[non_exhaustive]
    Reviewed {
        /// Their login.
        author: String,
        /// The review's `state` as it was first seen.
        verdict: String,
        /// Where it is.
        url: String,
    },
    /// The review of the person with this login was dismissed.
    Dismissed(String),
    /// Someone answered a run's question.
    #[non_exhaustive]
    Answered {
        /// Their login.
        author: String,
        /// What they wrote.
        text: String,
        /// Where it is.
        url: String,
    },
    /// It was merged.
    Merged,
    /// Its `state` became this.
    State(String),
    /// It is gone from its source.
    Deleted,
    /// A run was queued or skipped.
    Run(Box<RunInfo>),
}

/// A check of a pull request that has failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedCheck {
    /// Its name.
    pub name: String,
    /// Its page, if it has one.
    pub url: Option<String>,
}

impl Engine {
    /// The changes of a ticket and of the pull requests that were opened for it, their reviews, and its runs.
    pub async fn story(&self, ticket: &StoredNode) -> Result<Story> {
        let store = self.store();
        let cost = self.ledger().total_cost(Timestamp::UNIX_EPOCH, Some(&ticket.node.id)).await?;
        let costs_of_runs = self.ledger().costs_of_runs(&ticket.node.id).await?;
        let mut story = Story { moments: Vec::new(), is_cut: false, cost, costs_of_runs, urls: HashMap::new() };
        self.tell_of(ticket, None, &mut story).await?;

        let opened = Outbox::new(store.clone()).pull_requests(ticket).await?;
        story.is_cut |= opened.len() > MAX_PULL_REQUESTS;
        for opened in &opened[opened.len().saturating_sub(MAX_PULL_REQUESTS)..] {
            if let Some(pull_request) = store.node_with_keys(&opened.scope, &opened.key).await? {
                story.urls.insert(pull_request.node.id.clone(), text(pull_request.node.attr("url")));
                self.tell_of(&pull_request, Some(&pull_request.node.id), &mut story).await?;
            }
        }

        let mut filter = RunFilter::default();
        filter.ticket = Some(ticket.node_ref);
        filter.limit = Some(MAX_OF_EACH + 1);
        let mut is_question_open = false;
        for run in story.latest(self.runs(&filter).await?) {
            if run.outcome() != Some(Outcome::Skipped) && run.change != "event" {
                if is_question_open && let Some(answer) = self.answer_behind(&run).await? {
                    story.add(run.queued_at, None, answer);
                }
                is_question_open = run.outcome() == Some(Outcome::Asked);
            }
            story.add(run.queued_at, None, Happening::Run(Box::new(run)));
        }
        story.moments.sort_by_key(|moment| (moment.at, moment.what.rank()));
        Ok(story)
    }

    /// The comment that has started this run, as it was then.
    async fn answer_behind(&self, run: &RunInfo) -> Result<Option<Happening>> {
        let (config, cause) = (self.context.config.current().await, self.queue().cause(run.id).await?);
        Ok(cause.node().filter(|node| config.role_of(node) == Role::Comment).map(|comment| {
            let attr = |name| text(comment.attr(name));
            Happening::Answered { author: attr("author"), text: attr("body"), url: attr("url") }
        }))
    }

    async fn tell_of(&self, stored: &StoredNode, pull_request: Option<&str>, story: &mut Story) -> Result<()> {
        let store = self.store();
        let history = story.latest(store.history(stored.node_ref, MAX_OF_EACH + 1).await?);
        for change in &history {
            let happenings = match change.change_type {
                ChangeType::Created => beginning(stored, &history),
                ChangeType::Updated => update(&change.changes),
                ChangeType::Deleted => vec![Happening::Deleted],
            };
            // A forge closes what it merges, which is no news.
            let is_merge = happenings.iter().any(|what| matches!(what, Happening::Merged));
            for what in happenings.into_iter().filter(|what| !(is_merge && matches!(what, Happening::State(_)))) {
                story.add(change.at, pull_request, what);
            }
        }
        let closing = history.iter().rfind(|seen| seen.changes.iter().any(|part| part.field == "state"));
        let closed = closing.map(|seen| seen.at).zip(time_of(stored, "closed_at"));
        let mut reviews = story.latest(store.reviews_of(stored, MAX_OF_EACH + 1).await?);
        reviews.sort_by_key(|review| time_of(review, "created_at"));
        for review in reviews {
            self.tell_of_review(&review, closed, pull_request, story).await?;
        }
        Ok(())
    }

    /// `closed` is when a sync saw its pull request closed, and when that was by the forge's clock.
    async fn tell_of_review(
        &self,
        review: &StoredNode,
        closed: Option<(Timestamp, Timestamp)>,
        pull_request: Option<&str>,
        story: &mut Story,
    ) -> Result<()> {
        let attr = |name| text(review.node.attr(name));
        let history = self.store().history(review.node_ref, MAX_OF_EACH).await?;
        let verdicts =
            || history.iter().filter_map(|seen| Some((seen.at, seen.changes.iter().find(|it| it.field == "state")?)));
        let made_at = time_of(review, "created_at");
        // One from the baseline has no creation, and only the forge's clock to go by.
        let created = history.last().filter(|first| first.change_type == ChangeType::Created);
        let Some(seen_at) = created.map(|first| first.at).or(made_at) else { return Ok(()) };
        // A review is stored after its pull request, so one sync may see the merge first.
        let at = closed.filter(|(_, closed_at)| made_at <= Some(*closed_at)).map_or(seen_at, |(at, _)| at.min(seen_at));
        let verdict = verdicts().next_back().map_or_else(|| attr("state"), |(_, first)| text(&first.old_value));
        story.add(at, pull_request, Happening::Reviewed { author: attr("author"), verdict, url: attr("url") });
        for (at, _) in verdicts().filter(|(_, change)| change.new_value == "dismissed") {
            story.add(at, pull_request, Happening::Dismissed(attr("author")));
        }
        Ok(())
    }
}

fn time_of(stored: &StoredNode, attr: &str) -> Option<Timestamp> {
    stored.node.attr(attr).as_str()?.parse().ok()
}

impl Story {
    fn add(&mut self, at: Timestamp, pull_request: Option<&str>, what: Happening) {
        self.moments.push(Moment { at, pull_request: pull_request.map(str::to_owned), what });
    }

    /// As many as are told, oldest first.
    fn latest<T>(&mut self, newest_first: Vec<T>) -> Vec<T> {
        self.is_cut |= newest_first.len() > MAX_OF_EACH as usize;
        newest_first.into_iter().take(MAX_OF_EACH as usize).rev().collect()
    }
}

impl Happening {
    /// What one sync sees has one time, so it is put in the order in which such things happen.
    fn rank(&self) -> u8 {
        match self {
            Self::Opened => 0,
            Self::Edited(_) | Self::Labelled(_) | Self::Unlabelled(_) | Self::Pushed(_) => 1,
            Self::Checks { .. } => 2,
            Self::Reviewed { .. } | Self::Dismissed(_) | Self::Answered { .. } => 3,
            Self::Merged => 4,
            Self::State(_) | Self::Deleted => 5,
            Self::Run(_) => 6,
        }
    }
}

/// A creation is stored without attrs, so each is taken from before its first change, or else as it is now.
fn beginning(stored: &StoredNode, history: &[StoredChange]) -> Vec<Happening> {
    let first = |attr: &str| {
        let change = history.iter().flat_map(|change| &change.changes).find(|change| change.field == attr);
        Change::new(attr, Value::Null, change.map_or(stored.node.attr(attr), |change| &change.old_value).clone())
    };
    std::iter::once(Happening::Opened)
        .chain(update(&["labels", "checks", "failed_checks", "merged"].map(first)))
        .collect()
}

fn update(changes: &[Change]) -> Vec<Happening> {
    let mut happenings = Vec::new();
    let mut edited = Vec::new();
    for Change { field, old_value: old, new_value: new, .. } in changes {
        match field.as_str() {
            "labels" => {
                happenings.extend(names_only_in(new, old).map(Happening::Labelled));
                happenings.extend(names_only_in(old, new).map(Happening::Unlabelled));
            }
            "head_sha" if old.is_string() && new.is_string() => happenings.push(Happening::Pushed(text(new))),
            "checks" if new.is_string() && new != "none" => {
                let failed = changes.iter().find(|change| change.field == "failed_checks");
                let failed = failed.and_then(|change| Vec::deserialize(&change.new_value).ok()).unwrap_or_default();
                happenings.push(Happening::Checks { state: text(new), failed });
            }
            "merged" if new == true => happenings.push(Happening::Merged),
            "state" => happenings.push(Happening::State(text(new))),
            field if TOLD_ATTRS.contains(&field) || ECHOES.contains(&field) => {}
            _ => edited.push(field.clone()),
        }
    }
    happenings.extend((!edited.is_empty()).then_some(Happening::Edited(edited)));
    happenings
}

fn names_only_in(list: &Value, other: &Value) -> Option<Vec<String>> {
    let is_in_other = |name: &Value| other.as_array().is_some_and(|other| other.contains(name));
    let names: Vec<String> = list.as_array()?.iter().filter(|name| !is_in_other(name)).map(text).collect();
    (!names.is_empty()).then_some(names)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
