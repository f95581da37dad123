use hc_diff::{Attrs, Node, lookup};
use hc_provider::NodeType;
use serde_json::Value;

const MAX_ID_BYTES: usize = 1024;
/// Well below the JSON parser's own limit, which a record must still meet inside a stored change.
const MAX_DEPTH: usize = 64;

/// How documents become nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mapping {
    /// The type of every node.
    pub node_type: String,
    /// The dotted path of the attr that identifies a record.
    pub id: String,
    /// The dotted path of the list in a document. Without it, a document is a list or one record.
    pub items: Option<String>,
}

impl Mapping {
    /// Records of this type, identified by `id`.
    pub fn new(node_type: impl Into<String>) -> Self {
        Self { node_type: node_type.into(), id: "id".to_owned(), items: None }
    }

    pub(super) fn describe(&self) -> NodeType {
        NodeType::new(Node::new("", &self.node_type, Attrs::new()))
    }

    pub(super) fn records_in(&self, document: Value) -> Result<Vec<Value>, String> {
        match (&self.items, document) {
            (None, Value::Array(records)) => Ok(records),
            (None, record) => Ok(vec![record]),
            (Some(path), document) => match document.as_object().map(|document| lookup(document, path)) {
                Some(Value::Array(records)) => Ok(records.clone()),
                _ => Err(format!("there is no list at `{path}`, which `items` names")),
            },
        }
    }

    /// The record's key and attrs.
    pub(super) fn identify(&self, record: Value) -> Result<(String, Attrs), String> {
        if is_deeper(&record, MAX_DEPTH) {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        let Value::Object(attrs) = record else { return Err("it is not a map of attrs".to_owned()) };
        match (key(lookup(&attrs, &self.id)), lookup(&attrs, &self.id)) {
            (Some(key), _) => Ok((key, attrs)),
            (None, Value::Null) => Err(format!("it has no `{}`; {}", self.id, self.advice(&attrs))),
            (None, _) => Err(format!("its `{}` must be a number, or text of 1 to {MAX_ID_BYTES} bytes", self.id)),
        }
    }

    pub(super) fn key_of(&self, record: &Value) -> Option<String> {
        key(lookup(record.as_object()?, &self.id))
    }

    fn advice(&self, attrs: &Attrs) -> String {
        let holds_records = |value: &Value| value.get(0).is_some_and(Value::is_object);
        match attrs.iter().find(|(_, value)| self.items.is_none() && holds_records(value)) {
            Some((list, _)) => format!("if the records are under `{list}`, set `items: {list}`"),
            None => "set `id` to the attr that identifies a record".to_owned(),
        }
    }
}

fn key(id: &Value) -> Option<String> {
    match id {
        Value::String(text) if !text.is_empty() && text.len() <= MAX_ID_BYTES && !text.contains('\0') => {
            Some(text.clone())
        }
        // A float's own `Display` writes 7.0 as 7, which is the same id.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn is_deeper(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if depth == 0 => true,
        Value::Array(items) => items.iter().any(|item| is_deeper(item, depth - 1)),
        Value::Object(entries) => entries.values().any(|item| is_deeper(item, depth - 1)),
        _ => false,
    }
}
