//! A matcher's regex. An agent waits for its hooks at each step, and compiling a regex for all of Unicode is a
//! quarter of that wait. So a simple one is compiled for ASCII, and again only when other text comes.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

/// No simple pattern this short reaches the size limit of a compiled regex.
const MAX_SIMPLE_BYTES: usize = 100;

#[derive(Clone, Debug)]
pub(crate) struct LazyRegex {
    written: String,
    in_any_case: bool,
    for_ascii: Option<Regex>,
    for_unicode: OnceLock<Result<Regex, regex::Error>>,
}

impl LazyRegex {
    pub(super) fn new(written: &str, in_any_case: bool) -> Result<Self, String> {
        let mut pattern =
            Self { written: written.to_owned(), in_any_case, for_ascii: None, for_unicode: OnceLock::new() };
        // These could name other characters, switch Unicode on or off, or multiply the size.
        let is_simple = written.is_ascii()
            && written.len() <= MAX_SIMPLE_BYTES
            && !["\\x", "\\u", "\\U", "(?", "{"].iter().any(|special| written.contains(special));
        pattern.for_ascii = is_simple.then(|| pattern.compile(false).ok()).flatten();
        if pattern.for_ascii.is_none()
            && let Err(error) = pattern.for_unicode()
        {
            let report = error.to_string();
            let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            return Err(format!("`{written}` is no valid regex: {cause}"));
        }
        Ok(pattern)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.written
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        match &self.for_ascii {
            Some(regex) if text.is_ascii() => regex.is_match(text.as_bytes()),
            _ => self.for_unicode().as_ref().is_ok_and(|regex| regex.is_match(text.as_bytes())),
        }
    }

    fn for_unicode(&self) -> &Result<Regex, regex::Error> {
        self.for_unicode.get_or_init(|| self.compile(true))
    }

    fn compile(&self, is_unicode: bool) -> Result<Regex, regex::Error> {
        // A file's name may hold a line feed, which must not let it slip past `.*`.
        RegexBuilder::new(&self.written)
            .unicode(is_unicode)
            .case_insensitive(self.in_any_case)
            .dot_matches_new_line(true)
            .build()
    }
}
