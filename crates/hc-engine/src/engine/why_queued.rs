//! Why a queued run is not running, in one line.

use std::collections::HashMap;

use hc_report::Usd;
use hc_sync::{Balance, Lane, Obstacle, Run, State, WaitCause};
use jiff::{SignedDuration, Timestamp};

use super::Engine;
use crate::config::Config;
use crate::error::Result;
use crate::observe::RunInfo;

const QUEUED_SEARCHED: u32 = 200;

/// How the queue stands, for all of the runs that are explained at once.
struct QueueState {
    under_way: Vec<Run>,
    /// The first runs that are queued, where hooks take turns.
    oldest_queued: Vec<Run>,
    has_workers: bool,
    now: Timestamp,
}

impl Engine {
    /// The runs, each queued one with what it waits for. `has_just_handed_over` counts a worker that is still starting.
    pub(super) async fn explained(&self, runs: Vec<Run>, has_just_handed_over: bool) -> Result<Vec<RunInfo>> {
        let config = self.context.config.current().await;
        let mut runs: Vec<RunInfo> = runs.into_iter().map(|run| self.context.run_info(run, &config)).collect();
        let queued: Vec<&mut RunInfo> =
            runs.iter_mut().filter(|run| matches!(run.state, State::Queued { .. })).collect();
        if !queued.is_empty() {
            let take_turns =
                config.hooks.iter().any(|hook| hook.policy.group.is_some() || hook.steps.workspace.is_some());
            let active = self.queue().active_runs(if take_turns { QUEUED_SEARCHED } else { 0 }).await?;
            let (oldest_queued, under_way) =
                active.into_iter().partition(|run| matches!(run.state, State::Queued { .. }));
            let queue = QueueState {
                under_way,
                oldest_queued,
                has_workers: has_just_handed_over || !self.store().workers().await?.is_empty(),
                now: self.store().now(),
            };
            let mut lanes = HashMap::new();
            for run in queued {
                if !lanes.contains_key(&run.hook) {
                    lanes.insert(run.hook.clone(), self.lane_and_obstacle(&run.hook, &config).await?);
                }
                let (lane, obstacle) = &lanes[&run.hook];
                let obstacle =
                    obstacle.clone().filter(|obstacle| *obstacle == Obstacle::Paused || !run.bypasses_budget());
                let reason =
                    queue.reason(run, lane, obstacle.as_ref()).filter(|_| !has_just_handed_over || obstacle.is_some());
                run.explain(obstacle, reason);
            }
        }
        Ok(runs)
    }

    async fn lane_and_obstacle(&self, name: &str, config: &Config) -> Result<(Lane, Option<Obstacle>)> {
        let Some(hook) = config.hook(name) else { return Ok((Lane::new(name), None)) };
        Ok((config.lane(hook), self.context.obstacle(hook, config).await?))
    }
}

impl QueueState {
    /// `None` if the run itself has the reason: a condition, or a step that is postponed.
    fn reason(&self, run: &Run, lane: &Lane, obstacle: Option<&Obstacle>) -> Option<String> {
        let is_due = !matches!(run.state, State::Queued { due_at, .. } if due_at > self.now);
        Some(match obstacle {
            Some(Obstacle::Paused) => "the hook is paused".to_owned(),
            _ if run.waits_for(WaitCause::Condition) => return None,
            _ if !is_due && run.wait().is_some() => return None,
            Some(Obstacle::Held(hold)) => match hold.trying {
                Some(first) => format!("the hook was held ({}), and run {first} tries first", hold.reason),
                None => format!("the hook is held until {:.0}: {}", hold.until, hold.reason),
            },
            Some(Obstacle::Budget { balance, needed, fits_at, .. }) => {
                lack_of_money(balance, *needed, *fits_at, lane.max_cost.is_some())
            }
            Some(Obstacle::SetAside { run, .. }) => {
                format!("what the budget has left is kept for run {run}, which came first and costs more")
            }
            _ if !is_due && run.attempt > 0 => format!("attempt {} comes after a pause", run.attempt + 1),
            _ if !is_due => "`debounce` waits for its node to stay quiet".to_owned(),
            _ if !self.has_workers => "no worker is running".to_owned(),
            _ if run.bypasses_budget() => return None,
            _ => format!(
                "waiting its turn{}",
                self.in_the_way(run, lane).map(|it| format!(": {it}")).unwrap_or_default()
            ),
        })
    }

    fn in_the_way(&self, run: &Run, lane: &Lane) -> Option<String> {
        let takes_turns = |other: &&Run| {
            (other.hook == run.hook && other.node == run.node)
                || (lane.excludes.contains(&other.hook) && other.ticket == run.ticket)
        };
        let keeps_workspace =
            |other: &&Run| other.id != run.id && other.ticket == run.ticket && other.keeps_workspace();
        if let Some(other) = self.oldest_queued.iter().find(keeps_workspace).filter(|_| lane.uses_workspace) {
            return Some(format!("run {} ({}) has unfinished work in the workspace", other.id, other.hook));
        }
        let earlier =
            self.oldest_queued.iter().filter(|other| other.id.0 < run.id.0 && !other.waits_for(WaitCause::Condition));
        // The run itself may have started since it was read.
        if let Some(other) = self.under_way.iter().filter(|other| other.id != run.id).chain(earlier).find(takes_turns) {
            return Some(format!("run {} ({}) goes first", other.id, other.hook));
        }
        let working = || self.under_way.iter().filter(|run| !run.is_in_doubt && run.wait().is_none());
        let of_hook = working().filter(|other| other.hook == run.hook).count();
        let caps =
            [(lane.concurrency, of_hook, "the hook's"), (lane.total_concurrency, working().count(), "the top-level")];
        caps.into_iter().find_map(|(cap, taken, whose)| {
            cap.filter(|cap| taken >= *cap as usize).map(|cap| format!("{whose} `concurrency` of {cap} is taken"))
        })
    }
}

fn lack_of_money(balance: &Balance, needed: Usd, fits_at: Option<Timestamp>, has_max_cost: bool) -> String {
    let budget = &balance.budget;
    let whose = if budget.hook.is_some() { "the hook's" } else { "the" };
    let per = SignedDuration::try_from(budget.per).unwrap_or(SignedDuration::MAX);
    if !has_max_cost {
        let until = fits_at.map(|time| format!(" until {time:.0}")).filter(|_| balance.is_spent_for(needed));
        return format!("{whose} budget of {} per {per:#} has nothing left{}", budget.usd, until.unwrap_or_default());
    }
    let outlook = match fits_at {
        None => "which will never fit".to_owned(),
        Some(time) if balance.is_spent_for(needed) => format!("which fits at {time:.0}"),
        Some(_) => format!("and other runs have reserved {}", balance.reserved),
    };
    format!("{whose} budget has {} left of {} per {per:#}; it needs {needed}, {outlook}", balance.left(), budget.usd)
}
