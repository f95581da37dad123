//! The operators of `transition`. Each tests an attr's old and new value.

use std::fmt;

use serde_json::Value;

use crate::case::Case;
use crate::condition::list_item;
use crate::error::{Error, each_entry};

pub(crate) const OPERATORS: &[&str] = &["added", "removed", "from", "to", "changed"];

#[derive(Clone, Debug)]
pub(crate) enum Transition {
    Added(Value),
    Removed(Value),
    From(Value),
    To(Value),
    Changed(bool),
}

impl Transition {
    pub(crate) fn parse(written: &Value) -> Result<Vec<Self>, Error> {
        match written {
            Value::Object(operators) if !operators.is_empty() => each_entry(operators, Self::parse_operator),
            _ => {
                Err(Error::expected("an operator", written).help(format!("write, for example, `{{ to: {written} }}`")))
            }
        }
    }

    fn parse_operator(name: &str, operand: &Value) -> Result<Self, Error> {
        match name {
            "added" => list_item(operand).map(Self::Added),
            "removed" => list_item(operand).map(Self::Removed),
            "from" => Ok(Self::From(operand.clone())),
            "to" => Ok(Self::To(operand.clone())),
            "changed" => operand.as_bool().map(Self::Changed).ok_or_else(|| Error::expected("true or false", operand)),
            _ => Err(Error::unknown("operator", name, OPERATORS)),
        }
    }

    pub(crate) fn holds(&self, old: &Value, new: &Value, case: Case) -> bool {
        match self {
            Self::Added(item) => case.contains(new, item) && !case.contains(old, item),
            Self::Removed(item) => case.contains(old, item) && !case.contains(new, item),
            Self::From(value) => case.equal(old, value) && !case.equal(old, new),
            Self::To(value) => case.equal(new, value) && !case.equal(old, new),
            Self::Changed(changed) => case.equal(old, new) != *changed,
        }
    }
}

/// Completes the sentence "expected …".
impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added(item) => write!(f, "{item} to be added"),
            Self::Removed(item) => write!(f, "{item} to be removed"),
            Self::From(value) => write!(f, "a change from {value}"),
            Self::To(value) => write!(f, "a change to {value}"),
            Self::Changed(true) => f.write_str("a change"),
            Self::Changed(false) => f.write_str("no change"),
        }
    }
}
