//! What has come of each ticket that was worked on. These few facts are never pruned.

use hc_provider::Error;
use hc_report::Usd;
use jiff::Timestamp;
use serde_json::Value;

use super::Ledger;
use crate::store::{NodeRef, RunId, SCOPE_OF_PULL_REQUEST, Tx, from_json, sql};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// SQL for the start of the week that this time is in: a Monday, in UTC. 1970 began on a Thursday.
pub(super) fn week_of(millisecond: &str) -> String {
    format!("({millisecond} - ({millisecond} + {}) % {})", 3 * DAY_MS, 7 * DAY_MS)
}

/// What one event of a run adds to its ticket's scorecard.
#[derive(Default)]
pub(crate) struct Entry<'a> {
    pub(crate) cost: Usd,
    /// The name of its outcome, if it has ended.
    pub(crate) outcome: Option<&'a str>,
    pub(crate) session: Option<&'a str>,
}

impl Entry<'_> {
    /// The first entry makes the scorecard. Its agent is the latest, until a pull request has been opened.
    pub(crate) async fn record(self, tx: &mut Tx, run: RunId) -> Result<(), Error> {
        let mut upsert = sql(format!(
            "INSERT INTO scorecards (ticket, week, began_at, hook, repository, agent, outcome, cost)
             SELECT coalesce(ticket, node), {}, queued_at, hook, '', $2, $3, $4 FROM runs
             WHERE id = $1 AND coalesce(ticket, node) <> 0
             ON CONFLICT (ticket) DO UPDATE SET cost = scorecards.cost + $4,
                 outcome = coalesce($3, scorecards.outcome),
                 agent = CASE WHEN $2 <> '' AND (scorecards.agent = '' OR scorecards.opened = 0) THEN $2
                              ELSE scorecards.agent END",
            week_of("queued_at")
        ));
        upsert.bind(run.0).bind(agent_of(self.session)).bind(self.outcome).bind(self.cost);
        upsert.execute(tx).await.map(drop)
    }
}

/// A session of `hardcopy agent run` begins with its agent's name.
fn agent_of(session: Option<&str>) -> &str {
    session.and_then(|session| session.split_once(':')).map_or("", |(agent, _)| agent)
}

/// Takes back what was only assumed of this run.
pub(super) async fn take_back(tx: &mut Tx, run: RunId, billionths: i64) -> Result<(), Error> {
    let update =
        "UPDATE scorecards SET cost = cost - $2 WHERE ticket = (SELECT coalesce(ticket, node) FROM runs WHERE id = $1)";
    sql(update).bind(run.0).bind(billionths).execute(tx).await.map(drop)
}

/// A pull request that a run has opened, and whose node has changed since it was last counted.
#[derive(sqlx::FromRow)]
struct Uncounted {
    id: i64,
    ticket: i64,
    hook: Option<String>,
    session: Option<String>,
    fate: Option<String>,
    revision: i64,
    deleted_at: Option<i64>,
    attrs: Option<String>,
}

