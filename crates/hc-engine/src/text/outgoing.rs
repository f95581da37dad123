//! Text for a tracker, in which a value keeps its Markdown and gives no order.
//!
//! An order is broken with a zero-width space, which readers do not see. Code stays exact wherever the tracker
//! does not act on it, so that it can be copied.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use hc_provider::Writer;
use hc_template::{Context, TextTemplate};
use regex::Regex;

use super::markdown::{Ranges, code_in, fence_closer};
use crate::config::Secrets;
use crate::error::Result;

const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// Stands before and after each value while a template is rendered. Unicode keeps it for such private use.
const VALUE_EDGE: char = '\u{fdd0}';
const CUT_NOTICE: &str = "\n\n*(This text was too long, and is cut here.)*";
/// Each tracker takes 255.
const MAX_TITLE_CHARS: usize = 240;

/// A break can change what is code, and so call for more. A text that is still changing after this is broken everywhere.
const MAX_ROUNDS: usize = 4;

/// Where an order acts even though it is written as code.
#[derive(Clone, Copy, PartialEq)]
enum InCode {
    Nowhere,
    /// Where it is not known how the tracker reads a text.
    OnOtherTrackers,
    /// Where the text may become a commit's message, which is no Markdown.
    InCommits,
}

/// Each thing that acts. It is broken at its group `at`, if that or its group `target` comes from a value.
static ORDERS: LazyLock<Vec<(Regex, InCode)>> = LazyLock::new(|| {
    let orders = [
        // A mention, which an e-mail address is not.
        (r"(?:^|[^[:alnum:]])(?<target>@)(?<at>[^\s@])", InCode::Nowhere),
        // Jira writes one as `[~name]`, and Linear as the URL of a profile.
        (r"(?<target>\[)(?<at>~)", InCode::OnOtherTrackers),
        (r"(?i)linear\.app/[^/\s]+/(?<at>profiles/)", InCode::OnOtherTrackers),
        // An HTML entity for `@`, `#` or any letter.
        (r"(?i)(?<target>&)(?<at>#x?[[:xdigit:]]|commat|num;)", InCode::Nowhere),
        // A slash command.
        (r"(?m)^[\s>]*(?<at>/)[[:alpha:]]", InCode::Nowhere),
        (r"(?m)^(?<at>/)[[:alpha:]_]+(?:\s|$)", InCode::OnOtherTrackers),
        // An HTML comment, as a marker is.
        (r"(?<target><)(?<at>!)--", InCode::Nowhere),
        // The marker of hardcopy's own section of a pull request.
        (r"(?<target>hardcopy-)(?<at>checks)", InCode::InCommits),
        // The words that skip the CI, or that make a draft.
        (r"(?i)(?<target>\[)(?<at>(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)", InCode::InCommits),
        (r"(?im)^\s*s(?<at>kip-checks)\s*:", InCode::InCommits),
        (r"\*\*\*(?<at>NO_CI)", InCode::InCommits),
        (r"(?i)^[\s\[]*w(?<at>ip)[:\]]", InCode::Nowhere),
        (r"(?i)^[\s\[(]*d(?<at>raft)[:\])]", InCode::Nowhere),
        // A keyword before a key, which Linear and GitLab act on, and a key before `#done`, which Jira does.
        (
            r"(?x)(?-u:\b)(?i:c|f|r|i)(?<at>(?i:los(?:e[sd]?|ing)|ix(?:e[sd]|ing)?|esolv(?:e[sd]?|ing)|omplet(?:e[sd]?|ing)|mplement(?:s|ed|ing)?))
              :?\s+(?<target>[[:alpha:]][[:alnum:]_]{0,9}-[0-9]+(?-u:\b)|https://linear\.app/)",
            InCode::InCommits,
        ),
        (r"(?-u:\b)[A-Z][A-Z0-9_]{1,9}-(?<at>[0-9]+)[^\n]{0,1000}?[ \t](?<target>#)[[:alpha:]]", InCode::InCommits),
        // A keyword that closes an issue: first as any tracker might take it, and then as a forge does in a commit.
        (
            r"(?ix)(?:c|f|r|i)(?<at>los(?:e[sd]?|ing)|ix(?:e[sd]|ing)?|esolv(?:e[sd]?|ing)|eopen(?:s|ed)?|mplement(?:s|ed|ing)?)
              [^[:alnum:]\#!]*(?:issues?\s+)?(?<target>[[:word:]./-]*[\#!]|https?:|gh-)",
            InCode::Nowhere,
        ),
        (
            r"(?ix)(?-u:\b)(?:c|f|r)(?<at>lose[sd]?|ix(?:e[sd])?|esolve[sd]?|eopen(?:s|ed)?):?\s*
              (?<target>[[:word:]./-]*[\#!]|https?:|gh-) (?://\S+/(?:issues|pulls?)/)? [0-9]",
            InCode::InCommits,
        ),
    ];
    orders.into_iter().map(|(pattern, in_code)| (super::regex(pattern), in_code)).collect()
});

/// What follows the first letter of a keyword that closes one issue of the same repository. A list would close more.
static CLOSES_ONE: LazyLock<Regex> = LazyLock::new(|| {
    super::regex(r"(?i)^(?:lose[sd]?|ix(?:e[sd])?|esolve[sd]?):?\s*#(?<number>[0-9]+)\b(?<list>\s*(?:,|and)\s*\S*#)?")
});

/// Where a comment or a body goes.
#[derive(Clone, Copy)]
pub(crate) struct Destination {
    max_chars: usize,
    is_known_markdown: bool,
    may_become_a_commit: bool,
}

impl Destination {
    /// With no `writer`, the text is only shown.
    pub(crate) fn of(writer: Option<&dyn Writer>) -> Self {
        Self {
            max_chars: writer.map_or(usize::MAX, Writer::max_text_chars),
            is_known_markdown: writer.is_some_and(Writer::reads_markdown),
            may_become_a_commit: false,
        }
    }

    /// A squash can make a pull request's body its commit's message.
    pub(crate) fn in_a_pull_request(self) -> Self {
        Self { may_become_a_commit: true, ..self }
    }

    pub(crate) fn cut_to(self, max_chars: usize) -> Self {
        Self { max_chars: self.max_chars.min(max_chars), ..self }
    }

    fn acts_on(self, in_code: InCode) -> bool {
        match in_code {
            InCode::Nowhere => false,
            InCode::OnOtherTrackers => !self.is_known_markdown,
            InCode::InCommits => self.may_become_a_commit,
        }
    }
}

/// A text that is being put together from fixed parts and values.
pub(crate) struct TrackerText<'a> {
    secrets: &'a Secrets,
    text: String,
    values: Ranges,
}

impl<'a> TrackerText<'a> {
    pub(crate) fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, text: String::new(), values: Ranges(Vec::new()) }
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
        self.values.0.push(start..self.text.len());
    }

    /// As the text of a comment or a body.
    pub(crate) fn into_markdown(self, destination: Destination) -> String {
        if let Some(text) =
            self.with_exact_code(destination).filter(|text| text.chars().count() <= destination.max_chars)
        {
            return text;
        }
        // A cut can end up within code, whose start is then text.
        let text = self.broken_at(&self.orders(|_| true));
        match text.char_indices().nth(destination.max_chars) {
            Some((end, _)) => format!("{}{}{CUT_NOTICE}", &text[..end], fence_closer(&text[..end])),
            None => text,
        }
    }

    pub(crate) fn into_title(self) -> String {
        super::one_line(&self.broken_at(&self.orders(|_| true)), MAX_TITLE_CHARS)
    }

    /// As the message of a commit, which may close the issue with the number `own_issue` and no other.
    pub(crate) fn into_commit_message(self, own_issue: Option<u64>) -> String {
        let closes_own_issue = |at: usize| {
            let found = CLOSES_ONE.captures(&self.text[at..]).filter(|found| found.name("list").is_none());
            found.is_some_and(|found| own_issue.is_some_and(|own| found["number"].parse() == Ok(own)))
        };
        let mut breaks = self.orders(|_| true);
        breaks.retain(|at| !closes_own_issue(*at));
        self.broken_at(&breaks)
    }

    fn with_exact_code(&self, destination: Destination) -> Option<String> {
        let orders = self.orders(|_| true);
        let mut breaks = self.orders(|in_code| destination.acts_on(in_code));
        for _ in 0..MAX_ROUNDS {
            let text = self.broken_at(&breaks);
            let code = code_in(&text);
            let mut shift = 0;
            let mut outside_code = Vec::new();
            for at in &orders {
                if breaks.contains(at) {
                    shift += ZERO_WIDTH_SPACE.len_utf8();
                } else if code.around(at + shift).is_none_or(|code| code.start == at + shift) {
                    outside_code.push(*at);
                }
            }
            if outside_code.is_empty() {
                return Some(text);
            }
            breaks.extend(outside_code);
        }
        None
    }

    /// Where to break each order that a value has a part in, of the kinds that are `wanted`.
    fn orders(&self, wanted: impl Fn(InCode) -> bool) -> BTreeSet<usize> {
        let is_in_a_value = |group: regex::Match<'_>| self.values.overlaps(&group.range());
        let mut breaks = BTreeSet::new();
        for (order, _) in ORDERS.iter().filter(|(_, in_code)| wanted(*in_code)) {
            let mut from = 0;
            while let Some(found) = order.captures_at(&self.text, from) {
                let Some(at) = found.name("at") else { break };
                let target = found.name("target").unwrap_or(at);
                // In `@{{attrs.author}}`, the config's author has asked for the mention.
                let is_asked_for = target.as_str() == "@" && !is_in_a_value(target);
                if (is_in_a_value(at) || is_in_a_value(target)) && !is_asked_for {
                    breaks.insert(at.start());
                }
                // The end of one match may be the start of the next, so the search goes on within it.
                from = if found.name("target").is_some() { at.start() } else { at.end() };
            }
        }
        breaks
    }

    fn broken_at(&self, breaks: &BTreeSet<usize>) -> String {
        let mut text = String::new();
        let mut copied = 0;
        for at in breaks {
            text.push_str(&self.text[copied..*at]);
            text.push(ZERO_WIDTH_SPACE);
            copied = *at;
        }
        text + &self.text[copied..]
    }
}
