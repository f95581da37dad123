//! Finding nodes by what a person remembers of them.

use futures_util::TryStreamExt;
use hc_provider::Error;

use super::nodes::{NodeRow, SELECT_NODES};
use super::sql;
use crate::{Store, StoredNode};

impl Store {
    /// Up to `limit` nodes: those that [`find_nodes`](Self::find_nodes) gives for `words`, and then
    /// those with all of the words in their id, number or title, newest first.
    pub async fn search_nodes(&self, words: &str, limit: u32) -> Result<Vec<StoredNode>, Error> {
        let mut found = self.find_nodes(words.trim(), limit).await?;

        let words: Vec<String> =
            words.split_whitespace().map(|word| word.trim_start_matches('#').to_lowercase()).collect();
        let number = self.json_text("attrs", "number");
        let title = self.json_text("attrs", "title");
        let searched = format!("lower(id || ' ' || coalesce({number}, '') || ' ' || coalesce({title}, ''))");
        // Scope 0 has the labels and users that edges imply, which no hook fires for.
        let mut select = sql(format!("{SELECT_NODES} WHERE scope <> 0"));
        for word in &words {
            select.push(&format!(" AND {searched} LIKE ")).push_bind(loose_pattern(word));
        }
        let mut rows = select.push(" ORDER BY ref DESC").cached_if(false).rows::<NodeRow>(&self.readers)?;
        while found.len() < limit as usize
            && let Some(row) = rows.try_next().await?
        {
            let stored = row.into_node()?;
            let node = &stored.node;
            let text =
                format!("{} {} {}", node.id, node.attr("number"), node.attr("title").as_str().unwrap_or_default());
            let has_all_words = words.iter().all(|word| text.to_lowercase().contains(word));
            if has_all_words && found.iter().all(|earlier| earlier.node_ref != stored.node_ref) {
                found.push(stored);
            }
        }
        Ok(found)
    }
}

/// A `LIKE` pattern that finds this word and perhaps more. SQLite knows the case only of ASCII
/// letters, so any other character is left to be checked afterwards.
fn loose_pattern(word: &str) -> String {
    let loose: String = word.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    format!("%{loose}%")
}
