//! What a page hides of the HTML in a text. Trackers drop each tag that they do not know.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::Event;
use regex::Regex;

use super::{Cut, Hidden};
use crate::text::html::{HtmlTag, Token, raw_html, tokens};
use crate::text::invisible::is_invisible;
use crate::text::markdown::Dialect;
use crate::text::regex;

/// The tags that a tracker lets through, and whose content it shows.
const SHOWN: &str = "a b blockquote br code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins kbd li ol p picture \
                     pre q s samp source span strike strong sub summary sup table tbody td tfoot th thead tr tt ul var";
/// The tags that a tracker shows as text.
const ESCAPED: &str = "script style";
const ESCAPED_BY_GITHUB: &str = "iframe noembed noframes plaintext textarea title xmp";
/// The elements whose content is not shown. If nothing closes one, that is all the rest.
const HIDING_THE_REST: &str = "iframe noembed noframes noscript object template title";
/// If nothing closes one of these, the end of its paragraph does.
const HIDING_A_PARAGRAPH: &str = "audio math rp svg video";

static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"\s(?<name>[^\s=/]+)(?:\s*=\s*(?<value>"[^"]*"|'[^']*'|\S*))?"#));
static BLANK_LINE: LazyLock<Regex> = LazyLock::new(|| regex(r"\r?\n[ \t]*\r?\n"));
static NUMERIC_ENTITY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)&#(?:x(?<hex>[[:xdigit:]]+)|(?<decimal>[0-9]+));?"));

pub(super) fn cuts(text: &str, events: &[(Event<'_>, Range<usize>)], dialect: Dialect) -> Vec<Cut> {
    let html = raw_html(text, events);
    let tokens: Vec<Token<'_>> = tokens(&html).collect();
    let mut cuts = invisible_entities(&html);
    // Going backwards, this has the next closing tag of each name.
    let mut closing_tags: HashMap<&str, &Range<usize>> = HashMap::new();
    let paragraph_ends: Vec<usize> = BLANK_LINE.find_iter(text).map(|blank| blank.start()).collect();
    for Token { range, tag } in tokens.iter().rev() {
        let Some(tag) = tag else {
            cuts.push(Cut::out(range.clone(), Hidden::Comment));
            continue;
        };
        let is_among = |names: &str| names.split(' ').any(|name| name == tag.name);
        if is_among(ESCAPED) || (dialect == Dialect::GitHub && is_among(ESCAPED_BY_GITHUB)) {
            continue;
        }
        let hides_content = is_among(HIDING_THE_REST) || is_among(HIDING_A_PARAGRAPH);
        let is_whole = html[range.clone()].ends_with('>');
        if tag.is_closing {
            closing_tags.insert(&tag.name, range);
        }
        let closing = closing_tags.get(&*tag.name).filter(|_| !tag.is_closing);
        let is_empty = closing.is_some_and(|closing| text[range.end..closing.start].trim_start().is_empty());
        let (range, replacement) = if hides_content && !tag.is_closing {
            let paragraph_end = paragraph_ends.get(paragraph_ends.partition_point(|end| *end < range.end));
            let open_end = paragraph_end.filter(|_| is_among(HIDING_A_PARAGRAPH)).map_or(text.len(), |end| *end);
            // A recording's address is worth as much as an image's.
            let recording = attributes(tag).find(|(name, _, _)| tag.name == "video" && name == "src");
            let address = recording.map(|(_, address, _)| address).filter(|address| is_address(address));
            (range.start..closing.map_or(open_end, |closing| closing.end), address.unwrap_or_default().to_owned())
        } else if !is_among(SHOWN) || !is_whole {
            (range.clone(), String::new())
        } else {
            let bare = without_hidden_attributes(tag, is_empty);
            let count_letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
            if count_letters(&bare) == count_letters(&text[range.clone()]) {
                continue;
            }
            (range.clone(), bare)
        };
        cuts.push(Cut { range, replacement, kind: Hidden::Markup });
    }
    cuts
}

/// Each with its name in lower case, its value without quotes, and its source.
fn attributes<'a>(tag: &HtmlTag<'a>) -> impl Iterator<Item = (String, &'a str, &'a str)> {
    ATTRIBUTE.captures_iter(tag.attributes).map(|found| {
        let value = found.name("value").map_or("", |value| value.as_str().trim_matches(['"', '\'']));
        (found["name"].to_lowercase(), value, found.get_match().as_str())
    })
}

fn is_address(value: &str) -> bool {
    !value.contains(char::is_whitespace) && !value.contains("&#")
}

/// The tag with only those attributes that say where something is, or how large.
fn without_hidden_attributes(tag: &HtmlTag<'_>, is_empty: bool) -> String {
    let is_size = |name: &str| ["width", "height", "colspan", "rowspan"].contains(&name);
    let has_no_size =
        attributes(tag).any(|(name, value, _)| is_size(&name) && value.trim_matches(['0', '%']).is_empty());
    let is_harmless = |(name, value, _): &(String, &str, &str)| match (&*tag.name, &**name) {
        ("a", "href") => is_address(value) && !is_empty,
        ("img", "src") => is_address(value) && !has_no_size,
        ("details", "open") => value.is_empty(),
        (_, name) => is_size(name) && value.chars().all(|c| c.is_ascii_digit() || c == '%'),
    };
    let kept: String = attributes(tag).filter(is_harmless).map(|(_, _, source)| source).collect();
    format!("<{}{}{kept}>", if tag.is_closing { "/" } else { "" }, tag.name)
}

/// A model reads `&#xE0041;` as the letter that it stands for, and a page shows nothing.
fn invisible_entities(html: &str) -> Vec<Cut> {
    let cut = |entity: regex::Captures<'_>| {
        let number = match entity.name("hex") {
            Some(hex) => u32::from_str_radix(hex.as_str(), 16).ok()?,
            None => entity.name("decimal")?.as_str().parse().ok()?,
        };
        is_invisible(char::from_u32(number)?).then(|| Cut::out(entity.get_match().range(), Hidden::Character))
    };
    NUMERIC_ENTITY.captures_iter(html).filter_map(cut).collect()
}
