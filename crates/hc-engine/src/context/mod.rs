//! What every part of a running engine shares.

mod former_hooks;
mod hook_filter;
mod live_config;
mod pending;
mod sandbox_program;
mod views;
mod workspaces;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use hc_sync::{Ledger, Outbox, Queue, Run, Store};
use tokio::sync::Notify;

pub use self::hook_filter::HookFilter;
pub(crate) use self::live_config::LiveConfig;
pub(crate) use self::sandbox_program::SandboxProgram;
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
    pub(crate) config_path: PathBuf,
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) store: Store,
    pub(crate) queue: Queue,
    pub(crate) ledger: Ledger,
    pub(crate) outbox: Outbox,
    pub(crate) observer: Arc<dyn Observer>,
    /// Notified when this process has queued or cancelled a run, so that its worker acts at once.
    pub(crate) queue_changed: Arc<Notify>,
    pub(crate) hook_filter: HookFilter,
    pub(crate) worker_command: Option<Arc<WorkerCommand>>,
    pub(crate) sandbox: Arc<SandboxProgram>,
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

    /// Forgets what is older than `retention`, logs included, unless a `limit` or a `budget` still counts it.
    pub(crate) async fn prune(&self, config: &Config) -> Result<(), hc_provider::Error> {
        let limit_periods = config.hooks.iter().filter_map(|hook| hook.policy.limit).map(|limit| limit.per);
        let retention = limit_periods.chain(config.budgets().map(|budget| budget.per)).fold(config.retention, Ord::max);
        self.queue.prune(retention, |run| self.files(run).discard()).await?;
        if let Err(error) = self.remove_expired_workspaces(config).await {
            self.emit(Event::Warning(&format!("cannot tidy the workspaces: {error}")));
        }
        if self.store.is_shared() {
            // Another machine may have pruned the runs whose logs are here.
            for (log, run) in idle_logs(&self.state_folder(), config.retention) {
                if self.queue.run(run).await?.is_none() {
                    let _ = std::fs::remove_file(log);
                }
            }
        } else {
            // In a shared store, another machine may have a newer config.
            let schedules: Vec<String> = config.schedules().into_iter().map(|(name, ..)| name).collect();
            self.queue.keep_schedules(&schedules).await?;
        }
        Ok(())
    }
}
