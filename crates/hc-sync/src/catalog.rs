//! Which sources cover which stored scopes.

use std::collections::BTreeMap;

use hc_provider::Error;

use crate::store::{ADDRESSES_BY_KEY, ScopeId, sql};
use crate::{Source, Store, StoredNode};

/// Which sources the stored nodes belong to.
#[derive(Clone, Debug)]
pub struct Catalog {
    /// Each scope's number of nodes, and its sources.
    scopes: BTreeMap<ScopeId, (u64, Vec<String>)>,
}

impl Catalog {
    /// The names of the sources that cover a node: none if its source has left the config.
    pub fn sources_of(&self, node: &StoredNode) -> Vec<&str> {
        self.scopes.get(&node.scope).into_iter().flat_map(|(_, sources)| sources).map(String::as_str).collect()
    }

    /// How many nodes a source has.
    pub fn count(&self, source: &str) -> u64 {
        self.scopes
            .values()
            .filter(|(_, sources)| sources.iter().any(|name| name == source))
            .map(|(nodes, _)| nodes)
            .sum()
    }
}

impl Store {
    /// Works out which of `sources` cover each stored scope.
    pub async fn catalog(&self, sources: &[Source]) -> Result<Catalog, Error> {
        let all = "SELECT scope, nodes, address FROM addresses JOIN scopes ON scopes.id = addresses.scope";
        let rows: Vec<(i64, i64, String)> = sql(all).all(&self.pool).await?;
        let mut scopes = BTreeMap::new();
        for source in sources {
            for (scope, nodes, _) in rows.iter().filter(|(.., address)| source.covers(address)) {
                let (_, names) = scopes.entry(ScopeId(*scope)).or_insert_with(|| (nodes.unsigned_abs(), Vec::new()));
                if !names.contains(&source.name) {
                    names.push(source.name.clone());
                }
            }
        }
        Ok(Catalog { scopes })
    }

    /// The scope with this key, if one of `sources` covers it.
    pub(crate) async fn mirrored_scope(&self, key: &str, sources: &[Source]) -> Result<Option<ScopeId>, Error> {
        let rows: Vec<(i64, String)> = sql(ADDRESSES_BY_KEY).bind(key).all(&self.pool).await?;
        let covered = rows.iter().find(|(_, address)| sources.iter().any(|source| source.covers(address)));
        Ok(covered.map(|(id, _)| ScopeId(*id)))
    }

    /// Those of `sources` that cover the scope with this key.
    pub async fn sources_covering<'a>(
        &self,
        key: &str,
        sources: impl Iterator<Item = &'a Source>,
    ) -> Result<Vec<&'a Source>, Error> {
        let rows: Vec<(i64, String)> = sql(ADDRESSES_BY_KEY).bind(key).all(&self.pool).await?;
        Ok(sources.filter(|source| rows.iter().any(|(_, address)| source.covers(address))).collect())
    }
}
