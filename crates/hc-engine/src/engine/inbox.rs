//! What webhooks have said of each source since it was last read.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use hc_provider::Hint;
use tokio::sync::watch;

use super::Engine;

/// With more hints than this, it is less work to read the whole source.
const MAX_HINTS: usize = 100;

/// What became of a webhook's delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// [`Engine::watch`] reads the source now.
    Accepted,
    /// Its signature is missing or wrong.
    BadSignature,
    /// No source of that name has a webhook.
    NoWebhook,
}

impl Engine {
    /// Whether the source with this name takes deliveries.
    pub async fn has_webhook(&self, source: &str) -> bool {
        let config = self.context.config.current().await;
        config.sources.iter().any(|known| known.name() == source && matches!(known.secret, Some(Ok(_))))
    }

    /// Takes a delivery for a source. `header` gives the request's header of a name in lower case.
    /// A delivery is only a reason to read the source now, so a repeated or a late one does no harm.
    pub async fn deliver(&self, source: &str, header: impl Fn(&str) -> Option<String>, body: &[u8]) -> Delivery {
        let config = self.context.config.current().await;
        let known = config.sources.iter().find(|known| known.name() == source);
        let Some((webhook, Ok(secret))) =
            known.and_then(|known| known.feed.provider.webhook().zip(known.secret.as_ref()))
        else {
            return Delivery::NoWebhook;
        };
        let Some(hints) = webhook.open(secret, &header, body) else { return Delivery::BadSignature };
        self.inboxes.of(source).deliver(hints);
        Delivery::Accepted
    }
}

#[derive(Clone, Default)]
pub(super) struct Inboxes(Arc<Mutex<HashMap<String, Arc<Inbox>>>>);

/// A burst of deliveries becomes one reading. No hints at all stands for the whole source.
#[derive(Default)]
pub(super) struct Inbox(watch::Sender<Option<BTreeSet<Hint>>>);

impl Inboxes {
    pub(super) fn of(&self, source: &str) -> Arc<Inbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(source.to_owned()).or_default().clone()
    }
}

impl Inbox {
    pub(super) fn deliver(&self, hints: Vec<Hint>) {
        self.0.send_modify(|waiting| match waiting {
            Some(all) if all.is_empty() || hints.is_empty() || all.len() >= MAX_HINTS => all.clear(),
            _ => waiting.get_or_insert_default().extend(hints),
        });
    }

    /// Safe to cancel.
    pub(super) async fn take(&self) -> Vec<Hint> {
        drop(self.0.subscribe().wait_for(Option::is_some).await);
        self.0.send_replace(None).into_iter().flatten().collect()
    }
}
