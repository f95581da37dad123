//! What a run's commands say of their progress, their cost and their result.

use hc_diff::Attrs;
use hc_provider::Error;
use jiff::Timestamp;

use super::allowance::Charge;
use super::row::TICKET;
use crate::store::{sql, to_json};
use crate::{Queue, Run, Usd, Worker};

/// The latest of each thing that a run has reported, and the sums of its costs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RunReport {
    /// What it is doing, in one line.
    pub progress: Option<String>,
    /// Its result, as Markdown.
    pub summary: Option<String>,
    /// Why it failed, in one line.
    pub error: Option<String>,
    /// What a later run on its ticket may continue.
    pub session: Option<String>,
    /// What it has spent, in dollars.
    pub cost_usd: Option<f64>,
    /// Whether its attempt has reported a cost, be it 0. If not, it counts as its `max_cost`.
    pub has_cost: bool,
    /// How many tokens it has used.
    pub tokens: Option<u64>,
    /// When its current command would like to be tried again.
    pub retry_at: Option<Timestamp>,
    /// Values for its later steps.
    pub output: Attrs,
}

impl Worker {
    /// Stores the run's `report`, which takes in its command's reports up to `offset`. Both are
    /// stored together, so a worker that takes over counts none twice.
    pub async fn record_report(&self, run: &mut Run, report: RunReport, offset: u64) -> Result<(), Error> {
        let cost = report.cost_usd.map(Usd::from_dollars);
        let mut tx = self.queue.begin().await?;
        // The store's own sum is the base, since an earlier call may have been stored and yet have failed.
        let mut stored = sql("SELECT coalesce(cost, 0), charged FROM runs WHERE id = $1 AND holder = $2");
        if let Some((stored, charged)) = stored.bind(run.id.0).bind(self.name()).all(&mut tx).await?.pop() {
            let spent = cost.unwrap_or_default().saturating_sub(Usd(stored));
            if spent > Usd::ZERO {
                Charge::Reported(spent).record(&mut tx, run, self.queue.store.now().as_millisecond()).await?;
            }
            run.allowance.charged = Usd(charged) + spent;
        }
        let mut update =
            sql("UPDATE runs SET report_offset = $3, progress = $4, summary = $5, error = $6, session = $7, cost = $8,
                 tokens = $9, retry_at = $10, output = $11, has_cost = $12, charged = $13, status_due = status_due + 1
             WHERE id = $1 AND holder = $2");
        update.bind(run.id.0).bind(self.name()).bind(offset.cast_signed());
        update.bind(&report.progress).bind(&report.summary).bind(&report.error).bind(&report.session);
        update.bind(cost.map(|cost| cost.0));
        update.bind(report.tokens.map(|tokens| i64::try_from(tokens).unwrap_or(i64::MAX)));
        update.bind(report.retry_at.map(Timestamp::as_millisecond)).bind(to_json(&report.output)?);
        update.bind(i64::from(report.has_cost)).bind(run.allowance.charged.0).execute(&mut tx).await?;
        tx.commit().await?;
        run.report = report;
        run.report_offset = offset;
        Ok(())
    }

    /// Records the URL of the pull request that the run has opened or pushed to.
    pub async fn record_pull_request(&self, run: &Run, url: &str) -> Result<(), Error> {
        let update = "UPDATE runs SET pull_request = $3 WHERE id = $1 AND holder = $2";
        sql(update).bind(run.id.0).bind(self.name()).bind(url).execute(&self.queue.store.pool).await.map(drop)
    }
}

impl Queue {
    /// The session that this run has reported, or else the latest run on its ticket that reported one.
    pub async fn session_for(&self, run: &Run) -> Result<Option<String>, Error> {
        let (None, Some(ticket)) = (&run.report.session, run.ticket) else { return Ok(run.report.session.clone()) };
        let latest =
            format!("SELECT session FROM runs WHERE {TICKET} = $1 AND session IS NOT NULL ORDER BY id DESC LIMIT 1");
        sql(latest).bind(ticket.0).value(&self.store.pool).await
    }
}
