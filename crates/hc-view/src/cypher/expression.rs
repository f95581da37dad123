//! Expressions, from the loosest operator to the tightest.

use serde_json::Value;

use super::lexer::Token;
use super::parser::Parser;
use super::{Expr, Operator};
use crate::Error;

const MAX_DEPTH: usize = 32;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr, Error> {
        let depth = self.depth;
        self.increase_depth()?;
        let expression = self.joined("OR", Expr::Or, |parser| parser.joined("AND", Expr::And, Self::negation));
        self.depth = depth;
        expression
    }

    fn increase_depth(&mut self) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            Err(self.error(self.at, format!("an expression may be nested at most {MAX_DEPTH} deep")))
        } else {
            Ok(())
        }
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Expr>) -> Expr,
        part: fn(&mut Self) -> Result<Expr, Error>,
    ) -> Result<Expr, Error> {
        let depth = self.depth;
        let mut parts = vec![part(self)?];
        while self.eat(word) {
            self.depth = depth;
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn negation(&mut self) -> Result<Expr, Error> {
        if self.eat("NOT") {
            self.increase_depth().and_then(|()| self.negation()).map(|inner| Expr::Not(Box::new(inner)))
        } else {
            self.comparison()
        }
    }

    /// `a < b < c` is `a < b AND b < c`.
    fn comparison(&mut self) -> Result<Expr, Error> {
        let start = self.at;
        let mut left = self.predicate()?;
        let mut tests = Vec::new();
        while let Some(symbol) = ["=", "<>", "!=", "<", "<=", ">", ">="].into_iter().find(|symbol| self.eat(symbol)) {
            // A chain copies each inner operand, so nested chains would grow exponentially.
            if !tests.is_empty() && left.any(&|part| matches!(part, Expr::And(_))) {
                return Err(self.unsupported(start, "a chain of comparisons around `AND`"));
            }
            let right = self.predicate()?;
            let operator = if symbol.starts_with(['=', '!']) || symbol == "<>" {
                Operator::Equal
            } else {
                Operator::Order(symbol)
            };
            let test = self.compare(start, operator, std::mem::replace(&mut left, right.clone()), right)?;
            tests.push(if operator == Operator::Equal && symbol != "=" { Expr::Not(Box::new(test)) } else { test });
        }
        Ok(if tests.len() > 1 { Expr::And(tests) } else { tests.pop().unwrap_or(left) })
    }

    fn predicate(&mut self) -> Result<Expr, Error> {
        let start = self.at;
        let mut left = self.atom()?;
        let operators = [
            ("IN", Operator::In),
            ("CONTAINS", Operator::Contains),
            ("STARTS", Operator::StartsWith),
            ("ENDS", Operator::EndsWith),
        ];
        loop {
            if self.eat("IS") {
                let is_negated = self.eat("NOT");
                left = self.expect("NULL").map(|()| Expr::IsNull(Box::new(left)))?;
                left = if is_negated { Expr::Not(Box::new(left)) } else { left };
            } else if let Some((_, operator)) = operators.into_iter().find(|(word, _)| self.eat(word)) {
                if matches!(operator, Operator::StartsWith | Operator::EndsWith) {
                    self.expect("WITH")?;
                }
                let right = self.atom()?;
                left = self.compare(start, operator, left, right)?;
            } else if self.is("-") || self.is("[") {
                return Err(self.unsupported(
                    self.at,
                    if self.is("[") { "an index into a list" } else { "`-`, or a pattern in an expression," },
                ));
            } else {
                return Ok(left);
            }
            self.increase_depth()?;
        }
    }

    fn compare(&self, start: usize, operator: Operator, left: Expr, right: Expr) -> Result<Expr, Error> {
        match (operator, &left, &right) {
            (Operator::Equal, Expr::Node(_), Expr::Node(_)) => {}
            (_, Expr::Node(_), _) | (_, _, Expr::Node(_)) => {
                return Err(self.error(start, "a node can only be tested for being another; name an attr"));
            }
            _ => {}
        }
        Ok(Expr::compare(operator, left, right))
    }

    fn atom(&mut self) -> Result<Expr, Error> {
        let start = self.at;
        let token = self.peek().clone();
        let is_variable = matches!(&token, Token::Word(word) if self.variables.contains_key(word));
        if let Some(unsupported_token_error) = self.unsupported_token_error().filter(|_| !is_variable) {
            return Err(unsupported_token_error);
        }
        if let Some((_, value)) = [("NULL", Value::Null), ("TRUE", true.into()), ("FALSE", false.into())]
            .into_iter()
            .find(|(word, _)| self.eat(word))
        {
            return Ok(Expr::Literal(value));
        }
        if matches!(token, Token::End | Token::Symbol(_)) && !["(", "[", "-", "{"].iter().any(|symbol| self.is(symbol))
        {
            return Err(self.expected("a value"));
        }
        self.at += 1;
        match (token, self.peek().clone()) {
            (Token::Text(text), _) => Ok(Expr::Literal(text.into())),
            (Token::Number(number), _) => Ok(Expr::Literal(number.into())),
            (Token::Symbol("-"), Token::Number(number)) => {
                self.at += 1;
                Ok(Expr::Literal(format!("-{number}").parse().unwrap_or_default()))
            }
            (Token::Param(name), _) => {
                self.statement.params.push((name.clone(), self.span(start)));
                Ok(Expr::Param(name))
            }
            (Token::Symbol("("), _) => self.expression().and_then(|inner| self.expect(")").map(|()| inner)),
            (Token::Symbol("["), _) => self.list(start),
            (Token::Word(name), Token::Symbol("(")) => self.call(start, &name),
            (Token::Word(name) | Token::Name(name), _) => self.variable(start, &name),
            (symbol, _) => Err(self.unsupported(start, if symbol == Token::Symbol("{") { "a map" } else { "`-`" })),
        }
    }

    fn list(&mut self, start: usize) -> Result<Expr, Error> {
        let items = if self.is("]") { Vec::new() } else { self.separated(Self::expression)? };
        self.expect("]")?;
        let literals =
            items.iter().map(|item| if let Expr::Literal(value) = item { Some(value.clone()) } else { None });
        match literals.collect::<Option<Value>>() {
            Some(list) => Ok(Expr::Literal(list)),
            None if items.iter().any(|item| matches!(item, Expr::Node(_))) => {
                Err(self.unsupported(start, "a node in a list"))
            }
            None => Ok(Expr::List(items)),
        }
    }

    fn call(&mut self, start: usize, name: &str) -> Result<Expr, Error> {
        let function = name.to_lowercase();
        if !["count", "collect", "id", "type"].contains(&function.as_str()) {
            return Err(self.unsupported(start, &format!("the function `{name}`")));
        }
        self.expect("(")?;
        let is_distinct = function.starts_with('c') && self.eat("DISTINCT");
        let of = if function == "count" && !is_distinct && self.eat("*") {
            Expr::Literal(true.into())
        } else {
            self.expression()?
        };
        self.expect(")")?;
        match (function.as_str(), of) {
            ("id", Expr::Node(node)) => Ok(Expr::NodeId(node)),
            ("type", Expr::Edge(edge)) => Ok(Expr::EdgeType(edge)),
            ("id" | "type", _) => Err(self.error(start, "`id` takes a node, and `type` a relationship")),
            (_, of) => Ok(Expr::Aggregate { is_count: function == "count", is_distinct, of: Box::new(of) }),
        }
    }

    fn variable(&mut self, start: usize, name: &str) -> Result<Expr, Error> {
        let variable = self
            .variables
            .get(name)
            .cloned()
            .ok_or_else(|| self.error(start, format!("there is no variable `{name}`")))?;
        let mut path = Vec::new();
        loop {
            if self.eat(".") {
                path.push(self.name().ok_or_else(|| self.expected("the name of an attr"))?);
            } else if self.eat("->>") {
                let Token::Text(key) = self.peek().clone() else {
                    return Err(self.expected("the name of an attr, in quotes"));
                };
                self.at += 1;
                path.extend(
                    key.strip_prefix("$.")
                        .map_or(vec![&*key], |keys| keys.split('.').collect())
                        .into_iter()
                        .map(str::to_owned),
                );
            } else {
                break;
            }
        }
        match (variable, path.split_first()) {
            (Expr::Node(node), None) if self.eat(":") => Ok(Expr::HasType(node, self.dotted_name()?)),
            (variable, None) => Ok(variable),
            (Expr::Node(node), Some((first, []))) if first == "id" => Ok(Expr::AttrOrId(node)),
            (Expr::Node(node), Some((first, rest))) if first == "attrs" => Ok(Expr::Attr(node, rest.to_vec())),
            (Expr::Node(node), _) => Ok(Expr::Attr(node, path)),
            _ => Err(self.error(start, "only a node has attrs")),
        }
    }
}
