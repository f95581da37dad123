//! From a document to Markdown. Of a node that is not known, the text is kept.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::ATTACHMENT;

const NOT_IN_A_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Its depth is bounded by that of the JSON which is ever parsed.
pub(in crate::jira) fn to_markdown(document: &Value) -> String {
    document.as_str().map_or_else(|| blocks(document), escaped)
}

fn children(node: &Value) -> &[Value] {
    node["content"].as_array().map_or(&[], Vec::as_slice)
}

fn attr<'a>(node: &'a Value, name: &str) -> &'a str {
    node["attrs"][name].as_str().unwrap_or_default()
}

fn blocks(parent: &Value) -> String {
    let all: Vec<String> = children(parent).iter().map(block).filter(|block| !block.is_empty()).collect();
    all.join("\n\n")
}

fn block(node: &Value) -> String {
    match node["type"].as_str().unwrap_or_default() {
        "heading" => {
            format!("{} {}", "#".repeat(node["attrs"]["level"].as_u64().unwrap_or(1).clamp(1, 6) as usize), line(node))
        }
        "codeBlock" => {
            let code: String = children(node).iter().filter_map(|text| text["text"].as_str()).collect();
            let fence = backticks(&code, 3);
            let language =
                attr(node, "language").split(|c: char| c == '`' || c.is_whitespace()).next().unwrap_or_default();
            format!("{fence}{language}\n{code}\n{fence}")
        }
        "blockquote" | "panel" => indented(&blocks(node), "> ", "> "),
        "bulletList" | "decisionList" => list(node, |_, _| "- ".to_owned()),
        "orderedList" => {
            list(node, |index, _| format!("{}. ", node["attrs"]["order"].as_u64().unwrap_or(1).saturating_add(index)))
        }
        "taskList" => list(node, |_, item| format!("- [{}] ", if attr(item, "state") == "DONE" { 'x' } else { ' ' })),
        "rule" => "---".to_owned(),
        "table" => table(node),
        "expand" | "nestedExpand" => format!("{}\n\n{}", escaped(attr(node, "title")), blocks(node)).trim().to_owned(),
        _ if children(node).iter().any(is_inline) => line(node),
        _ if children(node).is_empty() => inline(node),
        _ => blocks(node),
    }
}

fn is_inline(node: &Value) -> bool {
    const INLINE: [&str; 8] = ["text", "hardBreak", "mention", "emoji", "date", "status", "inlineCard", "mediaInline"];
    INLINE.iter().any(|name| node["type"] == *name)
}

fn list(node: &Value, marker: impl Fn(u64, &Value) -> String) -> String {
    let item = |(index, item): (u64, &Value)| {
        let marker = marker(index, item);
        indented(&block(item), &marker, &" ".repeat(marker.find(' ').unwrap_or(1) + 1))
    };
    (0..).zip(children(node)).map(item).collect::<Vec<_>>().join("\n")
}

fn indented(text: &str, first: &str, others: &str) -> String {
    let lines =
        text.split('\n').enumerate().map(|(index, line)| format!("{}{line}", if index == 0 { first } else { others }));
    lines.map(|line| line.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn table(node: &Value) -> String {
    let cell = |cell: &Value| blocks(cell).replace('\n', " ").replace('|', "\\|");
    let row = |row: &Value| format!("| {} |", children(row).iter().map(cell).collect::<Vec<_>>().join(" | "));
    let mut rows: Vec<String> = children(node).iter().map(row).collect();
    if let Some(first) = children(node).first() {
        rows.insert(1, format!("|{}", "---|".repeat(children(first).len())));
    }
    rows.join("\n")
}

fn line(parent: &Value) -> String {
    children(parent).iter().map(inline).collect()
}

fn inline(node: &Value) -> String {
    match node["type"].as_str().unwrap_or_default() {
        "text" => marked(node),
        "hardBreak" => "\n".to_owned(),
        "inlineCard" | "blockCard" | "embedCard" => escaped(attr(node, "url")),
        "media" | "mediaInline" if attr(node, "type") == "external" => escaped(attr(node, "url")),
        "media" | "mediaInline" => match attr(node, "alt") {
            "" => "(an attachment)".to_owned(),
            name => format!("![{}]({ATTACHMENT}{})", escaped(name), utf8_percent_encode(name, NOT_IN_A_LINK)),
        },
        "date" => {
            let time = attr(node, "timestamp").parse().ok().and_then(|millis| Timestamp::from_millisecond(millis).ok());
            time.map(|time| time.strftime("%F").to_string()).unwrap_or_default()
        }
        // What an editor shows in an empty field.
        "placeholder" => String::new(),
        _ => {
            escaped(
                ["text", "shortName"]
                    .map(|name| attr(node, name))
                    .into_iter()
                    .find(|it| !it.is_empty())
                    .unwrap_or_default(),
            ) + &line(node)
        }
    }
}

fn marked(node: &Value) -> String {
    let whole = node["text"].as_str().unwrap_or_default();
    let mark = |name: &str| node["marks"].as_array().into_iter().flatten().find(|mark| mark["type"] == name);
    // Markdown ends no emphasis after a space.
    let words = whole.trim();
    if words.is_empty() {
        return whole.to_owned();
    }
    let mut text = escaped(words);
    if mark("code").is_some() {
        let (ticks, room) = (backticks(words, 1), if words.contains('`') { " " } else { "" });
        text = format!("{ticks}{room}{words}{room}{ticks}");
    }
    for (_, sign) in
        [("em", "*"), ("strong", "**"), ("strike", "~~")].into_iter().filter(|(name, _)| mark(name).is_some())
    {
        text = format!("{sign}{text}{sign}");
    }
    if let Some(target) = mark("link").map(|link| attr(link, "href")).filter(|target| *target != words) {
        text = format!(
            "[{text}]({})",
            target.replace(' ', "%20").replace('(', "%28").replace(')', "%29").replace(['\n', '<'], "")
        );
    }
    let start = whole.len() - whole.trim_start().len();
    [&whole[..start], &text, &whole[start + words.len()..]].concat()
}

/// More of them than `code` has in a row, and at least so many.
fn backticks(code: &str, least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// Jira shows all of a text, so nothing in it may become markup that hides a part.
fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if "\\`*<[".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
