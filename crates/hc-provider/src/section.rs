//! The section of a pull request's description that says what was checked. All around it is other people's.

use std::ops::Range;

const BEGIN: &str = "<!-- hardcopy-checks -->";
const BEGIN_OF_A_DRAFT: &str = "<!-- hardcopy-checks: draft -->";
const END: &str = "<!-- hardcopy-checks: end -->";
/// An agent's description follows, and may claim anything in the same words.
const LAST_WORDS: &str = "<sub>Hardcopy vouches for nothing below this line.</sub>";

/// Hardcopy's own section, as a description has it. No other text that is sent may have the word `hardcopy-checks`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChecksSection {
    range: Range<usize>,
    /// Whether the pull request is a draft because a check has failed, and not because someone wants it so.
    pub has_made_draft: bool,
}

impl ChecksSection {
    /// The section in this description, if both of its markers are still there.
    pub fn find(description: &str) -> Option<Self> {
        let starts = [BEGIN, BEGIN_OF_A_DRAFT].into_iter().filter_map(|marker| description.find(marker));
        let start = starts.min()?;
        let end = start + description[start..].find(END)? + END.len();
        Some(Self { range: start..end, has_made_draft: description[start..].starts_with(BEGIN_OF_A_DRAFT) })
    }

    /// The description with `text` as its section. A new one comes first, where no other text can hide it or pass for it.
    pub fn put_into(description: &str, text: &str, has_made_draft: bool) -> String {
        let begin = if has_made_draft { BEGIN_OF_A_DRAFT } else { BEGIN };
        let section = format!("{begin}\n\n{text}\n\n{LAST_WORDS}\n\n---\n\n{END}");
        match Self::find(description) {
            Some(Self { range, .. }) => [&description[..range.start], &section, &description[range.end..]].concat(),
            None => format!("{section}\n\n{description}"),
        }
    }
}
