use std::collections::{BTreeMap, BTreeSet, HashMap};

use hc_sync::Store;
use serde_json::{Map, Value, json};

use crate::Error;
use crate::cypher::{self, Expr, Statement};
use crate::result_budget::ResultBudget;
use crate::sql::{Dialect, Translator};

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

    /// Runs the query and returns its rows. A node is returned as `{id, type, attrs}`, and a relationship as
    /// `{type, from, to}`.
    ///
    /// More than a million rows is an error. So are rows that would take over 512 MiB of memory, apart from
    /// the first copy of each node.
    pub async fn run(&self, store: &Store, params: &Params) -> Result<Vec<Vec<Value>>, Error> {
        let mut budget = ResultBudget::default();
        let mut rows = self.rows(store, params, None, &mut budget).await?;
        let mut mentions = BTreeMap::<i64, usize>::new();
        self.each_entity(&mut rows, |kind, value| {
            if let (Expr::Node(_), Some(node)) = (kind, value.as_i64()) {
                *mentions.entry(node).or_default() += 1;
            }
        });
        let mut nodes = HashMap::new();
        for (node, stored) in store.graph().nodes_at(&Vec::from_iter(mentions.keys().copied())).await? {
            let json = json!(stored.node);
            let count = mentions.get(&node).copied().unwrap_or(1);
            budget.add_copies(&json, count - 1)?;
            nodes.insert(node, (json, count));
        }
        self.each_entity(&mut rows, |kind, value| {
            *value = match kind {
                Expr::Node(_) => match value.as_i64().and_then(|node| nodes.get_mut(&node)) {
                    Some((json, 1)) => json.take(),
                    Some((json, mentions_left)) => {
                        *mentions_left -= 1;
                        json.clone()
                    }
                    None => Value::Null,
                },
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
        let recent = self.returned_nodes().first().copied().zip(since);
        let rows = self.rows(store, params, recent, &mut ResultBudget::default()).await?;
        let cells = rows.iter().flat_map(|row| row.iter().zip(&self.statement.columns));
        Ok(cells.filter(|(_, column)| matches!(column, Expr::Node(_))).filter_map(|(node, _)| node.as_i64()).collect())
    }

    async fn rows(
        &self,
        store: &Store,
        params: &Params,
        recent: Option<(usize, i64)>,
        budget: &mut ResultBudget,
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
        let mut outcome = Ok(());
        let take = |json: String| {
            outcome = budget.add_row(&json).and_then(|()| parse_row(&json)).map(|row| rows.push(row));
            outcome.is_ok()
        };
        store.graph().select(&sql, &values, take).await?;
        outcome.map(|()| rows)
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

fn parse_row(json: &str) -> Result<Vec<Value>, Error> {
    serde_json::from_str(json).map_err(|error| Error::query(0..0, format!("a row cannot be read: {error}")))
}
