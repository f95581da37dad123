//! A commit's checks on GitHub, for a token that may not read Checks, as no fine-grained token may.
//!
//! REST gives such a token Actions' runs and jobs, and the statuses. Of other apps' check runs it learns only how
//! many there are in each state.

use std::collections::BTreeMap;

use hc_provider::Error;
use hc_provider::http::{Body, StatusCode, VisitedPages};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::checks::{CheckRun, EVENTS_OF_CHECKS, Reported, WorkflowRun};
use crate::following::pull::{Check, CheckState};
use crate::forge::repository::Repository;

/// The name of the check that stands for all that the token may not read.
const UNREADABLE: &str = "checks that the token cannot read";

/// What REST last gave. A request with a listing's ETag is free while that is unchanged.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Listings {
    /// When GraphQL last showed a change.
    pub(super) changed_at: Timestamp,
    pub(super) runs: Listing<Run>,
    /// By the id of their run.
    pub(super) jobs: BTreeMap<u64, Listing<Job>>,
    pub(super) statuses: Listing<Status>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Listing<T> {
    /// The URL that was asked for, and its ETag.
    version: Option<(String, String)>,
    items: Vec<T>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Run {
    id: u64,
    workflow_id: u64,
    name: Option<String>,
    event: String,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: String,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
    created_at: Timestamp,
}

/// How many check runs have passed, are pending, and have ended otherwise.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    passed: u64,
    pending: u64,
    unsuccessful: u64,
}

impl Tally {
    /// Reads GraphQL's `checkRunCountsByState`.
    pub(super) fn of_counts(counts: &Value) -> Self {
        let mut tally = Self::default();
        for count in counts.as_array().into_iter().flatten() {
            let state = CheckState::of(count["state"].as_str().unwrap_or_default());
            *tally.count_of(state) += count["count"].as_u64().unwrap_or_default();
        }
        tally
    }

    fn count_of(&mut self, state: CheckState) -> &mut u64 {
        match state {
            CheckState::Passed => &mut self.passed,
            CheckState::Pending | CheckState::AwaitsApproval => &mut self.pending,
            CheckState::Failed | CheckState::Cancelled => &mut self.unsuccessful,
        }
    }

    fn without(mut self, check_runs: &[CheckRun]) -> Self {
        for check_run in check_runs {
            let count = self.count_of(check_run.check.state);
            *count = count.saturating_sub(1);
        }
        self
    }
}

impl Repository {
    /// `tally` is of all of the commit's check runs. This brings `listings` up to date.
    pub(super) async fn checks_by_rest(
        &self,
        number: &str,
        commit: &str,
        tally: Tally,
        listings: &mut Listings,
    ) -> Result<Vec<Check>, Error> {
        let may_read_actions = self.refresh_runs(commit, listings).await?;
        let url = self.url(&["commits", commit, "status"]);
        let may_read_statuses = self.refresh(&mut listings.statuses, url, "statuses").await?;

        let context = self.api.client.context();
        let name = &self.identity.full_name;
        for (is_allowed, permission) in [(may_read_actions, "Actions"), (may_read_statuses, "Commit statuses")] {
            if !is_allowed {
                let cause = Error::Source(format!("the token needs read access to {permission}"));
                context.report_gap(&format!("all checks of {name}"), cause)?;
            }
        }
        let mut reported = listings.reported();
        let unseen = tally.without(&reported.check_runs);
        if unseen.unsuccessful > 0 && may_read_actions {
            context.warn(format!(
                "{name}#{number} has a check that did not pass and that the token cannot read, so `checks` does not \
                 become `success`; a classic token or an App can read Checks"
            ));
        }
        let is_all_known = may_read_actions && may_read_statuses && unseen.pending + unseen.unsuccessful == 0;
        if !is_all_known || unseen.passed > 0 {
            let check = Check::new(UNREADABLE.to_owned(), if is_all_known { "success" } else { "pending" }, "");
            reported.statuses.push(Check { at: Some(listings.changed_at), ..check });
        }
        Ok(reported.into_checks())
    }

