//! Keeping a project's views current.

use anyhow::{Context, Result, bail};
use hc_sync::{Store, Syncer};
use hc_view::{Care, Ledger, Params, Query, Refreshed};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::config::{Config, View};
use crate::output::plural;
use crate::project::Project;

const KEPT_NAMED: usize = 10;

/// What refreshing some views has come to.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) views: Vec<(String, Refreshed)>,
    pub(crate) warnings: Vec<String>,
    pub(crate) errors: Vec<String>,
}

/// One view that fails holds up no other.
pub(crate) async fn refresh(project: &Project, store: &Store, config: &Config, views: &[View], care: Care) -> Outcome {
    let mut outcome = Outcome::default();
    for View { name, files, .. } in views {
        let refresh = async {
            let ledger = Ledger::open(project.state_folder().join("views.db")).await?;
            let params = params(files.query(), Params::new(), store, config).await?;
            let files = files.clone();
            let store = store.clone().with_query_timeout(config.query_timeout);
            on_own_thread(async move { Ok(files.refresh(&store, &ledger, &params, care).await?) }).await
        };
        match refresh.await {
            Err(error) => outcome.errors.push(format!("the view {name}: {error:#}")),
            Ok(done) => {
                outcome.errors.extend(done.errors.iter().map(|error| format!("the view {name}: {error}")));
                let shown = done
                    .kept
                    .iter()
                    .take(KEPT_NAMED)
                    .map(|path| path.strip_prefix(&project.root).unwrap_or(path).display().to_string());
                let more = (done.kept.len() > KEPT_NAMED)
                    .then(|| format!("each of {} more", plural(done.kept.len() - KEPT_NAMED, "file")));
                let advice = |file| {
                    format!(
                        "{file} is left as it is, since someone else has written it; `hardcopy refresh --force` would not leave it"
                    )
                };
                outcome.warnings.extend(shown.chain(more).map(advice));
                outcome.views.push((name.clone(), done));
            }
        }
    }
    outcome
}

/// Rendering and writing files blocks a thread, which must not be one that supervises runs.
/// If the caller is dropped, so is `work`.
async fn on_own_thread<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let (_caller, caller_is_gone) = oneshot::channel::<()>();
    let runtime = Handle::current();
    let until_dropped = async {
        tokio::select! {
            done = work => done,
            _ = caller_is_gone => bail!("it was abandoned"),
        }
    };
    tokio::task::spawn_blocking(move || runtime.block_on(until_dropped)).await?
}

/// Adds `$me` if the query needs it and it is not `given`.
pub(crate) async fn params(query: &Query, mut given: Params, store: &Store, config: &Config) -> Result<Params> {
    if query.params().any(|name| name == "me") && !given.contains_key("me") {
        let login = Syncer::new(store.clone(), config.feeds()).login().await?;
        given.insert("me".to_owned(), login.context("`$me` is the token's login, and no source has a token")?.into());
    }
    Ok(given)
}
