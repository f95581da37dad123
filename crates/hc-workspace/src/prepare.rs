//! From whatever state a worktree was left in, to one that an agent can work in.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::clone::{Refs, tracking_ref};
use crate::error::AtPath;
use crate::workspace::remove_folder;
use crate::{Error, Spec, Workspace};

/// What git leaves in a worktree's own git folder while an operation is half done.
pub(crate) const UNFINISHED: [&str; 6] =
    ["rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer"];
pub(crate) const LEFTOVERS_MESSAGE: &str = "Keep what an earlier run left uncommitted";

impl Workspace {
    /// Fetches, makes or repairs the worktree, and takes up what others have pushed to its branch.
    /// No agent may be working in it meanwhile.
    pub async fn prepare(root: &Path, spec: &Spec) -> Result<Self, Error> {
        check_branch_name(&spec.branch)?;
        let mut workspace = Self::open(root, spec).await?;
        let (refs, base) = workspace.clone.fetch(spec).await?;
        if spec.branch == base {
            return Err(Error::blocked(format!(
                "the workspace's branch would be `{base}`, which is its base; set another `branch`"
            )));
        }
        workspace.state.owner = spec.owner.clone();
        workspace.state.base = base;
        let is_fresh = !workspace.exists() && !refs.contains_key(&format!("refs/heads/{}", spec.branch));
        if !workspace.exists() {
            workspace.create(spec, &refs).await?;
        } else {
            workspace.recover().await?;
            if workspace.state.branch != spec.branch {
                workspace.switch_branch(spec, &refs).await?;
            }
        }
        if !is_fresh {
            workspace.catch_up(spec, &refs).await?;
            crate::flush(&workspace.path).await?;
        }
        workspace.save().map(|()| workspace)
    }

    /// Its own branch if the clone has that, else the pushed branch, else the base.
    fn starting_point(&mut self, spec: &Spec, refs: &Refs) -> String {
        if let Some(own) = refs.get(&format!("refs/heads/{}", spec.branch)) {
            if self.state.branch != spec.branch {
                // What is known to be pushed is known only of the branch that the workspace was last on.
                self.state.published = None;
            }
            return own.clone();
        }
        let published = refs.get(&spec.upstream()).or(refs.get(&tracking_ref(&self.state.base)));
        self.state.published = published.cloned();
        published.cloned().unwrap_or_default()
    }

    async fn create(&mut self, spec: &Spec, refs: &Refs) -> Result<(), Error> {
        if !self.state.is_being_created && fs::read_dir(&self.path).is_ok_and(|mut files| files.next().is_some()) {
            let path = self.path.display();
            return Err(Error::blocked(format!(
                "{path} has files, but is no longer a worktree; save what you need, and delete it"
            )));
        }
        let start = self.starting_point(spec, refs);
        self.state.branch.clone_from(&spec.branch);
        self.state.is_being_created = true;
        self.state.is_set_up = false;
        self.save()?;
        remove_folder(&self.path)?;
        {
            let lock = self.clone.lock().await?;
            remove_folder(&self.git_folder())?;
            let worktrees = self.clone.shared().join("worktrees");
            fs::create_dir_all(&worktrees).at(&worktrees)?;
            self.remove_stale_locks();
            // The checkout comes after, since here it would run under the config that agents can write.
            let add = [
                "worktree",
                "add",
                "--quiet",
                "--no-checkout",
                "--no-track",
                "-B",
                &spec.branch,
                "--",
                &self.name,
                &start,
            ];
            self.clone.git(&lock, None).run(&add).await?;
        }
        self.link_to_clone();
        self.git().run(&["read-tree", "--reset", "-u", "HEAD"]).await?;
        crate::flush(&self.path).await?;
        self.state.is_being_created = false;
        self.save()
    }

    /// Undoes what a killed agent may leave, and has HEAD on the workspace's branch.
    async fn recover(&mut self) -> Result<(), Error> {
        self.remove_stale_locks();
        self.link_to_clone();
        if UNFINISHED.iter().any(|name| self.git_folder().join(name).exists()) {
            self.abandon_unfinished_operation().await?;
        }
        self.return_to_branch().await
    }

