use std::collections::{BTreeSet, HashMap};

use hc_sync::Store;
use serde_json::{Map, Value, json};

use crate::Error;
use crate::cypher::{self, Expr, Statement};
use crate::sql::{Dialect, Translator};

const MAX_ROWS: usize = 1_000_000;

/// The values of a query's parameters, by their names without the `$`.
pub type Params = Map<String, Value>;

/// A query that only reads, in a subset of openCypher. The database does the work.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) text: String,
    statement: Statement,
}

impl Query {
    /// Compiles a query. A feature outside the subset is an error that names the feature.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self { statement: cypher::parse(text)?, text: text.to_owned() })
    }

    /// The names of the returned columns.
    pub fn columns(&self) -> &[String] {
        &self.statement.names
    }

    /// The names of the parameters that the query needs.
    pub fn params(&self) -> impl Iterator<Item = &str> {
        self.statement.params.iter().map(|(name, _)| name.as_str())
    }

    /// Runs the query and returns its rows. More than a million rows is an error. A node is returned as
    /// `{id, type, attrs}`, and a relationship as `{type, from, to}`.
    pub async fn run(&self, store: &Store, params: &Params) -> Result<Vec<Vec<Value>>, Error> {
        let mut rows = self.rows(store, params, None).await?;
        let mut refs = BTreeSet::new();
        self.each_entity(&mut rows, |kind, value| {
            refs.extend(value.as_i64().filter(|_| matches!(kind, Expr::Node(_))))
        });
        let nodes: HashMap<_, _> = store.graph().nodes_at(&Vec::from_iter(refs)).await?.into_iter().collect();
        self.each_entity(&mut rows, |kind, value| {
            *value = match kind {
                Expr::Node(_) => json!(value.as_i64().and_then(|node| nodes.get(&node)).map(|stored| &stored.node)),
                _ => json!({ "type": value[0], "from": value[1], "to": value[2] }),
            };
        });
        Ok(rows)
    }

    /// The node types that the query names. For a node with several, only the first.
    pub fn node_types(&self) -> BTreeSet<&str> {
        self.statement.node_types.iter().flatten().map(String::as_str).collect()
    }

    /// The edge types that the query names, as written: with or without a provider's prefix.
    pub fn edge_types(&self) -> BTreeSet<&str> {
        let steps = self.statement.clauses.iter().flat_map(|clause| &clause.steps);
        steps.flat_map(|step| &step.types).map(String::as_str).collect()
    }

    pub(crate) fn returned_nodes(&self) -> Vec<usize> {
        let returned = self.statement.columns[..self.columns().len()].iter();
        returned.filter_map(|column| if let Expr::Node(node) = column { Some(*node) } else { None }).collect()
    }

    /// Whether a refresh may query the written nodes alone. That holds if the query returns one node, has no
    /// `SKIP` or `LIMIT`, and gives every other node a type outside `written_types`. Then no unwritten node
    /// can have joined or left the result.
    pub(crate) fn is_local_to(&self, written_types: &BTreeSet<&str>) -> bool {
        let Statement { node_types, skip, limit, .. } = &self.statement;
        let [returned] = self.returned_nodes()[..] else { return false };
        let is_untouched =
            |node_type: &Option<String>| node_type.as_deref().is_some_and(|name| !written_types.contains(name));
        skip.is_none()
            && limit.is_none()
            && node_types.iter().enumerate().all(|(node, node_type)| node == returned || is_untouched(node_type))
    }

    /// The refs of the nodes that the query returns: all of them, or only those written `since` a revision.
    pub(crate) async fn node_refs(
        &self,
        store: &Store,
        params: &Params,
        since: Option<i64>,
    ) -> Result<BTreeSet<i64>, Error> {
        let rows = self.rows(store, params, self.returned_nodes().first().copied().zip(since)).await?;
        let cells = rows.iter().flat_map(|row| row.iter().zip(&self.statement.columns));
        Ok(cells.filter(|(_, column)| matches!(column, Expr::Node(_))).filter_map(|(node, _)| node.as_i64()).collect())
    }

    async fn rows(
        &self,
        store: &Store,
        params: &Params,
        recent: Option<(usize, i64)>,
    ) -> Result<Vec<Vec<Value>>, Error> {
        if let Some((name, span)) = self.statement.params.iter().find(|(name, _)| !params.contains_key(name)) {
            return Err(Error::query(span.clone(), format!("the parameter `${name}` has no value")));
        }
        let mut sizes = HashMap::new();
        for name in self.statement.node_types.iter().flatten() {
            sizes.insert(name.as_str(), store.graph().estimate(name).await?);
        }
        let dialect = if store.is_shared() { Dialect::Postgres } else { Dialect::Sqlite };
        let (sql, values) = Translator::new(&self.statement, params, dialect, sizes, recent).translate()?;
        let mut rows = Vec::new();
        let take = |row: String| {
            rows.push(serde_json::from_str(&row));
            rows.len() <= MAX_ROWS
        };
        store.graph().select(&sql, &values, take).await?;
        if rows.len() > MAX_ROWS {
            return Err(Error::query(
                0..0,
                "the result is over the limit of a million rows; narrow it, or add `LIMIT`",
            ));
        }
        rows.into_iter()
            .collect::<Result<_, _>>()
            .map_err(|error| Error::query(0..0, format!("a row cannot be read: {error}")))
    }

    /// Visits each node and relationship in the rows, including those in a list from `collect`.
    fn each_entity(&self, rows: &mut [Vec<Value>], mut visit: impl FnMut(&Expr, &mut Value)) {
        for (cell, column) in rows.iter_mut().flat_map(|row| row.iter_mut().zip(&self.statement.columns)) {
            let (kind, values) = match (column, cell) {
                (Expr::Aggregate { is_count: false, of, .. }, Value::Array(items)) => (&**of, &mut items[..]),
                (column, cell) => (column, std::slice::from_mut(cell)),
            };
            if matches!(kind, Expr::Node(_) | Expr::Edge(_)) {
                for value in values.iter_mut().filter(|value| !value.is_null()) {
                    visit(kind, value);
                }
            }
        }
    }
}
