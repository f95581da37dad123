//! What a run's button would start, as the page shows it above that button.

use anyhow::Result;
use hc_sync::{Request, Run};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::hooks::{Invocation, request};
use crate::inquiry::{Reader, find_hook};

#[derive(Serialize)]
pub(super) struct Offer {
    command: String,
    stdin: Option<String>,
    variables: Vec<String>,
    /// Of those three. The button sends it back, so that what is approved is what was shown.
    pub(super) digest: String,
    /// The attrs that have been edited since the run was queued. The offer has their text of that time.
    edited: Vec<String>,
    /// Why the new run would be skipped too.
    obstacle: Option<String>,
    #[serde(skip)]
    pub(super) request: Request,
}

impl Offer {
    pub(super) async fn of(Reader { config, store, .. }: &Reader, run: &Run) -> Result<Self> {
        let hook = find_hook(config, &run.hook)?;
        let cause = store.cause(run.id).await?;
        let stored = store.node_of(run).await?;
        let catalog = store.catalog(&config.feeds()).await?;
        let sources = stored.as_ref().map(|stored| catalog.sources_of(stored)).unwrap_or_default();
        let node_now = stored.as_ref().map(|stored| &stored.node);
        let request = request(hook, node_now, &sources, None);

        let invocation = Invocation::new(hook, &cause, request.source.as_deref());
        let command = invocation.preview()?;
        let stdin = invocation.stdin()?;
        let variables = invocation.filled_variables()?;
        let digest = hex::encode(Sha256::digest(serde_json::to_vec(&(&command, &stdin, &variables))?));
        let is_edited =
            |attr: &&str| cause.node().zip(node_now).is_some_and(|(then, now)| then.attr(attr) != now.attr(attr));
        let edited = ["title", "body"].into_iter().filter(is_edited).map(str::to_owned).collect();
        Ok(Self { command, stdin, variables, digest, edited, obstacle: request.skip.clone(), request })
    }
}
