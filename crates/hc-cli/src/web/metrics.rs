//! `/metrics`, in Prometheus's text format.

use std::collections::BTreeSet;

use anyhow::Result;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use hc_engine::{BudgetStatus, Engine, HookStatus, SourceStatus, Status};
use hc_sync::{Cost, CostBy, Figures, RunsInState, StatsBy};
use jiff::Timestamp;

use super::{State, api};

const FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Every metric is a gauge, since pruning makes even the counts of ended runs fall.
#[derive(Default)]
struct Gauges(String);

pub(super) async fn scrape(site: State) -> Response {
    match measure(&site.engine).await {
        Ok(Gauges(text)) => ([(CONTENT_TYPE, FORMAT)], text).into_response(),
        Err(failure) => api::error(StatusCode::INTERNAL_SERVER_ERROR, &format!("{failure:#}")),
    }
}

async fn measure(engine: &Engine) -> Result<Gauges> {
    let status = engine.status_without_files(0).await?;
    let mut gauges = Gauges::default();
    gauges.overall(&status);
    gauges.runs(&status.hooks, &engine.queue().count_runs().await?, engine.store().now());
    gauges.hooks(&status.hooks);
    gauges.costs(&status.hooks, &engine.ledger().costs(CostBy::Hook, Timestamp::UNIX_EPOCH).await?);
    gauges.stats(&engine.ledger().stats(StatsBy::Hook, Timestamp::UNIX_EPOCH).await?.rows);
    gauges.budgets(&status.budgets);
    gauges.sources(&status.sources);
    Ok(gauges)
}

impl Gauges {
    fn overall(&mut self, status: &Status) {
        let gauges = [
            ("healthy", "1 if `hardcopy status --check` would pass.", flag(status.is_healthy())),
            ("config_broken", "1 if the last good config is in force.", flag(status.config_error.is_some())),
            ("queue_stalled", "1 if there are runs that no worker takes.", flag(status.stalled)),
            ("limit_reached", "1 if a hook has reached its `limit`.", flag(status.limited)),
            ("workers", "Processes that work the queue.", status.workers.len() as f64),
        ];
        for (name, help, value) in gauges {
            self.add(name, help, [([], value)]);
        }
    }

    fn runs(&mut self, hooks: &[HookStatus], counts: &[RunsInState], now: Timestamp) {
        let hooks = hook_names(hooks, counts.iter().map(|count| count.hook.as_str()));
        let find = |hook: &str, state: &str| counts.iter().find(|count| count.hook == hook && count.state == state);
        let runs = hooks.iter().flat_map(|hook| hc_sync::State::NAMES.iter().map(move |state| (*hook, *state))).map(
            |(hook, state)| ([("hook", hook), ("state", state)], find(hook, state).map_or(0, |it| it.runs) as f64),
        );
        self.add("runs", "Runs in the store.", runs);
        let age = |count: &RunsInState| now.duration_since(count.oldest).as_secs_f64().max(0.0);
        let ages = hooks.iter().map(|hook| ([("hook", *hook)], find(hook, "queued").map_or(0.0, age)));
        self.add("queue_age_seconds", "How long ago the oldest queued run was queued, or 0.", ages);
    }

    fn hooks(&mut self, hooks: &[HookStatus]) {
        let each = |is_so: fn(&HookStatus) -> bool| {
            hooks.iter().map(move |hook| ([("hook", hook.name.as_str())], flag(is_so(hook))))
        };
        self.add("hook_paused", "1 if a person or the config has paused it.", each(|hook| hook.paused));
        self.add("hook_held", "1 if its command has asked to wait.", each(|hook| hook.held_until.is_some()));
    }

    fn costs(&mut self, hooks: &[HookStatus], costs: &[Cost]) {
        let samples = hook_names(hooks, costs.iter().map(|cost| cost.key.as_str())).into_iter().flat_map(|hook| {
            let cost = costs.iter().find(|cost| cost.key == hook).cloned().unwrap_or_default();
            [("reported", cost.reported), ("assumed", cost.assumed)]
                .map(|(kind, usd)| ([("hook", hook), ("kind", kind)], usd.dollars()))
        });
        self.add("cost_dollars", "What runs were charged, as far back as the store goes.", samples);
    }

