//! A query's nodes as a folder of files.

mod edit;
mod folder;
mod ledger;
mod markdown;
mod refresh;
mod render;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hc_provider::NodeType;
use hc_sync::Store;

pub use self::edit::{Edit, EditedFile, Mistake, Pushed, Remote, Side};
pub use self::ledger::Ledger;
pub use self::render::Render;
use crate::{Error, Params, Query};

/// How many nodes are read from the store at once.
const CHUNK: usize = 500;

/// A folder with some files for each node that a query returns.
#[derive(Clone, Debug)]
pub struct View {
    folder: PathBuf,
    query: Query,
    renders: Vec<Render>,
    node_types: Arc<[NodeType]>,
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
        Ok(Self { folder: folder.into(), query, renders, node_types: Arc::default() })
    }

    /// Tells it which attrs of its Markdown files may be edited. Without this, none may.
    #[must_use]
    pub fn with_node_types(self, node_types: impl Into<Arc<[NodeType]>>) -> Self {
        Self { node_types: node_types.into(), ..self }
    }

    /// The view's folder.
    pub fn folder(&self) -> &Path {
        &self.folder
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

    /// The Markdown files that someone has edited or added, in order of path. This reads every file.
    pub async fn edits(&self, store: &Store, ledger: &Ledger) -> Result<Vec<EditedFile>, Error> {
        edit::scan(self, store, ledger).await
    }

    /// The value that all nodes of the view have for this attr, if there are any and they agree.
    pub async fn only_value(&self, attr: &str, store: &Store, ledger: &Ledger) -> Result<Option<String>, Error> {
        let nodes = Vec::from_iter(ledger.view(&self.folder).await?.nodes().await?);
        let mut values = BTreeSet::new();
        for chunk in nodes.chunks(CHUNK) {
            let nodes = store.graph().nodes_at(chunk).await?;
            values.extend(nodes.iter().filter_map(|(_, stored)| stored.node.attr(attr).as_str().map(str::to_owned)));
        }
        Ok(values.pop_first().filter(|_| values.is_empty()))
    }

    /// Whether it has Markdown files, which are the only ones that can be edited.
    pub fn has_markdown(&self) -> bool {
        self.renders.iter().any(Render::is_markdown)
    }
}

fn digest(content: impl AsRef<[u8]>) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(content)[..16])
}
