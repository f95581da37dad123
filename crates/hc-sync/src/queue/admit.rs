//! Whether a request becomes a queued run, joins one, or is skipped.

use std::time::Duration;

use hc_provider::Error;

use super::QueueTx;
use super::lifecycle::Lifecycle;
use super::row::{TICKET, fetch_runs, is, select_runs};
use super::subscriber::publish_skip;
use super::wait::Waiting;
use crate::store::{Db, Param, millis, sql, time, to_json};
use crate::{Approval, Cause, ChangeId, NodeRef, Queue, Run, RunId, Selection, Starter, State, Stop, StoredNode};

/// What to do when the hook is already queued or running for the node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfRunning {
    /// Record the new run as skipped.
    #[default]
    Skip,
    /// Run it afterwards.
    Queue,
    /// Cancel the old run, then start the new one.
    Restart,
}

/// How often one hook may run on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    /// At most so many runs,
    pub runs: u32,
    /// within any stretch of this length.
    pub per: Duration,
}

impl Limit {
    /// At most so many runs within any stretch of this length.
    pub const fn new(runs: u32, per: Duration) -> Self {
        Self { runs, per }
    }
}

/// A request for one run, with the rules that it is subject to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The name of the hook.
    pub hook: String,
    /// The name of the source that the node came through.
    pub source: Option<String>,
    /// If set, the run is only recorded, as skipped for this reason, and affects no other.
    pub skip: Option<String>,
    /// Whether `skip` is for who asked for the run, so that a person may want to approve it.
    pub is_refused: bool,
    /// What to do about an earlier run.
    pub if_running: IfRunning,
    /// Wait this long, and let each further change take the run over and wait again.
    pub debounce: Option<Duration>,
    /// Whether a run of the hook that has yet to begin on the same ticket does this one's work too.
    pub joins_on_ticket: bool,
    /// The run's first [memo](crate::Position::memo).
    pub memo: Option<String>,
    /// Past this, the run is skipped.
    pub limit: Option<Limit>,
    /// The [name](crate::Worker::name) of the one worker that may start it, while that lives.
    pub reserved_for: Option<String>,
    /// The node that the work is about, if that is not the run's own. `limit` and lanes go by it.
    pub ticket: Option<StoredNode>,
    /// Whether the run gets its ticket's [approved](Approval) text, if there is any, in place of today's.
    pub uses_approved_text: bool,
    /// Whose change it is for.
    pub started_by: Starter,
    /// Whether its changes are listed by [`Queue::statuses_due`]. Those of a skipped run never are.
    pub has_status: bool,
    /// If set, it waits for this reason until [`Queue::set_awaited`] lets it go.
    pub awaits: Option<String>,
    /// In a [ranked](crate::Lane::is_ranked) lane, a run with a lower rank goes first.
    pub rank: i32,
}

impl Request {
    /// A request that only an earlier run of the hook on the node can hold up.
    pub fn new(hook: impl Into<String>) -> Self {
        Self { hook: hook.into(), ..Self::default() }
    }
}

pub(crate) struct Subject {
    pub(crate) node: Option<NodeRef>,
    pub(crate) change: Option<ChangeId>,
    /// What the limit counts it against, if not its node.
    pub(crate) tally: Option<String>,
}

impl Subject {
    /// For a run that no change has called for.
    pub(super) fn on(node: Option<NodeRef>) -> Self {
        Self { node, change: None, tally: None }
    }
}

pub(crate) enum Admitted {
    Queued(RunId),
    Skipped(RunId),
    /// A run that had not started is now about this change.
    Debounced(RunId),
}

impl Admitted {
    fn id(self) -> RunId {
        let (Self::Queued(id) | Self::Skipped(id) | Self::Debounced(id)) = self;
        id
    }
}

/// Why a run is not queued.
struct Skip {
    reason: String,
    is_for_limit: bool,
}

impl Queue {
    /// Queues runs that a person asked for, all or none. Each id is of a queued or a skipped run.
    pub async fn enqueue(&self, requests: &[(Request, Option<NodeRef>, Cause)]) -> Result<Vec<RunId>, Error> {
        let mut tx = self.begin().await?;
        let now = self.store.now().as_millisecond();
        let mut ids = Vec::new();
        for (request, node, cause) in requests {
            ids.push(admit(&mut tx, request, &Subject::on(*node), cause, now).await?.id());
        }
        tx.commit_and_notify().await?;
        Ok(ids)
    }

    /// The run for which [`IfRunning::Skip`] would skip a new run of this hook on this node.
    pub async fn unfinished_run(&self, hook: &str, node: Option<NodeRef>) -> Result<Option<Run>, Error> {
        unfinished_run(&self.store.pool, hook, node.map_or(0, |node| node.0)).await
    }

