use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Mutex;

use super::{Config, ConfigFile};
use crate::failure::{self, usage};
use crate::output::{Printer, time};

/// An editor may write a file in pieces, and a piece can be a valid config with hooks missing.
const SETTLING: Duration = Duration::from_millis(100);

/// The config as it stands, for a process that outlasts edits. A broken edit is reported once, and
/// the last good config stays.
pub(crate) struct LiveConfig {
    path: PathBuf,
    printer: Printer,
    state: Mutex<State>,
}

struct State {
    /// What was last read, if anything could be.
    seen: Option<ConfigFile>,
    good_text: String,
    config: Arc<Config>,
    /// What is wrong with the file, if that is not the config in force.
    error: Option<String>,
}

impl LiveConfig {
    pub(crate) fn new(file: ConfigFile, printer: Printer) -> Result<Self> {
        let path = file.path.clone();
        let good_text = file.text.clone();
        let config = Arc::new(file.compile_to_run()?);
        Ok(Self { path, printer, state: Mutex::new(State { seen: Some(file), good_text, config, error: None }) })
    }

    /// That of the config in force.
    pub(crate) async fn text(&self) -> String {
        self.state.lock().await.good_text.clone()
    }

    /// What was wrong with the file when it was last read.
    pub(crate) async fn error(&self) -> Option<String> {
        self.state.lock().await.error.clone()
    }

    pub(crate) async fn remember_as_good(&self) {
        self.state.lock().await.seen.iter().for_each(ConfigFile::remember_as_good);
    }

    /// The same `Arc` for as long as the config is the same.
    pub(crate) async fn current(&self) -> Arc<Config> {
        let State { seen, good_text, config, error: last_error } = &mut *self.state.lock().await;
        let mut file = ConfigFile::read(&self.path);
        if file.as_ref().ok() == seen.as_ref() {
            return config.clone();
        }
        loop {
            tokio::time::sleep(SETTLING).await;
            let before = std::mem::replace(&mut file, ConfigFile::read(&self.path));
            if before.ok().as_ref() == file.as_ref().ok() {
                break;
            }
        }
        *seen = None;
        match file.and_then(|file| Ok((file.text.clone(), successor(seen.insert(file), config)?))) {
            Ok((text, next)) => {
                *good_text = text;
                *config = Arc::new(next);
                *last_error = None;
                seen.iter().for_each(ConfigFile::remember_as_good);
                self.printer.remark(time::stamp().then("reloaded the config"));
            }
            Err(error) => {
                *last_error = Some(format!("{error:#}"));
                failure::report(self.printer, &error);
                self.printer.warn("the last good config stays in force");
            }
        }
        config.clone()
    }

    /// Whether the file now says something else than `config`, even if that is broken.
    pub(crate) async fn is_outdated(&self, config: &Arc<Config>) -> bool {
        !Arc::ptr_eq(config, &self.current().await) || self.error().await.is_some()
    }
}

fn successor(file: &ConfigFile, before: &Config) -> Result<Config> {
    let next = file.compile_to_run()?;
    if next.store != before.store {
        return Err(usage("`store` has changed, which takes a restart"));
    }
    Ok(next)
}
