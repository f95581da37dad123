//! From a query's text to a [`Statement`], in which each variable is an index.

mod expression;
mod lexer;
mod parser;

use std::ops::Range;

use serde_json::Value;

pub(crate) use self::parser::parse;

#[derive(Clone, Debug, Default)]
pub(crate) struct Statement {
    pub(crate) clauses: Vec<Match>,
    /// The type that each node variable was first given.
    pub(crate) node_types: Vec<Option<String>>,
    pub(crate) params: Vec<(String, Range<usize>)>,
    pub(crate) is_distinct: bool,
    /// The returned columns, followed by the columns that only `ORDER BY` uses.
    pub(crate) columns: Vec<Expr>,
    /// One for each column that is returned.
    pub(crate) names: Vec<String>,
    /// The sort keys: an index into `columns`, and whether the order is descending.
    pub(crate) order: Vec<(usize, bool)>,
    pub(crate) skip: Option<Expr>,
    pub(crate) limit: Option<Expr>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Match {
    pub(crate) is_optional: bool,
    pub(crate) nodes: Vec<usize>,
    pub(crate) steps: Vec<Step>,
    /// The clause's node types, property maps and `WHERE`, all as conditions.
    pub(crate) conditions: Vec<Expr>,
}

/// An edge in a pattern.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) edge: usize,
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) is_directed: bool,
    /// The edge must have one of these types. An empty list allows any type.
    pub(crate) types: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Literal(Value),
    Param(String),
    List(Vec<Expr>),
    Node(usize),
    Edge(usize),
    Attr(usize, Vec<String>),
    /// `n.id`: the attr `id` if the node has one, and otherwise the node's id.
    AttrOrId(usize),
    NodeId(usize),
    EdgeType(usize),
    HasType(usize, String),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Compare(Operator, Box<[Expr; 2]>),
    Aggregate {
        is_count: bool,
        is_distinct: bool,
        of: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Equal,
    /// `<`, `<=`, `>` or `>=`.
    Order(&'static str),
    In,
    Contains,
    StartsWith,
    EndsWith,
}

impl Expr {
    pub(crate) fn compare(operator: Operator, left: Self, right: Self) -> Self {
        Self::Compare(operator, Box::new([left, right]))
    }

    /// Whether `holds` is true of this expression or of any subexpression.
    pub(crate) fn any(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        let parts = match self {
            Self::List(parts) | Self::And(parts) | Self::Or(parts) => &parts[..],
            Self::Compare(_, sides) => &sides[..],
            Self::Not(part) | Self::IsNull(part) | Self::Aggregate { of: part, .. } => std::slice::from_ref(&**part),
            _ => &[],
        };
        holds(self) || parts.iter().any(|part| part.any(holds))
    }

    pub(crate) fn is_aggregate(&self) -> bool {
        matches!(self, Self::Aggregate { .. })
    }

    /// The node or edge that this expression reads directly.
    pub(crate) fn variable(&self) -> Option<Self> {
        match self {
            Self::Node(node)
            | Self::Attr(node, _)
            | Self::AttrOrId(node)
            | Self::NodeId(node)
            | Self::HasType(node, _) => Some(Self::Node(*node)),
            Self::Edge(edge) | Self::EdgeType(edge) => Some(Self::Edge(*edge)),
            _ => None,
        }
    }
}

impl Statement {
    pub(crate) fn is_grouped(&self) -> bool {
        self.is_distinct || self.columns.iter().any(Expr::is_aggregate)
    }
}
