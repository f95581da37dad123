//! The operators of `match`: each a test of one value.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use jiff::tz::Offset;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use regex::Regex;
use serde_json::Value;

use crate::case::Case;
use crate::error::{Error, each_entry};

const OPERATORS: &[&str] = &["contains", "pattern", "in", "not", "exists", "gt", "gte", "lt", "lte", "older_than"];

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Exact(Value),
    Contains(Value),
    Pattern(Regex),
    In(Vec<Value>),
    /// At least one of these fails.
    Not(Vec<Condition>),
    Exists(bool),
    /// A time that lies further back than this, by the clock at the moment of asking.
    OlderThan(SignedDuration),
    Compare {
        side: Ordering,
        or_equal: bool,
        bound: Value,
    },
}

impl Condition {
    /// A map is a set of operators, all of which must hold. Anything else is matched exactly.
    pub(crate) fn parse(written: &Value) -> Result<Vec<Self>, Error> {
        match written {
            Value::Object(operators) if operators.is_empty() => Err(Error::expected("a value or an operator", written)),
            Value::Object(operators) => each_entry(operators, Self::parse_operator),
            exact => Ok(vec![Self::Exact(exact.clone())]),
        }
    }

    fn parse_operator(name: &str, operand: &Value) -> Result<Self, Error> {
        let comparison = |side, or_equal| match operand {
            Value::Number(_) | Value::String(_) => Ok(Self::Compare { side, or_equal, bound: operand.clone() }),
            _ => Err(Error::expected("a number or text", operand)),
        };
        match (name, operand) {
            ("contains", _) => list_item(operand).map(Self::Contains),
            ("pattern", Value::String(pattern)) => compile(pattern).map(Self::Pattern),
            ("pattern", _) => Err(Error::expected("a regex", operand).help("put it in single quotes")),
            ("in", Value::Array(choices)) if !choices.is_empty() => Ok(Self::In(choices.clone())),
            ("in", _) => Err(Error::expected("a list of values", operand)),
            ("not", _) => Self::parse(operand).map(Self::Not),
            ("exists", Value::Bool(exists)) => Ok(Self::Exists(*exists)),
            ("exists", _) => Err(Error::expected("true or false", operand)),
            ("gt", _) => comparison(Ordering::Greater, false),
            ("gte", _) => comparison(Ordering::Greater, true),
            ("lt", _) => comparison(Ordering::Less, false),
            ("lte", _) => comparison(Ordering::Less, true),
            ("older_than", _) => age(operand)
                .map(Self::OlderThan)
                .ok_or_else(|| Error::expected("a duration such as 12h or 30d", operand)),
            _ if crate::transition::OPERATORS.contains(&name) => {
                Err(Error::unknown("operator", name, OPERATORS).help(format!("`{name}` belongs under `transition`")))
            }
            _ => Err(Error::unknown("operator", name, OPERATORS)),
        }
    }

    pub(crate) fn holds(&self, value: &Value, case: Case) -> bool {
        match self {
            Self::Exact(expected) => case.equal(value, expected),
            Self::Contains(item) => case.contains(value, item),
            Self::Pattern(regex) => as_text(value).is_some_and(|text| regex.is_match(&text)),
            Self::In(choices) => choices.iter().any(|choice| case.equal(value, choice)),
            Self::Not(conditions) => !conditions.iter().all(|condition| condition.holds(value, case)),
            Self::Exists(exists) => value.is_null() != *exists,
            Self::OlderThan(age) => time(value).is_some_and(|time| Timestamp::now().duration_since(time) > *age),
            Self::Compare { side, or_equal, bound } => {
                case.compare(value, bound).is_some_and(|order| order == *side || (*or_equal && order.is_eq()))
            }
        }
    }
}

/// Completes the sentence "expected …".
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(value) => write!(f, "{value}"),
            Self::Contains(item) => write!(f, "a list that contains {item}"),
            Self::Pattern(regex) => write!(f, "text that matches /{regex}/"),
            Self::In(choices) => write!(f, "one of {}", Value::from(choices.as_slice())),
            Self::Not(conditions) => {
                let parts: Vec<String> = conditions.iter().map(Self::to_string).collect();
                write!(f, "anything but {}", parts.join(" and "))
            }
            Self::OlderThan(age) => write!(f, "a time more than {age:#} ago"),
            Self::Exists(true) => f.write_str("a value"),
            Self::Exists(false) => f.write_str("no value"),
            Self::Compare { side, or_equal, bound } => {
                let words = match (side.is_gt(), or_equal) {
                    (true, false) => "more than",
                    (true, true) => "at least",
                    (false, false) => "less than",
                    (false, true) => "at most",
                };
                write!(f, "{words} {bound}")
            }
        }
    }
}

/// Checks the operand of `contains`, `added` or `removed`. A list is refused: it would be searched for as a
/// single item, which is never what was meant.
pub(crate) fn list_item(operand: &Value) -> Result<Value, Error> {
    match operand {
        Value::Array(_) | Value::Null => Err(Error::expected("one item of the list", operand)),
        item => Ok(item.clone()),
    }
}

/// A number of seconds, or text such as `30d`.
fn age(written: &Value) -> Option<SignedDuration> {
    let age = match written {
        Value::String(text) => {
            let span: Span = text.trim().to_lowercase().parse().ok()?;
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?
        }
        seconds => SignedDuration::try_from_secs_f64(seconds.as_f64()?).ok()?,
    };
    (!age.is_negative()).then_some(age)
}

/// A time of ISO 8601. A date, or a time with no offset, is taken as UTC.
fn time(value: &Value) -> Option<Timestamp> {
    let text = value.as_str()?.trim();
    text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse()?)).ok()
}

fn compile(pattern: &str) -> Result<Regex, Error> {
    Regex::new(pattern).map_err(|error| {
        // The regex crate draws its own caret; only the last line is the cause.
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::new(format!("invalid regex: {cause}"))
    })
}

/// The text that `pattern` is matched against. `["a", "b"]` is `a,b`, and `null` has no text.
fn as_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| as_text(item).unwrap_or_default()).collect();
            Some(items.join(",").into())
        }
        other => Some(other.to_string().into()),
    }
}
