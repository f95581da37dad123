//! Clauses and patterns.

use std::collections::HashMap;
use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{Expr, Match, Operator, Statement, Step};
use crate::Error;

const MAX_BYTES: usize = 16 << 10;
const MAX_VARIABLES: usize = 32;
const MAX_COLUMNS: usize = 64;
/// Keywords outside the supported subset. The error names the keyword.
const UNSUPPORTED: &[&str] =
    &["WITH", "UNWIND", "UNION", "CALL", "FOREACH", "LOAD", "USE", "CASE", "EXISTS", "XOR", "EXPLAIN", "PROFILE"];
const WRITES: &[&str] = &["CREATE", "MERGE", "DELETE", "DETACH", "SET", "REMOVE", "DROP"];

pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
    pub(super) at: usize,
    pub(super) depth: usize,
    pub(super) variables: HashMap<String, Expr>,
    pub(super) statement: Statement,
    edges: usize,
}

pub(crate) fn parse(text: &str) -> Result<Statement, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::query(0..0, format!("the query is over the limit of {} KiB", MAX_BYTES >> 10)));
    }
    let mut parser = Parser {
        text,
        tokens: tokens(text)?,
        at: 0,
        depth: 0,
        variables: HashMap::new(),
        statement: Statement::default(),
        edges: 0,
    };
    while !parser.eat("RETURN") {
        parser.match_clause()?;
    }
    parser.return_clause()?;
    parser.eat(";");
    if *parser.peek() == Token::End { Ok(parser.statement) } else { Err(parser.expected("the end of the query")) }
}

