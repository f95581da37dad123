//! The git checkout that a folder belongs to, read from its files so that no hook waits for `git`.

use std::path::{Path, PathBuf};

/// A repository's main checkout, or a worktree of it.
#[derive(Debug)]
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    /// Where git keeps this checkout's index and `HEAD`.
    pub(crate) git_dir: PathBuf,
}

impl Checkout {
    pub(crate) fn around(folder: &Path) -> Option<Self> {
        let root = folder.ancestors().find(|folder| folder.join(".git").exists())?;
        // In a worktree or a submodule, `.git` is a file that names the real folder.
        let pointer = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
        let git_dir = pointer.strip_prefix("gitdir: ").map_or(".git", str::trim_end);
        Some(Self { root: root.to_owned(), git_dir: root.join(git_dir).canonicalize().ok()? })
    }

    /// Where git keeps what all worktrees share: objects, refs, hooks and config.
    pub(crate) fn common_dir(&self) -> &Path {
        let worktrees = self.git_dir.parent().filter(|parent| parent.ends_with("worktrees"));
        worktrees.and_then(Path::parent).unwrap_or(&self.git_dir)
    }

    /// Whether its git folder is its own. An agent that can write `.git` could have that name any folder.
    pub(crate) fn is_genuine(&self) -> bool {
        let leads_here = |file: &str, prefix: &str, expected: &Path| {
            let text = std::fs::read_to_string(self.git_dir.join(file)).unwrap_or_default();
            let mut paths = text.lines().filter_map(|line| line.trim().strip_prefix(prefix));
            paths.any(|path| self.git_dir.join(path).canonicalize().is_ok_and(|path| path == expected))
        };
        let dot_git = self.root.join(".git");
        // A linked worktree and a submodule each say where their files are.
        self.git_dir == dot_git || leads_here("gitdir", "", &dot_git) || leads_here("config", "worktree = ", &self.root)
    }

    /// The main checkout, if this is a worktree of one.
    fn main_root(&self) -> Option<&Path> {
        let common_dir = self.common_dir();
        common_dir.parent().filter(|_| common_dir.ends_with(".git") && common_dir != self.git_dir)
    }
}

/// The folders that may be the project's top folder, nearest first: `folder`, then its ancestors within the
/// checkout, and then, for a worktree, the same folders in the main checkout.
///
/// The search never leaves the repository, since other people may be able to write to the folders above it.
pub(crate) fn project_folders(folder: &Path) -> Vec<PathBuf> {
    let Some(checkout) = Checkout::around(folder) else { return vec![folder.to_owned()] };
    let below_root = folder.strip_prefix(&checkout.root).unwrap_or(Path::new(""));
    let roots = [Some(checkout.root.as_path()), checkout.main_root()].into_iter().flatten();
    // Collecting the components drops the trailing slash that joining an empty path adds.
    roots.flat_map(|root| below_root.ancestors().map(|part| root.join(part).components().collect())).collect()
}
