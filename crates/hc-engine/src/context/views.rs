//! Keeping a project's views current.

use hc_sync::{Store, Syncer};
use hc_view::{EditedFile, Ledger, Params, Query, RefreshMode, Refreshed};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Context;
use crate::config::{Config, View};
use crate::error::{Error, ErrorKind, Result};

const MAX_KEPT_FILES_NAMED: usize = 10;

/// What refreshing some views has come to. One view that fails holds up no other.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ViewsRefreshed {
    /// The name of each view that was refreshed, and what that did.
    pub views: Vec<(String, Refreshed)>,
    /// About the files that were left alone, since someone else has written them.
    pub warnings: Vec<String>,
    /// What could not be done.
    pub errors: Vec<String>,
}

impl Context {
    pub(crate) async fn refresh_views(&self, config: &Config, views: &[View], mode: RefreshMode) -> ViewsRefreshed {
        let mut outcome = ViewsRefreshed::default();
        for view in views {
            let name = &view.name;
            match self.refresh_view(config, view, mode).await {
                Err(error) => outcome.errors.push(format!("the view {name}: {error}")),
                Ok(refreshed) => {
                    outcome.errors.extend(refreshed.errors.iter().map(|error| format!("the view {name}: {error}")));
                    outcome.warnings.extend(self.warnings_of_kept_files(&refreshed));
                    outcome.views.push((name.clone(), refreshed));
                }
            }
        }
        outcome
    }

    async fn refresh_view(&self, config: &Config, view: &View, mode: RefreshMode) -> Result<Refreshed> {
        let ledger = self.ledger().await?;
        let params = query_params(view.files.query(), Params::new(), &self.store, config).await?;
        let files = view.files.clone();
        let store = self.store.clone().with_query_timeout(config.query_timeout);
        on_own_thread(async move { Ok(files.refresh(&store, &ledger, &params, mode).await?) }).await
    }

    pub(crate) async fn ledger(&self) -> Result<Ledger> {
        Ok(Ledger::open(self.state_folder().join("views.db")).await?)
    }

    /// The files of all views that someone has edited or added, each with its view.
    pub(crate) async fn edited_files<'a>(&self, config: &'a Config) -> Result<Vec<(&'a View, EditedFile)>> {
        let mut edited = Vec::new();
        for view in config.views.iter().filter(|view| view.files.has_markdown()) {
            let (files, store, ledger) = (view.files.clone(), self.store.clone(), self.ledger().await?);
            let of_view = on_own_thread(async move { Ok(files.edits(&store, &ledger).await?) }).await?;
            edited.extend(of_view.into_iter().map(|file| (view, file)));
        }
        Ok(edited)
    }

    fn warnings_of_kept_files(&self, Refreshed { kept, .. }: &Refreshed) -> Vec<String> {
        let named = kept.iter().take(MAX_KEPT_FILES_NAMED);
        let mut files: Vec<String> =
            named.map(|path| path.strip_prefix(&self.root).unwrap_or(path).display().to_string()).collect();
        match kept.len() - files.len() {
            0 => {}
            1 => files.push("1 more file".to_owned()),
            more => files.push(format!("each of {more} more files")),
        }
        let warning = "is left as it is, since it is not as hardcopy wrote it; `hardcopy push` sends an edit, and \
                       `hardcopy refresh --force` discards it";
        files.iter().map(|file| format!("{file} {warning}")).collect()
    }
}

/// Rendering and writing files blocks a thread, which must not be one that supervises runs.
/// If the caller is dropped, so is `work`.
pub(super) async fn on_own_thread<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (_caller, caller_is_gone) = oneshot::channel::<()>();
    let runtime = Handle::current();
    let until_dropped = async {
        tokio::select! {
            done = work => done,
            _ = caller_is_gone => Err(Error::system("it was abandoned")),
        }
    };
    tokio::task::spawn_blocking(move || runtime.block_on(until_dropped)).await.map_err(Error::system)?
}

/// Adds `$me` if the query needs it and it is not `given`.
pub(crate) async fn query_params(query: &Query, mut given: Params, store: &Store, config: &Config) -> Result<Params> {
    if query.params().any(|name| name == "me") && !given.contains_key("me") {
        let login = Syncer::new(store.clone(), config.sync_sources()).login().await?;
        let no_login = || Error::new(ErrorKind::Source, "`$me` is the token's login, and no source has a token");
        given.insert("me".to_owned(), login.ok_or_else(no_login)?.into());
    }
    Ok(given)
}
