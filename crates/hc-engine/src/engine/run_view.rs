//! What a run's own command may be shown.

use hc_diff::Node;
use hc_sync::Run;

use super::Engine;
use crate::command::{Subject, visible_nodes};
use crate::error::Result;

impl Engine {
    /// The run's node and its ticket, with the text that was approved, and without what the tracker's pages hide.
    pub async fn nodes_of(&self, run: &Run) -> Result<Vec<Node>> {
        let config = self.context.config.current().await;
        Ok(visible_nodes(&Subject::of(run, self.queue()).await?, &config))
    }

    /// `text` with `***` in place of each secret of the config and of this hook.
    pub async fn mask(&self, text: &str, hook: &str) -> String {
        let config = self.context.config.current().await;
        config.secrets(config.hook(hook)).mask(text)
    }
}
