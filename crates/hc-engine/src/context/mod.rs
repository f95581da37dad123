//! What every part of a running engine shares.

mod hook_filter;
mod live_config;
mod views;
mod workspaces;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use hc_sync::{Outbox, Run, Store};
use jiff::Timestamp;
use tokio::sync::Notify;

pub use self::hook_filter::HookFilter;
pub(crate) use self::live_config::LiveConfig;
pub use self::views::ViewsRefreshed;
pub(crate) use self::views::query_params;
pub(crate) use self::workspaces::WorkspaceOwner;
pub use self::workspaces::{Prune, WorkspaceInfo, WorkspaceState};
use crate::command::{RunFiles, idle_logs};
use crate::config::Config;
use crate::error::Result;
use crate::observe::{Event, Observer, RunInfo};
use crate::paths::STATE_FOLDER;

/// Makes the command that starts a detached worker with this filter.
pub(crate) type WorkerCommand = dyn Fn(&HookFilter) -> Command + Send + Sync;

#[derive(Clone)]
pub(crate) struct Context {
    /// The config's folder, where relative paths begin.
    pub(crate) root: PathBuf,
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) store: Store,
    pub(crate) outbox: Outbox,
    pub(crate) observer: Arc<dyn Observer>,
    /// Notified when this process has queued or cancelled a run, so that its worker acts at once.
    pub(crate) queue_changed: Arc<Notify>,
    pub(crate) hook_filter: HookFilter,
    pub(crate) worker_command: Option<Arc<WorkerCommand>>,
}

impl Context {
    pub(crate) fn state_folder(&self) -> PathBuf {
        self.root.join(STATE_FOLDER)
    }

    pub(crate) fn files<'a>(&self, run: &'a Run) -> RunFiles<'a> {
        RunFiles::new(self.state_folder(), run)
    }

    pub(crate) fn run_info(&self, run: Run, config: &Config) -> RunInfo {
        RunInfo::new(run, config, self.state_folder())
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.observer.observe(event);
    }

    /// Whether a run of this hook, or of any, is under way or is one that this process would start,
    /// or has a status comment that it would write by this time.
    pub(crate) async fn has_work(&self, hook: Option<&str>, statuses_by: Timestamp) -> Result<bool> {
        let config = self.config.current().await;
        // Runs are asked for first, since a run that ends meanwhile makes its status comment due.
        Ok(self.has_runs(hook, &config).await?
            || self
                .statuses_due(statuses_by, &config)
                .await?
                .iter()
                .any(|run| hook.is_none_or(|hook| hook == run.hook)))
    }

    /// Runs whose status comment this process would write by this time.
    pub(crate) async fn statuses_due(&self, by: Timestamp, config: &Config) -> Result<Vec<Run>> {
        let names = config.hooks.iter().map(|hook| hook.name.as_str());
        let left_out: Vec<&str> = names.filter(|name| !self.hook_filter.includes(name)).collect();
        let mut runs = self.store.statuses_due(by, &left_out).await?;
        // Another machine may have a newer config.
        let is_known = |run: &Run| run.source.as_deref().is_none_or(|name| config.source(name).is_some());
        runs.retain(|run| self.hook_filter.includes(&run.hook) && (is_known(run) || !self.store.is_shared()));
        Ok(runs)
    }

    async fn has_runs(&self, hook: Option<&str>, config: &Config) -> Result<bool> {
        let queued = self.store.queued_hooks().await?;
        let is_left_waiting = |name: &&str| match config.hook(name) {
            _ if !self.hook_filter.includes(name) => true,
            Some(hook) => hook.policy.paused,
            // The runs of an unknown hook are work, since they have to be cancelled. But another machine may know it.
            None => self.store.is_shared(),
        };
        let hooks = config.hooks.iter().map(|hook| hook.name.as_str()).chain(queued.iter().map(String::as_str));
        let left_waiting: Vec<&str> = hooks.filter(is_left_waiting).collect();
        Ok(self.store.has_work(hook, &left_waiting).await?)
    }

    /// Forgets what is older than `retention`, logs included, unless a `limit` still counts it.
    pub(crate) async fn prune(&self, config: &Config) -> Result<(), hc_sync::Error> {
        let limit_periods = config.hooks.iter().filter_map(|hook| hook.policy.limit).map(|limit| limit.per);
        let retention = limit_periods.fold(config.retention, Ord::max);
        self.store.prune(retention, |run| self.files(run).discard()).await?;
        if let Err(error) = self.remove_expired_workspaces(config).await {
            self.emit(Event::Warning(&format!("cannot remove an old workspace: {error}")));
        }
        if self.store.is_shared() {
            // Another machine may have pruned the runs whose logs are here.
            for (log, run) in idle_logs(&self.state_folder(), config.retention) {
                if self.store.run(run).await?.is_none() {
                    let _ = std::fs::remove_file(log);
                }
            }
        }
        Ok(())
    }
}
