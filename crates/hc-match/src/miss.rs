use std::fmt;

use serde_json::Value;

/// How much of a value a message shows.
const MAX_SHOWN_CHARS: usize = 80;

/// One condition that did not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Miss {
    /// The condition's name, such as `match.labels`.
    pub condition: String,
    /// What the condition asks for.
    pub expected: String,
    /// What was there.
    pub actual: String,
}

impl Miss {
    pub(crate) fn new(condition: impl ToString, expected: impl ToString, actual: impl ToString) -> Self {
        Self { condition: condition.to_string(), expected: expected.to_string(), actual: actual.to_string() }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: expected {}, found {}", self.condition, self.expected, self.actual)
    }
}

/// A value as JSON, cut to fit a message.
pub(crate) fn brief(value: &Value) -> String {
    let json = value.to_string();
    match json.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{}…", &json[..end]),
        None => json,
    }
}
