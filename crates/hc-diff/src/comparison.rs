use serde_json::Value;

use crate::value::{pairs, whole};
use crate::{Attrs, Change, ChangeType, Node, NodeChange, equal};

/// Which differences between two copies of a node count as a change.
///
/// `checks.ran_at` means `ran_at` in each item of the list `checks`, and `checks.0.ran_at` means `ran_at` in
/// the first item alone. So a dotted path goes through lists.
///
/// ```
/// use hc_diff::{Comparison, Node};
/// use serde_json::json;
///
/// let build = |checks| Node::from_json("build:1", "Build", json!({ "checks": checks }));
/// let before = build(json!([{ "name": "lint", "ran_at": 1 }, { "name": "test", "ran_at": 1 }]));
/// let after = build(json!([{ "name": "test", "ran_at": 2 }, { "name": "lint", "ran_at": 2 }]));
///
/// let ignore = ["checks.ran_at".to_owned()];
/// let unordered = ["checks".to_owned()];
/// assert_eq!(Comparison::new().ignore(&ignore).unordered(&unordered).change(before, after), None);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Comparison<'a> {
    /// In both lists, paths are relative to the value being compared. An empty path means that value itself.
    ignore: Vec<&'a str>,
    unordered: Vec<&'a str>,
}

impl<'a> Comparison<'a> {
    /// A comparison in which every difference counts.
    pub fn new() -> Self {
        Self::default()
    }

    /// A difference at or below one of these paths does not count.
    pub fn ignore(self, paths: &'a [String]) -> Self {
        Self { ignore: paths.iter().map(String::as_str).collect(), ..self }
    }

    /// The order of the lists at these paths does not count.
    pub fn unordered(self, paths: &'a [String]) -> Self {
        Self { unordered: paths.iter().map(String::as_str).collect(), ..self }
    }

    /// One [`Change`] for each top-level attr that differs, in order of name.
    pub fn diff(&self, old: &Attrs, new: &Attrs) -> Vec<Change> {
        let mut changes: Vec<Change> = pairs(old, new)
            .filter(|(field, old, new)| !equal(old, new) && self.below(field).differs(old, new))
            .map(|(field, old, new)| Change::new(field, old.clone(), new.clone()))
            .collect();
        changes.sort_by(|a, b| a.field.cmp(&b.field));
        changes
    }

    /// The update that turned `prior` into `node`, or `None` if no difference counts.
    pub fn change(&self, prior: Node, node: Node) -> Option<NodeChange> {
        let changes = self.diff(&prior.attrs, &node.attrs);
        let is_changed = !changes.is_empty();
        is_changed.then_some(NodeChange { node, prior: Some(prior), change_type: ChangeType::Updated, changes })
    }

    /// Whether two values that are known to be unequal differ in anything that counts.
    fn differs(&self, old: &Value, new: &Value) -> bool {
        let has_rules = !self.ignore.is_empty() || !self.unordered.is_empty();
        !has_rules || self.canonical(old) != self.canonical(new)
    }

    /// Text that is the same for two values exactly when no difference between them counts.
    fn canonical(&self, value: &Value) -> String {
        match value {
            _ if self.ignore.contains(&"") => Value::Null.to_string(),
            Value::Number(number) => whole(number).map_or_else(|| number.to_string(), |whole| whole.to_string()),
            Value::Array(items) => {
                let mut items: Vec<String> =
                    items.iter().enumerate().map(|(index, item)| self.for_item(index).canonical(item)).collect();
                if self.unordered.contains(&"") {
                    items.sort_unstable();
                }
                format!("[{}]", items.join(","))
            }
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| (key, self.below(key).canonical(value)));
                let present = entries.filter(|(_, value)| value != "null");
                let mut entries: Vec<String> = present.map(|(key, value)| format!("{key:?}:{value}")).collect();
                entries.sort_unstable();
                format!("{{{}}}", entries.join(","))
            }
            other => other.to_string(),
        }
    }

    /// The rules for the value under `key`.
    fn below(&self, key: &str) -> Self {
        let descend = |paths: &[&'a str]| {
            let rests = paths.iter().filter_map(|path| path.strip_prefix(key));
            rests.filter_map(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }).collect()
        };
        Self { ignore: descend(&self.ignore), unordered: descend(&self.unordered) }
    }

    /// The rules for one item of a list: those that name its index, and those that go through the list.
    fn for_item(&self, index: usize) -> Self {
        let mut rules = self.below(&index.to_string());
        rules.ignore.extend(&self.ignore);
        rules.unordered.extend(self.unordered.iter().filter(|path| !path.is_empty()));
        rules
    }
}
