//! Whether this process has anything left to do.

use std::time::Duration;

use hc_sync::{Obstacle, Run};
use jiff::Timestamp;

use super::Context;
use super::former_hooks::Unfinished;
use crate::config::{Config, Hook};
use crate::error::Result;

/// A call that waits for runs also sits out a hold or a budget that ends this soon.
const MAX_WAIT_FOR_OBSTACLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct StoppedHooks<'a> {
    pub(crate) paused: Vec<&'a str>,
    /// By a hold or a budget: their own, or that of a hook whose runs are ahead of theirs.
    pub(crate) hindered: Vec<&'a str>,
    /// Those, stopped or not, that have left the config and have runs for this machine to finish.
    former: Vec<&'a str>,
}

impl Context {
    /// Whether a run of this hook, or of any, is under way or is one that this process would start, or has
    /// a status comment that it would write. What a status comment or an obstacle puts off beyond `by` is left out.
    pub(crate) async fn has_work(&self, hook: Option<&str>, by: Timestamp) -> Result<bool> {
        let config = self.config.current().await;
        // Runs are asked for first, since a run that ends meanwhile makes its status comment due.
        Ok(self.has_runs(hook, &config, by).await?
            || self.statuses_due(by, &config).await?.iter().any(|run| hook.is_none_or(|hook| hook == run.hook)))
    }

    /// Runs whose status comment this process would write by this time.
    pub(crate) async fn statuses_due(&self, by: Timestamp, config: &Config) -> Result<Vec<Run>> {
        let names = config.hooks.iter().map(|hook| hook.name.as_str());
        let left_out: Vec<&str> = names.filter(|name| !self.hook_filter.includes(name)).collect();
        let mut runs = self.queue.statuses_due(by, &left_out).await?;
        // Another machine may have a newer config.
        let is_known = |run: &Run| run.source.as_deref().is_none_or(|name| config.source(name).is_some());
        runs.retain(|run| self.hook_filter.includes(&run.hook) && (is_known(run) || !self.store.is_shared()));
        Ok(runs)
    }

    /// What keeps the hook's runs from beginning, be it in the config or in the store.
    pub(crate) async fn obstacle(&self, hook: &Hook, config: &Config) -> Result<Option<Obstacle>> {
        if hook.policy.paused {
            return Ok(Some(Obstacle::Paused));
        }
        Ok(self.queue.obstacle(&config.lane(hook)).await?)
    }

    /// The hook's obstacle, if that will still be there a good while after this time.
    pub(crate) async fn lasting_obstacle(
        &self,
        hook: &Hook,
        config: &Config,
        by: Timestamp,
    ) -> Result<Option<Obstacle>> {
        Ok(self.obstacle(hook, config).await?.filter(|obstacle| lasts_beyond(obstacle, by)))
    }

    pub(crate) async fn has_runs(&self, hook: Option<&str>, config: &Config, by: Timestamp) -> Result<bool> {
        let queued = self.queue.queued_hooks().await?;
        let stopped = self.stopped_hooks(&queued, config, by).await?;
        let is_left_waiting = |name: &&str| match config.hook(name) {
            _ if !self.hook_filter.includes(name) => true,
            Some(hook) => hook.policy.paused,
            // The runs of an unknown hook are work, since they have to be cancelled. But another machine may know it.
            None => self.store.is_shared() && !stopped.former.contains(name),
        };
        let hooks = config.hooks.iter().map(|hook| hook.name.as_str()).chain(queued.iter().map(String::as_str));
        let mut left_waiting: Vec<&str> = hooks.filter(is_left_waiting).collect();
        left_waiting.extend(&stopped.paused);
        Ok(self.queue.has_work(hook, &left_waiting, &stopped.hindered).await?)
    }

    /// Those of the `queued` hooks that will begin no run until a good while after this time.
    pub(crate) async fn stopped_hooks<'a>(
        &self,
        queued: &'a [String],
        config: &Config,
        by: Timestamp,
    ) -> Result<StoppedHooks<'a>> {
        let mut stopped = StoppedHooks::default();
        let mut free = Vec::new();
        for name in queued {
            let (lane, obstacle) = if let Some(hook) = config.hook(name) {
                (config.lane(hook), self.obstacle(hook, config).await?)
            } else if let Some(Unfinished { lane, .. }) = self.unfinished_runs_of(name, config).await? {
                stopped.former.push(name);
                let obstacle = self.queue.obstacle(&lane).await?;
                (lane, obstacle)
            } else {
                continue;
            };
            match obstacle.filter(|obstacle| lasts_beyond(obstacle, by)) {
                Some(Obstacle::Paused) => stopped.paused.push(name),
                Some(_) => stopped.hindered.push(name),
                None => free.push((name, lane)),
            }
        }
        let obstructed = stopped.hindered.clone();
        let all_stopped = [&stopped.paused[..], &obstructed].concat();
        for (name, lane) in free {
            let is_followed = |other: &&str| lane.follows.iter().any(|peer| peer == other);
            let ahead: Vec<&str> = obstructed.iter().copied().filter(is_followed).collect();
            let keepers = if lane.uses_workspace { &all_stopped[..] } else { &[] };
            if ahead.len() + keepers.len() > 0 && self.queue.is_wholly_behind(name, &ahead, keepers).await? {
                stopped.hindered.push(name);
            }
        }
        Ok(stopped)
    }
}

fn lasts_beyond(obstacle: &Obstacle, time: Timestamp) -> bool {
    let time = time.saturating_add(MAX_WAIT_FOR_OBSTACLE).unwrap_or(time);
    obstacle.ends_at().is_none_or(|end| end > time)
}
