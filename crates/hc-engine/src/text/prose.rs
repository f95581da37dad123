//! A forge's lists, as text that a model reads well.

use serde_json::Value;

use super::code_block;

type Describe = fn(&Value) -> String;

/// The attrs that have such a form, each with the function that makes it of one item.
pub(crate) const LISTS: [(&str, Describe); 2] = [("failed_checks", failed_check), ("comments", line_comment)];

/// Its file and line, as in `src/cart.js:12`, and then the code and what was said of it.
pub(crate) fn describe_line_comment(comment: &Value) -> (String, String) {
    let line = comment["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
    let code = Some(text(&comment["code"])).filter(|code| !code.is_empty()).map(code_block);
    let parts: Vec<&str> = code.as_deref().into_iter().chain([text(&comment["body"])]).collect();
    (format!("{}{line}", text(&comment["path"])), parts.join("\n\n"))
}

fn line_comment(comment: &Value) -> String {
    let (line, rest) = describe_line_comment(comment);
    format!("On {line}\n\n{rest}")
}

fn failed_check(check: &Value) -> String {
    let url = check["url"].as_str().map(|url| format!(" ({url})")).unwrap_or_default();
    let mut parts = vec![format!("The check \"{}\" has failed{url}.", text(&check["name"]))];
    parts.extend(Some(text(&check["summary"]).to_owned()).filter(|summary| !summary.is_empty()));
    parts.extend(check["log"].as_str().map(|log| format!("Its log ends:\n\n{}", code_block(log))));
    parts.join("\n\n")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
