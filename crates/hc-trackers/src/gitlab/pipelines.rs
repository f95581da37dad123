//! From a merge request's pipeline to its checks.

use hc_provider::Error;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::api::Api;
use super::scope::ProjectPart;
use crate::following::pull::{Check, CheckState, Pull};

/// One pipeline can start others, and those further ones.
const MAX_PIPELINES: usize = 50;

#[derive(Deserialize)]
pub(super) struct Pipeline {
    pub(super) id: u64,
    /// A fork's merge request has its pipelines in the fork.
    pub(super) project_id: Option<u64>,
    sha: String,
    r#ref: Option<String>,
    pub(super) status: String,
    web_url: Option<String>,
    updated_at: Option<Timestamp>,
    yaml_errors: Option<String>,
}

/// A job, or a bridge, which starts another pipeline.
#[derive(Deserialize)]
pub(super) struct Job {
    id: u64,
    pub(super) name: String,
    status: String,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
    web_url: Option<String>,
    finished_at: Option<Timestamp>,
    downstream_pipeline: Option<Pipeline>,
}

fn check(name: String, status: &str, summary: &str) -> Check {
    let word = match status {
        "failed" => "failure",
        "canceled" => "cancelled",
        other => other,
    };
    Check::new(name, word, summary)
}

impl Pipeline {
    fn has_ended(&self) -> bool {
        ["success", "failed", "canceled", "skipped"].contains(&self.status.as_str())
    }
}

impl Api {
    pub(super) async fn jobs(
        &self,
        project: u64,
        pipeline: u64,
        listing: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Job>, Error> {
        Ok(self
            .all(self.url(project, &["pipelines", &pipeline.to_string(), listing], query))
            .await?
            .unwrap_or_default())
    }
}

impl ProjectPart {
    /// The `cache` of `pull` gets the project of each failed job.
    pub(super) async fn add_checks(
        &self,
        pull: &mut Pull,
        pipeline: &Pipeline,
        known: Option<&Pull>,
    ) -> Result<(), Error> {
        let fingerprint = format!("{} {} {} {:?}", pull.head_sha, pipeline.id, pipeline.status, pipeline.updated_at);
        let has_ended =
            |known: &&Pull| pipeline.has_ended() && known.checks.iter().all(|it| it.state != CheckState::Pending);
        if let Some(known) = known.filter(|known| known.fingerprint == fingerprint).filter(has_ended) {
            (pull.checks, pull.cache) = (known.checks.clone(), known.cache.clone());
        } else if self.is_of_head(pipeline, &pull.head_sha).await? {
            self.add_jobs(pull, pipeline).await?;
            // A pipeline also fails for a mistake in its file, and waits for other services' statuses.
            let whole =
                check("pipeline".to_owned(), &pipeline.status, pipeline.yaml_errors.as_deref().unwrap_or_default());
            if pull.checks.iter().all(|job| job.state != whole.state) && pipeline.status != "skipped" {
                pull.checks.push(Check { url: pipeline.web_url.clone(), at: pipeline.updated_at, ..whole });
            }
        }
        pull.fingerprint = fingerprint;
        Ok(())
    }

    /// The pipeline lags behind a push. One for merged results is on a commit of its own, whose parent is the head.
    async fn is_of_head(&self, pipeline: &Pipeline, head: &str) -> Result<bool, Error> {
        let is_for_a_merge =
            pipeline.r#ref.as_ref().is_some_and(|name| name.ends_with("/merge") || name.ends_with("/train"));
        if pipeline.sha == head || !is_for_a_merge {
            return Ok(pipeline.sha == head);
        }
        let url = self.api.url(
            pipeline.project_id.unwrap_or(self.project.id),
            &["repository", "commits", &pipeline.sha],
            &[],
        );
        let commit = self.api.service.find::<Value>(&url).await?.unwrap_or_default();
        Ok(commit["parent_ids"].as_array().is_some_and(|parents| parents.iter().any(|parent| parent == head)))
    }

    async fn add_jobs(&self, pull: &mut Pull, pipeline: &Pipeline) -> Result<(), Error> {
        let mut waiting = vec![(String::new(), pipeline.project_id.unwrap_or(self.project.id), pipeline.id)];
        for _ in 0..MAX_PIPELINES {
            let Some((prefix, project, id)) = waiting.pop() else { break };
            for listing in ["jobs", "bridges"] {
                // A manual job that no one has to start is among those that may fail.
                for job in self
                    .api
                    .jobs(project, id, listing, &[])
                    .await?
                    .into_iter()
                    .filter(|it| it.allow_failure != Some(true))
                {
                    let name = format!("{prefix}{}", job.name);
                    // A child's jobs say more than its bridge, which by default passes whatever they do.
                    if let Some(child) =
                        job.downstream_pipeline.as_ref().filter(|it| it.project_id.is_none_or(|other| other == project))
                    {
                        waiting.push((format!("{name} / "), project, child.id));
                        pull.checks.extend((!child.has_ended()).then(|| check(name, "pending", "")));
                        continue;
                    }
                    let own = check(name, &job.status, job.failure_reason.as_deref().unwrap_or_default());
                    if own.state == CheckState::Failed && listing == "jobs" {
                        pull.cache[job.id.to_string()] = project.into();
                    }
                    pull.checks.push(Check { url: job.web_url, at: job.finished_at, job: Some(job.id), ..own });
                }
            }
        }
        pull.checks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(())
    }
}

/// A job's log without the marks by which GitLab folds it, and without the time before each line.
pub(super) fn without_markers(log: &str) -> String {
    let plain = |line: &'_ str| {
        let mut parts = line.splitn(3, ' ');
        let has_time = parts.next().is_some_and(|time| time.parse::<Timestamp>().is_ok());
        let line = if has_time { parts.nth(1).unwrap_or_default() } else { line };
        let is_marker = |part: &&str| part.contains("section_start:") || part.contains("section_end:");
        line.split('\r').filter(|part| !part.is_empty()).rfind(|part| !is_marker(part)).unwrap_or_default().to_owned()
    };
    log.lines().map(plain).collect::<Vec<_>>().join("\n")
}
