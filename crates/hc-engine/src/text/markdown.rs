//! Where the code in a Markdown text is.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

use super::html;

const MAX_SPAN_CHARS: usize = 200;

const GITHUB: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS);
const GITEA: Options = GITHUB
    .union(Options::ENABLE_DEFINITION_LIST)
    .union(Options::ENABLE_MATH)
    .union(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);

/// Whose Markdown a text is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    GitHub,
    /// Gitea's, or one that is not known.
    Other,
}

impl From<&hc_provider::NodeType> for Dialect {
    fn from(node_type: &hc_provider::NodeType) -> Self {
        if node_type.is_github_flavored { Self::GitHub } else { Self::Other }
    }
}

impl Dialect {
    /// Each way in which a text may be read. What one takes for code, another may take for text.
    pub(super) fn readings(self) -> &'static [Options] {
        if self == Self::GitHub { &[GITHUB] } else { &[GITEA, GITHUB] }
    }
}

/// A tracker may make a link of this, backtick and all, and then pairs the later backticks in another way.
static URL_BEFORE_BACKTICK: LazyLock<Regex> = LazyLock::new(|| super::regex(r"(?i)(?:://|www\.)[^\s`]*`"));

/// Stretches of a text, in order, which do not overlap.
pub(super) struct Ranges(pub(super) Vec<Range<usize>>);

impl Ranges {
    /// The stretch that holds the byte at this offset.
    pub(super) fn around(&self, offset: usize) -> Option<&Range<usize>> {
        self.0.get(self.0.partition_point(|range| range.end <= offset)).filter(|range| range.start <= offset)
    }

    pub(super) fn overlaps(&self, other: &Range<usize>) -> bool {
        let first_that_reaches_it = self.0.partition_point(|range| range.end <= other.start);
        self.0.get(first_that_reaches_it).is_some_and(|range| range.start < other.end)
    }
}

/// The code blocks and code spans that every tracker shows as code, each with its delimiters.
pub(super) fn code_in(text: &str) -> Ranges {
    let [mut code, other] = [GITHUB, GITEA].map(|options| code_by(text, options));
    code.0.retain(|range| other.around(range.start) == Some(range));
    code
}

fn code_by(text: &str, options: Options) -> Ranges {
    let events: Vec<_> = Parser::new_ext(text, options).into_offset_iter().collect();
    let mut code = Ranges(Vec::new());
    let mut blocks = Vec::new();
    for (event, range) in &events {
        match event {
            Event::Start(Tag::CodeBlock(_)) => blocks.push(range.clone()),
            Event::Code(_) => {}
            _ => continue,
        }
        code.0.push(range.clone());
    }
    if URL_BEFORE_BACKTICK.find_iter(text).any(|url| code.around(url.start()).is_none()) {
        code = Ranges(blocks);
    }
    // A tag that is left open takes in whatever follows it.
    let markup = Ranges(html::tokens(&html::raw_html(text, &events)).map(|token| token.range).collect());
    code.0.retain(|range| !markup.overlaps(range));
    code
}

/// What ends the code block that `text` leaves open, which would swallow all that follows it.
pub(super) fn fence_closer(text: &str) -> String {
    let followed = format!("{text}\n\nmore");
    let mut events = Parser::new_ext(&followed, GITHUB).into_offset_iter();
    let open = events.find(|(event, range)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))) && range.end == followed.len()
    });
    let Some((_, range)) = open else { return String::new() };
    let block = followed[range].trim_start();
    let fence: String = block.chars().take_while(|c| block.starts_with(*c)).collect();
    format!("\n{fence}\n")
}

/// `text` as a block of code that nothing in it can end.
pub(crate) fn code_block(text: &str) -> String {
    let fence = "`".repeat(longest_run_of_backticks(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// The start of `text`, as code within a line.
pub(crate) fn code_span(text: &str) -> String {
    let line = super::one_line(text, MAX_SPAN_CHARS);
    let ticks = "`".repeat(longest_run_of_backticks(&line) + 1);
    let padding = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{padding}{line}{padding}{ticks}")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}
