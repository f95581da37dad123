//! A small Cypher with its text and its meaning, written from openCypher and with no thought of SQL.

use std::cmp::Ordering;
use std::fmt;

use serde_json::{Value, json};

pub(crate) const NODE_TYPES: [&str; 2] = ["A", "B"];
pub(crate) const EDGE_TYPES: [&str; 2] = ["R", "S"];
const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Literal(Value),
    Attr(usize, &'static str),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
}

/// An edge from an earlier node to a new one.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// 0 for `MATCH`, 1 for `OPTIONAL MATCH`, 2 to go on with the first clause if that can be done.
    pub(crate) clause: u8,
    pub(crate) from: usize,
    pub(crate) arrow: &'static str,
    pub(crate) edge_type: Option<&'static str>,
    pub(crate) node_type: Option<&'static str>,
    pub(crate) filter: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub(crate) node_type: Option<&'static str>,
    pub(crate) steps: Vec<Step>,
    pub(crate) test: Expr,
    /// 0 for plain rows, 1 for distinct ones, 2 for groups, 3 for one group.
    pub(crate) shape: u8,
    pub(crate) descends: bool,
    pub(crate) skip: usize,
    pub(crate) limit: usize,
}

/// The nodes so far, and the edges that the first clause has used.
type Row<'a> = (Vec<Option<&'a Value>>, Vec<(&'a Value, &'static str)>);

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        _ => None,
    }
}

fn sort_order(a: &Value, b: &Value) -> Ordering {
    let rank = |value: &Value| [value.is_null(), value.is_number(), value.is_boolean()];
    order(a, b).unwrap_or(rank(a).cmp(&rank(b)))
}

fn equal(a: &Value, b: &Value) -> Option<bool> {
    (!a.is_null() && !b.is_null()).then(|| order(a, b) == Some(Ordering::Equal))
}

fn any(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let truths: Vec<_> = truths.collect();
    if truths.contains(&Some(true)) { Some(true) } else { (!truths.contains(&None)).then_some(false) }
}

impl Expr {
    fn value(&self, nodes: &[Option<&Value>]) -> Value {
        let (operator, [a, b]) = match self {
            Self::Literal(value) => return value.clone(),
            Self::Attr(node, attr) => return nodes[*node].map_or(Value::Null, |node| node[attr].clone()),
            Self::Not(inner) => return inner.value(nodes).as_bool().map(|truth| !truth).into(),
            Self::IsNull(inner) => return inner.value(nodes).is_null().into(),
            Self::Binary(operator, sides) => (*operator, sides.each_ref().map(|side| side.value(nodes))),
        };
        let texts = a.as_str().zip(b.as_str());
        let not = |truth: Option<bool>| truth.map(|truth| !truth);
        Value::from(match operator {
            "OR" => any([a.as_bool(), b.as_bool()].into_iter()),
            "AND" => not(any([not(a.as_bool()), not(b.as_bool())].into_iter())),
            "=" => equal(&a, &b),
            "<>" => not(equal(&a, &b)),
            "IN" => b.as_array().and_then(|items| any(items.iter().map(|item| equal(&a, item)))),
            "CONTAINS" => texts.map(|(a, b)| a.contains(b)),
            "STARTS WITH" => texts.map(|(a, b)| a.starts_with(b)),
            "ENDS WITH" => texts.map(|(a, b)| a.ends_with(b)),
            _ => order(&a, &b).map(|order| operator.contains(["<", "=", ">"][(order as i8 + 1) as usize])),
        })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(value) => write!(f, "{value}"),
            Self::Attr(node, attr) => write!(f, "{}.{attr}", NAMES[*node]),
            Self::Not(inner) => write!(f, "(NOT {inner})"),
            Self::IsNull(inner) => write!(f, "({inner} IS NULL)"),
            Self::Binary(operator, sides) => write!(f, "({} {operator} {})", sides[0], sides[1]),
        }
    }
}

impl Query {
    fn goes_on(&self, step: usize) -> bool {
        self.steps[..=step].iter().all(|step| step.clause == 2)
            && self.steps[..step].iter().all(|step| step.filter.is_none())
    }

    pub(crate) fn returning(&self, columns: &str) -> String {
        let typed = |name: Option<&str>| name.map(|name| format!(":{name}")).unwrap_or_default();
        let mut text = format!("MATCH (a{})", typed(self.node_type));
        for (index, step) in self.steps.iter().enumerate() {
            let opening = if self.goes_on(index) {
                ","
            } else if step.clause == 1 {
                " OPTIONAL MATCH"
            } else {
                " MATCH"
            };
            let left = if step.arrow == "<-" { "<" } else { "" };
            let right = if step.arrow == "->" { ">" } else { "" };
            text += &format!(
                "{opening} ({}){left}-[{}]-{right}({}{})",
                NAMES[step.from],
                typed(step.edge_type),
                NAMES[index + 1],
                typed(step.node_type)
            );
            text.extend(step.filter.iter().map(|filter| format!(" WHERE {filter}")));
        }
        format!("{text} RETURN {columns}")
    }

