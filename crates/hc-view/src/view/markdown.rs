//! Renders a node as Markdown with YAML front matter. Each value is one line that every YAML parser reads the
//! same way. No value contains `---`, so a tool that splits the file at `---` is safe too.

use std::fmt::Write;

use hc_diff::Node;
use serde_json::Value;

/// The words that YAML 1.1 reads as a boolean or null.
const KEYWORDS: &[&str] = &["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub(super) fn of(node: &Node) -> String {
    let body = node.attr("body").as_str();
    let mut page = format!("---\n_type: {}\n_id: {}\n", text(&node.node_type), text(&node.id));
    for (name, value) in node
        .attrs
        .iter()
        .filter(|(name, _)| !["_type", "_id"].contains(&name.as_str()) && (*name != "body" || body.is_none()))
    {
        page += &line(name, value);
    }
    page += "---\n";
    if let Some(body) = body.filter(|body| !body.is_empty()) {
        page.extend(["\n", body, if body.ends_with('\n') { "" } else { "\n" }]);
    }
    page
}

/// One attr's line of the front matter.
pub(super) fn line(name: &str, value: &Value) -> String {
    format!("{}: {}\n", text(name), value.as_str().map_or_else(|| flow(value), text))
}

fn text(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || " _./#:-".contains(c))
        && !text.ends_with([' ', ':'])
        && ![": ", " #", "--"].iter().any(|hazard| text.contains(hazard))
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text));
    if is_plain { text.to_owned() } else { flow(&text.into()) }
}

/// The value as one line of YAML. JSON is valid YAML once a few more characters are escaped.
fn flow(value: &Value) -> String {
    let mut yaml = String::new();
    for c in value.to_string().replace("---", "--\\u002d").chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                _ = write!(yaml, "\\u{:04x}", u32::from(c))
            }
            c => yaml.push(c),
        }
    }
    yaml
}
