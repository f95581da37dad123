//! A run as a row of the table `runs`. This is the one place that knows how a [`Stage`] is spelt there.

use hc_provider::Error;
use hc_report::Usd;
use serde_json::json;

use super::allowance::{Allowance, Spending};
use super::lifecycle::{End, Lifecycle, Phase, Stage, Steps, Supervision};
use super::wait::Waiting;
use super::{Outcome, Run, RunId, RunReport, State, Stop};
use crate::store::damaged;
use crate::store::{ChangeId, Db, NodeRef, Param, Sql, from_json, sql, time};

/// All but `cause`, `steps` and `ticket_copy`, which can be large.
pub(super) const COLUMNS: &str = "id, hook, node, node_id, source, change, change_id, state, live, silent, holder, \
    worker, stop, reason, attempt, pid, exit_code, queued_at, due_at, started_at, finished_at, rerun_of, rerun_as, \
    end_reported, hit_limit, ticket, ticket_id, started_by, step, follow_up_step, step_name, has_on_cancel, jobs, \
    spent_ms, repeats, step_memo, waiting, wait, site, report_offset, progress, error, session, cost, tokens, retry_at, summary, output, \
    pull_request, status_due, step_report, spending, max_cost, charged, reserves, probes, uses_workspace, rank, \
    question, no_change, has_status, dismissed, follow_up_failed";

/// The conditions by which queries and indexes pick runs at some stage.
pub(super) mod is {
    pub(crate) const QUEUED: &str = "state = 'queued'";
    /// Queued, and held back by no condition.
    pub(crate) const READY: &str = "state = 'queued' AND waiting IS DISTINCT FROM 'condition'";
    pub(crate) const AWAITING_CONDITION: &str = "waiting = 'condition'";
    /// Queued in the middle of an attempt.
    pub(crate) const POSTPONED: &str = "state = 'queued' AND attempt > 0 AND waiting IS NOT NULL";
    /// Postponed, with work of its own that may be half done in its ticket's workspace.
    pub(crate) const KEEPING_WORKSPACE: &str =
        "finished_at IS NULL AND state = 'queued' AND attempt > 0 AND waiting IS NOT NULL AND uses_workspace = 1";
    /// Queued since its command has held its hook.
    pub(crate) const HELD: &str = "state = 'queued' AND attempt > 0 AND waiting = 'usage_limit'";
    /// Queued with only a service to wait for, or only its `on_cancel` to do. No hold or budget stops these.
    pub(crate) const BYPASSING_BUDGET: &str =
        "state = 'queued' AND attempt > 0 AND (stop IS NOT NULL OR coalesce(waiting, '') = 'service')";
    /// Queued, or in an attempt that is not in doubt.
    pub(crate) const UNFINISHED: &str = "finished_at IS NULL";
    /// As [`Stage::occupies_its_node`](super::Stage::occupies_its_node).
    pub(crate) const OCCUPYING: &str = "live = 1";
    /// In an attempt or a follow-up that is not in doubt.
    pub(crate) const ACTIVE: &str = "live = 1 AND silent = 0";
    /// Active, and not waiting for a service. These count for `concurrency`.
    pub(crate) const WORKING: &str = "live = 1 AND silent = 0 AND waiting IS NULL";
    /// In an attempt that is in doubt, and not cancelled.
    pub(crate) const PERHAPS_RUNNING: &str = "live = 1 AND silent = 1";
    /// With nothing more to come.
    pub(crate) const OVER: &str = "finished_at IS NOT NULL AND live = 0";
}

/// A run's ticket, spelt as the indexes have it.
pub(super) const TICKET: &str = "coalesce(ticket, node)";

/// The values of `silent`.
const HEARD_FROM: i64 = 0;
const SILENT_IN_ATTEMPT: i64 = 1;
const SILENT_IN_FOLLOW_UP: i64 = 2;

/// The start of a statement that selects the runs for which `condition` holds.
pub(super) fn select_runs(condition: &str) -> Sql {
    sql(format!("SELECT {COLUMNS} FROM runs WHERE {condition}"))
}

/// Runs a statement that selects or returns [`COLUMNS`].
pub(super) async fn fetch_runs<'a>(statement: &mut Sql, db: impl Into<Db<'a>>) -> Result<Vec<Run>, Error> {
    statement.all(db).await?.into_iter().map(RunRow::into_run).collect()
}

