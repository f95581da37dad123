//! From a change to a finished command: decide (`planner`, `approval`), work the queue
//! (`dispatcher`, `crew`, `handover`), and run one command (`supervisor`, `invocation`, `files`, `logs`).

mod approval;
mod crew;
mod dispatcher;
mod files;
mod handover;
mod inbox;
mod invocation;
mod logs;
mod planner;
mod share;
mod supervisor;

use std::path::PathBuf;

use anyhow::{Context, Result};
use hc_sync::Store;
use tokio::sync::Notify;

pub(crate) use self::crew::{run_reserved, stop_abandoned};
pub(crate) use self::dispatcher::Dispatcher;
pub(crate) use self::files::{RunFiles, end_of};
pub(crate) use self::handover::work_detached;
pub(crate) use self::inbox::Inboxes;
pub(crate) use self::invocation::Invocation;
pub(crate) use self::planner::{Baseline, HookPlanner, request};
pub(crate) use self::share::Share;
use crate::config::{Config, ConfigFile, LiveConfig};
use crate::inquiry::{Reader, find_hook};
use crate::output::Printer;
use crate::project::Project;

/// What a process needs to queue and run hooks.
pub(crate) struct Engine {
    pub(crate) project: Project,
    pub(crate) config: LiveConfig,
    pub(crate) store: Store,
    pub(crate) printer: Printer,
    /// Rung when this process has queued or cancelled a run, so that its dispatcher acts at once.
    pub(crate) bell: Notify,
    share: Share,
    /// As found at the start. Once an upgrade has replaced it, the system no longer says where it was.
    program: PathBuf,
}

impl Engine {
    pub(crate) async fn open(project: Project, printer: Printer, share: Share) -> Result<Self> {
        let file = ConfigFile::read(&project.config_path)?;
        Self::open_with(file, project, printer, share).await
    }

    /// Begins with this config, whatever its file says by now.
    pub(crate) async fn open_with(file: ConfigFile, project: Project, printer: Printer, share: Share) -> Result<Self> {
        let program = std::env::current_exe().context("cannot find this program")?;
        let config = LiveConfig::new(file, printer)?;
        let current = config.current().await;
        share.hooks.iter().try_for_each(|name| find_hook(&current, name).map(drop))?;
        let store = project.open_store(&current).await?;
        config.remember_as_good().await;
        Ok(Self { project, config, store, printer, bell: Notify::new(), share, program })
    }

    /// For a person who starts one hook, and whose machine must not take on a whole team's queue.
    /// Where a worker here has it all anyway, a narrower share would start a second one beside that.
    pub(crate) fn narrowed_to(mut self, hook: &str) -> Result<Self> {
        if self.store.is_shared() && self.share.covers(hook) && self.hold_sign_of_all()?.is_some() {
            self.share.hooks = vec![hook.to_owned()];
        }
        Ok(self)
    }

    pub(crate) async fn reader(&self) -> Reader {
        Reader {
            project: self.project.clone(),
            config: self.config.current().await,
            config_error: self.config.error().await,
            store: self.store.clone(),
            printer: self.printer,
        }
    }

    /// Whether a run of this hook, or of any, is under way or is one that this process would start.
    pub(crate) async fn has_work(&self, hook: Option<&str>) -> Result<bool> {
        let config = self.config.current().await;
        let queued = self.store.queued_hooks().await?;
        let known = config.hooks.iter().map(|hook| hook.name.as_str());
        // A hook that is unknown here has its runs cancelled, unless another machine may know it.
        let is_left = |name: &&str| {
            !self.share.covers(name) || config.hook(name).map_or(self.store.is_shared(), |hook| hook.policy.paused)
        };
        let left: Vec<&str> = known.chain(queued.iter().map(String::as_str)).filter(is_left).collect();
        Ok(self.store.has_work(hook, &left).await?)
    }

    /// Forgets what is older than `retention`, logs included, unless a `limit` still counts it.
    pub(crate) async fn prune(&self, config: &Config) -> Result<()> {
        let counted = config.hooks.iter().filter_map(|hook| hook.policy.limit).map(|limit| limit.per);
        self.store.prune(counted.fold(config.retention, Ord::max), |run| self.project.files(run).discard()).await?;
        if self.store.is_shared() {
            // Another machine may have pruned their runs.
            for (log, run) in files::idle_logs(&self.project.state_folder(), config.retention) {
                let _ = self.store.run(run).await?.is_none().then(|| std::fs::remove_file(log));
            }
        }
        Ok(())
    }
}
