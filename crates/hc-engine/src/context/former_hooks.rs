//! Hooks that have left the config, or have been renamed there, while a run of theirs was under way.

use hc_sync::{Lane, Run, RunId};

use super::Context;
use crate::config::{Config, Hook};
use crate::error::Result;

/// The postponed runs of such a hook that this machine can finish.
pub(crate) struct Unfinished {
    pub(crate) lane: Lane,
    pub(crate) runs: Vec<RunId>,
}

impl Context {
    /// The hook that this run began with, if the config no longer has it.
    pub(crate) fn former_hook(&self, run: &Run, config: &Config) -> Option<Hook> {
        if config.hook(&run.hook).is_some() {
            return None;
        }
        Hook::from_record(&self.files(run).kept_hook()?, config, &self.root)
    }

    /// For a hook that the config no longer has.
    pub(crate) async fn unfinished_runs_of(&self, name: &str, config: &Config) -> Result<Option<Unfinished>> {
        let postponed = self.queue.postponed_runs(Some(name)).await?;
        let (runs, hooks): (Vec<RunId>, Vec<Hook>) =
            postponed.iter().filter_map(|run| Some((run.id, self.former_hook(run, config)?))).unzip();
        Ok(hooks.last().map(|hook| {
            let mut lane = config.lane(hook);
            lane.only_postponed = true;
            Unfinished { lane, runs }
        }))
    }
}
