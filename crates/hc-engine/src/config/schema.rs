//! A JSON Schema for editors, from the types that read the config.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::money::Dollars;
use super::providers::PROVIDERS;
use super::scalars::{Names, Period, ScalarString, Size};

/// A JSON Schema of `hardcopy.yaml`, for editors.
pub fn schema() -> Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<super::RawConfig>().to_value();
    schema["title"] = "hardcopy.yaml".into();
    schema
}

/// The common keys, together with those of one provider.
pub(super) fn sources(generator: &mut SchemaGenerator) -> Schema {
    let common = super::source::RawSource::json_schema(generator).to_value();
    let kinds = PROVIDERS.iter().map(|kind| {
        let mut own = (kind.schema)(generator).to_value();
        for (key, property) in common["properties"].as_object().into_iter().flatten() {
            own["properties"][key] = property.clone();
        }
        own["properties"]["provider"] = json!({ "const": kind.name });
        own["required"] =
            [&common, &own].iter().filter_map(|part| part["required"].as_array()).flatten().cloned().collect();
        own
    });
    json_schema!({ "type": ["array", "null"], "items": { "oneOf": kinds.collect::<Vec<_>>() } })
}

pub(super) fn trigger(generator: &mut SchemaGenerator) -> Schema {
    let event = json!({ "enum": super::occasion::EVENTS.map(|(name, _)| name) });
    let flag = |description| json!({ "type": "boolean", "description": description });
    let operators =
        json!({ "added": true, "removed": true, "from": true, "to": true, "changed": { "type": "boolean" } });
    json_schema!({
        "type": ["object", "null"],
        "anyOf": [{ "required": ["type"] }, { "required": ["schedule"] }, { "required": ["event"] }, { "required": ["feedback"] }],
        "additionalProperties": false,
        "properties": {
            "type": { "type": "string", "description": "The type of node, such as `github.Issue`." },
            "source": { "type": "string", "description": "Only nodes of this source." },
            "schedule": { "type": "string", "description": "A cron line. With `type`, one run for each node that satisfies `match`." },
            "timezone": { "type": "string", "description": "That of `schedule`, such as `Europe/Berlin`. UTC by default." },
            "event": { "description": "Fire on this event, or these.", "anyOf": [event, { "type": "array", "items": event }] },
            "feedback": flag("Fire on a review, a comment that begins with `/agent`, or the answer to a question."),
            "created": flag("Fire for a new node."),
            "updated": flag("Fire for a changed node."),
            "deleted": flag("Fire for a node that is gone."),
            "entered": flag("Fire when a node begins to satisfy `match`, whether it is new or was edited."),
            "each": { "type": "string", "description": "Also fire when this attr changes while `match` holds." },
            "match": conditions(generator),
            "transition": {
                "description": "How attrs must have changed.",
                "additionalProperties": { "type": "object", "properties": operators, "additionalProperties": false },
            },
            "by": { "description": "Who may start it.", "anyOf": [{ "enum": ["write", "anyone"] }, { "type": "array" }] },
        },
    })
}

pub(super) fn conditions(_: &mut SchemaGenerator) -> Schema {
    let bound = json!({ "type": ["number", "string"] });
    let operators = json!({
        "contains": true, "pattern": { "type": "string" }, "in": { "type": "array" }, "not": true, "exists": { "type": "boolean" },
        "gt": bound, "gte": bound, "lt": bound, "lte": bound, "older_than": bound,
    });
    json_schema!({ "type": ["object", "null"], "additionalProperties": { "properties": operators, "additionalProperties": false } })
}

pub(super) fn priority(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": ["array", "null"], "items": conditions(generator) })
}

pub(super) fn limit(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "const": "none" }, generator.subschema_for::<super::policy::RawLimit>()] })
}

pub(super) fn stdin(generator: &mut SchemaGenerator) -> Schema {
    let text = generator.subschema_for::<Option<ScalarString>>();
    json_schema!({ "anyOf": [text, generator.subschema_for::<super::stdin::RawFile>()] })
}

pub(super) fn workspace(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "type": ["boolean", "null"] }, generator.subschema_for::<super::workspace::RawWorkspace>()] })
}

pub(super) fn sandbox(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "type": ["boolean", "null"] }, generator.subschema_for::<super::sandbox::RawSandbox>()] })
}

pub(super) fn verify(generator: &mut SchemaGenerator) -> Schema {
    let command = generator.subschema_for::<ScalarString>();
    json_schema!({ "anyOf": [command, generator.subschema_for::<super::verify::RawVerify>()] })
}

pub(super) fn requests(_: &mut SchemaGenerator) -> Schema {
    let kind = json!({ "enum": super::RequestKind::ALL.map(super::RequestKind::name) });
    json_schema!({ "anyOf": [kind, { "type": ["array", "null"], "items": kind }] })
}

pub(super) fn follow_up(generator: &mut SchemaGenerator) -> Schema {
    let command = generator.subschema_for::<Option<ScalarString>>();
    json_schema!({ "anyOf": [command, generator.subschema_for::<Vec<super::step::RawStep>>()] })
}

pub(super) fn http_writes(_: &mut SchemaGenerator) -> Schema {
    let text = |description| json!({ "type": "string", "description": description });
    let request = json!({
        "type": "object",
        "required": ["url"],
        "additionalProperties": false,
        "properties": {
            "url": text("It may have `${VAR}`, `{{attrs.NAME}}`, `{{text}}`, `{{marker}}` and `{{value}}`."),
            "method": text("`POST` by default."),
            "body": { "description": "JSON to send, with the placeholders that `url` may have." },
            "shows": text("The path of something that the answer has if the write was made."),
            "values": { "type": "object", "description": "What to send in place of a value." },
            "find": { "type": "object", "description": "A request whose answer has the marker if the comment is there." },
        },
    });
    json_schema!({
        "type": ["object", "null"],
        "additionalProperties": false,
        "properties": { "comment": request, "set": { "type": "object", "additionalProperties": request } },
    })
}

/// For a value that is read from any JSON, the types that it may have.
macro_rules! of_types {
    ($($name:ident: $types:tt,)*) => {
        $(impl JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $types })
            }
        })*
    };
}

of_types! {
    Dollars: ["number", "string"],
    Size: ["integer", "string"],
    Period: ["number", "string"],
    ScalarString: ["string", "integer", "boolean"],
    Names: ["array", "string"],
}
