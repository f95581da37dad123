//! A config, and the ways to open it.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use hc_sync::{Ledger, Outbox, Queue, Source, Store};
use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;

use super::Engine;
use crate::checkout::refuse_tracked_state;
use crate::config::{CommandText, Config, ConfigFile, CustomProviders, HeldFile, StoreLocation, accept};
use crate::context::{Context, HookFilter, LiveConfig, SandboxProgram, WorkerCommand};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, ErrorKind, Result};
use crate::observe::{Event, Observer};
use crate::paths::{CONFIG_NAME, STATE_FOLDER, create_state_folder};
use crate::plan::EventHooks;

const TIMES_SHOWN: usize = 3;

/// A config's file, and the settings of the program that embeds the engine.
#[derive(Clone)]
#[must_use]
pub struct Project {
    pub(super) config_path: PathBuf,
    pub(super) root: PathBuf,
    providers: CustomProviders,
    pub(super) observer: Arc<dyn Observer>,
    hook_filter: HookFilter,
    worker_command: Option<Arc<WorkerCommand>>,
    pub(super) sandbox: Arc<SandboxProgram>,
}

/// A config that is valid.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// How many sources it has.
    pub sources: usize,
    /// How many hooks it has.
    pub hooks: usize,
    /// What in it will never fire or is unsafe, in the order of its lines.
    pub warnings: Vec<Diagnostic>,
    /// Whether a hook has a workspace with a sandbox.
    pub has_sandbox: bool,
    /// Each hook that has a `schedule`.
    pub schedules: Vec<Upcoming>,
    /// The files that were checked in their last accepted text, and not as they are on disk.
    pub held: Vec<HeldFile>,
}

/// When a schedule fires next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Upcoming {
    /// The name of its hook.
    pub hook: String,
    /// Its next few times, in its own time zone.
    pub times: Vec<ZonedDateTime>,
}

