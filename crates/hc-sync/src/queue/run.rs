use std::fmt;

use jiff::Timestamp;

use crate::store::{Db, Sql, time};
use crate::{ChangeId, Error, NodeRef};

/// All but `cause`, which can be large.
pub(crate) const COLUMNS: &str = "id, hook, node, node_id, source, change, change_id, state, live, silent, worker, stop, \
                                  reason, attempt, pid, exit_code, queued_at, due_at, started_at, finished_at, \
                                  rerun_of, rerun_as, end_reported";

pub(super) const LIMIT_REASON: &str = "limit reached";

/// A run's number, which is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub i64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One firing of one hook, through all of its attempts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Its number.
    pub id: RunId,
    /// The name of its hook.
    pub hook: String,
    /// Its node, unless it was started by hand without one.
    pub node: Option<NodeRef>,
    /// That node's id when the run was queued.
    pub node_id: Option<String>,
    /// The name of the source that the node came through.
    pub source: Option<String>,
    /// `created`, `updated`, `deleted` or `manual`.
    pub change: String,
    /// The change that queued it, unless a person did.
    pub change_id: Option<ChangeId>,
    /// How far it is.
    pub state: State,
    /// Why it is in that state, where that needs saying.
    pub reason: Option<String>,
    /// How many attempts have begun.
    pub attempt: u32,
    /// The process group of its command or follow-up, while there is one.
    pub pid: Option<u32>,
    /// The machine and the pid of the worker that last looked after it.
    pub worker: Option<String>,
    /// Whether that worker has gone silent while its command or follow-up may still be running.
    pub is_in_doubt: bool,
    /// Set once that process is to be stopped.
    pub stop: Option<Stop>,
    /// When it was queued.
    pub queued_at: Timestamp,
    /// When its latest attempt began.
    pub started_at: Option<Timestamp>,
    /// The run that it repeats or approves.
    pub rerun_of: Option<RunId>,
    /// The latest run that repeats or approves it.
    pub rerun_as: Option<RunId>,
    /// Whether its end event is in the stream.
    pub(crate) is_end_reported: bool,
}

/// How far a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It waits for its first or next attempt.
    #[non_exhaustive]
    Queued {
        /// It does not start before this.
        due_at: Timestamp,
    },
    /// An attempt is under way.
    Running,
    /// No further attempt will be made.
    #[non_exhaustive]
    Ended {
        /// How the last one went.
        outcome: Outcome,
        /// Its command's exit status, if it had one.
        exit_code: Option<i32>,
        /// When it ended.
        at: Timestamp,
        /// Whether a follow-up command has yet to end.
        following_up: bool,
    },
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its command exited with 0.
    Succeeded,
    /// Its command exited otherwise, or could not start.
    Failed,
    /// It was stopped for taking too long.
    TimedOut,
    /// It was stopped or withdrawn.
    Cancelled,
    /// Its command is gone and left no status.
    Lost,
    /// It matched, and was never queued.
    Skipped,
}

/// Why a process is to be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// Its run was cancelled.
    Cancel,
    /// It has taken too long.
    Timeout,
}

impl State {
    /// Every name that [`name`](Self::name) gives.
    pub const NAMES: &[&str] =
        &["queued", "running", "succeeded", "failed", "timed_out", "cancelled", "lost", "skipped"];

    /// `queued`, `running`, or the name of the outcome.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued { .. } => "queued",
            Self::Running => "running",
            Self::Ended { outcome, .. } => outcome.name(),
        }
    }
}

impl Outcome {
    const ALL: [Self; 6] = [Self::Succeeded, Self::Failed, Self::TimedOut, Self::Cancelled, Self::Lost, Self::Skipped];

    /// Such as `timed_out`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::Lost => "lost",
            Self::Skipped => "skipped",
        }
    }

    /// Whether it went wrong, which a run that was cancelled or skipped did not.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Lost)
    }
}

impl Run {
    /// How it ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        if let State::Ended { outcome, .. } = self.state { Some(outcome) } else { None }
    }

    /// Its last attempt's exit status, once it has ended with one.
    pub fn exit_code(&self) -> Option<i32> {
        if let State::Ended { exit_code, .. } = self.state { exit_code } else { None }
    }

    /// Whether anything of it is still to come, a follow-up included.
    pub fn is_active(&self) -> bool {
        !matches!(self.state, State::Ended { following_up: false, .. })
    }

    /// Whether it was skipped for its [`Limit`](crate::Limit).
    pub fn hit_limit(&self) -> bool {
        self.outcome() == Some(Outcome::Skipped)
            && self.reason.as_ref().is_some_and(|reason| reason.starts_with(LIMIT_REASON))
    }
}

/// Runs a statement that selects or returns [`COLUMNS`].
pub(crate) async fn fetch_runs<'a>(statement: &mut Sql, db: impl Into<Db<'a>>) -> Result<Vec<Run>, Error> {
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
}

impl RunRow {
    fn into_run(self) -> Result<Run, Error> {
        let state = match (Outcome::ALL.into_iter().find(|outcome| outcome.name() == self.state), self.finished_at) {
            (Some(outcome), Some(at)) => State::Ended {
                outcome,
                exit_code: self.exit_code.map(|code| code as i32),
                at: time(at),
                following_up: self.live == 1 && self.silent == 0,
            },
            _ if self.state == "queued" => State::Queued { due_at: time(self.due_at) },
            _ if self.state == "running" => State::Running,
            _ => return Err(Error::damaged("a run has no known state")),
        };
        Ok(Run {
            id: RunId(self.id),
            hook: self.hook,
            node: (self.node != 0).then_some(NodeRef(self.node)),
            node_id: self.node_id,
            source: self.source,
            change: self.change,
            change_id: self.change_id.map(ChangeId),
            state,
            reason: self.reason,
            attempt: self.attempt as u32,
            pid: self.pid.map(|pid| pid as u32),
            worker: self.worker,
            is_in_doubt: self.live == 1 && self.silent > 0,
            stop: self.stop.map(|stop| if stop == "cancelled" { Stop::Cancel } else { Stop::Timeout }),
            queued_at: time(self.queued_at),
            started_at: self.started_at.map(time),
            rerun_of: self.rerun_of.map(RunId),
            rerun_as: self.rerun_as.map(RunId),
            is_end_reported: self.end_reported == 1,
        })
    }
}
