//! A tracker's text: what its page shows of it, and what in it the tracker acts on.

mod commit_message;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod hidden;
mod html;
mod invisible;
mod markdown;
mod outgoing;
mod prose;

use regex::Regex;

pub(crate) use self::commit_message::commit_message;
#[cfg(fuzzing)]
pub use self::fuzzing::check_text;
pub(crate) use self::hidden::{Hidden, Visible};
pub use self::invisible::spell_out_invisible;
pub(crate) use self::markdown::{code_block, code_span};
pub(crate) use self::outgoing::{Destination, TrackerText};
pub(crate) use self::prose::{LISTS, describe_line_comment};

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a pattern in the source is valid")
}

/// `text` with each stretch of white space and control characters made one space, and cut if it is longer.
pub(crate) fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// `1 repair`, or `2 repairs`.
pub(crate) fn plural(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