    /// Queues the change of an earlier run again, and returns the new run. If someone else has done
    /// so since `earlier` was read, this queues nothing and returns their run.
    pub async fn rerun(&self, earlier: &Run, request: &Request) -> Result<RunId, Error> {
        let cause = self.cause(earlier.id).await?;
        let mut tx = self.begin().await?;
        let latest = sql("SELECT rerun_as FROM runs WHERE id = $1").bind(earlier.id.0).value(&mut tx).await?;
        if let Some(latest) = latest.flatten().map(RunId).filter(|latest| Some(*latest) != earlier.rerun_as) {
            tx.rollback().await?;
            return Ok(latest);
        }
        let now = self.store.now().as_millisecond();
        let id = admit(&mut tx, request, &Subject::on(earlier.node), &cause, now).await?.id();
        sql("UPDATE runs SET rerun_as = $2 WHERE id = $1").bind(earlier.id.0).bind(id.0).execute(&mut tx).await?;
        sql("UPDATE runs SET rerun_of = $2 WHERE id = $1").bind(id.0).bind(earlier.id.0).execute(&mut tx).await?;
        tx.commit_and_notify().await?;
        Ok(id)
    }
}

pub(crate) async fn admit(
    tx: &mut QueueTx,
    request: &Request,
    subject: &Subject,
    cause: &Cause,
    now: i64,
) -> Result<Admitted, Error> {
    let mut cause = cause.clone();
    let mut ticket = request.ticket.as_ref().map(|ticket| ticket.node.clone());
    let ticket_ref = request.ticket.as_ref().map(|ticket| ticket.node_ref).or(subject.node);
    if let Some(ticket_ref) = ticket_ref.filter(|_| request.uses_approved_text)
        && let Some(approval) = Approval::load(&mut *tx, ticket_ref).await?
    {
        match &mut ticket {
            Some(ticket) => approval.apply_to(ticket),
            None => approval.apply_to_cause(&mut cause),
        }
    }
    let ticket_copy = ticket.as_ref().map(to_json).transpose()?;
    let node = subject.node.map_or(0, |node| node.0);
    let admission = Admission { request, subject, cause: &cause, ticket_copy, now, node };
    if let Some(reason) = &request.skip {
        return admission.insert(tx, Some(Skip { reason: reason.clone(), is_for_limit: false })).await;
    }
    if let Some(id) = admission.join(tx).await? {
        return Ok(Admitted::Debounced(id));
    }
    if let Some(id) = admission.debounce(tx).await? {
        return Ok(Admitted::Debounced(id));
    }
    let skip = match admission.duplicate(tx).await? {
        Some(skip) => Some(skip),
        None => admission.over_limit(tx).await?,
    };
    if skip.is_none() && request.if_running == IfRunning::Restart {
        let earlier =
            Selection { hook: Some(request.hook.clone()), node: Some(NodeRef(admission.node)), ..Selection::default() };
        super::cancel(tx, &earlier, "restarted for a newer change", now).await?;
    }
    admission.insert(tx, skip).await
}

async fn unfinished_run<'a>(db: impl Into<Db<'a>>, hook: &str, node: i64) -> Result<Option<Run>, Error> {
    let same = "SELECT id FROM runs WHERE node = $1 AND hook = $2";
    let unfinished = is::UNFINISHED;
    let perhaps_running = is::PERHAPS_RUNNING;
    let mut select =
        select_runs(&format!("id IN ({same} AND {unfinished} UNION ALL {same} AND {perhaps_running}) ORDER BY id"));
    // A run that is being cancelled will not do the work, so a new one should wait for it and not be skipped.
    Ok(fetch_runs(select.bind(node).bind(hook), db).await?.into_iter().find(|run| run.stop != Some(Stop::Cancel)))
}

struct Admission<'a> {
    request: &'a Request,
    subject: &'a Subject,
    cause: &'a Cause,
    ticket_copy: Option<String>,
    node: i64,
    now: i64,
}

