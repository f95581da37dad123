//! Whether a request becomes a queued run, joins one, or is skipped.

use std::time::Duration;

use super::run::LIMIT_REASON;
use crate::store::{Tx, millis, sql};
use crate::{Cause, ChangeId, Error, NodeRef, Run, RunId, Selection, Store};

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

/// A wish for one run, with the rules that it is subject to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The name of the hook.
    pub hook: String,
    /// The name of the source that the node came through.
    pub source: Option<String>,
    /// If set, the run is only recorded, as skipped for this reason, and affects no other.
    pub skip: Option<String>,
    /// What to do about an earlier run.
    pub if_running: IfRunning,
    /// Wait this long, and let each further change take the run over and wait again.
    pub debounce: Option<Duration>,
    /// Past this, the run is skipped.
    pub limit: Option<Limit>,
    /// The [name](crate::Worker::name) of the one worker that may start it, while that lives.
    pub reserved_for: Option<String>,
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

pub(crate) enum Admitted {
    Queued(RunId),
    Skipped(RunId),
    /// A run that had not started is now about this change.
    Folded(RunId),
}

impl Store {
    /// Queues runs that a person asked for, all or none. Each id is of a queued or a skipped run.
    pub async fn enqueue(&self, wishes: &[(Request, Option<NodeRef>, Cause)]) -> Result<Vec<RunId>, Error> {
        let mut tx = self.begin().await?;
        let now = self.now().as_millisecond();
        let mut ids = Vec::new();
        for (request, node, cause) in wishes {
            let (Admitted::Queued(id) | Admitted::Skipped(id) | Admitted::Folded(id)) =
                admit(&mut tx, request, &Subject { node: *node, change: None, tally: None }, cause, now).await?;
            ids.push(id);
        }
        tx.commit_and_ring().await?;
        Ok(ids)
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
        let subject = Subject { node: earlier.node, change: None, tally: None };
        let (Admitted::Queued(id) | Admitted::Skipped(id) | Admitted::Folded(id)) =
            admit(&mut tx, request, &subject, &cause, self.now().as_millisecond()).await?;
        sql("UPDATE runs SET rerun_as = $2 WHERE id = $1").bind(earlier.id.0).bind(id.0).execute(&mut tx).await?;
        sql("UPDATE runs SET rerun_of = $2 WHERE id = $1").bind(id.0).bind(earlier.id.0).execute(&mut tx).await?;
        tx.commit_and_ring().await?;
        Ok(id)
    }
}

pub(crate) async fn admit(
    tx: &mut Tx,
    request: &Request,
    subject: &Subject,
    cause: &Cause,
    now: i64,
) -> Result<Admitted, Error> {
    let admission = Admission { request, subject, cause, now, node: subject.node.map_or(0, |node| node.0) };
    let mut skip = request.skip.clone();
    if skip.is_none() {
        if let Some(id) = admission.fold(tx).await? {
            return Ok(Admitted::Folded(id));
        }
        skip = admission.obstacle(tx).await?;
    }
    if skip.is_none() && request.if_running == IfRunning::Restart {
        let earlier =
            Selection { hook: Some(request.hook.clone()), node: Some(NodeRef(admission.node)), ..Selection::default() };
        super::cancel(tx, &earlier, "restarted for a newer change", now).await?;
    }
    let id = admission.insert(tx, skip.as_deref()).await?;
    Ok(if skip.is_some() { Admitted::Skipped(id) } else { Admitted::Queued(id) })
}

struct Admission<'a> {
    request: &'a Request,
    subject: &'a Subject,
    cause: &'a Cause,
    node: i64,
    now: i64,
}

impl Admission<'_> {
    fn due_at(&self) -> i64 {
        self.now + self.request.debounce.map_or(0, millis)
    }

    async fn fold(&self, tx: &mut Tx) -> Result<Option<RunId>, Error> {
        if self.request.debounce.is_none() {
            return Ok(None);
        }
        let mut fold = sql(
            "UPDATE runs SET change = $3, change_id = $4, cause = $5, due_at = $6, reason = 'the latest of a burst of changes'
             WHERE id = (SELECT max(id) FROM runs WHERE node = $1 AND hook = $2
                         AND finished_at IS NULL AND attempt = 0 AND change_id IS NOT NULL)
             RETURNING id",
        );
        fold.bind(self.node)
            .bind(&self.request.hook)
            .bind(self.cause.name())
            .bind(self.subject.change.map(|change| change.0));
        Ok(fold.bind(self.cause.to_json().to_string()).bind(self.due_at()).value(tx).await?.map(RunId))
    }

    /// Why the run may not be queued.
    async fn obstacle(&self, tx: &mut Tx) -> Result<Option<String>, Error> {
        let hook = &self.request.hook;
        if self.request.if_running == IfRunning::Skip {
            // A run that is being cancelled will not do the work, so the new one waits for it.
            let earlier = "SELECT id, state FROM (
                               SELECT id, state, stop FROM runs WHERE node = $1 AND hook = $2 AND finished_at IS NULL UNION ALL
                               SELECT id, state, stop FROM runs WHERE node = $1 AND hook = $2 AND live = 1 AND silent = 1
                           ) AS active WHERE coalesce(stop, '') <> 'cancelled' ORDER BY id LIMIT 1";
            if let Some((id, state)) =
                sql(earlier).bind(self.node).bind(hook).all::<(i64, String)>(&mut *tx).await?.pop()
            {
                return Ok(Some(format!(
                    "already {} as run {id}",
                    if state == "lost" { "started, and perhaps still running," } else { &state }
                )));
            }
        }
        let Some(Limit { runs, per }) = self.request.limit else { return Ok(None) };
        let mut recent = sql("SELECT count(*) FROM runs WHERE ");
        match &self.subject.tally {
            Some(tally) => recent.push("tally = ").push_bind(tally),
            None => recent.push("node = ").push_bind(self.node),
        };
        recent.push(" AND hook = ").push_bind(hook);
        recent.push(" AND (finished_at IS NULL OR attempt > 0) AND coalesce(started_at, queued_at) > ");
        let recent = recent.push_bind(self.now - millis(per)).number(tx).await?;
        let per = jiff::SignedDuration::from_millis(millis(per));
        let place = if self.subject.tally.is_some() { "among this node and its siblings" } else { "on one node" };
        Ok((recent >= i64::from(runs)).then(|| format!("{LIMIT_REASON}: at most {runs} in {per:#} {place}")))
    }

    async fn insert(&self, tx: &mut Tx, skip: Option<&str>) -> Result<RunId, Error> {
        let columns = "hook, node, node_id, tally, source, change, change_id, state, holder, reason, queued_at, due_at, finished_at, cause";
        let row = [
            (&self.request.hook).into(),
            self.node.into(),
            self.cause.node().map(|node| node.id.as_str()).into(),
            (&self.subject.tally).into(),
            (&self.request.source).into(),
            self.cause.name().into(),
            self.subject.change.map(|change| change.0).into(),
            if skip.is_some() { "skipped" } else { "queued" }.into(),
            self.request.reserved_for.as_deref().filter(|_| skip.is_none()).into(),
            skip.into(),
            self.now.into(),
            self.due_at().into(),
            skip.map(|_| self.now).into(),
            self.cause.to_json().to_string().into(),
        ];
        sql(format!("INSERT INTO runs ({columns})")).push_rows([row]).push(" RETURNING id").number(tx).await.map(RunId)
    }
}
