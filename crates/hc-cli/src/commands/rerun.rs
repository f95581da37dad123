//! `hardcopy rerun`: a new run of an earlier run's change.

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::Outcome;

use super::run::{Manner, Subject};
use crate::cli::Globals;
use crate::inquiry::{find_hook, find_run};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The run's number
    run: i64,
    #[command(flatten)]
    manner: Manner,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = self.manner.open(globals).await?;
        let mut earlier = find_run(&engine.store, self.run).await?;
        if let Some(approved) = earlier.rerun_as.filter(|_| earlier.outcome() == Some(Outcome::Skipped))
            && engine.store.run(approved).await?.is_none_or(|run| run.outcome() != Some(Outcome::Skipped))
        {
            engine.printer.warn(format!(
                "run {} was already approved as run {approved}; `hardcopy rerun {approved}` runs it once more",
                earlier.id
            ));
            // The store then answers with that run, and queues none.
            earlier.rerun_as = None;
        }
        let engine = engine.narrowed_to(&earlier.hook)?;
        let config = engine.config.current().await;
        let store = &engine.store;
        let stored = store.node_of(&earlier).await?;
        let subject = Subject {
            stored,
            node_ref: earlier.node,
            cause: store.cause(earlier.id).await?,
            earlier: Some(earlier.clone()),
        };
        if let Some((then, now)) = subject.cause.node().zip(subject.stored.as_ref())
            && ["title", "body"].iter().any(|attr| then.attr(attr) != now.node.attr(attr))
        {
            engine.printer.warn(format!(
                "{} has been edited since run {1} was queued, and this uses the text of that time; `hardcopy rerun {1} --dry-run` shows it",
                now.node.id, earlier.id
            ));
        }
        self.manner.start(&engine, &config, find_hook(&config, &earlier.hook)?, vec![subject]).await
    }
}
