//! What a run's commands say of their progress, their cost and their result.

use hc_diff::Attrs;
use hc_provider::Error;
use hc_report::Usd;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::row::{TICKET, fetch_runs, select_runs};
use crate::ledger::Basis;
use crate::store::{sql, to_json};
use crate::{Queue, Run, Worker};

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
    /// What it has to know before it can go on.
    pub question: Option<String>,
    /// Why nothing needs changing.
    pub no_change: Option<String>,
    /// What a later run on its ticket may continue.
    pub session: Option<String>,
    /// What it has spent.
    pub cost_usd: Option<Usd>,
    /// How many tokens it has used.
    pub tokens: Option<u64>,
    /// When its current command would like to be tried again.
    pub retry_at: Option<Timestamp>,
    /// Values for its later steps.
    pub output: Attrs,
    /// The part that its current command has reported.
    pub of_step: StepReport,
}

/// What one command has reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepReport {
    /// What it has spent.
    pub cost_usd: Option<Usd>,
    /// The part of that which it has guessed.
    pub assumed_usd: Usd,
    /// Whether that is all, if it has said so since it last gave a cost. `false` stands until it is withdrawn.
    pub cost_is_final: Option<bool>,
    /// How many tokens it has used.
    pub tokens: Option<u64>,
    /// What a meter outside the command has added to its cost and its tokens, beyond what it has reported itself.
    #[serde(default)]
    pub metered: (Usd, u64),
    /// Whether that meter has counted all that it can have spent, if the meter can tell.
    #[serde(default)]
    pub is_meter_complete: Option<bool>,
    /// Its latest session.
    pub session: Option<String>,
    /// Whether that session is new, and has been told what the one before it was.
    #[serde(default)]
    pub has_history: bool,
    /// Its latest summary.
    pub summary: Option<String>,
}

impl Worker {
    /// Stores the run's `report`, which takes in its command's reports up to `offset`. Both are
    /// stored together, so a worker that takes over counts none twice.
    pub async fn record_report(&self, run: &mut Run, report: RunReport, offset: u64) -> Result<(), Error> {
        let mut tx = self.queue.begin().await?;
        // The store's own sums are the base, since an earlier call may have been stored and yet have failed.
        let mut select = select_runs("id = $1 AND holder = $2");
        if let Some(stored) = fetch_runs(select.bind(run.id.0).bind(self.name()), &mut tx).await?.pop() {
            let spent = report.cost_usd.unwrap_or_default().saturating_sub(stored.report.cost_usd.unwrap_or_default());
            let assumed = report.of_step.assumed_usd.saturating_sub(stored.report.of_step.assumed_usd).min(spent);
            let now = self.queue.store.now().as_millisecond();
            run.charge(spent.saturating_sub(assumed), Basis::Reported).record(&mut tx, now).await?;
            run.charge(assumed, Basis::Assumed).record(&mut tx, now).await?;
            run.allowance.charged = stored.allowance.charged + spent;
        }
        let mut update =
            sql("UPDATE runs SET report_offset = $3, progress = $4, summary = $5, error = $6, session = $7, cost = $8,
                 tokens = $9, retry_at = $10, output = $11, step_report = $12, charged = $13, question = $14, no_change = $15,
                 status_due = status_due + 1
             WHERE id = $1 AND holder = $2");
        update.bind(run.id.0).bind(self.name()).bind(offset.cast_signed());
        update.bind(&report.progress).bind(&report.summary).bind(&report.error).bind(&report.session);
        update.bind(report.cost_usd);
        update.bind(report.tokens.map(|tokens| i64::try_from(tokens).unwrap_or(i64::MAX)));
        update.bind(report.retry_at.map(Timestamp::as_millisecond)).bind(to_json(&report.output)?);
        update.bind(to_json(&report.of_step)?).bind(run.allowance.charged);
        update.bind(&report.question).bind(&report.no_change).execute(&mut tx).await?;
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
