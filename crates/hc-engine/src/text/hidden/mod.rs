//! Leaves out of a text what its page hides, since no one can have approved that.

mod in_extensions;
mod in_html;
mod in_markdown;

use std::collections::BTreeSet;
use std::ops::Range;

use pulldown_cmark::Parser;

use super::invisible::without_invisible;
use super::markdown::{Dialect, Ranges, code_in};

/// To leave one thing out can make another of what was around it. Only a text that was built for that goes on so long.
const MAX_ROUNDS: usize = 8;
const TOO_TANGLED: &str = "(This text is left out, since too much is hidden in it.)";

/// A kind of thing that a page does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hidden {
    Comment,
    Markup,
    LinkText,
    Definition,
    TableCell,
    FenceInfo,
    Setting,
    Character,
}

/// What is left of a text.
pub(crate) struct Visible {
    pub(crate) text: String,
    pub(crate) left_out: BTreeSet<Hidden>,
}

/// A stretch of text to leave out, and what takes its place.
struct Cut {
    range: Range<usize>,
    replacement: String,
    kind: Hidden,
}

impl Cut {
    fn out(range: Range<usize>, kind: Hidden) -> Self {
        Self { range, replacement: String::new(), kind }
    }
}

impl Visible {
    /// For a text that is shown as it is, such as a title.
    pub(crate) fn of_plain(text: &str) -> Self {
        let mut visible = Self { text: text.to_owned(), left_out: BTreeSet::new() };
        visible.drop_invisible(&Ranges(Vec::new()));
        visible
    }

    pub(crate) fn of_markdown(text: &str, dialect: Dialect) -> Self {
        let mut visible = Self { text: text.to_owned(), left_out: BTreeSet::new() };
        for _ in 0..MAX_ROUNDS {
            let before = visible.text.clone();
            for options in dialect.readings() {
                let text = &visible.text;
                let mut parser = Parser::new_ext(text, *options).into_offset_iter();
                let events: Vec<_> = parser.by_ref().collect();
                let mut cuts = in_html::cuts(text, &events, dialect);
                cuts.extend(
                    (dialect == Dialect::Other).then(|| in_extensions::cuts(text, &events)).into_iter().flatten(),
                );
                cuts.extend(in_markdown::cuts(text, &events, parser.reference_definitions()));
                visible.apply(cuts);
            }
            visible.drop_invisible(&code_in(&visible.text));
            if visible.text == before {
                return visible;
            }
        }
        Self { text: TOO_TANGLED.to_owned(), ..visible }
    }

    fn drop_invisible(&mut self, code: &Ranges) {
        let text = without_invisible(&self.text, code);
        self.left_out.extend((text != self.text).then_some(Hidden::Character));
        self.text = text;
    }

    /// Of cuts that overlap, the first takes in the rest.
    fn apply(&mut self, mut cuts: Vec<Cut>) {
        cuts.sort_by_key(|cut| (cut.range.start, std::cmp::Reverse(cut.range.end)));
        let mut text = String::new();
        let mut done = 0;
        for Cut { range, replacement, kind } in cuts {
            if range.start >= done {
                text.push_str(&self.text[done..range.start]);
                text.push_str(&replacement);
                self.left_out.insert(kind);
            }
            done = done.max(range.end);
        }
        self.text = text + &self.text[done..];
    }
}

impl std::fmt::Display for Hidden {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Comment => "HTML comments",
            Self::Markup => "HTML tags or attributes",
            Self::LinkText => "descriptions of links or images",
            Self::Definition => "definitions that nothing refers to",
            Self::TableCell => "cells beyond a table's columns",
            Self::FenceInfo => "words after a code block's language",
            Self::Setting => "front matter, or settings of headings and links",
            Self::Character => "invisible characters",
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const PIECES: &[&str] = &[
        "<!--",
        "-->",
        "<",
        ">",
        "`",
        "```",
        "\n",
        "\n\n",
        "    ",
        "> ",
        "- ",
        "[a]",
        "[^n]",
        ": ",
        "(",
        ")",
        "!",
        "|",
        "|-|",
        "\"",
        "'",
        "<div",
        "<a href=",
        "</",
        "<script>",
        "&#",
        "8203;",
        "é",
        "word",
        " ",
        "\u{200b}",
        "\u{e0041}",
        "$",
        "---",
        "\r\n",
        "\t",
        "\\",
    ];

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_is_left_hides_nothing_more(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)) {
            let once = Visible::of_markdown(&pieces.concat(), Dialect::Other);
            let twice = Visible::of_markdown(&once.text, Dialect::Other);
            prop_assert!(twice.left_out.is_empty() && twice.text == once.text);
            let has_tag_character = once.text.contains('\u{e0041}');
            prop_assert!(!has_tag_character && once.text != TOO_TANGLED);
        }
    }
}
