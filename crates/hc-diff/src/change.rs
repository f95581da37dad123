use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::TextDiff;

use crate::value::pairs;
use crate::{Attrs, Comparison, equal};

/// After this long, a text diff stops looking for the smallest answer and returns a coarser one.
const TEXT_DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// One field that differs. Where the field is missing, its value is `null`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// The attr's name.
    pub field: String,
    /// Its whole value before.
    pub old_value: Value,
    /// Its whole value after.
    pub new_value: Value,
}

/// One [`Change`] for each top-level attr that differs, in order of name.
///
/// A difference at or below one of the dotted paths in `ignore` does not count.
pub fn diff(old: &Attrs, new: &Attrs, ignore: &[String]) -> Vec<Change> {
    Comparison::new().ignore(ignore).diff(old, new)
}

impl Change {
    /// A change of `field` from one value to another.
    pub fn new(field: impl Into<String>, old_value: Value, new_value: Value) -> Self {
        Self { field: field.into(), old_value, new_value }
    }

    /// Splits this change into one change for each nested path, such as `spec.replicas`. Arrays are not split.
    pub fn by_path(&self) -> Vec<Change> {
        let mut leaves = Vec::new();
        collect_leaves(self.field.clone(), &self.old_value, &self.new_value, &mut leaves);
        leaves.sort_by(|a, b| a.field.cmp(&b.field));
        leaves
    }

    /// The hunks of a unified diff. `None` unless both values are text or `null`.
    pub fn unified(&self) -> Option<String> {
        fn text(value: &Value) -> Option<&str> {
            value.as_str().or_else(|| value.is_null().then_some(""))
        }
        let lines =
            TextDiff::configure().timeout(TEXT_DIFF_TIMEOUT).diff_lines(text(&self.old_value)?, text(&self.new_value)?);
        Some(lines.unified_diff().missing_newline_hint(false).to_string())
    }
}

fn collect_leaves(path: String, old: &Value, new: &Value, leaves: &mut Vec<Change>) {
    if let (Value::Object(old), Value::Object(new)) = (old, new) {
        for (key, old, new) in pairs(old, new) {
            collect_leaves(format!("{path}.{key}"), old, new, leaves);
        }
    } else if !equal(old, new) {
        leaves.push(Change::new(path, old.clone(), new.clone()));
    }
}
