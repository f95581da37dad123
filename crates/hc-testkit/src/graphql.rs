//! Runs any query over JSON, so that hardcopy and `gh` can each ask for the same objects in their own way.

use async_graphql_parser::types::{ExecutableDocument, Field, OperationType, Selection, SelectionSet};
use serde_json::{Map, Value, json};

/// An object with this key stands for a field or an item that is null, and has the error that says why.
const ERROR: &str = "__error";

/// Gives the field of an object that does not hold it, from the object, the field's name and its arguments.
pub(crate) type Resolver<'a> = dyn FnMut(&Value, &str, &Value) -> Value + 'a;

pub(crate) fn error(kind: &str, message: &str) -> Value {
    json!({ ERROR: { "type": kind, "message": message } })
}

/// Returns the whole answer, with `data` and any `errors`.
pub(crate) fn execute(query: &str, variables: &Value, resolve: &mut Resolver<'_>) -> Value {
    let document = async_graphql_parser::parse_query(query).expect("a query");
    let (_, operation) = document.operations.iter().next().expect("an operation");
    let root = json!({ "__typename": if operation.node.ty == OperationType::Mutation { "Mutation" } else { "Query" } });
    let mut execution = Execution { document: &document, variables, resolve, path: Vec::new(), errors: Vec::new() };
    let mut answer = json!({ "data": execution.complete(root, &operation.node.selection_set.node) });
    if !execution.errors.is_empty() {
        answer["errors"] = execution.errors.into();
    }
    answer
}

struct Execution<'a, 'r> {
    document: &'a ExecutableDocument,
    variables: &'a Value,
    resolve: &'a mut Resolver<'r>,
    path: Vec<Value>,
    errors: Vec<Value>,
}

impl Execution<'_, '_> {
    fn complete(&mut self, value: Value, selections: &SelectionSet) -> Value {
        if let Some(error) = value.get(ERROR) {
            self.errors.push(json!({ "type": error["type"], "message": error["message"], "path": self.path }));
            return Value::Null;
        }
        match value {
            Value::Array(items) => {
                items.into_iter().enumerate().map(|(index, item)| self.complete_at(index, item, selections)).collect()
            }
            Value::Object(_) => {
                let mut selected = Map::new();
                self.select(&value, selections, &mut selected);
                selected.into()
            }
            scalar => scalar,
        }
    }

    fn complete_at(&mut self, step: impl Into<Value>, value: Value, selections: &SelectionSet) -> Value {
        self.path.push(step.into());
        let completed = self.complete(value, selections);
        self.path.pop();
        completed
    }

    fn select(&mut self, object: &Value, selections: &SelectionSet, selected: &mut Map<String, Value>) {
        for selection in &selections.items {
            let (condition, nested) = match &selection.node {
                Selection::Field(field) => {
                    let key = field.node.response_key().node.as_str();
                    let value = self.field(object, &field.node);
                    selected.insert(key.to_owned(), self.complete_at(key, value, &field.node.selection_set.node));
                    continue;
                }
                Selection::InlineFragment(inline) => (inline.node.type_condition.as_ref(), &inline.node.selection_set),
                Selection::FragmentSpread(spread) => {
                    let fragment = &self.document.fragments[&spread.node.fragment_name.node].node;
                    (Some(&fragment.type_condition), &fragment.selection_set)
                }
            };
            // An object needs no type where only one can stand. `Comment` is the interface of all that has a body.
            let applies = |name: &str| {
                object.get("__typename").is_none_or(|own| own == name)
                    || (name == "Comment" && object.get("editor").is_some())
            };
            if condition.is_none_or(|condition| applies(&condition.node.on.node)) {
                self.select(object, &nested.node, selected);
            }
        }
    }

    fn field(&mut self, object: &Value, field: &Field) -> Value {
        let mut arguments = json!({});
        for (name, value) in &field.arguments {
            let value =
                value.node.clone().into_const_with(|name| serde_json::from_value(self.variables[&*name].clone()));
            arguments[name.node.as_str()] = value.expect("a variable").into_json().expect("JSON");
        }
        let name = field.name.node.as_str();
        let value = object.get(name).cloned().unwrap_or_else(|| (self.resolve)(object, name, &arguments));
        if value["nodes"].is_array() && value["pageInfo"].is_null() { page_of(value, &arguments) } else { value }
    }
}

/// A cursor is the number of items before it.
fn page_of(mut connection: Value, arguments: &Value) -> Value {
    let mut nodes = connection["nodes"].as_array().cloned().unwrap_or_default();
    nodes.retain(|node| arguments["states"].is_null() || node["state"] == arguments["states"]);
    let total = nodes.len();
    let count = |name: &str| arguments[name].as_u64().map(|count| count as usize);
    let after = arguments["after"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
    let start = count("last").map_or(after, |last| total.saturating_sub(last));
    let end = count("first").map_or(total, |first| total.min(start + first));
    connection["nodes"] = nodes[start..end].into();
    connection["totalCount"] = total.into();
    connection["pageInfo"] = json!({ "hasNextPage": end < total, "endCursor": (start < end).then(|| end.to_string()) });
    connection
}
