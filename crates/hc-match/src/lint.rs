//! Finds conditions that are well formed and yet unlikely to do what was meant.

use std::mem::discriminant;

use hc_diff::{Attrs, ChangeType, Node, lookup};
use serde_json::Value;

use crate::condition::Condition;
use crate::error::closest;
use crate::transition::Transition;
use crate::{Conditions, Trigger};

/// A part of a trigger that can never hold, or that misses what its author likely wants.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lint {
    /// The keys that lead to that part of the trigger.
    pub path: Vec<String>,
    /// What is amiss.
    pub message: String,
    /// What to write instead.
    pub help: Option<String>,
}

impl Lint {
    fn new(path: &[&str], message: String, help: Option<String>) -> Self {
        Self { path: path.iter().map(|key| (*key).to_owned()).collect(), message, help }
    }

    fn under(mut self, key: &str) -> Self {
        self.path.insert(0, key.to_owned());
        self
    }
}

impl Trigger {
    /// Checks the trigger against `samples`: one node of each type that the sources give, with every attr
    /// filled in. A sample with no attrs means that its type's attrs are unknown, so they are not checked.
    pub fn lint(&self, samples: &[Node]) -> Vec<Lint> {
        let mut lints = self.lint_events();
        let Some(sample) = samples.iter().find(|sample| sample.node_type == self.node_type) else {
            let types = samples.iter().map(|sample| sample.node_type.as_str());
            let message = format!("no source gives the type `{}`", self.node_type);
            lints.push(Lint::new(&["type"], message, suggest(&self.node_type, types)));
            return lints;
        };
        lints.extend(self.conditions.lint(&sample.attrs).into_iter().map(|lint| lint.under("match")));
        let transitions = self.transitions.iter().filter_map(|(path, transition)| {
            lint_attr(path, &sample.attrs, |example| match transition {
                Transition::Added(item) | Transition::Removed(item) => wrong_item(example, item),
                Transition::From(value) | Transition::To(value) => wrong_kind(example, value),
                Transition::Changed(_) => None,
            })
        });
        lints.extend(transitions.map(|lint| lint.under("transition")));
        let each = self.each.as_ref().and_then(|path| lint_attr(path, &sample.attrs, |_| None));
        lints.extend(each.map(|lint| Lint { path: vec!["each".to_owned()], ..lint }));
        lints
    }

    fn lint_events(&self) -> Vec<Lint> {
        let mut lints = Vec::new();
        let every_type = [ChangeType::Created, ChangeType::Updated, ChangeType::Deleted];
        if self.each.is_none() && !every_type.into_iter().any(|change_type| self.can_fire_on(change_type)) {
            let help = "set one of `created`, `updated`, `deleted` or `entered` to true".to_owned();
            lints.push(Lint::new(&[], "no flag is true, so this never fires".to_owned(), Some(help)));
        } else if !self.transitions.is_empty() && !self.can_fire_on(ChangeType::Updated) {
            let message = "a transition holds only on an update, so this never fires".to_owned();
            lints.push(Lint::new(&["transition"], message, Some("add `updated: true`".to_owned())));
        }
        for (path, transition) in &self.transitions {
            if let Transition::Added(item) = transition {
                let message = format!("`added` misses a node that arrives with {item} already there");
                let help =
                    format!("to catch both, write `entered: true` and `match: {{ {path}: {{ contains: {item} }} }}`");
                lints.push(Lint::new(&["transition", path, "added"], message, Some(help)));
            }
        }
        lints
    }
}

impl Conditions {
    /// Checks the conditions against a sample node with every attr filled in. An empty sample gives no lints.
    pub fn lint(&self, sample: &Attrs) -> Vec<Lint> {
        let lints =
            self.tests.iter().map(|(path, condition)| lint_attr(path, sample, |example| mismatch(condition, example)));
        lints.flatten().collect()
    }
}

fn lint_attr(path: &str, sample: &Attrs, mismatch: impl FnOnce(&Value) -> Option<String>) -> Option<Lint> {
    match lookup(sample, path) {
        _ if sample.is_empty() => None,
        Value::Null => {
            let help = suggest(path, sample.keys().map(String::as_str));
            Some(Lint::new(&[path], format!("this type of node has no attr `{path}`"), help))
        }
        example => {
            mismatch(example).map(|cause| Lint::new(&[path], format!("`{path}` is {}, {cause}", kind(example)), None))
        }
    }
}

fn mismatch(condition: &Condition, example: &Value) -> Option<String> {
    match condition {
        Condition::Exact(value) | Condition::Compare { bound: value, .. } => wrong_kind(example, value),
        Condition::Contains(item) => wrong_item(example, item),
        Condition::In(choices) => choices.iter().find_map(|choice| wrong_kind(example, choice)),
        Condition::Not(conditions) => conditions.iter().find_map(|condition| mismatch(condition, example)),
        Condition::OlderThan(_) => wrong_kind(example, &"a time".into()),
        Condition::Pattern(_) | Condition::Exists(_) => None,
    }
}

fn wrong_kind(example: &Value, value: &Value) -> Option<String> {
    let hint = if example.is_array() { "; `contains` looks for an item" } else { "" };
    let differs = !value.is_null() && discriminant(example) != discriminant(value);
    differs.then(|| format!("but {value} is {}{hint}", kind(value)))
}

fn wrong_item(example: &Value, item: &Value) -> Option<String> {
    match example.as_array() {
        None => Some("not a list, so it has no items; `pattern` looks inside text".to_owned()),
        Some(items) => {
            let first = items.first()?;
            wrong_kind(first, item).map(|cause| format!("and each item is {}, {cause}", kind(first)))
        }
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

fn suggest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    closest(typed, known).map(|meant| format!("did you mean `{meant}`?"))
}