impl Parser<'_> {
    fn match_clause(&mut self) -> Result<(), Error> {
        let mut clause = Match { is_optional: self.eat("OPTIONAL"), ..Match::default() };
        if !self.eat("MATCH") {
            return Err(self.expected(if clause.is_optional { "`MATCH`" } else { "`MATCH` or `RETURN`" }));
        }
        self.separated(|parser| parser.path(&mut clause))?;
        if self.eat("WHERE") {
            match self.plain_expression()? {
                Expr::And(conditions) => clause.conditions.extend(conditions),
                condition => clause.conditions.push(condition),
            }
        }
        self.statement.clauses.push(clause);
        Ok(())
    }

    fn path(&mut self, clause: &mut Match) -> Result<(), Error> {
        if self.tokens.get(self.at + 1).is_some_and(|(next, _)| *next == Token::Symbol("=")) {
            return Err(self.unsupported(self.at, "a variable for a whole path"));
        }
        let mut left = self.node(clause)?;
        while self.is("-") || self.is("<") {
            let points_left = self.eat("<");
            let edge = self.edges;
            let mut types = Vec::new();
            self.edges += 1;
            self.expect("-")?;
            if self.eat("[") {
                if let Some(name) = self.name()
                    && self.variables.insert(name, Expr::Edge(edge)).is_some()
                {
                    return Err(self.error(self.at - 1, "a relationship needs a name of its own"));
                }
                while self.eat(if types.is_empty() { ":" } else { "|" }) {
                    self.eat(":");
                    types.push(self.dotted_name()?);
                }
                if self.is("*") || self.is("{") {
                    return Err(self.unsupported(
                        self.at,
                        if self.is("*") { "a variable-length path (`*`)" } else { "a property of a relationship" },
                    ));
                }
                self.expect("]")?;
            }
            self.expect("-")?;
            let points_right = self.eat(">");
            let right = self.node(clause)?;
            let (from, to) = if points_left { (right, left) } else { (left, right) };
            clause.steps.push(Step { edge, from, to, is_directed: points_left != points_right, types });
            left = right;
        }
        Ok(())
    }

    fn node(&mut self, clause: &mut Match) -> Result<usize, Error> {
        if self.statement.node_types.len() + self.edges >= MAX_VARIABLES {
            return Err(
                self.error(self.at, format!("a query may have at most {MAX_VARIABLES} nodes and relationships"))
            );
        }
        self.expect("(")?;
        let new = self.statement.node_types.len();
        let node = match self.name().map(|name| self.variables.entry(name).or_insert(Expr::Node(new)).clone()) {
            None => new,
            Some(Expr::Node(node)) => node,
            Some(_) => return Err(self.error(self.at - 1, "this is a relationship, and not a node")),
        };
        self.statement.node_types.resize(new.max(node + 1), None);
        while self.eat(":") {
            let node_type = self.dotted_name()?;
            if node == new {
                self.statement.node_types[node].get_or_insert(node_type.clone());
            }
            clause.conditions.push(Expr::HasType(node, node_type));
        }
        if self.eat("{") && !self.eat("}") {
            clause.conditions.extend(self.separated(|parser| {
                let key = parser.name().ok_or_else(|| parser.expected("the name of an attr"))?;
                parser.expect(":")?;
                let attr = if key == "id" { Expr::AttrOrId(node) } else { Expr::Attr(node, vec![key]) };
                Ok(Expr::compare(Operator::Equal, attr, parser.plain_expression()?))
            })?);
            self.expect("}")?;
        }
        clause.nodes.push(node);
        self.expect(")").map(|()| node)
    }

    fn return_clause(&mut self) -> Result<(), Error> {
        self.statement.is_distinct = self.eat("DISTINCT");
        if self.is("*") {
            return Err(self.unsupported(self.at, "`RETURN *`"));
        }
        let aliases = self.separated(|parser| {
            let start = parser.at;
            let column = parser.column()?;
            let written = parser.text[parser.span(start)].to_owned();
            let alias = parser.eat("AS").then(|| parser.name().ok_or_else(|| parser.expected("a name"))).transpose()?;
            let name = alias.clone().unwrap_or(written);
            if parser.statement.names.contains(&name) {
                return Err(parser.error(start, format!("two columns are called `{name}`; rename one with `AS`")));
            }
            parser.statement.names.push(name);
            parser.statement.columns.push(column.clone());
            Ok(alias.map(|alias| (alias, column)))
        })?;
        self.variables.extend(aliases.into_iter().flatten());
        if self.eat("ORDER") {
            self.expect("BY")?;
            self.statement.order = self.separated(Self::sort_key)?;
        }
        self.statement.skip = self.eat("SKIP").then(|| self.count()).transpose()?;
        self.statement.limit = self.eat("LIMIT").then(|| self.count()).transpose()?;
        Ok(())
    }

    fn sort_key(&mut self) -> Result<(usize, bool), Error> {
        let start = self.at;
        let key = self.column()?;
        let columns = &self.statement.columns;
        let index = columns.iter().position(|column| *column == key).unwrap_or(columns.len());
        if index == columns.len() {
            // An extra sort column must not change the grouping, so it cannot be an aggregate or use an unreturned variable.
            let is_not_returned = |part: &Expr| part.variable().is_some_and(|variable| !columns.contains(&variable));
            if key.is_aggregate() || (self.statement.is_grouped() && key.any(&is_not_returned)) {
                return Err(
                    self.error(start, "with `DISTINCT`, `count` or `collect`, return this in order to sort by it")
                );
            }
            self.statement.columns.push(key);
        }
        let direction = ["ASC", "ASCENDING", "DESC", "DESCENDING"].into_iter().find(|word| self.eat(word));
        Ok((index, direction.is_some_and(|word| word.starts_with('D'))))
    }

    fn column(&mut self) -> Result<Expr, Error> {
        let start = self.at;
        let column = self.expression()?;
        let inner = if let Expr::Aggregate { of, .. } = &column { of } else { &column };
        if inner.any(&Expr::is_aggregate) {
            return Err(self.unsupported(start, "`count` or `collect` inside another expression"));
        }
        if self.statement.columns.len().max(self.statement.order.len()) >= MAX_COLUMNS {
            return Err(self.error(start, format!("a query may have at most {MAX_COLUMNS} columns")));
        }
        Ok(column)
    }

    fn plain_expression(&mut self) -> Result<Expr, Error> {
        let start = self.at;
        let expression = self.expression()?;
        if expression.any(&Expr::is_aggregate) {
            Err(self.error(start, "`count` and `collect` belong in `RETURN`"))
        } else {
            Ok(expression)
        }
    }

    fn count(&mut self) -> Result<Expr, Error> {
        match (self.at, self.expression()?) {
            (_, count @ Expr::Param(_)) => Ok(count),
            (_, Expr::Literal(count)) if count.is_u64() => Ok(Expr::Literal(count)),
            (start, _) => Err(self.error(start, "expected a whole number from 0, or a parameter")),
        }
    }

    pub(super) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn name(&mut self) -> Option<String> {
        let (Token::Word(name) | Token::Name(name)) = self.peek().clone() else { return None };
        self.at += 1;
        Some(name)
    }

    pub(super) fn dotted_name(&mut self) -> Result<String, Error> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat(".") {
            parts.push(self.name().ok_or_else(|| self.expected("the name of a type"))?);
        }
        Ok(parts.join("."))
    }

    pub(super) fn peek(&self) -> &Token {
        &self.tokens[self.at].0
    }

    /// Whether this keyword or symbol is next.
    pub(super) fn is(&self, wanted: &str) -> bool {
        match self.peek() {
            Token::Word(word) => word.eq_ignore_ascii_case(wanted),
            Token::Symbol(symbol) => *symbol == wanted,
            _ => false,
        }
    }

    pub(super) fn eat(&mut self, wanted: &str) -> bool {
        let is_next = self.is(wanted);
        self.at += usize::from(is_next);
        is_next
    }

    pub(super) fn expect(&mut self, wanted: &str) -> Result<(), Error> {
        if self.eat(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    /// The bytes from the token `start` to the last consumed token. If `start` is not consumed yet, its bytes alone.
    pub(super) fn span(&self, start: usize) -> Range<usize> {
        self.tokens[start].1.start..self.tokens[self.at.saturating_sub(1).max(start)].1.end
    }

    pub(super) fn error(&self, start: usize, message: impl Into<String>) -> Error {
        Error::query(self.span(start), message)
    }

    pub(super) fn unsupported(&self, start: usize, what: &str) -> Error {
        self.error(start, format!("{what} is not supported"))
    }

    /// An error that names the next token, if that is a Cypher feature that is not supported.
    pub(super) fn unsupported_token_error(&self) -> Option<Error> {
        let among = |words: &[&'static str]| words.iter().copied().find(|word| self.is(word));
        if let Some(word) = among(WRITES) {
            return Some(self.error(self.at, format!("`{word}` is not supported: queries only read")));
        }
        let word = among(UNSUPPORTED).or(among(&["=~", "+", "*", "/", "%", "^"]))?;
        Some(self.unsupported(self.at, &format!("`{word}`")))
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        let found = if *self.peek() == Token::End {
            "the end".to_owned()
        } else {
            format!("`{}`", &self.text[self.span(self.at)])
        };
        self.unsupported_token_error().unwrap_or_else(|| self.error(self.at, format!("expected {what}, found {found}")))
    }
}
