use serde_json::{Map, Value};

/// A mistake in a trigger.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}{message}", .path.join("."), if .path.is_empty() { "" } else { ": " })]
#[non_exhaustive]
pub struct Error {
    /// The keys that lead to the mistake, such as `["match", "title", "pattern"]`.
    pub path: Vec<String>,
    /// What is wrong.
    pub message: String,
    /// What to write instead.
    pub help: Option<String>,
    /// Whether the last key of `path` is at fault, and not its value.
    pub in_key: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), message: message.into(), help: None, in_key: false }
    }

    pub(crate) fn expected(what: &str, found: &Value) -> Self {
        Self::new(format!("expected {what}, found {found}"))
    }

    pub(crate) fn unknown(what: &str, key: &str, known: &[&str]) -> Self {
        let help = match closest(key, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("use one of: {}", known.join(", ")),
        };
        Self { in_key: true, ..Self::new(format!("unknown {what} `{key}`")) }.help(help)
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn under(mut self, key: &str) -> Self {
        self.path.insert(0, key.to_owned());
        self
    }
}

/// Parses each entry of a map, and places any mistake under its key.
pub(crate) fn each_entry<T>(
    map: &Map<String, Value>,
    mut parse: impl FnMut(&str, &Value) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    map.iter().map(|(key, value)| parse(key, value).map_err(|error| error.under(key))).collect()
}

/// The known name that is closest to `typed`, for a "did you mean". `None` if no name is close.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distances = known.into_iter().map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    distances
        .filter(|(distance, name)| *distance <= name.len().max(typed.len()).div_ceil(4))
        .min()
        .map(|(_, name)| name)
}
