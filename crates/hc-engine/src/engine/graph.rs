//! The stored graph: queries, views, and moving it to another database.

use hc_sync::{Queue, RunFilter};
use hc_view::{Params, Query, RefreshMode};

use super::Engine;
use super::project::open_store;
use crate::config::StoreLocation;
use crate::context::{ViewsRefreshed, query_params};
use crate::error::{Error, Result};

impl Engine {
    /// The parameters to run `query` with: those `given`, and `$me` if it needs that.
    pub async fn query_params(&self, query: &Query, given: Params) -> Result<Params> {
        query_params(query, given, self.store(), &*self.context.config.current().await).await
    }

    /// Writes the files of every view, or `only` of the one with this `path`.
    pub async fn refresh_views(&self, only: Option<&str>, mode: RefreshMode) -> Result<ViewsRefreshed> {
        let config = self.context.config.current().await;
        let mut views = &config.views[..];
        if let Some(name) = only.map(|name| name.trim_end_matches('/')) {
            let unknown = || Error::unknown("view", name, config.views.iter().map(|view| view.name.as_str()));
            views = std::slice::from_ref(views.iter().find(|view| view.name == name).ok_or_else(unknown)?);
        }
        Ok(self.context.refresh_views(&config, views, mode).await)
    }

    /// Moves an SQLite store and its logs into the empty PostgreSQL database at `url`, and returns
    /// how many runs that has then. The old store refuses to be used from then on.
    pub async fn move_store(&self, url: &str) -> Result<usize> {
        if !StoreLocation::is_postgres(url) {
            return Err(Error::usage("the new store must be a postgres:// URL"));
        }
        let config = self.context.config.current().await;
        let target =
            open_store(&StoreLocation::Postgres(url.to_owned()), &config, &self.context.state_folder()).await?;
        self.store().move_to(&target).await?;

        let runs = Queue::from(target.clone()).runs(&RunFilter::default()).await?;
        for run in &runs {
            let files = self.context.files(run);
            for part in files.parts() {
                let not_sent = |error| Error::system(format!("the store is moved, but not all of its logs: {error}"));
                files.send(part, &target, true).await.map_err(not_sent)?;
            }
        }
        Ok(runs.len())
    }
}
