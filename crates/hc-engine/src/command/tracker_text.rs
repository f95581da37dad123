//! Text for a tracker, in which a value keeps its Markdown and gives no order.
//!
//! An order is broken with a zero-width space, which readers do not see. That is done inside code
//! blocks too, since the bots that obey comments do not all know Markdown.

use std::ops::Range;
use std::sync::LazyLock;

use hc_template::{Context, TextTemplate};
use regex::Regex;

use crate::config::Secrets;
use crate::error::Result;

const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// Stands before and after each value while a template is rendered. Unicode keeps it for such private use.
const VALUE_EDGE: char = '\u{fdd0}';
const CUT_NOTICE: &str = "\n\n*(This text was too long, and is cut here.)*";

/// Each thing that acts. It is broken at its group `at`, if that or its group `target` comes from a value.
static ORDERS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        // A mention, which an e-mail address is not. Jira writes one as `[~name]`.
        r"(?:^|[^[:alnum:]])(?<target>@)(?<at>[^\s@])",
        r"(?<target>\[)(?<at>~)",
        // An HTML entity for `@`, `#` or any letter.
        r"(?i)(?<target>&)(?<at>#x?[[:xdigit:]]|commat|num;)",
        // A slash command.
        r"(?m)^[\s>]*(?<at>/)[[:alpha:]]",
        // An HTML comment, as a marker is.
        r"(?<target><)(?<at>!)--",
        // In a title, which is a commit's message too: the words that skip the CI, or that make a draft.
        r"(?i)(?<target>\[)(?<at>(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)",
        r"(?i)^[\s\[]*w(?<at>ip)[:\]]",
        // A keyword that closes an issue.
        r"(?ix)(?:c|f|r|i)(?<at>los(?:e[sd]?|ing)|ix(?:e[sd]|ing)?|esolv(?:e[sd]?|ing)|eopen(?:s|ed)?|mplement(?:s|ed|ing)?)
          [^[:alnum:]\#!]*(?:issues?\s+)?(?<target>[[:word:]./-]*[\#!]|https?:|gh-)",
    ];
    patterns.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
});

/// A text that is being put together from fixed parts and values.
pub(crate) struct TrackerText<'a> {
    secrets: &'a Secrets,
    text: String,
    values: Vec<Range<usize>>,
}

impl<'a> TrackerText<'a> {
    pub(crate) fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, text: String::new(), values: Vec::new() }
    }

    pub(crate) fn from_template(template: &TextTemplate, context: &Context, secrets: &'a Secrets) -> Result<Self> {
        let with_edges = |value: String| format!("{VALUE_EDGE}{}{VALUE_EDGE}", value.replace(VALUE_EDGE, ""));
        let mut text = Self::new(secrets);
        for (index, part) in template.render_with(context, with_edges)?.split(VALUE_EDGE).enumerate() {
            if index % 2 == 0 { text.push_fixed(part) } else { text.push_value(part) }
        }
        Ok(text)
    }

    /// Adds text that hardcopy or the config's author wrote.
    pub(crate) fn push_fixed(&mut self, fixed: &str) {
        self.text.push_str(fixed);
    }

    /// Adds text that anyone may have written.
    pub(crate) fn push_value(&mut self, value: &str) {
        // A tracker may drop these, and so join what they keep apart.
        let visible = value.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
        let value = self.secrets.mask(&visible);
        let start = self.text.len();
        self.text.push_str(&value);
        self.text.push_str(&fence_closer(&value));
        self.values.push(start..self.text.len());
    }

    /// As the text of a comment or a body.
    pub(crate) fn into_markdown(self, max_chars: usize) -> String {
        let text = self.without_orders();
        match text.char_indices().nth(max_chars) {
            Some((end, _)) => format!("{}{}{CUT_NOTICE}", &text[..end], fence_closer(&text[..end])),
            None => text,
        }
    }

    /// As a title.
    pub(crate) fn into_line(self, max_chars: usize) -> String {
        super::one_line(&self.without_orders(), max_chars)
    }

    fn without_orders(&self) -> String {
        let is_in_a_value = |group: regex::Match<'_>| {
            let first_that_reaches_it = self.values.partition_point(|value| value.end <= group.start());
            self.values.get(first_that_reaches_it).is_some_and(|value| value.start < group.end())
        };
        let mut breaks = Vec::new();
        for order in ORDERS.iter() {
            let mut from = 0;
            while let Some(found) = order.captures_at(&self.text, from) {
                let Some(at) = found.name("at") else { break };
                let target = found.name("target").unwrap_or(at);
                // In `@{{attrs.author}}`, the config's author has asked for the mention.
                let is_asked_for = target.as_str() == "@" && !is_in_a_value(target);
                if (is_in_a_value(at) || is_in_a_value(target)) && !is_asked_for {
                    breaks.push(at.start());
                }
                // The end of one match may be the start of the next, so the search goes on within it.
                from = if found.name("target").is_some() { at.start() } else { at.end() };
            }
        }
        breaks.sort_unstable();
        let mut text = String::new();
        let mut copied = 0;
        for at in breaks {
            text.push_str(&self.text[copied..at]);
            text.push(ZERO_WIDTH_SPACE);
            copied = at;
        }
        text + &self.text[copied..]
    }
}

/// What ends the code block that `markdown` leaves open, which would swallow all that follows it.
fn fence_closer(markdown: &str) -> String {
    let mut open: Option<&str> = None;
    for line in markdown.lines().filter(|line| line.starts_with("```") || line.starts_with("~~~")) {
        let rest = line.trim_start_matches(&line[..1]);
        let fence = &line[..line.len() - rest.len()];
        open = match open {
            None if !rest.contains('`') => Some(fence),
            Some(opener) if fence.starts_with(opener) && rest.trim().is_empty() => None,
            unchanged => unchanged,
        };
    }
    open.map(|fence| format!("\n{fence}\n")).unwrap_or_default()
}