#[derive(sqlx::FromRow)]
struct RunRow {
    id: i64,
    hook: String,
    node: i64,
    node_id: Option<String>,
    source: Option<String>,
    change: String,
    change_id: Option<i64>,
    state: String,
    live: i64,
    silent: i64,
    holder: Option<String>,
    worker: Option<String>,
    stop: Option<String>,
    reason: Option<String>,
    attempt: i64,
    pid: Option<i64>,
    exit_code: Option<i64>,
    queued_at: i64,
    due_at: i64,
    started_at: Option<i64>,
    finished_at: Option<i64>,
    rerun_of: Option<i64>,
    rerun_as: Option<i64>,
    end_reported: i64,
    hit_limit: i64,
    ticket: Option<i64>,
    ticket_id: Option<String>,
    started_by: Option<String>,
    step: Option<i64>,
    follow_up_step: Option<i64>,
    step_name: Option<String>,
    has_on_cancel: i64,
    jobs: i64,
    spent_ms: i64,
    repeats: i64,
    step_memo: Option<String>,
    waiting: Option<String>,
    wait: Option<String>,
    site: Option<String>,
    report_offset: i64,
    progress: Option<String>,
    error: Option<String>,
    session: Option<String>,
    cost: Option<i64>,
    tokens: Option<i64>,
    retry_at: Option<i64>,
    summary: Option<String>,
    output: Option<String>,
    pull_request: Option<String>,
    status_due: Option<i64>,
    step_report: Option<String>,
    spending: i64,
    max_cost: Option<i64>,
    charged: i64,
    reserves: i64,
    probes: i64,
    uses_workspace: i64,
    rank: i64,
    question: Option<String>,
    no_change: Option<String>,
    has_status: i64,
    dismissed: i64,
    follow_up_failed: i64,
}

impl RunRow {
    fn into_run(self) -> Result<Run, Error> {
        let lifecycle = Lifecycle {
            stage: self.stage().ok_or_else(|| damaged("a run has no known state"))?,
            attempt: self.attempt as u32,
            reason: self.reason,
            exit_code: self.exit_code.map(|code| code as i32),
            due_at: self.due_at,
            started_at: self.started_at,
            worker_label: self.worker,
            is_end_announced: self.end_reported == 1,
            waiting: match self.wait.as_deref().map(from_json).transpose()? {
                None => Waiting::No,
                Some(wait) if self.waiting.is_some() => Waiting::For(wait),
                Some(wait) => Waiting::TryingAgain(wait),
            },
            is_probe_after_hold: self.probes == 1,
            uses_workspace: self.uses_workspace == 1,
            steps: Steps {
                of_attempt: self.step.map(|step| step as u32),
                of_follow_up: self.follow_up_step.map(|step| step as u32),
                name: self.step_name,
                has_on_cancel: self.has_on_cancel == 1,
                jobs: self.jobs as u32,
                spent: self.spent_ms,
                repeats: self.repeats as u32,
                memo: self.step_memo,
            },
        };
        let report = RunReport {
            progress: self.progress,
            summary: self.summary,
            error: self.error,
            question: self.question,
            no_change: self.no_change,
            session: self.session,
            cost_usd: self.cost.map(Usd::from_billionths),
            of_step: self.step_report.as_deref().map(from_json).transpose()?.unwrap_or_default(),
            tokens: self.tokens.map(i64::unsigned_abs),
            retry_at: self.retry_at.map(time),
            output: self.output.as_deref().map(from_json).transpose()?.unwrap_or_default(),
        };
        let run = Run {
            id: RunId(self.id),
            hook: self.hook,
            node: (self.node != 0).then_some(NodeRef(self.node)),
            ticket: self.ticket.or((self.node != 0).then_some(self.node)).map(NodeRef),
            ticket_id: self.ticket_id.or(self.node_id.clone()),
            started_by: self.started_by.as_deref().map(from_json).transpose()?.unwrap_or_default(),
            report,
            report_offset: self.report_offset.unsigned_abs(),
            pull_request: self.pull_request,
            status_due: self.status_due,
            rank: self.rank as i32,
            has_status: self.has_status == 1,
            is_dismissed: self.dismissed == 1,
            has_failed_follow_up: self.follow_up_failed == 1,
            allowance: Allowance {
                max_cost: self.max_cost.map(Usd::from_billionths),
                charged: Usd::from_billionths(self.charged),
                is_reserved: self.reserves == 1,
                spending: Spending::from_stored(self.spending),
            },
            node_id: self.node_id,
            source: self.source,
            change: self.change,
            change_id: self.change_id.map(ChangeId),
            pid: self.pid.map(|pid| pid as u32),
            queued_at: time(self.queued_at),
            rerun_of: self.rerun_of.map(RunId),
            rerun_as: self.rerun_as.map(RunId),
            hit_limit: self.hit_limit == 1,
            // `with_lifecycle` fills in the rest.
            state: State::Running,
            reason: None,
            attempt: 0,
            worker: None,
            is_in_doubt: false,
            stop: None,
            started_at: None,
            lifecycle: lifecycle.clone(),
        };
        Ok(run.with_lifecycle(lifecycle))
    }

