//! What differs between two trees, and trees that differ in just that.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::Repository;
use crate::Error;
use crate::error::AtPath;
use crate::git::Git;

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
const NO_OBJECT: &str = "0000000000000000000000000000000000000000";

/// What a tree has at a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) mode: String,
    pub(crate) id: String,
}

impl Entry {
    /// Whether it is the commit of a repository within the repository.
    pub(crate) fn is_gitlink(&self) -> bool {
        self.mode == "160000"
    }

    pub(crate) fn is_regular_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) path: OsString,
    pub(crate) before: Option<Entry>,
    pub(crate) after: Option<Entry>,
}

impl Change {
    pub(crate) fn adding_empty(path: OsString) -> Self {
        Self { path, before: None, after: Some(Entry { mode: "100644".to_owned(), id: EMPTY_BLOB.to_owned() }) }
    }

    pub(crate) fn undone(&self) -> Self {
        Self { path: self.path.clone(), before: self.after.clone(), after: self.before.clone() }
    }

    /// Two changes with the same result leave the same at the same path.
    pub(crate) fn result(&self) -> (&OsStr, &Option<Entry>) {
        (&self.path, &self.after)
    }

    /// Reads the fields of `--raw -z`: `:MODE MODE ID ID STATUS`, and then the path.
    pub(super) fn parse_all(fields: &[OsString]) -> Vec<Self> {
        let entry =
            |mode: &str, id: &str| (mode != "000000").then(|| Entry { mode: mode.to_owned(), id: id.to_owned() });
        let parse = |pair: &[OsString]| {
            let words: Vec<&str> = pair[0].to_str()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, new_id, _status] = words[..] else { return None };
            Some(Self { path: pair[1].clone(), before: entry(old_mode, old_id), after: entry(new_mode, new_id) })
        };
        fields.chunks_exact(2).filter_map(parse).collect()
    }
}

/// An index that the agent's git never sees.
pub(crate) struct ScratchIndex {
    pub(crate) git: Git,
    folder: TempDir,
}

impl ScratchIndex {
    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join("index")
    }
}

impl Repository {
    /// A copy of the index at `original`. It keeps that one's time, by which git knows whose entries to doubt.
    pub(crate) fn copy_index(&self, original: &Path) -> Result<ScratchIndex, Error> {
        let index = self.empty_index()?;
        let copy = || {
            fs::copy(original, index.path())?;
            fs::File::options().write(true).open(index.path())?.set_modified(original.metadata()?.modified()?)
        };
        copy().at(original).map(|()| index)
    }

    pub(crate) async fn index_of(&self, tree: &str) -> Result<ScratchIndex, Error> {
        let index = self.empty_index()?;
        index.git.run(&["read-tree", tree]).await.map(|_| index)
    }

    fn empty_index(&self) -> Result<ScratchIndex, Error> {
        let folder = tempfile::tempdir_in(&self.private).at(&self.private)?;
        Ok(ScratchIndex { git: self.git().env("GIT_INDEX_FILE", folder.path().join("index")), folder })
    }

    pub(crate) async fn diff(&self, old: &str, new: &str) -> Result<Vec<Change>, Error> {
        let diff = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--"];
        Ok(Change::parse_all(&self.git().fields(&diff).await?))
    }

    /// What `tree` has that none of `others` has. For a commit and its parents, that is what the commit itself did.
    pub(crate) async fn diff_from_all(&self, others: &[&str], tree: &str) -> Result<Vec<Change>, Error> {
        let (first, rest) = others.split_first().unwrap_or((&EMPTY_TREE, &[]));
        let mut changes = self.diff(first, tree).await?;
        for other in rest {
            let paths: HashSet<OsString> =
                self.diff(other, tree).await?.into_iter().map(|change| change.path).collect();
            changes.retain(|change| paths.contains(&change.path));
        }
        Ok(changes)
    }

    pub(crate) async fn tree_with(&self, tree: &str, changes: &[Change]) -> Result<String, Error> {
        let index = self.index_of(tree).await?;
        index.git.apply_to_index(changes).await?;
        index.git.run(&["write-tree"]).await
    }

    /// Those of these `changes` whose file is, byte for byte, what a checkout of its old entry gives. Git takes such
    /// a file for changed if it was committed against its attributes, such as with CRLF, or outside of Git LFS.
    pub(crate) async fn only_renormalised(&self, old_tree: &str, changes: &[Change]) -> Result<Vec<Change>, Error> {
        // Whoever changes attributes may well mean the files to follow.
        if changes.iter().any(|change| Path::new(&change.path).ends_with(".gitattributes")) {
            return Ok(Vec::new());
        }
        let is_edit = |change: &&Change| {
            let entries = change.before.as_ref().zip(change.after.as_ref());
            entries.is_some_and(|(before, after)| before.is_regular_file() && before.mode == after.mode)
        };
        let mut edits: Vec<Change> = changes.iter().filter(is_edit).cloned().collect();
        if edits.is_empty() {
            return Ok(edits);
        }
        let index = self.index_of(old_tree).await?;
        let old_files = index.folder.path().join("files/");
        let checkout =
            [OsStr::new("checkout-index"), "-z".as_ref(), "--stdin".as_ref(), "--prefix".as_ref(), old_files.as_ref()];
        index.git.reading(edits.iter().map(|edit| &edit.path), 0).output(&checkout).await?;
        let files = self.files.clone();
        let compare = move || {
            edits.retain(|edit| have_same_bytes(&old_files.join(&edit.path), &files.join(&edit.path)));
            Ok(edits)
        };
        crate::files::blocking(compare).await.at(&self.files)
    }
}

impl Git {
    /// Gives each path in the index what its change has left there, and touches no file.
    pub(crate) async fn apply_to_index(&self, changes: &[Change]) -> Result<(), Error> {
        if changes.is_empty() {
            return Ok(());
        }
        let line = |change: &Change| {
            let (mode, id) = change.after.as_ref().map_or(("0", NO_OBJECT), |entry| (&entry.mode, &entry.id));
            OsString::from_iter([format!("{mode} {id}\t").as_ref(), change.path.as_os_str()])
        };
        // Removals come first, since a file may take the place of a folder.
        let (removals, others): (Vec<&Change>, Vec<&Change>) =
            changes.iter().partition(|change| change.after.is_none());
        let lines = removals.into_iter().chain(others).map(line);
        self.reading(lines, 0).run(&["update-index", "-z", "--index-info"]).await.map(drop)
    }
}

fn have_same_bytes(a: &Path, b: &Path) -> bool {
    let size = |path: &Path| path.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len());
    size(a).is_some() && size(a) == size(b) && fs::read(a).ok() == fs::read(b).ok()
}
