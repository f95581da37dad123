//! Translates patterns to joins. SQLite keeps the table order of a `CROSS JOIN`, so each pattern starts at
//! the node with the fewest candidates, and reaches the other nodes through indexes.

use super::{Translator, clause};
use crate::Error;
use crate::cypher::{Expr, Match, Operator, Step};

#[derive(Default)]
struct Joins {
    tables: String,
    conditions: Vec<String>,
    nodes: Vec<usize>,
}

impl Joins {
    fn sql(&self) -> String {
        format!("FROM (SELECT 1) AS one{}{}", self.tables, clause(" WHERE ", &self.conditions, " AND "))
    }
}

impl Translator<'_> {
    pub(super) fn join_clauses(&mut self) -> Result<String, Error> {
        let mut all = Joins::default();
        for (index, pattern) in self.statement.clauses.iter().enumerate() {
            if !pattern.is_optional {
                self.join(pattern, &mut all)?;
                continue;
            }
            let mut own = Joins::default();
            self.join(pattern, &mut own)?;
            let refs = own.nodes.iter().map(|node| format!("n{node}.ref"));
            let edges = pattern.steps.iter().flat_map(|step| self.edges[&step.edge].clone());
            let columns: Vec<String> = refs.chain(edges).chain(["1".to_owned()]).collect();
            let (join, columns) = self.dialect.optional(&format!("o{index}"), &columns, &own.sql());
            all.tables += &join;
            let (refs, edges) = columns.split_at(own.nodes.len());
            all.tables.extend(
                own.nodes
                    .iter()
                    .zip(refs)
                    .map(|(node, found)| format!(" LEFT JOIN nodes AS n{node} ON n{node}.ref = {found}")),
            );
            self.edges.extend(pattern.steps.iter().map(|step| step.edge).zip(edges.as_chunks().0.iter().cloned()));
        }
        if let Some((node, revision)) = self.recent {
            all.conditions.push(format!("n{node}.revision > {revision}"));
        }
        Ok(all.sql())
    }

    fn join(&mut self, pattern: &Match, joins: &mut Joins) -> Result<(), Error> {
        // A node that an earlier optional pattern left null matches nothing.
        let earlier = pattern.nodes.iter().filter(|node| self.bound_nodes.contains(node));
        joins.conditions.extend(earlier.map(|node| format!("n{node}.ref IS NOT NULL")));

        let mut steps: Vec<&Step> = pattern.steps.iter().collect();
        loop {
            let is_bound = |node: &usize| self.bound_nodes.contains(node);
            if let Some(next) = steps.iter().position(|step| is_bound(&step.from) || is_bound(&step.to)) {
                self.follow(steps.remove(next), joins);
            } else if let Some(&start) =
                pattern.nodes.iter().filter(|node| !is_bound(node)).min_by_key(|node| self.cost(**node, pattern))
            {
                self.start_nodes.insert(start);
                self.add_node(start, joins);
            } else {
                break;
            }
        }
        // Within one pattern, no edge is used twice.
        let edges: Vec<String> = pattern.steps.iter().map(|step| self.edges[&step.edge].join(", ")).collect();
        for (index, edge) in edges.iter().enumerate() {
            joins.conditions.extend(edges[..index].iter().map(|other| format!("({edge}) <> ({other})")));
        }
        for condition in &pattern.conditions {
            joins.conditions.push(self.truth(condition)?);
        }
        Ok(())
    }

    /// Estimates how many rows the join would start from, if it started at `node`.
    fn cost(&self, node: usize, pattern: &Match) -> i64 {
        let compared = |condition: &Expr| match condition {
            Expr::Compare(Operator::Equal | Operator::In, sides) => {
                sides.iter().find(|side| side.variable() == Some(Expr::Node(node))).cloned()
            }
            _ => None,
        };
        let size = self.statement.node_types[node]
            .as_deref()
            .and_then(|name| self.type_sizes.get(name))
            .copied()
            .unwrap_or(1_000_000);
        match pattern.conditions.iter().find_map(compared) {
            _ if self.recent.is_some_and(|(recent, _)| recent == node) => 0,
            Some(Expr::NodeId(_)) => 0,
            Some(_) => size / 2,
            None => size,
        }
    }

    fn add_node(&mut self, node: usize, joins: &mut Joins) {
        if self.bound_nodes.insert(node) {
            joins.tables += &format!(" CROSS JOIN nodes AS n{node}");
            joins.conditions.push(format!("n{node}.deleted_at IS NULL"));
            joins.nodes.push(node);
        }
    }

    fn follow(&mut self, step: &Step, joins: &mut Joins) {
        let edge = format!("e{}", step.edge);
        let (near, far) =
            if self.bound_nodes.contains(&step.from) { (step.from, step.to) } else { (step.to, step.from) };
        joins.tables += &format!(" CROSS JOIN edges AS {edge}");
        self.add_node(far, joins);
        self.edges.insert(step.edge, ["source", "type", "target"].map(|column| format!("{edge}.{column}")));

        let leads = |from, to| {
            format!(
                "{edge}.source = n{from}.ref AND {edge}.target = n{to}.id AND coalesce({edge}.target_type, n{to}.type) = n{to}.type"
            )
        };
        joins.conditions.push(match step.is_directed {
            true => leads(step.from, step.to),
            // The first two conditions follow from the third. They are there so that each table can use an index.
            false => format!(
                "({edge}.source = n{near}.ref OR {edge}.target = n{near}.id)
                 AND (n{far}.ref = CASE WHEN {edge}.target = n{near}.id THEN {edge}.source END
                      OR n{far}.id = CASE WHEN {edge}.source = n{near}.ref THEN {edge}.target END)
                 AND ({} OR {})",
                leads(near, far),
                leads(far, near)
            ),
        });
        let mut is_of_type = |name: &String| {
            let name = self.bind(name);
            let own = format!("{edge}.type");
            // A type with no prefix, such as `HAS_LABEL`, matches that type of any provider.
            format!("{own} = {name} OR substr({own}, length({own}) - length({name})) = '.' || {name}")
        };
        let types: Vec<String> = step.types.iter().map(&mut is_of_type).collect();
        if !types.is_empty() {
            joins.conditions.push(format!("({})", types.join(" OR ")));
        }
    }
}
