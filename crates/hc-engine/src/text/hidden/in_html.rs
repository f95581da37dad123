//! What a page hides of the HTML in a text. Trackers drop each tag that they do not know.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::Event;
use regex::Regex;

use super::{Cut, Hidden};
use crate::text::html::{HtmlTag, Token, raw_html, tokens};
use crate::text::invisible::is_invisible;
use crate::text::regex;

/// The tags that a tracker lets through, and whose content it shows.
const SHOWN: &str = "a b blockquote br code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins kbd li ol p picture \
                     pre q s samp source span strike strong sub summary sup table tbody td tfoot th thead tr tt ul var";
/// The elements whose content a tracker or a browser leaves out.
const WITH_HIDDEN_CONTENT: &str =
    "audio iframe math noembed noframes noscript object rp script style svg template title video";

/// An attribute that says only where something is, or how large.
static HARMLESS_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?i)\s(?:(?:href|src)\s*=\s*(?:"[^"\s]*"|'[^'\s]*'|[^"'\s]+)|(?:width|height|colspan|rowspan)="\d+%?"|open\b)"#,
    )
});
static NUMERIC_ENTITY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)&#(?:x(?<hex>[[:xdigit:]]+)|(?<decimal>[0-9]+));?"));

pub(super) fn cuts(text: &str, events: &[(Event<'_>, Range<usize>)]) -> Vec<Cut> {
    let html = raw_html(text, events);
    let mut cuts = invisible_entities(&html);
    let mut tokens = tokens(&html);
    while let Some(Token { range, tag }) = tokens.next() {
        let Some(tag) = tag else {
            cuts.push(Cut::out(range, Hidden::Comment));
            continue;
        };
        if !tag.is_closing && is_among(WITH_HIDDEN_CONTENT, &tag) {
            let closes_it = |other: &HtmlTag<'_>| other.is_closing && other.name == tag.name;
            let closing = tokens.find(|token| token.tag.as_ref().is_some_and(closes_it));
            cuts.push(Cut::out(range.start..closing.map_or(text.len(), |closing| closing.range.end), Hidden::Markup));
        } else if !is_among(SHOWN, &tag) || !html[range.clone()].ends_with('>') {
            cuts.push(Cut::out(range, Hidden::Markup));
        } else if let Some(replacement) = without_hidden_attributes(&tag, &text[range.clone()]) {
            cuts.push(Cut { range, replacement, kind: Hidden::Markup });
        }
    }
    cuts
}

fn is_among(names: &str, tag: &HtmlTag<'_>) -> bool {
    names.split(' ').any(|name| name == tag.name)
}

/// `None` if the tag, which is written as `source`, has nothing else.
fn without_hidden_attributes(tag: &HtmlTag<'_>, source: &str) -> Option<String> {
    let kept: String = HARMLESS_ATTRIBUTE.find_iter(tag.attributes).map(|attribute| attribute.as_str()).collect();
    let slash = if tag.is_closing { "/" } else { "" };
    let bare = format!("<{slash}{}{kept}>", tag.name);
    let count_letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    (count_letters(&bare) < count_letters(source)).then_some(bare)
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
