//! The raw HTML in a Markdown text, as a browser would split it up.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::Event;
use regex::Regex;

/// Each of these runs to the end of the text if nothing closes it.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    super::regex(
        r#"(?xs)
          <!-- (?: -?> | .*? (?: --!?> | \z ) )
        | < (?<slash>/)? (?<name> [[:alpha:]] [^\s/>]* )
          (?<attributes> (?: =\s*"[^"]*(?:"|\z) | =\s*'[^']*(?:'|\z) | [^>] )* ) (?: > | \z )
        | < [!?/] [^>]* (?: > | \z )"#,
    )
});
static QUOTE_MARKS: LazyLock<Regex> = LazyLock::new(|| super::regex(r"\n[ \t>]*"));

pub(super) struct Token<'a> {
    pub(super) range: Range<usize>,
    /// `None` for a comment, and for all that a browser takes for one.
    pub(super) tag: Option<HtmlTag<'a>>,
}

pub(super) struct HtmlTag<'a> {
    /// In lower case.
    pub(super) name: String,
    pub(super) is_closing: bool,
    pub(super) attributes: &'a str,
}

/// `text` with spaces in place of all that is no raw HTML, so that each offset stays as it is.
pub(super) fn raw_html(text: &str, events: &[(Event<'_>, Range<usize>)]) -> String {
    let mut html = String::with_capacity(text.len());
    for (event, range) in events {
        if !matches!(event, Event::Html(_) | Event::InlineHtml(_)) || range.start < html.len() {
            continue;
        }
        html.push_str(&" ".repeat(range.start - html.len()));
        match text[range.clone()].strip_suffix('>').filter(|_| matches!(event, Event::InlineHtml(_))) {
            // A tag in a block quote may span lines, whose `>` do not end it.
            Some(tag) => {
                html.push_str(&QUOTE_MARKS.replace_all(tag, |marks: &regex::Captures<'_>| " ".repeat(marks[0].len())));
                html.push('>');
            }
            None => html.push_str(&text[range.clone()]),
        }
    }
    html.push_str(&" ".repeat(text.len() - html.len()));
    html
}

pub(super) fn tokens(html: &str) -> impl Iterator<Item = Token<'_>> {
    TOKEN.captures_iter(html).map(|found| Token {
        range: found.get_match().range(),
        tag: found.name("name").map(|name| HtmlTag {
            name: name.as_str().to_lowercase(),
            is_closing: found.name("slash").is_some(),
            attributes: found.name("attributes").map_or("", |attributes| attributes.as_str()),
        }),
    })
}