    fn stage(&self) -> Option<Stage> {
        if self.state == "queued" {
            return Some(Stage::Queued {
                reserved_for: self.holder.clone(),
                is_cancelled: self.stop.is_some(),
                site: self.site.clone(),
            });
        }
        let end = Outcome::named(&self.state).zip(self.finished_at).map(|(outcome, at)| End { outcome, at });
        let stop = self.stop.as_deref().map(|stop| if stop == "cancelled" { Stop::Cancel } else { Stop::Timeout });
        let supervision = Supervision { holder: self.holder.clone().unwrap_or_default(), stop };
        Some(match (self.silent, self.live) {
            (SILENT_IN_ATTEMPT, _) => Stage::InDoubt { phase: Phase::Attempt, supervision, since: end?.at },
            (SILENT_IN_FOLLOW_UP, _) => Stage::InDoubt { phase: Phase::FollowUp(end?), supervision, since: end?.at },
            (_, 1) => Stage::Active { phase: end.map_or(Phase::Attempt, Phase::FollowUp), supervision },
            _ => Stage::Ended(end?),
        })
    }
}

impl Lifecycle {
    /// Its columns, each with its value.
    pub(super) fn columns(&self) -> Vec<(&'static str, Param)> {
        let supervision = self.stage.supervision();
        let (holder, site) = match &self.stage {
            Stage::Queued { reserved_for, site, .. } => (reserved_for.as_deref(), site.as_deref()),
            _ => (supervision.map(|supervision| supervision.holder.as_str()), None),
        };
        let silent = match self.stage {
            Stage::InDoubt { phase: Phase::Attempt, .. } => SILENT_IN_ATTEMPT,
            Stage::InDoubt { phase: Phase::FollowUp(_), .. } => SILENT_IN_FOLLOW_UP,
            _ => HEARD_FROM,
        };
        let stop = self.stage.stop().map(|stop| match stop {
            Stop::Cancel => "cancelled",
            Stop::Timeout => "timed_out",
        });
        vec![
            ("state", self.state().name().into()),
            ("live", i64::from(self.stage.occupies_its_node()).into()),
            ("silent", silent.into()),
            ("holder", holder.into()),
            ("stop", stop.into()),
            ("finished_at", self.stage.end().map(|end| end.at).into()),
            ("attempt", self.attempt.into()),
            ("reason", (&self.reason).into()),
            ("exit_code", self.exit_code.map(i64::from).into()),
            ("due_at", self.due_at.into()),
            ("started_at", self.started_at.into()),
            ("worker", (&self.worker_label).into()),
            ("end_reported", i64::from(self.is_end_announced).into()),
            ("step", self.steps.of_attempt.map(i64::from).into()),
            ("follow_up_step", self.steps.of_follow_up.map(i64::from).into()),
            ("step_name", (&self.steps.name).into()),
            ("has_on_cancel", i64::from(self.steps.has_on_cancel).into()),
            ("jobs", self.steps.jobs.into()),
            ("spent_ms", self.steps.spent.into()),
            ("repeats", self.steps.repeats.into()),
            ("step_memo", (&self.steps.memo).into()),
            ("waiting", self.waiting.current().map(|wait| wait.cause.name()).into()),
            ("wait", Param::Text(self.waiting.latest().map(|wait| json!(wait).to_string()))),
            ("site", site.into()),
            ("probes", i64::from(self.is_probe_after_hold).into()),
            ("uses_workspace", i64::from(self.uses_workspace).into()),
        ]
    }

    /// How the public API shows its stage.
    fn state(&self) -> State {
        let is_active = matches!(self.stage, Stage::Active { .. });
        match self.stage.end() {
            Some(End { outcome, at }) => {
                State::Ended { outcome, exit_code: self.exit_code, at: time(at), following_up: is_active }
            }
            None if is_active => State::Running,
            None => State::Queued { due_at: time(self.due_at) },
        }
    }
}

impl Run {
    /// The columns that a transition may change, each with its value.
    pub(super) fn columns(&self) -> Vec<(&'static str, Param)> {
        let mut columns = self.lifecycle.columns();
        columns.extend(self.allowance.columns());
        columns
    }

    pub(super) fn with_lifecycle(self, lifecycle: Lifecycle) -> Self {
        let stage = &lifecycle.stage;
        Self {
            state: lifecycle.state(),
            reason: lifecycle.reason.clone(),
            attempt: lifecycle.attempt,
            worker: lifecycle.worker_label.clone(),
            is_in_doubt: matches!(stage, Stage::InDoubt { .. }) && stage.occupies_its_node(),
            stop: stage.stop(),
            started_at: lifecycle.started_at.map(time),
            lifecycle,
            ..self
        }
    }
}
