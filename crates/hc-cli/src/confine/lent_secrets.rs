//! The file from which a worker learns the secrets that are in none of its variables, such as a login's tokens.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde_json::json;

/// Some weeks of renewals. An older token has long expired.
const MAX_SECRETS: usize = 300;

/// Adds those that it lacks. Only the user can read it.
pub(super) fn note(path: Option<&Path>, secrets: impl IntoIterator<Item = (String, String)>) -> std::io::Result<()> {
    let mut lines: Vec<String> = secrets.into_iter().map(|secret| format!("{}\n", json!(secret))).collect();
    let Some(path) = path.filter(|_| !lines.is_empty()) else { return Ok(()) };
    let lock = File::options().create(true).append(true).open(path.with_extension("lock"))?;
    lock.lock()?;
    let mut known = String::new();
    if let Ok(mut file) = File::open(path) {
        file.read_to_string(&mut known)?;
    }
    if lines.iter().all(|line| known.contains(line)) {
        return Ok(());
    }
    let earlier = known.split_inclusive('\n').filter(|line| !lines.iter().any(|new| new == line)).map(str::to_owned);
    lines.splice(..0, earlier.collect::<Vec<_>>());
    // By a rename, since a worker that read half of it would let a secret through.
    let draft = path.with_extension("new");
    let mut file = File::options().create(true).write(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(lines[lines.len().saturating_sub(MAX_SECRETS)..].concat().as_bytes())?;
    file.sync_data().and_then(|()| std::fs::rename(draft, path))
}
