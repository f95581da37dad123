//! The pages' templates. They escape every value, and none is ever marked as safe.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use hc_report::Usd;
use jiff::Timestamp;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::Value;

use crate::output::plural;
use crate::output::time::{ago, between};

const SOURCES: [(&str, &str); 10] = [
    ("layout.html", include_str!("templates/layout.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("overview.html", include_str!("templates/overview.html")),
    ("work.html", include_str!("templates/work.html")),
    ("worth.html", include_str!("templates/worth.html")),
    ("story.html", include_str!("templates/story.html")),
    ("run.html", include_str!("templates/run.html")),
    ("node.html", include_str!("templates/node.html")),
    ("search.html", include_str!("templates/search.html")),
    ("message.html", include_str!("templates/message.html")),
];

static TEMPLATES: LazyLock<Result<Environment<'static>, minijinja::Error>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.add_filter("ago", |time: &str| time.parse().map(ago).unwrap_or_default());
    templates.add_filter("ahead", |time: &str| time.parse().map(ahead).unwrap_or_default());
    templates.add_filter("dollars", |dollars: f64| Usd::from_dollars(dollars).to_string());
    templates.add_filter("plural", plural::<u64>);
    templates.add_filter("reveal", reveal);
    templates.add_filter("shorten", shorten);
    // A tracker chooses these URLs, and any other scheme could run a script.
    templates.add_test("web_address", |url: minijinja::Value| {
        url.as_str().is_some_and(|url| url.starts_with("https://") || url.starts_with("http://"))
    });
    SOURCES.into_iter().try_for_each(|(name, source)| templates.add_template(name, source))?;
    Ok(templates)
});

pub(super) fn render(name: &str, context: &Value) -> Result<String> {
    let templates = TEMPLATES.as_ref().map_err(|error| anyhow!("{error}"))?;
    Ok(templates.get_template(name)?.render(Serde(context))?)
}

fn ahead(time: Timestamp) -> String {
    format!("in {}", between(time, Timestamp::now()))
}

fn shorten(text: minijinja::Value, max_chars: usize) -> String {
    let text = if text.is_true() { text.to_string() } else { String::new() };
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text,
    }
}

/// Spells out the characters that a browser would hide or reorder by, and that an agent would read.
fn reveal(text: &str) -> String {
    let mut revealed = String::new();
    for c in hc_engine::spell_out_invisible(&text.replace("\r\n", "\n")).chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            revealed.extend(c.escape_unicode());
        } else {
            revealed.push(c);
        }
    }
    revealed
}
