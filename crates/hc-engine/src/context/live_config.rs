use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};

use crate::config::{Config, ConfigFile, HeldFile};
use crate::error::{Error, ErrorKind, Result};
use crate::observe::{Event, Observer};

/// An editor may write a file in pieces, and a piece can be a valid config with hooks missing.
/// So a changed file is compiled only once it has stayed the same for this long.
const SETTLE_TIME: Duration = Duration::from_millis(100);

/// The config as it stands, for a process that outlasts edits. A broken edit is reported once, and
/// the last good config stays.
pub(crate) struct LiveConfig {
    observer: Arc<dyn Observer>,
    state: Mutex<State>,
    /// The config of `state`, for those who cannot wait for its lock.
    latest: watch::Sender<Arc<Config>>,
}

struct State {
    config: Arc<Config>,
    /// What `config` was compiled from.
    file: ConfigFile,
    /// The other files that the config's file named when it was last read.
    included: Vec<PathBuf>,
    /// The text of the file and of each of those when they were last read.
    last_read: Vec<Option<String>>,
    /// What was wrong with that text.
    error: Option<Error>,
    /// Those that have been reported.
    held: Vec<HeldFile>,
}

impl LiveConfig {
    /// With an `error`, `config` only stands in for a file that has it.
    pub(crate) fn new(file: ConfigFile, config: Config, error: Option<Error>, observer: Arc<dyn Observer>) -> Self {
        let on_disk = if error.is_some() { file.read_again() } else { Ok(file.clone()) };
        let included = on_disk.as_ref().map(ConfigFile::included_files).unwrap_or_default();
        let last_read = text_of(&on_disk, &included);
        let config = Arc::new(config);
        let latest = watch::Sender::new(config.clone());
        let mut state = State { config, file, included, last_read, error, held: Vec::new() };
        state.report_held_files(&*observer);
        Self { observer, latest, state: Mutex::new(state) }
    }

    /// What [`current`](Self::current) last gave, without a look at the file.
    pub(crate) fn last_read(&self) -> Arc<Config> {
        self.latest.borrow().clone()
    }

    /// The text of the config in force.
    pub(crate) async fn text(&self) -> String {
        self.state.lock().await.file.text.clone()
    }

    /// What was wrong with the file when it was last read.
    pub(crate) async fn error(&self) -> Option<Error> {
        self.state.lock().await.error.clone()
    }

    /// The same `Arc` for as long as the config is the same.
    pub(crate) async fn current(&self) -> Arc<Config> {
        let mut state = self.state.lock().await;
        state.report_held_files(&*self.observer);
        let mut text = text_of(&state.file.read_again(), &state.included);
        if text == state.last_read {
            return state.config.clone();
        }
        let file = loop {
            tokio::time::sleep(SETTLE_TIME).await;
            let file = state.file.read_again();
            let included = file.as_ref().map(ConfigFile::included_files).unwrap_or_default();
            if std::mem::replace(&mut text, text_of(&file, &included)) == text {
                state.included = included;
                break file;
            }
        };
        state.last_read = text;
        state.error = file.and_then(|file| state.reload(file)).err();
        self.latest.send_replace(state.config.clone());
        self.observer.observe(state.error.as_ref().map_or(Event::ConfigReloaded, Event::ConfigRejected));
        state.config.clone()
    }

    /// Whether the file now says something else than `config`, even if that is broken.
    pub(crate) async fn is_outdated(&self, config: &Arc<Config>) -> bool {
        !Arc::ptr_eq(config, &self.current().await) || self.error().await.is_some()
    }
}

impl State {
    fn report_held_files(&mut self, observer: &dyn Observer) {
        let held = self.file.held_files(&self.included);
        for file in held.iter().filter(|file| !self.held.contains(file)) {
            observer.observe(Event::Warning(&file.to_string()));
        }
        self.held = held;
    }

    fn reload(&mut self, file: ConfigFile) -> Result<()> {
        let config = file.compile_to_run()?;
        if config.store != self.config.store {
            return Err(Error::new(ErrorKind::Config, "`store` has changed, which takes a restart"));
        }
        file.remember_as_good();
        self.config = Arc::new(config);
        self.file = file;
        Ok(())
    }
}

fn text_of(file: &Result<ConfigFile>, included: &[PathBuf]) -> Vec<Option<String>> {
    file.as_ref().map(|file| file.text_with(included)).unwrap_or_default()
}
