//! What a page hides of the syntax that Gitea and others add to GitHub's Markdown.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Tag};
use regex::Regex;

use super::{Cut, Hidden};
use crate::text::markdown::code_in;
use crate::text::regex;

/// As in `## Steps {#id key="value"}`.
static HEADING_ATTRIBUTES: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)[ \t]*\{[ \t]*(?:[#.]|[\w-]+[ \t]*=)[^\n]*\}[ \t]*\r?$"));
/// As in `[[a.png|alt=words]]`.
static WIKI_LINK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\[\[[^\[\]|\n]*(?<properties>\|[^\[\]=\n]*=[^\[\]\n]*)\]\]"));

pub(super) fn cuts(text: &str, events: &[(Event<'_>, Range<usize>)]) -> Vec<Cut> {
    let mut ranges = Vec::new();
    for (event, range) in events {
        let source = &text[range.clone()];
        match event {
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 && is_yaml_map(source) => {
                ranges.push(range.clone())
            }
            Event::Start(Tag::Heading { .. }) => {
                let found = HEADING_ATTRIBUTES.find(source);
                ranges.extend(found.map(|found| range.start + found.start()..range.start + found.end()));
            }
            _ => {}
        }
    }
    if WIKI_LINK.is_match(text) {
        let code = code_in(text);
        let properties = WIKI_LINK.captures_iter(text).filter_map(|link| Some(link.name("properties")?.range()));
        ranges.extend(properties.filter(|range| !code.overlaps(range)));
    }
    ranges.into_iter().map(|range| Cut::out(range, Hidden::Setting)).collect()
}

/// Any other text between two rules is shown. One with nothing but YAML's comments is an empty map.
fn is_yaml_map(block: &str) -> bool {
    hc_yaml::parse(block.trim_end().trim_matches(['-', '.'])).is_ok_and(|value| value.is_object() || value.is_null())
}
