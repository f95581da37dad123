use serde_json::{Map, Value};

use crate::{Error, parse};

/// `value` as one YAML document, with no `---` before it.
pub fn to_string(value: &Value) -> Result<String, Error> {
    serde_yaml::to_string(value).map_err(|error| Error::at("", 0, error.to_string()))
}

/// Writes the map `value` as YAML, and reuses the text of `original` where possible. A top-level key whose
/// value is unchanged keeps its text, comments included. A comment between two keys is always kept.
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
    // Reused text can change its meaning, as an alias does when its anchor is gone. If so, write everything anew.
    let text = if parse(&text).is_ok_and(|read| read == *value) { text } else { to_string(value)? };
    Ok(if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

/// Splits the text into blocks: an unindented line, and the indented lines and list items under it.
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
