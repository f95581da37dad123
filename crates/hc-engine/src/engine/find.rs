//! Runs, nodes and logs, by the names that people give them.

use hc_sync::{RunFilter, RunId, State, StoredNode};

use super::Engine;
use crate::command::LogFile;
use crate::error::{Error, Result};
use crate::observe::RunInfo;

/// How many nodes an ambiguous name is shown to mean.
const MAX_CANDIDATES: u32 = 6;

impl Engine {
    /// The run with this number.
    pub async fn run(&self, id: i64) -> Result<RunInfo> {
        let run = self.explained(self.queue().run(RunId(id)).await?.into_iter().collect(), false).await?.pop();
        run.ok_or_else(|| Error::usage(format!("there is no run {id}; `hardcopy runs` lists them")))
    }

    /// Runs, newest first. An unknown hook or state is an error, or a monitor with a typo would never see a failure.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<RunInfo>> {
        if let Some(state) = filter.state.as_deref().filter(|state| !State::NAMES.contains(state)) {
            return Err(Error::unknown("state", state, State::NAMES.iter().copied()));
        }
        if let Some(hook) = &filter.hook {
            self.require_known_hook(hook).await?;
        }
        let mut runs = self.explained(self.queue().runs(filter).await?, false).await?;
        let ids: Vec<RunId> = runs.iter().map(|run| run.id).collect();
        let mut records = self.queue().step_records(&ids).await?;
        for run in &mut runs {
            let own = records.remove(&run.id).unwrap_or_default();
            run.set_step_records(own);
        }
        Ok(runs)
    }

    /// A run's logs, oldest first. Those that another machine wrote are fetched.
    pub async fn logs(&self, run: &RunInfo) -> Result<Vec<LogFile>> {
        run.files().fetch(self.store()).await?;
        Ok(run.files().logs())
    }

    /// The one node that `name` means: its id, its URL, or the end of its id, such as `web#12`.
    pub async fn node(&self, name: &str) -> Result<StoredNode> {
        let mut nodes = self.store().find_nodes(name, MAX_CANDIDATES).await?;
        if nodes.iter().any(|node| node.deleted_at.is_none()) {
            nodes.retain(|node| node.deleted_at.is_none());
        }
        // Of several nodes with one id, as after a repository was made anew, the newest is meant.
        nodes.dedup_by(|later, first| later.node.id == first.node.id);
        if nodes.len() > 1 {
            let ids: Vec<&str> = nodes.iter().rev().map(|node| node.node.id.as_str()).collect();
            let ids = ids.join(", ");
            return Err(Error::usage(format!("`{name}` could be several nodes, among them {ids}; give the whole id")));
        }
        let none =
            || format!("no node `{name}` is stored; has it been synced? A node goes by its id, its URL or `repo#12`");
        nodes.pop().ok_or_else(|| Error::usage(none()))
    }

    /// Accepts a hook that has left the config, as long as it has runs.
    pub(super) async fn require_known_hook(&self, name: &str) -> Result<()> {
        // The config comes first, since the store has to read every run to find that a hook has none.
        let config = self.context.config.current().await;
        if config.hook(name).is_some() {
            return Ok(());
        }
        let mut filter = RunFilter::default();
        filter.hook = Some(name.to_owned());
        filter.limit = Some(1);
        if self.queue().runs(&filter).await?.is_empty() {
            config.require_hook(name)?;
        }
        Ok(())
    }
}
