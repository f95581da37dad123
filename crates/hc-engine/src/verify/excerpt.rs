//! The part of a failed command's output that is worth reading.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

const MAX_BYTES: usize = 12_000;
/// A test runner sums up at its end.
const BYTES_OF_THE_END: usize = 4000;
const MAX_LINE_CHARS: usize = 400;
const LINES_BEFORE_AN_ERROR: usize = 3;
const LINES_AFTER_AN_ERROR: usize = 8;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i:\b(?:errors?|fail(?:s|ed|ure|ing)?|fatal|panic(?:ked)?|traceback|assert(?:ion)?|not found)\b)";
    crate::text::regex(&format!(r"{words}|(?:Error|Exception)\b|^\s*not ok\b|^E   |[✖✕✗●]"))
});
/// A test that passes may have such a word in its name.
static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    crate::text::regex(
        r"\.\.\. ok$|\bPASSED\b|^\s*(?:ok\b|[✓✔]|--- PASS|=== RUN|# Subtest|PASS\b)|\b0 (?:failed|errors)\b",
    )
});

/// All of a short output. Of a long one it is the end, and the first errors with the lines around them.
pub(crate) fn excerpt(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<String> = text.trim_end().lines().map(as_shown).collect();
    let size = |index: usize| lines[index].len() + 1;
    let mut kept = BTreeSet::new();
    let mut used = 0;
    let mut keep = |indexes: &mut dyn Iterator<Item = usize>, limit: usize| {
        for index in indexes {
            if !kept.contains(&index) && used + size(index) > limit {
                break;
            }
            used += if kept.insert(index) { size(index) } else { 0 };
        }
    };
    let is_error = |index: &usize| ERROR.is_match(&lines[*index]) && !SUCCESS.is_match(&lines[*index]);
    let around =
        |index: usize| index.saturating_sub(LINES_BEFORE_AN_ERROR)..lines.len().min(index + LINES_AFTER_AN_ERROR + 1);
    keep(&mut (0..lines.len()).rev(), BYTES_OF_THE_END);
    keep(&mut (0..lines.len()).filter(is_error).flat_map(around), MAX_BYTES);
    keep(&mut (0..lines.len()).rev(), MAX_BYTES);

    let mut excerpt = Vec::new();
    let mut expected = 0;
    for index in kept {
        if index > expected {
            excerpt.push(format!("[{} lines are left out]", index - expected));
        }
        excerpt.push(lines[index].clone());
        expected = index + 1;
    }
    excerpt.join("\n")
}

/// As a terminal would leave it: with no colours, and with only the last state of a progress bar.
fn as_shown(line: &str) -> String {
    let last = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    let plain = anstream::adapter::strip_str(last).to_string().replace(|c: char| c.is_control() && c != '\t', "");
    match plain.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => format!("{}…", &plain[..end]),
        None => plain,
    }
}

/// As many of its last lines as fit.
pub(crate) fn end_of(text: &str, max_bytes: usize) -> &str {
    let mut starts = std::iter::once(0).chain(text.match_indices('\n').map(|(end, _)| end + 1));
    let start = starts.find(|start| text.len() - start <= max_bytes);
    &text[start.unwrap_or(text.floor_char_boundary(text.len().saturating_sub(max_bytes)))..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_is_bounded_and_keeps_an_error_and_the_end(before in 0..3000_usize, after in 0..3000_usize, width in 0..600_usize) {
            let passing = |count| format!("test error::{} ... ok\r\n", "x".repeat(width % 300)).repeat(count);
            let error = format!("\x1b[31mAssertionError\x1b[0m: 1 != 2 {}\n", "é".repeat(width));
            let excerpt = excerpt(format!("{}{error}{}50%\r100%\n", passing(before), passing(after)).as_bytes());
            prop_assert!(excerpt.len() < MAX_BYTES + 100);
            prop_assert!(excerpt.contains("AssertionError: 1 != 2") && excerpt.ends_with("\n100%"));
        }
    }
}
