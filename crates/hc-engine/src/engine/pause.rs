//! Pausing and resuming, for every machine that shares the store.

use super::Engine;
use crate::error::Result;
use crate::observe::Event;

impl Engine {
    /// Starts no further run of this hook, or of any. Runs are still queued, and those under way go on.
    pub async fn pause(&self, hook: Option<&str>) -> Result<()> {
        if let Some(hook) = hook {
            self.require_known_hook(hook).await?;
        }
        Ok(self.queue().pause(hook).await?)
    }

    /// Lifts the pause and the hold of this hook, or of every hook. `paused: true` in the config stays.
    pub async fn resume(&self, hook: Option<&str>) -> Result<()> {
        if let Some(hook) = hook
            && !self.queue().pauses().await?.hooks.iter().any(|paused| paused == hook)
        {
            self.require_known_hook(hook).await?;
        }
        let config = self.context.config.current().await;
        let names: Vec<&str> = config.hooks.iter().map(|hook| hook.name.as_str()).collect();
        self.queue().resume(hook, &names).await?;
        for name in config.paused_hooks().into_iter().filter(|name| hook.is_none_or(|hook| hook == *name)) {
            self.context.emit(Event::Warning(&format!("`{name}` stays paused, since the config says `paused: true`")));
        }
        self.context.queue_changed.notify_one();
        // A team's runs are left to its workers, as long as it has any.
        if self.store().is_shared() && !self.store().workers().await?.is_empty() {
            return Ok(());
        }
        self.context.hand_over().await
    }
}
