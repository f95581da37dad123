//! A commit's checks, as the REST API gives them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{CheckRun, Checks, Status, WorkflowRun, status_of};
use crate::github::paging::numbered_within;
use crate::github::render::{self, fill};
use crate::github::routes::not_found;
use crate::github::world::Repository;
use crate::{Reply, Request};

/// Where logs are kept. On GitHub that is another host.
pub(in crate::github) const STORAGE: &str = "storage";

pub(in crate::github) fn answer(id: usize, repo: &Repository, path: &[&str], request: &Request) -> Reply {
    let heads = || {
        repo.issues
            .iter()
            .filter_map(|pull| Some((&pull.newest().pull_request.as_ref()?.commit, &pull.unlisted.checks)))
    };
    let of = |commit: &str| -> Option<&Checks> { heads().find(|(head, _)| *head == commit).map(|(_, checks)| checks) };
    let repository = render::repository(id, repo);
    match path {
        ["actions", "runs"] => {
            let commit = request.query("head_sha").unwrap_or_default();
            let runs = of(&commit).into_iter().flat_map(|checks| checks.runs.iter().rev());
            let runs = runs.map(|run| workflow_run(run, &commit, &repository));
            numbered_within(request, json!({}), "workflow_runs", runs.collect())
        }
        ["actions", "runs", id, "jobs"] => {
            match heads().flat_map(|(_, checks)| &checks.runs).find(|run| run.id.to_string() == *id) {
                Some(run) => {
                    numbered_within(request, json!({}), "jobs", run.jobs.iter().map(|own| job(own, run)).collect())
                }
                None => not_found(),
            }
        }
        ["actions", "jobs", id, "logs"] => Reply::new(302, "").header("location", format!("/{STORAGE}/{id}")),
        ["commits", commit, "status"] => {
            let statuses = of(commit).into_iter().flat_map(|checks| &checks.statuses).map(status);
            let mut combined = json!({ "state": "pending", "sha": commit, "repository": repository });
            fill(&mut combined, "url commit_url", "", &repository["url"]);
            numbered_within(request, combined, "statuses", statuses.collect())
        }
        // Only the base branch is ever asked about, and it has no checks.
        ["commits", "main", "check-runs"] => numbered_within(request, json!({}), "check_runs", Vec::new()),
        _ => not_found(),
    }
}

/// Its failed jobs are under way again.
pub(in crate::github) fn rerun(repo: &mut Repository, id: &str, now: Timestamp) -> Reply {
    let mut runs = repo.issues.iter_mut().flat_map(|pull| &mut pull.unlisted.checks.runs);
    let Some(run) = runs.find(|run| run.id.to_string() == id) else { return not_found() };
    run.attempt += 1;
    run.updated_at = now;
    for job in &mut run.jobs {
        job.conclusion.take_if(|conclusion| conclusion == "FAILURE");
    }
    Reply::new(201, json!({}))
}

pub(in crate::github) fn log_of(job: &str) -> Reply {
    Reply::new(200, format!("2026-01-01T00:00:00Z ##[error]Job {job} failed\n"))
}

fn workflow_run(run: &WorkflowRun, commit: &str, repository: &Value) -> Value {
    let mut json = json!({
        "id": run.id, "name": run.workflow, "workflow_id": run.workflow_id(), "event": run.event, "head_sha": commit,
        "status": status_of(run.conclusion()).to_lowercase(), "conclusion": run.conclusion().map(str::to_lowercase),
        "created_at": run.created_at, "updated_at": run.updated_at, "run_number": 1, "run_attempt": run.attempt, "pull_requests": [],
        "head_commit": null, "repository": repository, "head_repository": repository, "url": run.url(),
    });
    fill(&mut json, "node_id head_branch display_title path", "", &"x".into());
    fill(&mut json, "html jobs logs check_suite cancel rerun artifacts workflow", "_url", &run.url().into());
    json
}

fn job(job: &CheckRun, run: &WorkflowRun) -> Value {
    let mut json = json!({
        "id": job.id, "run_id": run.id, "name": job.name, "workflow_name": run.workflow, "labels": [],
        "status": status_of(job.conclusion.as_deref()).to_lowercase(),
        "conclusion": job.conclusion.as_deref().map(str::to_lowercase),
        "created_at": job.at, "started_at": job.at, "completed_at": job.conclusion.as_ref().map(|_| job.at),
    });
    fill(&mut json, "url html_url run_url check_run_url", "", &format!("https://github.com/job/{}", job.id).into());
    fill(&mut json, "node_id head_sha head_branch", "", &"x".into());
    fill(&mut json, "runner_id runner_name runner_group_id runner_group_name", "", &Value::Null);
    json
}

fn status(status: &Status) -> Value {
    json!({
        "id": 1, "node_id": "x", "context": status.context, "state": status.state.to_lowercase(),
        "description": status.description(), "target_url": status.url(), "url": status.url(), "avatar_url": null,
        "created_at": status.at, "updated_at": status.at,
    })
}
