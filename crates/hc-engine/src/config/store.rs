use std::path::{Path, PathBuf};

use super::scalars::expand;
use super::{Place, Problem};
use crate::paths::{STATE_FOLDER, resolve};

/// Where the store is. A URL may hold a password, so this is never shown.
#[derive(PartialEq)]
pub(crate) enum StoreLocation {
    File(PathBuf),
    Postgres(String),
}

impl StoreLocation {
    pub(super) fn compile(written: Option<&str>, root: &Path) -> Result<Self, Problem> {
        let place = Place::default().at("store");
        match written.map(|store| expand(store, &place)).transpose()? {
            None => Ok(Self::File(root.join(STATE_FOLDER).join("hardcopy.db"))),
            Some(url) if Self::is_postgres(&url) => Ok(Self::Postgres(url)),
            Some(other) if other.contains("://") || other.trim().is_empty() => {
                Err(place.problem("`store` must be the path of an SQLite file, or a postgres:// URL"))
            }
            Some(path) => Ok(Self::File(resolve(root, path.as_ref()))),
        }
    }

    pub(crate) fn is_postgres(url: &str) -> bool {
        url.starts_with("postgres://") || url.starts_with("postgresql://")
    }

    pub(crate) fn may_exist(&self) -> bool {
        !matches!(self, Self::File(path) if !path.exists())
    }
}
