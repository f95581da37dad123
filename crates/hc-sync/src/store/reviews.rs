//! The reviews that a run's pull request has had.

use hc_provider::Error;

use crate::store::sql;
use crate::{NodeRef, Store, StoredNode};

impl Store {
    /// The latest stored reviews of a pull request, newest first.
    pub async fn reviews_of(&self, pull_request: &StoredNode, limit: u32) -> Result<Vec<StoredNode>, Error> {
        let mut select = sql("SELECT source FROM edges WHERE target = $1 AND type LIKE '%.REVIEW!_OF' ESCAPE '!'
                              ORDER BY source DESC LIMIT $2");
        let refs: Vec<i64> = select.bind(&pull_request.node.id).bind(limit).column(&self.pool).await?;
        let mut reviews = Vec::new();
        for review in refs {
            reviews.extend(self.node(NodeRef(review)).await?);
        }
        Ok(reviews)
    }
}
