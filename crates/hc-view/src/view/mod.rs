//! A query's nodes as a folder of files.

mod folder;
mod ledger;
mod markdown;
mod refresh;
mod render;

use std::path::PathBuf;

use hc_sync::Store;

pub use self::ledger::Ledger;
pub use self::render::Render;
use crate::{Error, Params, Query};

/// A folder with some files for each node that a query returns.
#[derive(Clone, Debug)]
pub struct View {
    folder: PathBuf,
    query: Query,
    renders: Vec<Render>,
}

/// Which files a refresh checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RefreshMode {
    /// The files of nodes that have changed since the last refresh. Once a day, every file.
    Changes,
    /// Every file.
    Everything,
    /// Every file. A file that someone else wrote is overwritten or removed too.
    Force,
}

/// What a refresh did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Refreshed {
    /// How many files were written.
    pub written: u64,
    /// How many files were removed.
    pub removed: u64,
    /// The files that were left alone, since someone else has written them.
    pub kept: Vec<PathBuf>,
    /// What failed. The next refresh retries it.
    pub errors: Vec<String>,
}

impl View {
    /// A view of a query that returns a node.
    pub fn new(folder: impl Into<PathBuf>, query: Query, renders: Vec<Render>) -> Result<Self, Error> {
        if query.returned_nodes().is_empty() {
            return Err(Error::View("a view's query must return a node, as `RETURN i` does".to_owned()));
        }
        Ok(Self { folder: folder.into(), query, renders })
    }

    /// The view's query.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// Brings the folder up to date. Only a file whose content has changed is written.
    pub async fn refresh(
        &self,
        store: &Store,
        ledger: &Ledger,
        params: &Params,
        mode: RefreshMode,
    ) -> Result<Refreshed, Error> {
        refresh::run(self, store, ledger, params, mode).await
    }
}

fn digest(content: impl AsRef<[u8]>) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(content)[..16])
}