    pub(crate) fn evaluate(&self, graph: &[Value]) -> Vec<Vec<Value>> {
        let is_a = |node: &Value, wanted: Option<&str>| wanted.is_none_or(|wanted| node["kind"] == wanted);
        let mut rows: Vec<Row<'_>> =
            graph.iter().filter(|node| is_a(node, self.node_type)).map(|node| (vec![Some(node)], vec![])).collect();
        for (index, step) in self.steps.iter().enumerate() {
            rows = rows
                .iter()
                .flat_map(|row| self.extend(row, index, graph.iter().filter(|node| is_a(node, step.node_type))))
                .collect();
        }
        let last = self.steps.len();
        let cells = |(nodes, _): &Row<'_>| {
            [Expr::Attr(0, "v"), self.test.clone(), Expr::Attr(last, "id")].map(|cell| cell.value(nodes)).to_vec()
        };
        let mut rows: Vec<Vec<Value>> = rows.iter().map(cells).collect();
        rows.sort_by(|a, b| a.iter().zip(b).fold(Ordering::Equal, |order, (a, b)| order.then(sort_order(a, b))));
        let summary = |group: &[Vec<Value>]| {
            let mut ids: Vec<Value> = group.iter().map(|row| row[2].clone()).filter(|id| !id.is_null()).collect();
            ids.sort_by(sort_order);
            let collected = json!(ids);
            ids.dedup();
            [json!(group.len()), json!(ids.len()), collected]
        };
        match self.shape {
            1 => rows.dedup(),
            2 => {
                rows = rows
                    .chunk_by(|a, b| a[..2] == b[..2])
                    .map(|group| [&group[0][..2], &summary(group)].concat())
                    .collect()
            }
            3 => return vec![summary(&rows).to_vec()],
            _ => {}
        }
        if self.descends {
            rows.reverse();
        }
        rows.into_iter().skip(self.skip).take(self.limit).collect()
    }

    fn extend<'a>(
        &self,
        (nodes, used): &Row<'a>,
        index: usize,
        candidates: impl Iterator<Item = &'a Value>,
    ) -> Vec<Row<'a>> {
        let step = &self.steps[index];
        let mut rows = Vec::new();
        for (near, far) in candidates.filter_map(|far| Some((nodes[step.from]?, far))) {
            let mut ways = [(near, far, "<-"), (far, near, "->")]
                .into_iter()
                .filter(|way| way.2 != step.arrow)
                .map(|way| (way.0, way.1))
                .collect::<Vec<_>>();
            ways.dedup();
            for ((source, target), edge) in ways.into_iter().flat_map(|way| EDGE_TYPES.map(|edge| (way, edge))) {
                let nodes = [&nodes[..], &[Some(far)]].concat();
                let holds = source[edge] == format!("{}:{}", target["kind"].as_str().unwrap_or_default(), target["id"])
                    && step.edge_type.is_none_or(|wanted| wanted == edge)
                    && !(self.goes_on(index) && used.contains(&(source, edge)))
                    && step.filter.as_ref().is_none_or(|filter| filter.value(&nodes) == true);
                rows.extend(holds.then(|| (nodes, vec![(source, edge)])));
            }
        }
        if rows.is_empty() && step.clause == 1 { vec![([&nodes[..], &[None]].concat(), vec![])] } else { rows }
    }

    /// What is collected has no order.
    pub(crate) fn normalised(&self, mut rows: Vec<Vec<Value>>) -> Vec<Vec<Value>> {
        rows.iter_mut().flatten().filter_map(Value::as_array_mut).for_each(|items| items.sort_by(sort_order));
        rows
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = format!("a.v, {} AS test", self.test);
        let last = NAMES[self.steps.len()];
        let summary = format!("count(*), count(DISTINCT {last}), collect({last}.id)");
        let (columns, order) = match self.shape {
            3 => return f.write_str(&self.returning(&summary)),
            2 => (format!("{keys}, {summary}"), vec!["a.v", "test"]),
            shape => (
                format!("{} {keys}, {last}.id AS last", if shape == 1 { "DISTINCT" } else { "" }),
                vec!["a.v", "test", "last"],
            ),
        };
        let order: Vec<String> =
            order.iter().map(|key| format!("{key}{}", if self.descends { " DESC" } else { "" })).collect();
        write!(f, "{} ORDER BY {} SKIP {} LIMIT {}", self.returning(&columns), order.join(", "), self.skip, self.limit)
    }
}