    /// Returns whether the token may read Actions.
    async fn refresh_runs(&self, commit: &str, listings: &mut Listings) -> Result<bool, Error> {
        let earlier = listings.runs.items.clone();
        let mut url = self.url(&["actions", "runs"]);
        url.query_pairs_mut().append_pair("head_sha", commit);
        let mut is_allowed = self.refresh(&mut listings.runs, url, "workflow_runs").await?;
        listings.runs.items.retain(|run| EVENTS_OF_CHECKS.contains(&&*run.event));

        let runs = &listings.runs.items;
        listings.jobs.retain(|id, _| runs.iter().any(|run| run.id == *id));
        for run in runs {
            let jobs = listings.jobs.entry(run.id).or_default();
            let has_ended = run.is_completed() && jobs.items.iter().all(|job| job.status == "completed");
            if !(has_ended && earlier.contains(run)) {
                let mut url = self.url(&["actions", "runs", &run.id.to_string(), "jobs"]);
                // GraphQL's counts take in the jobs of earlier attempts too.
                url.query_pairs_mut().append_pair("filter", "all");
                is_allowed &= self.refresh(jobs, url, "jobs").await?;
            }
        }
        Ok(is_allowed)
    }

    /// Reads the items under `key` of each page. Returns whether the token may.
    async fn refresh<T: DeserializeOwned>(
        &self,
        listing: &mut Listing<T>,
        mut first: Url,
        key: &str,
    ) -> Result<bool, Error> {
        first.query_pairs_mut().append_pair("per_page", "100");
        let mut etag = listing.version.clone().filter(|(url, _)| *url == first.as_str()).map(|(_, etag)| etag);
        let mut fresh = Listing { version: None, items: Vec::new() };
        let mut visited = VisitedPages::default();
        let mut next = Some(first.clone());
        while let Some(url) = next {
            visited.visit(&url)?;
            let response = self.api.get::<Value>(&url, etag.take().as_deref()).await?;
            if let Body::Unchanged = response.body {
                return Ok(true);
            }
            if response.status == StatusCode::FORBIDDEN {
                *listing = Listing { version: None, items: Vec::new() };
                return Ok(false);
            }
            // A server on which Actions are turned off has no runs.
            if response.status == StatusCode::NOT_FOUND {
                break;
            }
            next = response.next_page()?;
            // An ETag speaks for one page alone.
            let is_only_page = url == first && next.is_none();
            fresh.version = response.etag().filter(|_| is_only_page).map(|etag| (first.to_string(), etag));
            let items = self.api.value(response)?.get_mut(key).map(Value::take).unwrap_or_default();
            let unreadable = |error| Error::Source(format!("GitHub's `{key}` are not as expected: {error}"));
            fresh.items.extend(serde_json::from_value::<Vec<T>>(items).map_err(unreadable)?);
        }
        *listing = fresh;
        Ok(true)
    }
}

impl Listings {
    fn reported(&self) -> Reported {
        let mut reported = Reported::default();
        for run in &self.runs.items {
            let jobs = self.jobs.get(&run.id).into_iter().flat_map(|jobs| &jobs.items);
            reported.check_runs.extend(jobs.map(|job| job.to_check_run(run)));
            reported.runs.push(run.to_workflow_run());
        }
        reported.statuses = self.statuses.items.iter().map(Status::to_check).collect();
        reported
    }
}

impl Run {
    fn is_completed(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    fn to_workflow_run(&self) -> WorkflowRun {
        WorkflowRun {
            url: self.html_url.clone(),
            workflow_id: self.workflow_id,
            name: self.name.clone().unwrap_or_default(),
            event: self.event.clone(),
            conclusion: self.conclusion.clone().filter(|_| self.is_completed()).unwrap_or_default(),
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

impl Job {
    fn to_check_run(&self, run: &Run) -> CheckRun {
        let conclusion = self.conclusion.as_deref().filter(|_| self.status == "completed").unwrap_or_default();
        let check = Check {
            url: self.html_url.clone(),
            at: self.completed_at,
            job: Some(self.id),
            ..Check::new(self.name.clone(), conclusion, "")
        };
        CheckRun { check, run: Some(run.to_workflow_run()), started_at: self.started_at }
    }
}

impl Status {
    fn to_check(&self) -> Check {
        Check {
            url: self.target_url.clone(),
            at: Some(self.created_at),
            ..Check::new(self.context.clone(), &self.state, self.description.as_deref().unwrap_or_default())
        }
    }
}