impl Ledger {
    /// Notes a commit on this ticket's branch: one that a run has pushed, or else one of a person's. The first note stands.
    pub async fn note_commit(&self, ticket: NodeRef, commit: &str, is_a_persons: bool) -> Result<(), Error> {
        let mut insert = sql("INSERT INTO commits (ticket, sha, by_person) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        insert.bind(ticket.0).bind(commit).bind(i64::from(is_a_persons)).execute(&self.store.pool).await.map(drop)
    }

    /// Brings the scorecards up to date with the mirror's pull requests.
    pub(crate) async fn update_scorecards(&self) -> Result<(), Error> {
        // A run on an answer only finishes what another hook has begun, so it does not take the ticket over.
        let uncounted = format!(
            "SELECT writes.id, writes.node AS ticket, runs.session,
                    CASE WHEN runs.node <> writes.node THEN NULL ELSE writes.hook END AS hook,
                    fate, coalesce(pull.revision, 0) AS revision, pull.deleted_at, pull.attrs
             FROM writes JOIN nodes AS ticket ON ticket.ref = writes.node
             LEFT JOIN runs ON runs.id = writes.run
             LEFT JOIN nodes AS pull ON pull.scope = {SCOPE_OF_PULL_REQUEST} AND pull.key = writes.remote_key
             WHERE kind = 'pull_request' AND fate IS DISTINCT FROM 'merged' AND was_there = 0 AND remote_key IS NOT NULL
               AND counted_revision < coalesce(pull.revision, 0)"
        );
        let unplaced = "SELECT ticket FROM scorecards WHERE is_placed = 0 LIMIT 1";
        let pool = &self.store.pool;
        if sql(&uncounted).all::<Uncounted>(pool).await?.is_empty() && sql(unplaced).value::<i64>(pool).await?.is_none()
        {
            return Ok(());
        }
        // They are read again with the write lock, so that no two processes count the same.
        let mut tx = self.store.begin().await?;
        self.place_tickets(&mut tx).await?;
        for pull in sql(uncounted).all::<Uncounted>(&mut tx).await? {
            pull.count(&mut tx).await?;
        }
        tx.commit().await
    }

    /// Gives each new scorecard its ticket's repository.
    async fn place_tickets(&self, tx: &mut Tx) -> Result<(), Error> {
        let repository = self.store.json_text("attrs", "repository");
        let update = format!(
            "UPDATE scorecards SET is_placed = 1,
                 repository = coalesce((SELECT {repository} FROM nodes WHERE ref = scorecards.ticket), '')
             WHERE is_placed = 0"
        );
        sql(update).execute(tx).await.map(drop)
    }
}

impl Uncounted {
    async fn count(self, tx: &mut Tx) -> Result<(), Error> {
        let attrs: Value = self.attrs.as_deref().map(from_json).transpose()?.unwrap_or_default();
        // One that is closed, and of which it is not known whether it was merged, counts as open.
        let fate = match attrs["merged"].as_bool() {
            Some(true) => "merged",
            Some(false) if attrs["state"] == "closed" => "rejected",
            _ if self.deleted_at.is_some() => "rejected",
            _ => "open",
        };
        let time = |attr: &str| attrs[attr].as_str()?.parse::<Timestamp>().ok();
        let seconds = time("closed_at").zip(time("created_at")).map(|(end, start)| end.duration_since(start).as_secs());
        let is_merged = fate == "merged";
        let is_unedited = is_merged && self.has_only_runs_commits(attrs["head_sha"].as_str(), tx).await?;

        let mut update = sql("UPDATE scorecards SET
                 hook = CASE WHEN opened = 0 THEN coalesce($2, hook) ELSE hook END,
                 agent = CASE WHEN opened = 0 AND $3 <> '' THEN $3 ELSE agent END,
                 repository = coalesce($4, repository), opened = opened + $5, merged = merged + $6,
                 rejected = rejected + $7, unedited = unedited + $8, seconds_to_merge = coalesce(seconds_to_merge, $9)
             WHERE ticket = $1");
        update.bind(self.ticket).bind(&self.hook).bind(agent_of(self.session.as_deref()));
        update.bind(attrs["repository"].as_str()).bind(i64::from(self.fate.is_none())).bind(i64::from(is_merged));
        update.bind(i64::from(fate == "rejected") - i64::from(self.fate.as_deref() == Some("rejected")));
        update.bind(i64::from(is_unedited)).bind(seconds.filter(|_| is_merged).map(|seconds| seconds.max(0)));
        // The run that has opened it may have neither ended nor cost anything yet.
        if update.execute(&mut *tx).await? == 0 {
            return Ok(());
        }
        if is_merged {
            sql("DELETE FROM commits WHERE ticket = $1").bind(self.ticket).execute(&mut *tx).await?;
        }
        let mut mark = sql("UPDATE writes SET fate = $2, counted_revision = $3 WHERE id = $1");
        mark.bind(self.id).bind(fate).bind(self.revision).execute(tx).await.map(drop)
    }

    async fn has_only_runs_commits(&self, head: Option<&str>, tx: &mut Tx) -> Result<bool, Error> {
        let mut select = sql("SELECT sha, by_person FROM commits WHERE ticket = $1");
        let commits: Vec<(String, i64)> = select.bind(self.ticket).all(tx).await?;
        let is_head_a_runs = commits.iter().any(|(sha, _)| Some(sha.as_str()) == head);
        Ok(is_head_a_runs && commits.iter().all(|(_, by_person)| *by_person == 0))
    }
}
