//! Git's conflict markers. An issue may quote some, so not every line that looks like one counts.

use std::collections::HashSet;
use std::ops::Range;

use super::Side;
use super::document::{lines, rest_of_line};

const USUAL_LENGTH: usize = 7;

/// The sign and the length of a line that looks like a marker.
fn marker(line: &str) -> Option<(char, usize)> {
    let sign = line.chars().next().filter(|sign| "<|=>".contains(*sign))?;
    let rest = line.trim_start_matches(sign);
    let length = line.len() - rest.len();
    let ends_well = rest.trim_end().is_empty() || (sign != '=' && rest.starts_with(' '));
    (length >= USUAL_LENGTH && ends_well).then_some((sign, length))
}

/// The shortest length at which no line of these texts could be taken for a marker.
pub(super) fn free_length(texts: &[&str]) -> usize {
    let taken: HashSet<usize> =
        texts.iter().flat_map(|text| text.lines()).filter_map(marker).map(|(_, length)| length).collect();
    (USUAL_LENGTH..).find(|length| !taken.contains(length)).unwrap_or(USUAL_LENGTH)
}

/// Both sides between markers. Each is empty or ends in a line feed.
pub(super) fn around(ours: &str, theirs: &str, length: usize) -> String {
    let [opening, middle, closing] = ["<", "=", ">"].map(|sign| sign.repeat(length));
    format!("{opening} ours\n{ours}{middle}\n{theirs}{closing} theirs\n")
}

/// The first marker in `text`. If a push has put in markers of `own_length`, those come first.
pub(super) fn first(text: &str, base: &str, own_length: Option<usize>) -> Option<Range<usize>> {
    let quoted: HashSet<&str> = base.lines().filter(|line| marker(line).is_some()).map(str::trim_end).collect();
    let is_own = |line: &str| marker(line).is_some_and(|(_, length)| Some(length) == own_length);
    // A row of `=` alone is also how Markdown underlines a heading.
    let is_other = |line: &str| matches!(marker(line), Some(('<' | '>', _))) && !quoted.contains(line.trim_end());
    let (place, _) =
        lines(text).find(|(_, line)| is_own(line)).or_else(|| lines(text).find(|(_, line)| is_other(line)))?;
    Some(rest_of_line(text, place.start))
}

/// The text with one side of each conflict whose markers are as long as the one at `first`.
/// `None` if they do not pair up.
pub(super) fn take_side(text: &str, first: usize, side: Side) -> Option<String> {
    #[derive(Clone, Copy, PartialEq)]
    enum Part {
        Agreed,
        Of(Side),
        Base,
    }
    let (_, length) = marker(&text[rest_of_line(text, first)])?;
    let mut part = Part::Agreed;
    let mut taken = String::new();
    for (place, line) in lines(text) {
        let sign = marker(line).filter(|(_, own)| *own == length).map(|(sign, _)| sign);
        part = match (part, sign) {
            (_, None) => {
                if part == Part::Agreed || part == Part::Of(side) {
                    taken += &text[place];
                }
                part
            }
            (Part::Agreed, Some('<')) => Part::Of(Side::Ours),
            (Part::Of(Side::Ours), Some('|')) => Part::Base,
            (Part::Of(Side::Ours) | Part::Base, Some('=')) => Part::Of(Side::Theirs),
            (Part::Of(Side::Theirs), Some('>')) => Part::Agreed,
            _ => return None,
        };
    }
    (part == Part::Agreed).then_some(taken)
}