impl Project {
    /// The project of the config at this path. Relative paths in that config begin at its folder.
    pub fn at(config: impl AsRef<Path>) -> Result<Self> {
        let config = config.as_ref();
        let unreadable = |cause| Error::new(ErrorKind::Config, format!("cannot read {}: {cause}", config.display()));
        let config = std::path::absolute(config).map_err(unreadable)?;
        // Only the folder is resolved: a config that is a link belongs to the folder that it is linked into.
        let root = config.parent().unwrap_or(&config).canonicalize().map_err(unreadable)?;
        Ok(Self {
            config_path: root.join(config.file_name().unwrap_or_default()),
            root,
            providers: CustomProviders::new(),
            observer: Arc::new(|_: Event<'_>| {}),
            hook_filter: HookFilter::All,
            worker_command: None,
            sandbox: Arc::default(),
        })
    }

    /// The project of the nearest `hardcopy.yaml` or `hardcopy.yml` in this folder or above it.
    pub fn find(folder: &Path) -> Result<Self> {
        let mut candidates =
            folder.ancestors().flat_map(|folder| [folder.join(CONFIG_NAME), folder.join("hardcopy.yml")]);
        let none =
            || format!("there is no {CONFIG_NAME} in {} or above it; `hardcopy init` writes one", folder.display());
        Self::at(candidates.find(|path| path.exists()).ok_or_else(|| Error::new(ErrorKind::Config, none()))?)
    }

    /// Where its config is.
    pub fn config_path(&self) -> &Path {
        &self.config_path
    }

    /// What no command in a sandbox may reach: the config, the store and the workspaces. Of a config with a mistake,
    /// only their usual places are known.
    pub fn own_files(&self) -> Vec<PathBuf> {
        let config = self.read_config().and_then(|file| file.compile_to_run());
        config.map_or_else(
            |_| vec![self.config_path.clone(), self.root.join(STATE_FOLDER)],
            |it| it.own_files(&self.config_path),
        )
    }

    /// Lets the config say `provider: NAME`. `build` gets such a source's name and the keys that not
    /// every source has, and returns the source or what is wrong with those keys.
    pub fn provider(
        mut self,
        name: &str,
        build: impl Fn(&str, &Value) -> Result<Source, String> + Send + Sync + 'static,
    ) -> Self {
        self.providers.insert(name.to_owned(), Arc::new(build));
        self
    }

    /// Sets who is told what happens.
    pub fn observer(self, observer: impl Observer + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Sets which hooks' background runs this process starts: all by default.
    pub fn hook_filter(self, hook_filter: HookFilter) -> Self {
        Self { hook_filter, ..self }
    }

    /// Lets runs outlive this process. `command` makes the command for a program that calls
    /// [`open_with_config`](Self::open_with_config) on its stdin, and then [`Engine::work_detached`].
    /// Without this, background runs stay queued until some engine works the queue.
    pub fn detached_worker(self, command: impl Fn(&HookFilter) -> Command + Send + Sync + 'static) -> Self {
        Self { worker_command: Some(Arc::new(command)), ..self }
    }

    /// Sets the `hardcopy` program that confines the commands in a workspace: the one on `PATH` by default. On someone
    /// else's pull request, each file or folder that is named as one of `trusted_files` is taken from the base.
    pub fn sandbox(self, program: PathBuf, trusted_files: &[&str]) -> Self {
        let trusted_files = trusted_files.iter().map(|name| (*name).to_owned()).collect();
        Self { sandbox: Arc::new(SandboxProgram::new(program, trusted_files)), ..self }
    }

    /// Validates the config, with no network and no store. `lint` may add warnings about each command.
    pub fn check(&self, lint: impl Fn(&CommandText<'_>) -> Vec<Diagnostic>) -> Result<Checked> {
        let file = self.read_config()?;
        let config = file.compile_to_run()?;
        file.require_secrets(None, false)?;
        let mut warnings = config.lint(&file);
        warnings.extend(config.commands(&file).flat_map(|command| lint(&command)));
        warnings.sort_by_cached_key(Diagnostic::line);
        // Each hook that inherits a key would warn of it again.
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert((warning.span.clone(), warning.message.clone())));
        let schedules = config.schedules().into_iter().map(|(_, hook, schedule)| {
            let first = schedule.next_after(Timestamp::now());
            let times = std::iter::successors(first, |time| schedule.next_after(time.timestamp()));
            Upcoming { hook: hook.name.clone(), times: times.take(TIMES_SHOWN).collect() }
        });
        Ok(Checked {
            sources: config.sources.len(),
            has_sandbox: config
                .hooks
                .iter()
                .filter_map(|hook| hook.steps.workspace.as_ref())
                .any(|it| it.sandbox.is_some()),
            hooks: config.hooks.len(),
            warnings,
            schedules: schedules.collect(),
            held: file.held_files(&file.included_files()),
        })
    }

    /// Accepts the config and its prompts as they are on disk, and returns those that were [held back](HeldFile).
    pub fn accept(&self) -> Result<Vec<PathBuf>> {
        // The config comes first, since its new text may name other prompts.
        let mut accepted = Vec::from_iter(accept(&self.config_path)?.then(|| self.config_path.clone()));
        for prompt in self.read_config()?.included_files() {
            accepted.extend(accept(&prompt)?.then_some(prompt));
        }
        Ok(accepted)
    }

    /// Fails if reading these sources, or all, takes an environment variable that is not set.
    pub fn require_secrets(&self, sources: Option<&[String]>) -> Result<()> {
        self.read_config()?.require_secrets(sources, false)
    }

    /// Fails if reading any source, or checking its webhook, takes an environment variable that is not set.
    pub fn require_webhook_secrets(&self) -> Result<()> {
        self.read_config()?.require_secrets(None, true)
    }

    /// Compiles the config, and opens its store.
    pub async fn open(&self) -> Result<Engine> {
        let file = self.read_config()?;
        let engine = self.open_compiled(file.clone(), file.compile_to_run()?, None).await?;
        file.remember_as_good();
        Ok(engine)
    }

    /// As [`open`](Self::open), and begins with this text, whatever the config's file says by now.
    pub async fn open_with_config(&self, text: impl Read) -> Result<Engine> {
        let file = ConfigFile::read_from(Ok(text), &self.config_path, &self.providers)?;
        self.open_compiled(file.clone(), file.compile_to_run()?, None).await
    }

    /// As [`open`](Self::open), for asking and cancelling during an incident. If the config is broken, the engine
    /// goes by the last good one, or else knows only the store. [`Engine::config_error`] then has the mistake.
    pub async fn open_despite_errors(&self) -> Result<Engine> {
        let (file, config, error) = ConfigFile::read_or_fall_back(&self.config_path, &self.providers)?;
        self.open_compiled(file, config, error).await
    }

    pub(super) fn read_config(&self) -> Result<ConfigFile> {
        ConfigFile::read(&self.config_path, &self.providers)
    }

    pub(super) async fn open_store(&self, config: &Config) -> Result<Store> {
        open_store(&config.store, config, &self.root.join(STATE_FOLDER)).await
    }

    async fn open_compiled(&self, file: ConfigFile, config: Config, error: Option<Error>) -> Result<Engine> {
        if let HookFilter::Only(hooks) = &self.hook_filter {
            hooks.iter().try_for_each(|name| config.require_hook(name).map(drop))?;
        }
        let store = self.open_store(&config).await?;
        let config = Arc::new(LiveConfig::new(file, config, error, self.observer.clone()));
        let queue = Queue::from(store.clone()).with_subscriber(Arc::new(EventHooks(config.clone())));
        let context = Context {
            root: self.root.clone(),
            config_path: self.config_path.clone(),
            queue,
            ledger: Ledger::new(store.clone()),
            outbox: Outbox::new(store.clone()),
            store,
            config,
            observer: self.observer.clone(),
            queue_changed: Arc::default(),
            hook_filter: self.hook_filter.clone(),
            worker_command: self.worker_command.clone(),
            sandbox: self.sandbox.clone(),
        };
        Ok(Engine { context, inboxes: Default::default() })
    }
}

pub(super) async fn open_store(location: &StoreLocation, config: &Config, state_folder: &Path) -> Result<Store> {
    refuse_tracked_state(state_folder)?;
    create_state_folder(state_folder)?;
    let store = match location {
        StoreLocation::File(path) => Store::open(path).await?,
        StoreLocation::Postgres(url) => Store::connect(url, state_folder.join("locks"), config.lease).await?,
    };
    Ok(store.with_query_timeout(config.query_timeout))
}

impl std::fmt::Debug for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Project").field("config_path", &self.config_path).finish_non_exhaustive()
    }
}
