//! A run, as a row and as a sentence.

use hc_engine::RunInfo;
use hc_sync::{Outcome, Run, State, Store};
use jiff::Timestamp;

use super::time::{ago, between};
use super::{Printer, Table, Text, bad, caution, dim, good};

/// A run's worker is of interest only if the `store` is shared.
pub(crate) fn print_table(printer: Printer, runs: &[RunInfo], store: &Store) {
    let mut table =
        Table::new(["RUN", "HOOK", "NODE", "STATE", "WORKER", "PID", "WHEN", "COST", "NOTE"]).with_ids_in(2);
    for run in runs {
        table.row([
            run.id.to_string().into(),
            run.hook.as_str().into(),
            run.node_id.as_deref().unwrap_or_default().into(),
            state(run),
            run.worker.as_deref().filter(|_| store.is_shared()).unwrap_or_default().into(),
            run.pid.map(|pid| pid.to_string()).unwrap_or_default().into(),
            when(run).into(),
            run.report.cost_usd.map(|cost| cost.to_string()).unwrap_or_default().into(),
            run.note().or_else(|| run.result()).unwrap_or_default().into(),
        ]);
    }
    table.print(printer);
}

/// `run 7 (plan on github:acme/web#3) failed: exit code 1`.
pub(crate) fn sentence(run: &RunInfo) -> Text {
    let note = run.note().map(|note| format!(": {note}")).unwrap_or_default();
    Text::from(format!("{} ", run.name())).then(state(run)).then(note)
}

pub(crate) fn state(run: &Run) -> Text {
    let name = run.state.name();
    match run.outcome() {
        None | Some(Outcome::Asked) => caution(name),
        Some(Outcome::Succeeded | Outcome::Unchanged) => good(name),
        Some(outcome) if outcome.is_failure() => bad(name),
        Some(_) => dim(name),
    }
}

pub(crate) fn when(run: &Run) -> String {
    match run.state {
        State::Ended { at, .. } => ago(at),
        State::Running => format!("for {}", between(run.started_at.unwrap_or(run.queued_at), Timestamp::now())),
        State::Queued { due_at, .. } if due_at > Timestamp::now() => {
            format!("in {}", between(due_at, Timestamp::now()))
        }
        State::Queued { .. } => format!("for {}", between(run.queued_at, Timestamp::now())),
    }
}
