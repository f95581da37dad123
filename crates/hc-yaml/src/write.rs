use serde_json::{Map, Value};

use crate::{Error, parse};

/// `value` as one YAML document, with no `---` before it.
pub fn to_string(value: &Value) -> Result<String, Error> {
    serde_yaml::to_string(value).map_err(|error| Error::at("", 0, error.to_string()))
}

/// The map `value` as YAML in which each top-level key that `original` has with the same value
/// keeps its text, comments included. A comment between two keys is kept in any case.
pub fn rewrite(original: &str, value: &Value) -> Result<String, Error> {
    let mut left = value.as_object().cloned().unwrap_or_default();
    let mut text = String::new();
    for block in blocks(&original.trim_start_matches('\u{feff}').replace("\r\n", "\n")) {
        let Ok(Value::Object(entries)) = parse(&block) else {
            text += &block;
            continue;
        };
        let now: Map<_, _> = entries.keys().filter_map(|key| left.shift_remove_entry(key)).collect();
        if now == entries {
            text += &block;
        } else if !now.is_empty() {
            text += &to_string(&now.into())?;
        }
    }
    if !left.is_empty() {
        text += &to_string(&left.into())?;
    }
    // With anchors, for one, a key's text means something else by itself.
    let text = if parse(&text).is_ok_and(|read| read == *value) { text } else { to_string(value)? };
    Ok(if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

/// Each line that begins at the margin, with the lines that belong under it.
fn blocks(text: &str) -> Vec<String> {
    let mut blocks: Vec<String> = Vec::new();
    for line in text.lines() {
        match blocks.last_mut().filter(|_| line.is_empty() || line.starts_with([' ', '-'])) {
            Some(block) => block.extend([line, "\n"]),
            None => blocks.push(format!("{line}\n")),
        }
    }
    blocks
}
