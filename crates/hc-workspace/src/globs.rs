//! Globs of a repository's files.

use std::ffi::OsStr;

use glob::{MatchOptions, Pattern};

use crate::Error;

const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: false, require_literal_separator: true, require_literal_leading_dot: false };

/// Globs that begin at the top of a repository, with or without a `/` before them.
#[derive(Clone, Debug)]
pub struct Globs(Vec<Pattern>);

impl Globs {
    /// Fails if one of them is no glob.
    pub fn new(globs: &[impl AsRef<str>]) -> Result<Self, Error> {
        let pattern = |glob: &str| {
            let relative = glob.trim_start_matches("./").trim_matches('/');
            Pattern::new(relative).map_err(|error| Error::blocked(format!("`{glob}` is no glob: {}", error.msg)))
        };
        globs.iter().map(|glob| pattern(glob.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    /// Whether one of them matches this file, or a folder that it lies in.
    pub fn cover(&self, path: impl AsRef<OsStr>) -> bool {
        let file = path.as_ref().to_string_lossy();
        let folders = file.match_indices('/').map(|(end, _)| &file[..end]);
        folders.chain([&*file]).any(|path| self.0.iter().any(|pattern| pattern.matches_with(path, OPTIONS)))
    }
}
