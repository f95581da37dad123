//! Where a project's files are.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hc_sync::{Run, Store};
use tokio::sync::Mutex;

use crate::config::{Config, ConfigFile, StoreLocation};
use crate::failure::usage;
use crate::hooks::RunFiles;

pub(crate) const CONFIG_NAME: &str = "hardcopy.yaml";
pub(crate) const STATE_FOLDER: &str = ".hardcopy";

static OPENED: Mutex<Vec<Store>> = Mutex::const_new(Vec::new());

#[derive(Clone, Debug)]
pub(crate) struct Project {
    pub(crate) config_path: PathBuf,
    /// The config's folder, where relative paths begin.
    pub(crate) root: PathBuf,
}

impl Project {
    /// The project of this config, or of the nearest one at or above the working directory.
    pub(crate) fn locate(config: Option<&Path>) -> Result<Self> {
        let here = std::env::current_dir().context("cannot use the working directory")?;
        let nearest = || {
            let candidates =
                here.ancestors().flat_map(|folder| [folder.join(CONFIG_NAME), folder.join("hardcopy.yml")]);
            candidates.into_iter().find(|path| path.exists())
        };
        let path = config.map(|config| here.join(config)).or_else(nearest).ok_or_else(|| {
            usage(format!("there is no {CONFIG_NAME} in {} or above it; `hardcopy init` writes one", here.display()))
        })?;
        // Only the folder is resolved: a config that is a link belongs to the folder that it is linked into.
        let root = path.parent().unwrap_or(&here).canonicalize();
        let root = root.map_err(|cause| usage(format!("cannot read {}: {cause}", path.display())))?;
        Ok(Self { config_path: root.join(path.file_name().unwrap_or_default()), root })
    }

    pub(crate) fn config(&self) -> Result<Config> {
        Ok(ConfigFile::read(&self.config_path)?.compile()?)
    }

    pub(crate) fn state_folder(&self) -> PathBuf {
        self.root.join(STATE_FOLDER)
    }

    pub(crate) async fn open_store(&self, config: &Config) -> Result<Store> {
        self.open_store_at(&config.store, config).await
    }

    pub(crate) async fn open_store_at(&self, location: &StoreLocation, config: &Config) -> Result<Store> {
        let folder = self.state_folder();
        let ignore = folder.join(".gitignore");
        if !ignore.exists() {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            (DirBuilder::new().recursive(true).mode(0o700).create(&folder))
                .and_then(|()| fs::set_permissions(&folder, private))
                .and_then(|()| fs::write(ignore, "*\n"))
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        let store = match location {
            StoreLocation::File(path) => Store::open(path).await?,
            StoreLocation::Postgres(url) => Store::connect(url, folder.join("locks"), config.lease).await?,
        };
        OPENED.lock().await.push(store.clone());
        Ok(store.with_query_timeout(config.query_timeout))
    }

    pub(crate) fn files<'a>(&self, run: &'a Run) -> RunFiles<'a> {
        RunFiles::new(self.state_folder(), run)
    }
}

pub(crate) async fn close_stores() {
    for store in OPENED.lock().await.drain(..) {
        store.close().await;
    }
}

/// The folder that a path in the config begins at, and the rest of that path.
pub(crate) fn anchor<'a>(root: &Path, path: &'a Path) -> (PathBuf, &'a Path) {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => (home, rest),
        _ => (root.to_owned(), path),
    }
}

pub(crate) fn resolve(root: &Path, path: &Path) -> PathBuf {
    let (folder, rest) = anchor(root, path);
    folder.join(rest)
}
