//! What a push has to keep to.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::name_some;

/// A shorter text within a secret would be found in other files by chance.
const MIN_PART_BYTES: usize = 6;

type EditMessage = Arc<dyn Fn(&str) -> String + Send + Sync>;

/// What a push has to keep to.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Rules {
    /// How much it may bring.
    pub limits: Limits,
    /// What no file may hold, in any commit. The remote's token counts without being listed.
    pub secrets: Vec<Secret>,
    /// Gives the message that a commit is pushed with.
    pub edit_message: Option<EditMessage>,
    /// The [files](crate::Snapshot::files) of each snapshot that has been checked. Nothing else may be pushed.
    pub checked_files: Vec<String>,
}

impl std::fmt::Debug for Rules {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rules").field("limits", &self.limits).finish_non_exhaustive()
    }
}

/// A value that must not be pushed.
#[derive(Clone)]
pub struct Secret {
    /// What a refusal calls it.
    pub name: String,
    /// The value.
    pub value: String,
}

impl Secret {
    /// One that is JSON, as a service account's key is, may be written anew in another layout.
    pub(super) fn with_its_parts(self) -> Vec<Self> {
        let Ok(serde_json::Value::Object(entries)) = serde_json::from_str(&self.value) else { return vec![self] };
        let is_secret =
            |key: &str| ["secret", "key", "token", "password"].iter().any(|word| key.to_lowercase().contains(word));
        let part = |(key, value): (String, serde_json::Value)| match value {
            serde_json::Value::String(text) if is_secret(&key) && text.len() >= MIN_PART_BYTES => Some(text),
            serde_json::Value::Object(_) => Some(value.to_string()),
            _ => None,
        };
        let parts = entries
            .into_iter()
            .filter_map(part)
            .flat_map(|value| Self { name: self.name.clone(), value }.with_its_parts());
        parts.chain(Some(self.clone()).filter(|whole| whole.value.len() >= MIN_PART_BYTES)).collect()
    }

    /// One of several lines is known by its longest, however a file spells the line ends. The last of those
    /// is taken, since private keys begin alike.
    pub(super) fn telltale(&self) -> &str {
        self.value.lines().map(str::trim).max_by_key(|line| line.len()).unwrap_or_default()
    }
}

/// How much one push may add or change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The number of files.
    pub files: usize,
    /// Their bytes together.
    pub bytes: u64,
}

impl Default for Limits {
    /// GitHub takes no file of over 100 MB.
    fn default() -> Self {
        Self { files: 10_000, bytes: 100_000_000 }
    }
}

impl Limits {
    /// Each of the `files` has its size. A path may be there more than once, for its versions.
    pub(crate) fn check(self, mut files: Vec<(&OsStr, u64)>) -> Result<(), Error> {
        let paths: HashSet<&OsStr> = files.iter().map(|(path, _)| *path).collect();
        if paths.len() > self.files {
            return Err(Error::refused(format!(
                "the work has {} new or changed files, and `max_push_files` is {}: {}; delete or ignore them, or raise that key",
                paths.len(),
                self.files,
                name_some(fullest_folders(&paths))
            )));
        }
        let total: u64 = files.iter().map(|(_, size)| size).sum();
        if total > self.bytes {
            files.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
            let in_words = |bytes| ByteSize(bytes).display().si();
            let largest = files.iter().map(|(path, size)| format!("{} ({})", path.display(), in_words(*size)));
            return Err(Error::refused(format!(
                "the work has {} in new or changed files, and `max_push_size` is {}: {}; delete or ignore them, or raise that key",
                in_words(total),
                in_words(self.bytes),
                name_some(largest)
            )));
        }
        Ok(())
    }
}

/// `12000 in vendor/`, for each folder at the top, and the fullest first.
fn fullest_folders(paths: &HashSet<&OsStr>) -> impl Iterator<Item = String> {
    let mut counts: BTreeMap<&OsStr, usize> = BTreeMap::new();
    for path in paths {
        let folder = Path::new(*path).parent().and_then(|folder| folder.iter().next());
        *counts.entry(folder.unwrap_or(".".as_ref())).or_default() += 1;
    }
    let mut counts: Vec<(&OsStr, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.into_iter().map(|(folder, count)| format!("{count} in {}/", folder.display()))
}
