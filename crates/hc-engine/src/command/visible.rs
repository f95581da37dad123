//! A run's nodes without what their pages hide.

use std::collections::{BTreeMap, BTreeSet};

use hc_diff::Node;
use hc_provider::NodeType;
use serde_json::{Value, json};

use super::Subject;
use crate::config::Config;
use crate::text::{Hidden, Visible};

/// What was left out, by the attr that it was in.
#[derive(Default)]
pub(super) struct LeftOut(BTreeMap<String, BTreeSet<Hidden>>);

/// Leaves what is hidden out of the `values` for a run's templates.
pub(super) fn keep_visible(values: &mut Value, subject: &Subject, config: &Config) -> LeftOut {
    let type_of = |node: Option<&Node>| config.node_type(&node?.node_type);
    let of_node = type_of(subject.cause.node());
    let mut left_out = LeftOut::default();
    left_out.filter(&mut values["attrs"], "", of_node);
    left_out.filter(&mut values["ticket"], "", type_of(subject.ticket()));
    left_out.filter(&mut values["prior"], "", of_node);
    for change in values["changes"].as_array_mut().into_iter().flatten() {
        let field = change["field"].as_str().unwrap_or_default().to_owned();
        for side in ["oldValue", "newValue"] {
            left_out.filter(&mut change[side], &field, of_node);
        }
    }
    left_out
}

impl LeftOut {
    /// `path` is the dotted path of `value` among its node's attrs.
    fn filter(&mut self, value: &mut Value, path: &str, node_type: Option<&NodeType>) {
        match value {
            Value::String(text) => {
                let visible = match node_type.filter(|it| it.markdown_attrs.iter().any(|attr| attr == path)) {
                    Some(node_type) => Visible::of_markdown(text, node_type.into()),
                    None => Visible::of_plain(text),
                };
                if !visible.left_out.is_empty() {
                    self.0.entry(path.to_owned()).or_default().extend(visible.left_out);
                }
                *text = visible.text;
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.filter(item, path, node_type)),
            Value::Object(entries) => {
                for (key, entry) in entries {
                    let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                    self.filter(entry, &path, node_type);
                }
            }
            _ => {}
        }
    }

    /// A line for each attr. None quotes what was hidden, since an agent may read the log.
    pub(super) fn lines(&self) -> Vec<String> {
        let line = |(attr, kinds): (&String, &BTreeSet<Hidden>)| {
            let kinds: Vec<String> = kinds.iter().map(Hidden::to_string).collect();
            format!("left out of `{attr}` what its page does not show: {}", kinds.join(", "))
        };
        self.0.iter().map(line).collect()
    }
}

/// The subject's node and its ticket, as a hook that guards its text has them.
pub(crate) fn visible_nodes(subject: &Subject, config: &Config) -> Vec<Node> {
    let nodes = [("attrs", subject.cause.node()), ("ticket", subject.ticket.as_ref())];
    let mut values: Value = nodes.iter().map(|(key, node)| (*key, json!(node.map(|node| &node.attrs)))).collect();
    keep_visible(&mut values, subject, config);
    let visible = |(key, node): (&str, Option<&Node>)| {
        let mut node = node?.clone();
        node.attrs.clone_from(values[key].as_object()?);
        Some(node)
    };
    nodes.into_iter().filter_map(visible).collect()
}
