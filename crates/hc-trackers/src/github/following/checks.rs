//! From all that GitHub has reported for a commit to the checks that count.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::following::pull::{Check, CheckState};

#[derive(Default)]
pub(super) struct Reported {
    pub(super) runs: Vec<WorkflowRun>,
    pub(super) check_runs: Vec<CheckRun>,
    pub(super) statuses: Vec<Check>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct WorkflowRun {
    /// What tells it from other runs.
    pub(super) url: String,
    pub(super) workflow_id: u64,
    pub(super) name: String,
    pub(super) event: String,
    /// In lower case, and empty while it is under way.
    pub(super) conclusion: String,
    pub(super) created_at: Timestamp,
    pub(super) updated_at: Timestamp,
}

pub(super) struct CheckRun {
    pub(super) check: Check,
    /// Set if it is a job of Actions.
    pub(super) run: Option<WorkflowRun>,
    pub(super) started_at: Option<Timestamp>,
}

/// A later run takes the place of an earlier one only if it has the same workflow and the same event.
type Series<'a> = (u64, &'a str);

/// A run for any other event, such as one started by hand, is no check of a pull request, though it has its commit.
pub(super) const EVENTS_OF_CHECKS: &[&str] =
    &["push", "pull_request", "pull_request_review", "pull_request_target", "deployment", "deployment_status"];

impl WorkflowRun {
    fn series(&self) -> Series<'_> {
        (self.workflow_id, &self.event)
    }

    /// A check for the run itself, if the `states` of its jobs do not tell how it stands.
    fn own_check(&self, states: &[CheckState]) -> Option<Check> {
        let summary = match self.conclusion.as_str() {
            "startup_failure" => "The workflow failed to start. Its file may be invalid.",
            _ => "The workflow failed, though none of its jobs did.",
        };
        let mut check = Check::new(self.name.clone(), &self.conclusion, summary);
        if self.conclusion == "action_required" {
            check = Check { state: CheckState::AwaitsApproval, summary: String::new(), ..check };
        }
        // A job that is pending in a run that has ended is being run again.
        let is_told_by_jobs = match check.state {
            CheckState::Passed => true,
            CheckState::AwaitsApproval => false,
            state => states.contains(&state) || states.contains(&CheckState::Pending),
        };
        (!is_told_by_jobs).then(|| Check { url: Some(self.url.clone()), at: Some(self.updated_at), ..check })
    }
}

impl Reported {
    /// Sorted by name, and no two have the same.
    pub(super) fn into_checks(self) -> Vec<Check> {
        let mut latest_runs: BTreeMap<Series<'_>, &WorkflowRun> = BTreeMap::new();
        let mut runs: Vec<&WorkflowRun> = self.runs.iter().collect();
        // A run's URL ends in its number, which settles the order within one second.
        runs.sort_by_key(|run| (run.created_at, run.url.len(), &run.url));
        latest_runs.extend(runs.into_iter().map(|run| (run.series(), run)));
        let is_superseded = |run: &WorkflowRun| latest_runs.get(&run.series()).is_some_and(|it| it.url != run.url);

        let mut check_runs: Vec<&CheckRun> = self.check_runs.iter().collect();
        // Starting a workflow anew often cancels the earlier run, some of whose jobs never get their final names.
        check_runs.retain(|it| it.check.state != CheckState::Cancelled || !it.run.as_ref().is_some_and(is_superseded));
        // One that has yet to begin is the latest.
        check_runs.sort_by_key(|it| (it.started_at.unwrap_or(Timestamp::MAX), it.check.job));
        let latest_check_runs: BTreeMap<_, &CheckRun> =
            check_runs.into_iter().map(|it| ((it.run.as_ref().map(WorkflowRun::series), &it.check.name), it)).collect();

        let mut job_states: HashMap<&str, Vec<CheckState>> = HashMap::new();
        let mut checks = Vec::new();
        for CheckRun { check, run, .. } in latest_check_runs.into_values() {
            let Some(run) = run else {
                checks.push((check.clone(), None));
                continue;
            };
            job_states.entry(&run.url).or_default().push(check.state);
            checks.push((Check { name: format!("{} / {}", run.name, check.name), ..check.clone() }, Some(&*run.event)));
        }
        for run in latest_runs.values().filter(|run| EVENTS_OF_CHECKS.contains(&&*run.event)) {
            let states = job_states.get(&*run.url).map_or(&[][..], Vec::as_slice);
            checks.extend(run.own_check(states).map(|check| (check, Some(&*run.event))));
        }
        checks.extend(self.statuses.iter().map(|status| (status.clone(), None)));
        with_distinct_names(checks)
    }
}

/// Each check comes with its event, if it has one. That is added to a name which several have, and then a number.
fn with_distinct_names(checks: Vec<(Check, Option<&str>)>) -> Vec<Check> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for (check, _) in &checks {
        *counts.entry(check.name.clone()).or_default() += 1;
    }
    let mut seen: HashMap<String, usize> = HashMap::new();
    let mut named = Vec::new();
    for (mut check, event) in checks {
        if let Some(event) = event.filter(|_| counts[&check.name] > 1) {
            check.name = format!("{} ({event})", check.name);
        }
        let number = seen.entry(check.name.clone()).or_default();
        *number += 1;
        if *number > 1 {
            check.name = format!("{} ({number})", check.name);
        }
        named.push(check);
    }
    named.sort_by(|a, b| a.name.cmp(&b.name));
    named
}
