//! A commit's checks, as GraphQL gives them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{CheckRun, Checks, Status, WorkflowRun, status_of};
use crate::github::graphql::{connection, unless_forbidden};
use crate::github::tokens::Caller;
use crate::github::world::Repository;

/// A token that may not read checks gets the counts, and an error in place of each suite and each check run.
pub(in crate::github) fn commit(oid: &str, checks: &Checks, repo: &Repository, caller: &Caller) -> Value {
    let may_read_checks = caller.may("checks=read", repo);
    let jobs = checks.runs.iter().flat_map(|run| run.jobs.iter().map(move |job| (job, Some(run))));
    let check_runs: Vec<_> = jobs.chain(checks.check_runs.iter().map(|check_run| (check_run, None))).collect();

    let mut contexts: Vec<Value> =
        check_runs.iter().map(|(own, run)| unless_forbidden(may_read_checks, check_run(own, *run))).collect();
    let may_read_statuses = caller.may("statuses=read", repo);
    contexts.extend(checks.statuses.iter().map(|own| unless_forbidden(may_read_statuses, status(own))));
    let has_contexts = !contexts.is_empty();
    let mut contexts = connection(contexts);
    contexts["checkRunCountsByState"] =
        counts(check_runs.iter().map(|(own, _)| own.conclusion.as_deref().unwrap_or("IN_PROGRESS")));
    contexts["statusContextCountsByState"] = counts(checks.statuses.iter().map(|status| status.state.as_str()));

    // Each installed app gets a suite, which stays queued for ever if the app does not use it.
    let suites = [None].into_iter().chain(checks.runs.iter().map(Some));
    json!({
        "__typename": "Commit",
        "oid": oid,
        "checkSuites": connection(suites.map(|run| unless_forbidden(may_read_checks, suite(run)))),
        "statusCheckRollup": has_contexts.then(|| json!({ "contexts": contexts })),
    })
}

fn counts<'a>(states: impl Iterator<Item = &'a str>) -> Value {
    let mut counts = BTreeMap::<&str, usize>::new();
    states.for_each(|state| *counts.entry(state).or_default() += 1);
    counts.into_iter().map(|(state, count)| json!({ "state": state, "count": count })).collect()
}

fn suite(run: Option<&WorkflowRun>) -> Value {
    let Some(run) = run else {
        return json!({ "status": "QUEUED", "conclusion": null, "updatedAt": "2026-01-01T00:00:00Z", "workflowRun": null });
    };
    json!({
        "status": status_of(run.conclusion()),
        "conclusion": run.conclusion(),
        "updatedAt": run.updated_at,
        "workflowRun": {
            "url": run.url(), "event": run.event, "createdAt": run.created_at,
            "workflow": { "databaseId": run.workflow_id(), "name": run.workflow },
        },
    })
}

fn check_run(own: &CheckRun, run: Option<&WorkflowRun>) -> Value {
    json!({
        "__typename": "CheckRun", "databaseId": own.id, "name": own.name, "isRequired": false,
        "status": status_of(own.conclusion.as_deref()), "conclusion": own.conclusion,
        "detailsUrl": format!("https://github.com/job/{}", own.id), "title": run.is_none().then_some("1 failed"),
        "summary": null, "startedAt": own.at, "completedAt": own.conclusion.as_ref().map(|_| own.at),
        "checkSuite": suite(run),
    })
}

fn status(status: &Status) -> Value {
    json!({
        "__typename": "StatusContext", "context": status.context, "state": status.state, "createdAt": status.at,
        "targetUrl": status.url(), "description": status.description(), "isRequired": false,
    })
}
