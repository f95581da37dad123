//! A trigger's `by`.

use serde_json::Value;

use super::scalars::Names;
use super::{Place, Problem};

const WRITE: &str = "write";

/// Whose changes may start a hook.
#[derive(PartialEq)]
pub(crate) enum By {
    Anyone,
    People { has_writers: bool, logins: Vec<String> },
}

impl By {
    /// All who have write access.
    pub(crate) const WRITERS: &Self = &Self::People { has_writers: true, logins: Vec::new() };

    pub(super) fn compile(written: &Value, place: &Place) -> Result<Self, Problem> {
        const HELP: &str = "use `write`, `anyone`, or a list such as `[write, octocat]`";
        match written {
            Value::String(word) if word.eq_ignore_ascii_case(WRITE) => {
                Ok(Self::People { has_writers: true, logins: Vec::new() })
            }
            Value::String(word) if word.eq_ignore_ascii_case("anyone") => Ok(Self::Anyone),
            Value::Array(names) if !names.is_empty() => {
                let Names(names) = place.read(written, &[])?;
                let (writers, logins): (Vec<_>, Vec<_>) =
                    names.iter().partition(|name| name.eq_ignore_ascii_case(WRITE));
                let logins = logins.iter().map(|login| login.trim_start_matches('@').to_owned()).collect();
                Ok(Self::People { has_writers: !writers.is_empty(), logins })
            }
            // A lone word is not taken for a login: anyone could register `wirte`.
            _ => Err(place.problem(format!("{written} does not say who may start this hook")).help(HELP)),
        }
    }

    /// Whether write access is enough to pass.
    pub(crate) fn has_writers(&self) -> bool {
        matches!(self, Self::People { has_writers: true, .. })
    }

    /// Whether this login passes with no need to ask anyone.
    pub(crate) fn names(&self, login: &str) -> bool {
        match self {
            Self::Anyone => true,
            Self::People { logins, .. } => logins.iter().any(|listed| listed.eq_ignore_ascii_case(login)),
        }
    }
}
