//! The checks of a pull request's head: workflows with their jobs, other apps' check runs, and statuses.

pub(super) mod graphql;
pub(super) mod rest;

use jiff::Timestamp;

use super::Issue;

#[derive(Default)]
pub(super) struct Checks {
    runs: Vec<WorkflowRun>,
    /// Those of apps other than Actions.
    check_runs: Vec<CheckRun>,
    statuses: Vec<Status>,
}

struct WorkflowRun {
    id: usize,
    workflow: String,
    event: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    attempt: u32,
    is_held_open: bool,
    /// Set if that does not follow from its jobs.
    conclusion: Option<&'static str>,
    jobs: Vec<CheckRun>,
}

struct CheckRun {
    id: usize,
    name: String,
    conclusion: Option<String>,
    at: Timestamp,
}

struct Status {
    context: String,
    state: String,
    at: Timestamp,
}

/// One run of a workflow.
pub struct Workflow {
    pull: Issue,
    index: usize,
}

impl WorkflowRun {
    /// `None` while it is under way.
    fn conclusion(&self) -> Option<&'static str> {
        let has = |conclusion| self.jobs.iter().any(|job| job.conclusion.as_deref() == conclusion);
        if self.conclusion.is_some() || self.is_held_open || self.jobs.is_empty() || has(None) {
            return self.conclusion;
        }
        ["FAILURE", "CANCELLED"].into_iter().find(|conclusion| has(Some(conclusion))).or(Some("SUCCESS"))
    }

    fn workflow_id(&self) -> usize {
        self.workflow.bytes().map(usize::from).sum()
    }

    fn url(&self) -> String {
        format!("https://github.com/acme/web/actions/runs/{}", self.id)
    }
}

impl Status {
    fn url(&self) -> String {
        format!("https://ci.example.com/{}", self.context)
    }

    fn description(&self) -> String {
        format!("{} says {}", self.context, self.state)
    }
}

fn status_of(conclusion: Option<&str>) -> &'static str {
    if conclusion.is_some() { "COMPLETED" } else { "IN_PROGRESS" }
}

impl Issue {
    /// Sets the status with this name, to a state such as `SUCCESS`.
    pub fn set_status(&self, name: &str, state: &str) {
        self.with(|ticket, at| {
            let statuses = &mut ticket.unlisted.checks.statuses;
            statuses.retain(|status| status.context != name);
            statuses.push(Status { context: name.to_owned(), state: state.to_owned(), at });
        });
    }

    /// Sets the check run with this name, of an app other than Actions. With no `conclusion`, it is under way.
    pub fn set_check_run(&self, name: &str, conclusion: Option<&str>) {
        let id = self.new_id();
        self.with(|ticket, now| replace(&mut ticket.unlisted.checks.check_runs, id, name, conclusion, now));
    }

    /// Begins a run of a workflow, for an event such as `push`. It has no job yet.
    pub fn start_workflow(&self, workflow: &str, event: &str) -> Workflow {
        let id = self.new_id();
        self.with(|ticket, now| {
            let runs = &mut ticket.unlisted.checks.runs;
            runs.push(WorkflowRun {
                id,
                workflow: workflow.to_owned(),
                event: event.to_owned(),
                created_at: now,
                updated_at: now,
                attempt: 1,
                is_held_open: false,
                conclusion: None,
                jobs: Vec::new(),
            });
            Workflow { pull: self.clone(), index: runs.len() - 1 }
        })
    }

    fn new_id(&self) -> usize {
        let mut world = crate::lock(&self.repo.world);
        world.last_id += 1;
        world.last_id
    }
}

impl Workflow {
    /// Sets the job with this name. With no `conclusion`, it is under way. The run ends with its last job.
    pub fn job(&self, name: &str, conclusion: Option<&str>) -> &Self {
        let id = self.pull.new_id();
        self.change(|run, now| replace(&mut run.jobs, id, name, conclusion, now));
        self
    }

    /// Sets whether it has more jobs to come, and so does not end with those that it has.
    pub fn hold_open(&self, is_held_open: bool) {
        self.change(|run, _| run.is_held_open = is_held_open);
    }

    /// Ends it whatever its jobs, as with `STARTUP_FAILURE`, or with `ACTION_REQUIRED` if it awaits approval.
    pub fn end(&self, conclusion: &'static str) {
        self.change(|run, _| run.conclusion = Some(conclusion));
    }

    /// How often it has been run.
    pub fn attempts(&self) -> u32 {
        self.pull.with(|ticket, _| ticket.unlisted.checks.runs[self.index].attempt)
    }

    fn change(&self, change: impl FnOnce(&mut WorkflowRun, Timestamp)) {
        self.pull.with(|ticket, now| {
            let run = &mut ticket.unlisted.checks.runs[self.index];
            run.updated_at = now;
            change(run, now);
        });
    }
}

fn replace(check_runs: &mut Vec<CheckRun>, id: usize, name: &str, conclusion: Option<&str>, at: Timestamp) {
    check_runs.retain(|other| other.name != name);
    check_runs.push(CheckRun { id, name: name.to_owned(), conclusion: conclusion.map(str::to_owned), at });
}
