//! From a [`Statement`] to one `SELECT`. Text from the query never appears in the SQL.

mod dialect;
mod pattern;
mod value;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

pub(crate) use self::dialect::Dialect;
use crate::cypher::{Expr, Statement};
use crate::{Error, Params};

pub(crate) struct Translator<'a> {
    statement: &'a Statement,
    param_values: &'a Params,
    dialect: Dialect,
    /// About how many nodes each type has.
    type_sizes: HashMap<&'a str, i64>,
    /// A node variable and a revision. The variable matches only nodes that were written after the revision.
    recent: Option<(usize, i64)>,
    params: Vec<String>,
    bound_nodes: HashSet<usize>,
    /// The nodes that are looked for by their type, and not reached through an edge.
    start_nodes: HashSet<usize>,
    /// The source, type and target of each edge.
    edges: HashMap<usize, [String; 3]>,
}

impl<'a> Translator<'a> {
    pub(crate) fn new(
        statement: &'a Statement,
        param_values: &'a Params,
        dialect: Dialect,
        type_sizes: HashMap<&'a str, i64>,
        recent: Option<(usize, i64)>,
    ) -> Self {
        Self {
            statement,
            param_values,
            dialect,
            type_sizes,
            recent,
            params: Vec::new(),
            bound_nodes: HashSet::new(),
            start_nodes: HashSet::new(),
            edges: HashMap::new(),
        }
    }

    /// Returns the SQL and its parameters. Each row of its result is a JSON array as text, with nodes as their refs.
    pub(crate) fn translate(mut self) -> Result<(String, Vec<String>), Error> {
        let statement = self.statement;
        let dialect = self.dialect;
        let from = self.join_clauses()?;
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        let mut keys = Vec::new();
        for (index, column) in statement.columns.iter().enumerate() {
            let name = format!("c{index}");
            let (input, output) = match column {
                Expr::Aggregate { is_count, is_distinct, of } => {
                    let distinct = if *is_distinct { "DISTINCT" } else { "" };
                    let count = || dialect.encode(&format!("count({distinct} {})", dialect.comparable(&name)));
                    (&**of, if *is_count { count() } else { dialect.collect(distinct, &name) })
                }
                plain => {
                    keys.push(dialect.comparable(&name));
                    (plain, name.clone())
                }
            };
            inputs.push(format!("{} AS {name}", self.value(input)?));
            outputs.push(format!("{output} AS {name}"));
        }
        let mut rows = format!("SELECT {} {from}", inputs.join(", "));
        if statement.is_grouped() {
            rows =
                format!("SELECT {} FROM ({rows}) AS matched{}", outputs.join(", "), clause(" GROUP BY ", &keys, ", "));
        }

        let returned: Vec<String> = (0..statement.names.len()).map(|index| format!("c{index}")).collect();
        let order: Vec<String> = statement
            .order
            .iter()
            .flat_map(|(index, is_descending)| self.sort_keys(&format!("c{index}"), *is_descending))
            .collect();
        let limit = self.row_count(&statement.limit)?.unwrap_or(i64::MAX / 2);
        let skip = self.row_count(&statement.skip)?.unwrap_or(0);
        let row = dialect.array(&returned);
        let order = clause(" ORDER BY ", &order, ", ");
        Ok((
            format!("SELECT CAST({row} AS TEXT) FROM ({rows}) AS result{order} LIMIT {limit} OFFSET {skip}"),
            self.params,
        ))
    }

    /// Sorts in openCypher's order: lists and maps, then text, booleans, numbers, and null last.
    fn sort_keys(&self, value: &str, is_descending: bool) -> [String; 5] {
        let [text, truth, number] =
            [Dialect::text, Dialect::truth, Dialect::number].map(|part| part(self.dialect, value));
        let rank = format!(
            "CASE WHEN {value} IS NULL THEN 4 WHEN {number} IS NOT NULL THEN 3 WHEN {truth} IS NOT NULL THEN 2 WHEN {text} IS NOT NULL THEN 1 ELSE 0 END"
        );
        [rank, text, truth, number, value.to_owned()].map(|key| if is_descending { key + " DESC" } else { key })
    }

    fn row_count(&self, count: &Option<Expr>) -> Result<Option<i64>, Error> {
        let whole = |count| self.constant(count).and_then(Value::as_u64).map(|count| count.min(1 << 60).cast_signed());
        count
            .as_ref()
            .map(|count| {
                whole(count).ok_or_else(|| Error::query(0..0, "`SKIP` and `LIMIT` take a whole number from 0"))
            })
            .transpose()
    }

    fn constant<'e>(&'e self, expr: &'e Expr) -> Option<&'e Value> {
        match expr {
            Expr::Literal(value) => Some(value),
            Expr::Param(name) => self.param_values.get(name),
            _ => None,
        }
    }

    fn bind(&mut self, text: impl Into<String>) -> String {
        self.params.push(text.into());
        format!("${}", self.params.len())
    }
}

fn clause(opening: &str, parts: &[String], separator: &str) -> String {
    if parts.is_empty() { String::new() } else { format!("{opening}{}", parts.join(separator)) }
}
