use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::Usd;

/// One line of the file `$HC_REPORT`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// What the command is doing now, in one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    /// Its result, as Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Why it failed, in one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What it has to know before it can go on. Its run ends there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Why nothing needs changing. Its run ends there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_change: Option<String>,
    /// Whether it has begun a new session, and has given that what `$HC_HISTORY_FILE` holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_history: Option<bool>,
    /// What a later command on its ticket may continue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// What it has spent since its last report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Usd>,
    /// Whether this report's cost is a guess.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_is_assumed: Option<bool>,
    /// `false` once it may be spending more than it has reported, and `true` once it has reported all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_is_final: Option<bool>,
    /// How many tokens it has used since its last report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// With exit 75, when it would like to be run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Timestamp>,
    /// Values for later steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Map<String, Value>>,
}

/// Why an entry of a report is left out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    /// A report has no such key.
    #[error("there is no key `{0}`")]
    UnknownKey(String),
    /// The value does not fit its key.
    #[error("`{key}` must be {expected}")]
    WrongValue {
        /// The key.
        key: String,
        /// What would fit, in words.
        expected: &'static str,
    },
}

impl Report {
    /// Reads the entries of a line. One that is wrong is left out, and does not spoil the others.
    pub fn from_entries(entries: Map<String, Value>) -> (Self, Vec<Mistake>) {
        let mut report = Self::default();
        let given = entries.into_iter().filter(|(_, value)| !value.is_null());
        let mistakes = given.filter_map(|(key, value)| report.set(key, value).err()).collect();
        (report, mistakes)
    }

    fn set(&mut self, key: String, value: Value) -> Result<(), Mistake> {
        let (fits, expected) = match key.as_str() {
            "progress" => (read(&mut self.progress, value), "text"),
            "summary" => (read(&mut self.summary, value), "text"),
            "error" => (read(&mut self.error, value), "text"),
            "question" => (read(&mut self.question, value), "text"),
            "no_change" => (read(&mut self.no_change, value), "text"),
            "has_history" => (read(&mut self.has_history, value), "true or false"),
            "session" => (read(&mut self.session, value), "text"),
            "cost_usd" => (read(&mut self.cost_usd, value), "a number from 0"),
            "cost_is_assumed" => (read(&mut self.cost_is_assumed, value), "true or false"),
            "cost_is_final" => (read(&mut self.cost_is_final, value), "true or false"),
            "tokens" => (read(&mut self.tokens, value), "a whole number from 0"),
            "retry_at" => (read(&mut self.retry_at, value), "a time such as 2027-01-31T09:00:00Z"),
            "output" => (read(&mut self.output, value), "a map"),
            _ => return Err(Mistake::UnknownKey(key)),
        };
        if fits { Ok(()) } else { Err(Mistake::WrongValue { key, expected }) }
    }

    /// Appends it to a file in a single write, since other processes may append there too.
    pub fn append_to(&self, path: &Path) -> io::Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        File::options().create(true).append(true).open(path)?.write_all(&line)
    }
}

/// Returns whether the value fits the field.
fn read<T: DeserializeOwned>(field: &mut Option<T>, value: Value) -> bool {
    *field = serde_json::from_value(value).ok();
    field.is_some()
}
