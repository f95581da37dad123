//! Translates an expression to a JSON value, or to a condition. SQL and Cypher share the same three-valued logic.

use serde_json::Value;

use super::{Dialect, Translator};
use crate::Error;
use crate::cypher::{Expr, Operator};

/// The SQL repeats each operand, so its size grows exponentially with nesting.
const MAX_SQL_BYTES: usize = 256 << 10;

impl Translator<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Result<String, Error> {
        let dialect = self.dialect;
        let sql = match expr {
            Expr::Literal(_) | Expr::Param(_) => {
                let json = self.constant(expr).unwrap_or(&Value::Null).to_string();
                format!("nullif({}, 'null')", dialect.parse(&self.bind(json)))
            }
            Expr::List(items) => {
                dialect.array(&items.iter().map(|item| self.value(item)).collect::<Result<Vec<_>, _>>()?)
            }
            Expr::Node(node) => dialect.encode(&format!("n{node}.ref")),
            Expr::NodeId(node) => dialect.encode(&format!("n{node}.id")),
            Expr::EdgeType(edge) => dialect.encode(&self.edges[edge][1]),
            Expr::Edge(edge) => {
                let [source, edge_type, target] = &self.edges[edge];
                let parts = [edge_type, &format!("(SELECT id FROM nodes WHERE ref = {source})"), target]
                    .map(|part| dialect.encode(part));
                format!("CASE WHEN {source} IS NOT NULL THEN {} END", dialect.array(&parts))
            }
            Expr::Attr(node, keys) => {
                let path: String =
                    dialect.path(keys).into_iter().map(|step| format!(" -> {}", self.bind(step))).collect();
                format!("nullif({}{path}, 'null')", dialect.parse(&format!("n{node}.attrs")))
            }
            Expr::AttrOrId(node) => {
                format!(
                    "coalesce({}, {})",
                    self.value(&Expr::Attr(*node, vec!["id".to_owned()]))?,
                    self.value(&Expr::NodeId(*node))?
                )
            }
            Expr::Aggregate { .. } => return Err(Error::query(0..0, "`count` and `collect` belong in `RETURN`")),
            test => dialect.encode_boolean(&self.truth(test)?),
        };
        if sql.len() > MAX_SQL_BYTES {
            Err(Error::query(0..0, "the query is too involved"))
        } else {
            Ok(format!("({sql})"))
        }
    }

    pub(super) fn truth(&mut self, expr: &Expr) -> Result<String, Error> {
        let mut joined = |parts: &[Expr], word| {
            Ok::<_, Error>(parts.iter().map(|part| self.truth(part)).collect::<Result<Vec<_>, _>>()?.join(word))
        };
        let sql = match expr {
            Expr::And(parts) => joined(parts, " AND ")?,
            Expr::Or(parts) => joined(parts, " OR ")?,
            Expr::Not(inner) => format!("NOT {}", self.truth(inner)?),
            Expr::IsNull(inner) => format!("{} IS NULL", self.value(inner)?),
            Expr::HasType(node, name) => {
                let column = format!("n{node}.type");
                format!(
                    "{} = {}",
                    if self.start_nodes.contains(node) { column } else { self.dialect.unindexed(&column) },
                    self.bind(name)
                )
            }
            Expr::Compare(operator, sides) => self.compare(*operator, sides)?,
            value => self.dialect.truth(&self.value(value)?),
        };
        Ok(format!("({sql})"))
    }

    fn compare(&mut self, operator: Operator, [left, right]: &[Expr; 2]) -> Result<String, Error> {
        let dialect = self.dialect;
        let known_text = self.constant(right).and_then(Value::as_str).map(str::to_owned);
        if let (Operator::Equal, Expr::NodeId(node), Some(id)) = (operator, left, &known_text) {
            return Ok(format!("n{node}.id = {}", self.bind(id)));
        }
        let a = self.value(left)?;
        let b = self.value(right)?;
        let text = dialect.text(&a);
        let part = dialect.text(&b);
        Ok(match operator {
            Operator::Equal if known_text.is_some() => format!("{a} = {b}"),
            Operator::Equal => format!("{} = {}", dialect.comparable(&a), dialect.comparable(&b)),
            Operator::Order(symbol) => {
                let alike = [Dialect::number, Dialect::text, Dialect::truth]
                    .map(|of| format!("{} {symbol} {}", of(dialect, &a), of(dialect, &b)));
                format!("coalesce({})", alike.join(", "))
            }
            Operator::In => dialect.is_in(&a, &b),
            Operator::Contains => format!("{} > 0", dialect.position(&text, &part)),
            Operator::StartsWith => format!("substr({text}, 1, length({part})) = {part}"),
            Operator::EndsWith => format!("substr({text}, length({text}) - length({part}) + 1) = {part}"),
        })
    }
}
