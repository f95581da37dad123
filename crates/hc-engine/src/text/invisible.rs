//! The characters that Unicode says to draw as nothing. Emoji and many scripts need some of them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::markdown::Ranges;
use super::regex;

/// A script needs no more than this in a row.
const MAX_RUN_IN_A_SCRIPT: usize = 3;

/// An emoji, or else a `run` of invisible characters. The flags that are spelt in tag characters are those of
/// England, Scotland and Wales.
static EMOJI_OR_RUN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
          \u{1f3f4}\u{e0067}\u{e0062} (?: \u{e0065}\u{e006e}\u{e0067} | \u{e0073}\u{e0063}\u{e0074} | \u{e0077}\u{e006c}\u{e0073} ) \u{e007f}
        | [0-9\#*] \u{fe0f} \u{20e3}
        | \p{Extended_Pictographic} [\u{fe0e}\u{fe0f}]? \p{Emoji_Modifier}?
          (?: \u{200d} \p{Extended_Pictographic} \u{fe0f}? \p{Emoji_Modifier}? )*
        | (?<run> \p{Default_Ignorable_Code_Point}+ )",
    )
});
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\p{Default_Ignorable_Code_Point}"));
/// A letter or a mark whose shape or breaks can depend on an invisible neighbour, as Latin's cannot.
static OF_A_SCRIPT: LazyLock<Regex> = LazyLock::new(|| regex(r"[[\p{L}\p{M}]--\p{Latin}--\p{sc=Common}]"));
static RIGHT_TO_LEFT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}\p{Adlam}]"));

/// `text` with each invisible character spelt out, as in `\u{200b}`, but for those within an emoji.
pub fn spell_out_invisible(text: &str) -> String {
    let spell = |found: &Captures<'_>| match found.name("run") {
        Some(run) => run.as_str().escape_unicode().to_string(),
        None => found[0].to_owned(),
    };
    EMOJI_OR_RUN.replace_all(text, spell).into_owned()
}

pub(super) fn is_invisible(c: char) -> bool {
    is_in(&INVISIBLE, c)
}

/// `text` without the invisible characters that neither an emoji nor a script needs. In its `code`, which has
/// to stay exact, only those go that can spell a message.
pub(super) fn without_invisible(text: &str, code: &Ranges) -> String {
    let has_right_to_left = RIGHT_TO_LEFT.is_match(text);
    let filter = |found: &Captures<'_>| {
        let Some(run) = found.name("run") else { return found[0].to_owned() };
        let characters = run.as_str().chars();
        if characters.clone().count() > MAX_RUN_IN_A_SCRIPT || characters.clone().any(is_tag) {
            return String::new();
        }
        let mut neighbours =
            text[..run.start()].chars().next_back().into_iter().chain(text[run.end()..].chars().next());
        let is_in_a_script = neighbours.any(|neighbour| is_in(&OF_A_SCRIPT, neighbour));
        let is_in_code = code.around(run.start()).is_some();
        let is_needed = |c: &char| match c {
            _ if is_in_code => true,
            // These make a page show letters in another order than they are read in.
            '\u{202d}' | '\u{202e}' => false,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202c}' | '\u{2066}'..='\u{2069}' => {
                has_right_to_left
            }
            _ => is_in_a_script,
        };
        characters.filter(is_needed).collect()
    };
    EMOJI_OR_RUN.replace_all(text, filter).into_owned()
}

/// Each tag character stands for one of ASCII, and models read them as such.
fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0000}'..='\u{e007f}')
}

fn is_in(class: &Regex, c: char) -> bool {
    class.is_match(c.encode_utf8(&mut [0; 4]))
}