    pub(crate) async fn return_to_branch(&self) -> Result<(), Error> {
        let git_folder = self.git_folder();
        let branch = format!("refs/heads/{}", self.state.branch);
        if fs::read_to_string(git_folder.join("HEAD")).is_ok_and(|head| head.trim_end() == format!("ref: {branch}")) {
            return Ok(());
        }
        // The agent has made a branch of its own, or detached HEAD. If that only adds commits, they are taken over.
        let git = self.git();
        let has_branch = git.test(&["show-ref", "--quiet", "--", &branch]).await?;
        if has_branch && !git.test(&["merge-base", "--is-ancestor", &branch, "HEAD"]).await? {
            let path = self.path.display();
            let name = &self.state.branch;
            return Err(Error::blocked(format!(
                "{path} has left its branch; run `git switch {name}` there, and rerun"
            )));
        }
        git.run(&["update-ref", &branch, "HEAD"]).await?;
        git.run(&["symbolic-ref", "HEAD", &branch]).await.map(drop)
    }

    /// Has the worktree's `.git` lead straight to the clone, which is all that a sandboxed agent may see.
    /// Only the agent's git needs that file, so a failure here is left for that git to report.
    fn link_to_clone(&self) {
        let file = self.path.join(".git");
        let _ = fs::remove_file(&file);
        let link = format!("gitdir: {}\n", self.git_folder().display());
        let _ = fs::File::create_new(&file).and_then(|mut file| file.write_all(link.as_bytes()));
    }

    pub(crate) fn remove_stale_locks(&self) {
        let own = fs::read_dir(self.git_folder()).into_iter().flatten().flatten().map(|entry| entry.path());
        let of_branch = self.clone.shared().join(format!("refs/heads/{}.lock", self.state.branch));
        for lock in own.chain([of_branch]).filter(|path| path.extension().is_some_and(|extension| extension == "lock"))
        {
            let _ = fs::remove_file(lock);
        }
    }

    /// Goes back to the branch as it was before a rebase or a merge. The half-done state is kept under a ref.
    async fn abandon_unfinished_operation(&mut self) -> Result<(), Error> {
        let git_folder = self.git_folder();
        let git = self.git();
        let head = git.run(&["rev-parse", "HEAD"]).await?;
        let mut saved =
            vec![self.commit_aside("Keep a rebase or a merge that was left half done").await?.unwrap_or(head)];
        let stashes = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];
        saved.extend(stashes.iter().filter_map(|file| fs::read_to_string(git_folder.join(file)).ok()));
        let mut names = Vec::new();
        for commit in saved.iter().map(|commit| commit.trim()).filter(|commit| hex::decode(commit).is_ok()) {
            let name = format!("refs/saved/{}/{commit}", self.name);
            git.run(&["update-ref", &name, commit]).await?;
            names.push(name);
        }
        git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{}", self.state.branch)]).await?;
        git.run(&["read-tree", "--reset", "-u", "HEAD"]).await?;
        self.forget_unfinished_operation();
        self.notes.push(format!(
            "a rebase or a merge was left half done, and is undone; its state is in {}",
            names.join(" and ")
        ));
        Ok(())
    }

    pub(crate) fn forget_unfinished_operation(&self) {
        for name in UNFINISHED.iter().chain(&["MERGE_AUTOSTASH", "MERGE_MSG", "MERGE_MODE"]) {
            let path = self.git_folder().join(name);
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
    }

    /// The old branch stays in the clone, with anything that was not committed.
    async fn switch_branch(&mut self, spec: &Spec, refs: &Refs) -> Result<(), Error> {
        self.commit(LEFTOVERS_MESSAGE).await?;
        let start = self.starting_point(spec, refs);
        self.git().run(&["checkout", "--quiet", "--no-track", "-B", &spec.branch, &start, "--"]).await?;
        self.notes.push(format!("the work goes on in {}; the clone keeps {}", spec.branch, self.state.branch));
        self.state.branch.clone_from(&spec.branch);
        self.save()
    }
}

/// Git's own rules, checked here since the name becomes part of paths before git sees it.
fn check_branch_name(name: &str) -> Result<(), Error> {
    let is_bad_part =
        |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock") || part.ends_with('.');
    let has_bad_character = name.contains(|c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c));
    if name.split('/').any(is_bad_part)
        || has_bad_character
        || name.contains("..")
        || name.contains("@{")
        || name.starts_with('-')
        || name == "HEAD"
    {
        return Err(Error::blocked(format!("{name:?} cannot be the name of a branch")));
    }
    Ok(())
}
