//! A comment or labels from a caller that is no run, and that remote text may have talked into it.

use std::time::Duration;

use hc_provider::{Role, Tracker, Write, WriteError, WriteResult};
use hc_sync::StoredNode;

use super::Engine;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::requests::{WriteOutcome, checked, digest};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

impl Engine {
    /// Writes a [comment](Write::Comment) or [labels](Write::Labels) to the node with this [name](Self::node), and
    /// tries for up to `timeout`. Its text gives no orders, the comment fires no hook, and the labels pass no `by`.
    ///
    /// Nothing goes on with a write that is left [waiting](WriteOutcome::Waiting). Call this again with
    /// the same write, which is then made once.
    pub async fn write_untrusted(&self, node: &str, write: &Write, timeout: Duration) -> Result<WriteOutcome> {
        let config = self.context.config.current().await;
        let stored = self.node(node).await?;
        let tracker = self.tracker_for(&stored, &config).await?;
        let secrets = config.secrets(None);
        let write = match checked(write, tracker, &secrets) {
            Ok(write) => write,
            Err(reason) => return Ok(WriteOutcome::Refused { reason }),
        };

        let mut waits_for = "the service has not answered".to_owned();
        let retries = async {
            let mut backoff = RETRY_INTERVAL;
            loop {
                match self.try_untrusted_write(tracker, &stored, &write).await {
                    Err(WriteError::NotNow { reason, until }) => {
                        waits_for = reason;
                        let asked_for =
                            until.and_then(|until| until.duration_since(self.store().now()).try_into().ok());
                        tokio::time::sleep(asked_for.unwrap_or(backoff)).await;
                        backoff = backoff.saturating_mul(2);
                    }
                    ended => return ended,
                }
            }
        };
        // To drop a write halfway is no worse than a crash there.
        match tokio::time::timeout(timeout, retries).await {
            Ok(Ok(written)) => Ok(WriteOutcome::Made { at: written.url.unwrap_or(stored.node.id) }),
            Ok(Err(WriteError::Store(error))) => Err(error.into()),
            Ok(Err(refusal)) => Ok(WriteOutcome::Refused { reason: secrets.mask(&refusal.to_string()) }),
            Err(_) => Ok(WriteOutcome::Waiting { reason: secrets.mask(&waits_for) }),
        }
    }

    async fn try_untrusted_write(
        &self,
        tracker: &dyn Tracker,
        node: &StoredNode,
        write: &Write,
    ) -> Result<WriteResult, WriteError> {
        let Some(_lock) = self.store().try_lock("untrusted-writes").await? else {
            let reason = "another write is under way".to_owned();
            return Err(WriteError::NotNow { reason, until: Some(self.store().now() + RETRY_INTERVAL) });
        };
        self.context.outbox.write_anonymously(tracker, &digest(write), node, write.clone()).await
    }

    async fn tracker_for<'a>(&self, stored: &StoredNode, config: &'a Config) -> Result<&'a dyn Tracker> {
        let id = &stored.node.id;
        if stored.deleted_at.is_some() {
            return Err(Error::usage(format!("{id} has been deleted")));
        }
        let catalog = self.catalog(config).await?;
        let mut sources = catalog.sources_of(stored).into_iter().filter_map(|name| config.source(name));
        let tracker = sources.find_map(|source| source.feed.provider.tracker());
        let tracker = tracker.ok_or_else(|| Error::usage(format!("{id} has no source that can write")))?;
        if config.node_type(&stored.node.node_type).is_none_or(|node_type| node_type.role == Role::Comment) {
            return Err(Error::usage(format!("{id} is no ticket; name an issue or a pull request")));
        }
        Ok(tracker)
    }
}
