//! What a push has begun or left for a file, so that the next one does nothing twice.

use hc_diff::Attrs;
use hc_provider::NewNode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::bases::RETENTION_SECS;
use super::{ViewLedger, ledger_error};
use crate::Error;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::view) enum PushState {
    /// These attrs may have been sent for an edit of the base with that digest.
    Updating {
        base: String,
        /// The values as the file had them.
        written: Attrs,
        /// The values once merged with the source's.
        sent: Attrs,
        /// The source's values just before.
        before: Attrs,
    },
    /// The file got conflict markers of this length, and the base with that digest.
    Conflicting { base: String, marker_length: usize },
    /// A request to create the node may have been sent at that time.
    Creating { new: NewNode, sent_at: Timestamp },
    /// The file had these attrs and no `_id` when it created that node.
    Created { attrs: Attrs, node_id: String },
}

impl ViewLedger<'_> {
    /// Each with its file's path.
    pub(in crate::view) async fn push_states(&self) -> Result<Vec<(String, PushState)>, Error> {
        let select = sqlx::query_as("SELECT path, state FROM pushes WHERE view = $1").bind(self.id);
        let rows: Vec<(String, String)> = select.fetch_all(self.pool).await.map_err(ledger_error)?;
        rows.into_iter().map(|(path, state)| Ok((path, serde_json::from_str(&state).map_err(ledger_error)?))).collect()
    }

    /// Unlike the rest of the ledger, this is on disk before the call returns.
    pub(in crate::view) async fn save_push_state(&self, path: &str, state: &PushState) -> Result<(), Error> {
        let expires_at =
            matches!(state, PushState::Created { .. }).then(|| Timestamp::now().as_second() + RETENTION_SECS);
        let state = serde_json::to_string(state).map_err(ledger_error)?;
        let mut connection = self.pool.acquire().await.map_err(ledger_error)?;
        let statements = [
            sqlx::query("PRAGMA synchronous = FULL"),
            sqlx::query("REPLACE INTO pushes VALUES ($1, $2, $3, $4)")
                .bind(self.id)
                .bind(path)
                .bind(state)
                .bind(expires_at),
            sqlx::query("PRAGMA synchronous = NORMAL"),
        ];
        for statement in statements {
            statement.execute(&mut *connection).await.map_err(ledger_error)?;
        }
        Ok(())
    }

    pub(in crate::view) async fn remove_push_state(&self, path: &str) -> Result<(), Error> {
        let delete = sqlx::query("DELETE FROM pushes WHERE view = $1 AND path = $2").bind(self.id).bind(path);
        delete.execute(self.pool).await.map_err(ledger_error).map(drop)
    }
}
