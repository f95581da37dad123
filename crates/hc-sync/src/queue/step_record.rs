//! What is kept of each step that has run.

use std::collections::HashMap;

use hc_provider::Error;
use hc_report::Usd;
use jiff::Timestamp;
use serde::Serialize;

use crate::store::{Param, Tx, millis, sql, time};
use crate::{Queue, Run, RunId, StepResult};

/// Well below any database's limit on parameters.
const RUNS_PER_SELECT: usize = 500;
const COLUMNS: &str = "run, attempt, follow_up, job, step, round, name, started_at, ended_at, exit_code, cost, tokens, \
                       session, summary";

/// One time that one step ran.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepRecord {
    /// The attempt that it belongs to, or that its follow-up came after.
    pub attempt: u32,
    /// Whether it belongs to the follow-up.
    pub follow_up: bool,
    /// Its number. A lone command is the first, and the making of a workspace is 0.
    pub step: u32,
    /// Its [round](crate::Position::round).
    pub round: u32,
    /// What people call it.
    pub name: String,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub finished_at: Timestamp,
    /// Its command's exit status, if it had one.
    pub exit_code: Option<i32>,
    /// What its command reported that it cost.
    pub cost_usd: Option<Usd>,
    /// How many tokens its command reported.
    pub tokens: Option<u64>,
    /// The session that its command reported.
    pub session: Option<String>,
    /// The summary that its command reported.
    pub summary: Option<String>,
}

#[derive(sqlx::FromRow)]
struct StepRow {
    run: i64,
    attempt: i64,
    follow_up: i64,
    step: i64,
    round: i64,
    name: String,
    started_at: i64,
    ended_at: i64,
    exit_code: Option<i64>,
    cost: Option<i64>,
    tokens: Option<i64>,
    session: Option<String>,
    summary: Option<String>,
}

impl From<StepRow> for StepRecord {
    fn from(row: StepRow) -> Self {
        Self {
            attempt: row.attempt as u32,
            follow_up: row.follow_up == 1,
            step: row.step as u32,
            round: row.round as u32,
            name: row.name,
            started_at: time(row.started_at),
            finished_at: time(row.ended_at),
            exit_code: row.exit_code.map(|code| code as i32),
            cost_usd: row.cost.map(Usd::from_billionths),
            tokens: row.tokens.map(i64::unsigned_abs),
            session: row.session,
            summary: row.summary,
        }
    }
}

/// Records the step that `run` is at, which has just ended.
pub(super) async fn insert(tx: &mut Tx, run: &Run, result: StepResult, now: i64) -> Result<(), Error> {
    let position = run.position();
    let name = match position.step {
        None => "run",
        Some(0) => "workspace",
        Some(_) => position.step_name.unwrap_or_default(),
    };
    let report = &run.report.of_step;
    let row: [Param; _] = [
        run.id.0.into(),
        run.attempt.into(),
        i64::from(run.outcome().is_some()).into(),
        position.jobs.into(),
        position.step.unwrap_or(1).into(),
        position.round.into(),
        name.into(),
        (now - millis(result.took)).into(),
        now.into(),
        result.exit_code.map(i64::from).into(),
        report.cost_usd.into(),
        report.tokens.map(|tokens| i64::try_from(tokens).unwrap_or(i64::MAX)).into(),
        (&report.session).into(),
        (&report.summary).into(),
    ];
    sql(format!("INSERT INTO step_records ({COLUMNS})")).push_rows([row]).execute(tx).await.map(drop)
}

impl Queue {
    /// The steps that each of these runs has done, in order.
    pub async fn step_records(&self, runs: &[RunId]) -> Result<HashMap<RunId, Vec<StepRecord>>, Error> {
        let mut records: HashMap<RunId, Vec<StepRecord>> = HashMap::new();
        for runs in runs.chunks(RUNS_PER_SELECT) {
            let mut select = sql(format!("SELECT {COLUMNS} FROM step_records WHERE run IN "));
            select.push_list(runs.iter().map(|run| run.0)).push(" ORDER BY run, attempt, follow_up, job");
            for row in select.cached_if(runs.len() == 1).all::<StepRow>(&self.store.readers).await? {
                records.entry(RunId(row.run)).or_default().push(row.into());
            }
        }
        Ok(records)
    }
}
