//! Finding nodes by what a person remembers of them.

use super::nodes::{NodeRow, SELECT_NODES};
use super::sql;
use crate::{Error, Store, StoredNode};

impl Store {
    /// Up to `limit` nodes: those that [`find_nodes`](Self::find_nodes) gives for `words`, and then
    /// those with all of the words in their id or title, newest first.
    pub async fn search_nodes(&self, words: &str, limit: u32) -> Result<Vec<StoredNode>, Error> {
        let mut found = self.find_nodes(words.trim(), limit).await?;

        let searched = format!("lower(id || ' ' || coalesce({}, ''))", self.json_text("attrs", "title"));
        // Scope 0 has the labels and users that edges imply, which no hook fires for.
        let mut select = sql(format!("{SELECT_NODES} WHERE scope <> 0"));
        for word in words.split_whitespace() {
            let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
            select.push(&format!(" AND {searched} LIKE lower(")).push_bind(format!("%{literal}%")).push(") ESCAPE '!'");
        }
        select.push(" ORDER BY ref DESC LIMIT ").push_bind(limit).cached_if(false);
        for row in select.all::<NodeRow>(&self.readers).await? {
            let node = row.into_node()?;
            if found.iter().all(|earlier| earlier.node_ref != node.node_ref) {
                found.push(node);
            }
        }
        found.truncate(limit as usize);
        Ok(found)
    }
}