impl Admission<'_> {
    fn due_at(&self) -> i64 {
        self.now + self.request.debounce.map_or(0, millis)
    }

    /// Has a run that has yet to begin on the ticket wait anew. It stays about its own change.
    async fn join(&self, tx: &mut QueueTx) -> Result<Option<RunId>, Error> {
        let Some(ticket) = self.request.ticket.as_ref().filter(|_| self.request.joins_on_ticket) else {
            return Ok(None);
        };
        let mut update = sql(format!(
            "UPDATE runs SET due_at = $3
             WHERE id = (SELECT max(id) FROM runs WHERE {TICKET} = $1 AND hook = $2 AND {} AND attempt = 0) RETURNING id",
            is::UNFINISHED
        ));
        Ok(update.bind(ticket.node_ref.0).bind(&self.request.hook).bind(self.due_at()).value(tx).await?.map(RunId))
    }

    /// Makes a run that has not started yet about this change instead, and has it wait anew.
    async fn debounce(&self, tx: &mut QueueTx) -> Result<Option<RunId>, Error> {
        if self.request.debounce.is_none() {
            return Ok(None);
        }
        let mut update = sql(format!(
            "UPDATE runs SET change = $3, change_id = $4, cause = $5, due_at = $6, ticket_copy = $7, started_by = $8,
                 reason = 'the latest of a burst of changes'
             WHERE id = (SELECT max(id) FROM runs WHERE node = $1 AND hook = $2
                         AND {} AND attempt = 0 AND change <> 'manual' AND rerun_of IS NULL)
             RETURNING id",
            is::UNFINISHED
        ));
        update.bind(self.node).bind(&self.request.hook);
        update.bind(self.cause.name()).bind(self.subject.change.map(|change| change.0));
        update.bind(self.cause.to_json().to_string()).bind(self.due_at());
        update.bind(&self.ticket_copy).bind(to_json(&self.request.started_by)?);
        Ok(update.value(tx).await?.map(RunId))
    }

    async fn duplicate(&self, tx: &mut QueueTx) -> Result<Option<Skip>, Error> {
        if self.request.if_running != IfRunning::Skip {
            return Ok(None);
        }
        Ok(unfinished_run(tx, &self.request.hook, self.node).await?.map(|run| {
            let state = match run.state {
                State::Ended { .. } => "started, and perhaps still running,",
                state => state.name(),
            };
            Skip { reason: format!("already {state} as run {}", run.id), is_for_limit: false }
        }))
    }

    async fn over_limit(&self, tx: &mut QueueTx) -> Result<Option<Skip>, Error> {
        let Some(Limit { runs, per }) = self.request.limit else { return Ok(None) };
        let mut recent = sql("SELECT count(*) FROM runs WHERE ");
        match (&self.request.ticket, &self.subject.tally) {
            (Some(ticket), _) => recent.push("ticket = ").push_bind(ticket.node_ref.0),
            (None, Some(tally)) => recent.push("tally = ").push_bind(tally),
            (None, None) => recent.push("node = ").push_bind(self.node),
        };
        recent.push(" AND hook = ").push_bind(&self.request.hook);
        // A run that was turned away before its first step, as one for an old commit is, has done nothing.
        recent.push(" AND NOT (state IN ('cancelled', 'skipped') AND coalesce(step, 1) = 0)");
        recent.push(&format!(" AND ({} OR attempt > 0) AND coalesce(started_at, queued_at) > ", is::UNFINISHED));
        if recent.push_bind(self.now - millis(per)).number(tx).await? < i64::from(runs) {
            return Ok(None);
        }
        let per = jiff::SignedDuration::from_millis(millis(per));
        let is_shared = self.request.ticket.as_ref().is_some_and(|ticket| ticket.node_ref.0 != self.node)
            || self.subject.tally.is_some();
        let place = if is_shared { "among this node and its siblings" } else { "on one node" };
        Ok(Some(Skip { reason: format!("limit reached: at most {runs} in {per:#} {place}"), is_for_limit: true }))
    }

    async fn insert(&self, tx: &mut QueueTx, skip: Option<Skip>) -> Result<Admitted, Error> {
        let mut lifecycle = match &skip {
            Some(skip) => Lifecycle::skipped(&skip.reason, self.now),
            None => Lifecycle {
                waiting: Waiting::for_condition(self.request.awaits.as_deref(), time(self.now)),
                ..Lifecycle::queued(self.request.reserved_for.clone(), self.due_at())
            },
        };
        lifecycle.steps.memo.clone_from(&self.request.memo);
        let ticket = self.request.ticket.as_ref();
        let mut columns = lifecycle.columns();
        columns.extend([
            ("hook", (&self.request.hook).into()),
            ("node", self.node.into()),
            ("node_id", self.cause.node().map(|node| node.id.as_str()).filter(|_| self.node != 0).into()),
            ("rank", i64::from(self.request.rank).into()),
            ("tally", (&self.subject.tally).into()),
            ("ticket", ticket.map(|ticket| ticket.node_ref.0).into()),
            ("ticket_id", ticket.map(|ticket| ticket.node.id.as_str()).into()),
            ("ticket_copy", self.ticket_copy.as_deref().into()),
            ("started_by", to_json(&self.request.started_by)?.into()),
            ("status_due", (self.request.has_status && skip.is_none()).then_some(1_i64).into()),
            ("has_status", i64::from(self.request.has_status && skip.is_none()).into()),
            ("source", (&self.request.source).into()),
            ("change", self.cause.name().into()),
            ("change_id", self.subject.change.map(|change| change.0).into()),
            ("queued_at", self.now.into()),
            ("cause", self.cause.to_json().to_string().into()),
            ("refused", i64::from(skip.is_some() && self.request.is_refused).into()),
            ("hit_limit", i64::from(skip.as_ref().is_some_and(|skip| skip.is_for_limit)).into()),
        ]);
        let (names, values): (Vec<&str>, Vec<Param>) = columns.into_iter().unzip();
        let mut insert = sql(format!("INSERT INTO runs ({})", names.join(", ")));
        let id = RunId(insert.push_rows([values]).push(" RETURNING id").number(&mut *tx).await?);
        if skip.is_none() {
            return Ok(Admitted::Queued(id));
        }
        publish_skip(tx, id, self.cause, self.now).await.map(|()| Admitted::Skipped(id))
    }
}
