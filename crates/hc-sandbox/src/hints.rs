//! What a command that has failed may have missed, and the key that would give it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Sandbox;
use crate::grants::{Access, Grants};

const MAX_HINTS: usize = 5;
/// What programs say of a path that is hidden or read-only.
const COMPLAINTS: [&str; 7] =
    ["no such file", "not found", "permission denied", "read-only file", "not permitted", "cannot open", "enoent"];
const ENDS_OF_A_PATH: [char; 7] = [':', '\'', '"', '’', '`', ' ', ')'];

/// `text` has the command, and the end of what it has printed.
pub(crate) fn find(text: &str, sandbox: &Sandbox, grants: &Grants, withheld_variables: &[String]) -> Vec<String> {
    let words: BTreeSet<&str> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    let variables = withheld_variables.iter().filter(|name| name.len() > 3 && words.contains(name.as_str()));
    let of_variables = variables
        .map(|name| format!("the sandbox withholds ${name}; to pass it on, add it to `workspace.sandbox.env`"));

    let complaints = text.lines().filter(|line| COMPLAINTS.iter().any(|words| line.to_lowercase().contains(words)));
    let paths: BTreeSet<PathBuf> = complaints.filter_map(|line| path_in(line, sandbox)).collect();
    let of_paths = paths.into_iter().filter_map(|path| {
        let real =
            path.canonicalize().ok().filter(|real| !sandbox.hidden.iter().any(|hidden| real.starts_with(hidden)))?;
        let (verb, key) = match grants.access_to(&real) {
            None => ("hides", "read"),
            Some(Access::Read) if text.to_lowercase().contains("read-only file") => ("lets nothing change", "write"),
            Some(_) => return None,
        };
        Some(format!("the sandbox {verb} {}; to allow it, add it to `workspace.sandbox.{key}`", path.display()))
    });
    of_paths.chain(of_variables).take(MAX_HINTS).collect()
}

/// The longest absolute path in the line that exists outside. A path may have spaces and quotes in it.
fn path_in(line: &str, sandbox: &Sandbox) -> Option<PathBuf> {
    let line = line.get(..line.floor_char_boundary(1000))?;
    let starts = line
        .match_indices('/')
        .map(|(at, _)| at)
        .filter(|at| line[..*at].chars().next_back().is_none_or(|c| " '\"‘`(".contains(c)));
    let ends =
        |start: usize| line[start..].match_indices(ENDS_OF_A_PATH).map(move |(at, _)| start + at).chain([line.len()]);
    let outside = |path: &Path| match (path.strip_prefix(&sandbox.home), &sandbox.users_home) {
        (Ok(relative), Some(users_home)) => users_home.join(relative),
        _ => path.to_owned(),
    };
    let candidates = starts.flat_map(|start| ends(start).map(move |end| Path::new(&line[start..end]))).map(outside);
    candidates.filter(|path| path.exists()).max_by_key(|path| path.as_os_str().len())
}