    fn stats(&mut self, rows: &[Figures]) {
        let each = |value: fn(&Figures) -> Option<f64>| {
            rows.iter().filter_map(move |row| Some(([("hook", row.key.as_str())], value(row)?)))
        };
        let parts = |counts: fn(&Figures) -> Vec<(&'static str, u64)>| {
            rows.iter().flat_map(move |row| {
                counts(row)
                    .into_iter()
                    .map(|(state, count)| ([("hook", row.key.as_str()), ("state", state)], count as f64))
            })
        };
        self.add("tickets", "Tickets that were worked on.", each(|it| Some(it.tickets as f64)));
        self.add(
            "tickets_without_pull_request",
            "Those with no pull request, by how their latest run ended.",
            parts(|it| vec![("asked", it.asked), ("unchanged", it.unchanged), ("failed", it.failed)]),
        );
        self.add(
            "pull_requests",
            "Their pull requests. `opened` includes the others, and `merged` includes `merged_unedited`.",
            parts(|it| {
                vec![
                    ("opened", it.opened),
                    ("merged", it.merged),
                    ("merged_unedited", it.merged_unedited),
                    ("rejected", it.rejected),
                ]
            }),
        );
        self.add("tickets_cost_dollars", "What they have cost, for all time.", each(|it| Some(it.cost_usd.dollars())));
        self.add("merge_cost_dollars", "What a merge has cost.", each(|it| Some(it.usd_per_merge?.dollars())));
        self.add(
            "merge_median_seconds",
            "From the opening of a pull request to its merge.",
            each(|it| Some(it.median_seconds_to_merge? as f64)),
        );
    }

    fn budgets(&mut self, budgets: &[BudgetStatus]) {
        let each = |value: fn(&BudgetStatus) -> f64| {
            budgets.iter().map(move |budget| ([("hook", budget.hook.as_deref().unwrap_or_default())], value(budget)))
        };
        self.add("budget_dollars", "Its size. The top-level budget has no hook.", each(|it| it.usd.dollars()));
        self.add("budget_period_seconds", "Its period.", each(|it| it.per.as_secs_f64()));
        self.add("budget_spent_dollars", "What was charged within its period.", each(|it| it.spent_usd.dollars()));
        self.add("budget_reserved_dollars", "What attempts may yet spend.", each(|it| it.reserved_usd.dollars()));
        self.add("budget_left_dollars", "What further attempts may reserve.", each(|it| it.left_usd.dollars()));
    }

    fn sources(&mut self, sources: &[SourceStatus]) {
        let each = |value: fn(&SourceStatus) -> Option<f64>| {
            sources.iter().filter_map(move |source| Some(([("source", source.name.as_str())], value(source)?)))
        };
        self.add("source_failing", "1 if its latest sync failed.", each(|it| Some(flag(it.error.is_some()))));
        self.add("source_quiet", "1 if it has missed several polls.", each(|it| Some(flag(it.quiet))));
        self.add(
            "source_delay_seconds",
            "How long its longest-unpolled repository has waited.",
            each(|it| it.delay.map(|delay| delay.as_secs_f64())),
        );
        self.add("source_nodes", "Its nodes in the store.", each(|it| Some(it.nodes as f64)));
        self.add(
            "source_last_sync_timestamp_seconds",
            "When a sync last ended with no error.",
            each(|it| Some(it.last_sync?.as_duration().as_secs_f64())),
        );
        self.add(
            "source_requests_left",
            "What its server last said was left of its rate limit.",
            each(|it| Some(it.requests_left? as f64)),
        );
    }

    fn add<'a, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = ([(&'static str, &'a str); N], f64)>,
    ) {
        self.0 += &format!("# HELP hardcopy_{name} {help}\n# TYPE hardcopy_{name} gauge\n");
        for (labels, value) in samples {
            let labels = labels.map(|(label, value)| format!("{label}=\"{}\"", escape(value))).join(",");
            let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
            self.0 += &format!("hardcopy_{name}{labels} {value}\n");
        }
    }
}

/// The config's hooks, so that a series is there before its first run, and those that have left the config.
fn hook_names<'a>(hooks: &'a [HookStatus], stored: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    hooks.iter().map(|hook| hook.name.as_str()).chain(stored).collect()
}

fn flag(is_so: bool) -> f64 {
    u8::from(is_so).into()
}

fn escape(label_value: &str) -> String {
    label_value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use super::Gauges;

    /// The config admits no such name, but a library that shares the store may queue runs under any.
    #[test]
    fn a_label_value_cannot_end_its_label_or_its_line() {
        let mut gauges = Gauges::default();
        gauges.add("runs", "Runs.", [([("hook", "a\"} 1\n\\")], 2.0)]);
        assert_eq!(gauges.0.lines().last(), Some(r#"hardcopy_runs{hook="a\"} 1\n\\"} 2"#));
    }
}
