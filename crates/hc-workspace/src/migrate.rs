//! Moves a workspace of store format 2 to a repository of its own.
//!
//! Such a workspace is a linked worktree of `clone.git`, and shares that one's refs, stash and config. Its objects stay
//! among the shared ones, of which none is ever dropped. So do the refs that cannot be traced to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::clone::TRACKING_REFS;
use crate::error::AtPath;
use crate::files::replace;
use crate::flush::flush_file_system;
use crate::repository::derive_config;
use crate::{Error, Workspace};

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

impl Workspace {
    /// Does nothing for any other workspace. One rename makes the move, and all before it can be repeated.
    pub(crate) async fn migrate(&self) -> Result<(), Error> {
        let repository = &self.repository;
        let (clone, name) = (&repository.clone, self.path().file_name().unwrap_or_default());
        let worktrees = clone.shared().join("worktrees");
        if repository.has_git_folder() || !worktrees.is_dir() || !clone.exists() || self.state.branch.is_empty() {
            return Ok(());
        }
        let lock = clone.lock().await?;
        let old = worktrees.join(name);
        let read = |file: &str| fs::read_to_string(old.join(file)).unwrap_or_default();
        let saved = format!("refs/saved/{}/", name.display());
        let mut refs = clone.refs(&lock, &["refs/heads/", TRACKING_REFS, "refs/tags/", &saved]).await?;
        if read("HEAD").is_empty() {
            // Its worktree is gone, but its branch may hold commits that are nowhere else.
            if !refs.contains_key(&self.branch_ref()) {
                return Ok(());
            }
            replace(&old.join("HEAD"), format!("ref: {}\n", self.branch_ref()))?;
        }

        let history = [read("HEAD").replace("refs/heads/", ""), read("logs/HEAD"), self.state.branch.clone()].join(" ");
        let has_been_on = |branch: &str| history.split_whitespace().any(|word| word == branch);
        refs.retain(|name, _| name.strip_prefix("refs/heads/").is_none_or(has_been_on));
        copy_stash(&clone.shared(), &old, has_been_on, &mut refs)?;
        replace(&old.join("packed-refs"), refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect::<String>())?;
        derive_config(&clone.shared(), &old)?;
        for folder in ["info", "hooks"] {
            copy_files(&clone.shared().join(folder), &old.join(folder))?;
        }
        self.relink_submodules(&old)?;
        flush_file_system(&old).await?;
        fs::create_dir_all(repository.git_folder.parent().unwrap_or(&old)).at(&repository.git_folder)?;
        fs::rename(&old, &repository.git_folder).at(&old)?;

        repository.secure().await?;
        repository.link();
        flush_file_system(&repository.git_folder).await?;
        clone.git(&lock).run(&["update-ref", "-d", &self.branch_ref()]).await.map(drop)
    }

    /// The `.git` of each submodule that `setup` has checked out leads into the folder that is about to move.
    fn relink_submodules(&self, old: &Path) -> Result<(), Error> {
        if !old.join("modules").is_dir() {
            return Ok(());
        }
        let files = walkdir::WalkDir::new(self.path()).min_depth(2).into_iter().flatten();
        for file in files.filter(|file| file.file_name() == ".git" && file.file_type().is_file()) {
            let link = fs::read_to_string(file.path()).unwrap_or_default();
            if link.contains("/clone.git/worktrees/") {
                replace(file.path(), link.replace("/clone.git/worktrees/", "/clone.git/repositories/"))?;
            }
        }
        Ok(())
    }
}

/// The stash is the log of one ref, with lines of `OLD NEW WHO WHEN\tWIP on BRANCH: …` or `…\tOn BRANCH: …`.
fn copy_stash(
    from: &Path,
    to: &Path,
    is_own: impl Fn(&str) -> bool,
    refs: &mut BTreeMap<String, String>,
) -> Result<(), Error> {
    let shared = fs::read(from.join("logs/refs/stash")).unwrap_or_default();
    let mut log = String::new();
    for line in String::from_utf8_lossy(&shared).lines() {
        let branch = line.split_once('\t').and_then(|(_, message)| message.split(':').next()?.rsplit(' ').next());
        let Some((_, entry)) = line.split_once(' ').filter(|_| branch.is_some_and(&is_own)) else { continue };
        let commit = entry.split(' ').next().unwrap_or_default();
        let earlier = refs.insert("refs/stash".to_owned(), commit.to_owned());
        log += &format!("{} {entry}\n", earlier.as_deref().unwrap_or(NO_COMMIT));
    }
    if log.is_empty() { Ok(()) } else { replace(&to.join("logs/refs/stash"), log) }
}

fn copy_files(from: &Path, to: &Path) -> Result<(), Error> {
    let entries = fs::read_dir(from).into_iter().flatten().flatten();
    for file in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file())) {
        fs::create_dir_all(to).at(to)?;
        let copy = to.join(file.file_name());
        let _ = fs::remove_file(&copy);
        fs::copy(file.path(), &copy).at(&copy)?;
    }
    Ok(())
}
