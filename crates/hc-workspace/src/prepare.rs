//! From whatever state a workspace was left in, to one that an agent can work in.

use std::fs;
use std::path::Path;

use crate::error::AtPath;
use crate::files::{has_files, remove_folder, replace};
use crate::{Error, Spec, Workspace, flat_branch_name};

/// What git leaves in its folder while a rebase is half done,
pub(crate) const REBASING: [&str; 2] = ["rebase-merge", "rebase-apply"];
/// and while another operation is.
const MERGING: [&str; 4] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer"];

impl Workspace {
    /// Fetches, makes or repairs the workspace, and takes up what others have pushed to its branch.
    /// No agent may be working in it meanwhile.
    pub async fn prepare(root: &Path, spec: &Spec) -> Result<Self, Error> {
        check_branch_name(&spec.branch)?;
        let mut workspace = Self::open(root, spec).await?;
        workspace.restore().await?;
        let spec = &workspace.fetch(spec, None).await?;
        workspace.state.owner = spec.owner.clone();
        workspace.is_new = !workspace.repository.has_git_folder();
        if workspace.exists() {
            workspace.take_up_fetch(spec).await?;
            workspace.recover().await?;
            workspace.follow_renamed_branch(spec).await?;
            if workspace.state.branch != spec.branch {
                workspace.switch_branch(spec).await?;
            }
        } else {
            workspace.create(spec).await?;
        }
        if workspace.is_new {
            workspace.state.base_seen = Some((workspace.state.base.clone(), workspace.base_commit()));
        } else {
            workspace.catch_up(spec).await?;
            workspace.flush().await?;
        }
        workspace.save()?;
        workspace.update_submodules(spec).await.map(|()| workspace)
    }

    /// Whether the remote's side of its branch has commits on top of `commit`.
    pub async fn has_moved_on_from(&self, commit: &str) -> bool {
        let Some(head) = self.state.published.as_ref().filter(|head| *head != commit) else { return false };
        hex::decode(commit).is_ok() && self.repository.is_ancestor(commit, head).await.unwrap_or(false)
    }

    /// Fetches, and returns `spec` with the branch that the remote has room for. Where `spec` names no base,
    /// that is the `former_base` if the remote still has that, and else the default branch.
    pub(crate) async fn fetch(&mut self, spec: &Spec, former_base: Option<String>) -> Result<Spec, Error> {
        self.remote = self.repository.clone.fetch(spec).await?;
        if self.remote.branches().next().is_none() {
            return Err(Error::blocked("the repository is empty; push a first commit, and rerun"));
        }
        let former_base = former_base.filter(|base| self.remote.commit_of(base).is_some());
        let base = spec.base.clone().or(former_base).or(self.remote.default_branch.clone());
        let base = base.ok_or_else(|| Error::blocked("the repository has no default branch; set `base`"))?;
        if self.remote.commit_of(&base).is_none() {
            return Err(Error::blocked(format!(
                "the repository has no branch `{base}`; push one, or set another `base`"
            )));
        }
        let branch =
            if spec.read_only_ref.is_some() { spec.branch.clone() } else { self.free_branch_name(&spec.branch)? };
        if branch == base {
            return Err(Error::blocked(format!(
                "the workspace's branch would be `{base}`, which is its base; set another `branch`"
            )));
        }
        self.state.base = base;
        self.find_identity(spec).await;
        Ok(Spec { branch, ..spec.clone() })
    }

    fn free_branch_name(&self, wanted: &str) -> Result<String, Error> {
        let is_below = |name: &str, folder: &str| name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
        let obstacle = |name: &str| self.remote.branches().find(|other| is_below(name, other) || is_below(other, name));
        let flat = flat_branch_name(wanted);
        // Work that has begun under the flat name goes on there, even if the obstacle is gone.
        let has_begun_flat = self.state.branch == flat && self.remote.commit_of(wanted).is_none();
        let name = if has_begun_flat || obstacle(wanted).is_some() { &flat } else { wanted };
        match obstacle(name) {
            Some(other) => Err(Error::blocked(format!(
                "git cannot have a branch `{wanted}` beside the repository's branch `{other}`; delete that, or set another `branch`"
            ))),
            None => Ok(name.to_owned()),
        }
    }

    /// Gives its repository what the fetch has found: the remote's refs, and their files in Git LFS.
    pub(crate) async fn take_up_fetch(&mut self, spec: &Spec) -> Result<(), Error> {
        let repository = &self.repository;
        repository.secure().await?;
        repository.remove_stale_locks();
        self.configure(repository, &spec.remote)?;
        repository.mirror_refs(&self.remote.refs)?;
        let base = self.base_commit();
        for commit in std::iter::once(&base).chain(self.remote.refs.get(&spec.upstream())) {
            let note = repository.download_lfs(&spec.remote, commit, &base).await?;
            self.notes.extend(note.filter(|note| !self.notes.contains(note)));
        }
        Ok(())
    }

    /// Its own branch if it has that, else the pushed branch, else the base.
    async fn starting_point(&mut self, spec: &Spec, may_have_branch: bool) -> String {
        if self.state.branch != spec.branch {
            // What is known to be pushed is known only of the branch that the workspace was last on.
            self.state.delivered.extend(self.state.published.take());
        }
        let own = ["rev-parse", "--quiet", "--verify", &format!("refs/heads/{}", spec.branch)];
        if may_have_branch && let Ok(own) = self.repository.bare_git().run(&own).await {
            return own;
        }
        let published = self.remote.refs.get(&spec.upstream()).cloned().unwrap_or_else(|| self.base_commit());
        self.state.published.insert(published).clone()
    }

    /// A repository whose folder someone has deleted stays, since it may hold commits that are nowhere else.
    async fn create(&mut self, spec: &Spec) -> Result<(), Error> {
        if !self.state.is_being_created && has_files(self.path()) {
            let path = self.path().display();
            return Err(Error::blocked(format!(
                "{path} has files, but no repository; save what you need, and delete it"
            )));
        }
        self.state.is_being_created = true;
        self.state.is_set_up = false;
        self.save()?;
        remove_folder(self.path()).await?;
        fs::create_dir_all(self.path()).at(self.path())?;

        let has_repository = self.repository.has_git_folder();
        let head = format!("ref: refs/heads/{}", spec.branch);
        if !has_repository {
            remove_folder(&self.repository.git_folder).await?;
            self.repository.initialise(&head)?;
        }
        self.take_up_fetch(spec).await?;
        let start = self.starting_point(spec, has_repository).await;
        self.state.branch.clone_from(&spec.branch);
        let git_folder = &self.repository.git_folder;
        replace(&git_folder.join(self.branch_ref()), start + "\n")?;
        replace(&git_folder.join("HEAD"), head + "\n")?;
        let _ = fs::remove_file(git_folder.join("index"));
        self.forget_unfinished_operation();

        self.repository.link();
        self.git().run(&["read-tree", "--reset", "-u", "HEAD"]).await?;
        self.flush_checkout().await?;
        self.is_fresh = true;
        self.state.is_being_created = false;
        self.save()
    }

    /// Undoes what a killed agent may leave, and has HEAD on the workspace's branch.
    async fn recover(&mut self) -> Result<(), Error> {
        self.repository.link();
        self.end_setup(false).await?;
        if REBASING.iter().chain(&MERGING).any(|name| self.repository.git_folder.join(name).exists()) {
            self.abandon_unfinished_operation().await?;
        }
        self.return_to_branch().await
    }

    pub(crate) async fn return_to_branch(&self) -> Result<(), Error> {
        let branch = self.branch_ref();
        let head = fs::read_to_string(self.repository.git_folder.join("HEAD"));
        if head.is_ok_and(|head| head.trim_end() == format!("ref: {branch}")) {
            return Ok(());
        }
        // The agent has made a branch of its own, or detached HEAD. If that only adds commits, they are taken over.
        let git = self.git();
        let has_branch = git.test(&["show-ref", "--quiet", "--", &branch]).await?;
        if has_branch && !self.repository.is_ancestor(&branch, "HEAD").await? {
            let path = self.path().display();
            let name = &self.state.branch;
            let own_commits =
                git.run(&["rev-list", "--max-count=1", "HEAD", "--not", &branch, "--remotes=origin"]).await?;
            if own_commits.is_empty() && git.run(&["checkout", "--quiet", name, "--"]).await.is_ok() {
                return Ok(());
            }
            return Err(Error::blocked(format!(
                "{path} has left its branch; run `git switch {name}` there, and rerun"
            )));
        }
        git.run(&["update-ref", &branch, "HEAD"]).await?;
        git.run(&["symbolic-ref", "HEAD", &branch]).await.map(drop)
    }

    /// Goes back to the branch as it was before a rebase or a merge. The half-done state is kept under a ref.
    async fn abandon_unfinished_operation(&mut self) -> Result<(), Error> {
        let git = self.git();
        let mut scan = self.repository.scan().await?;
        let half_done =
            self.commit_aside(&mut scan, |_| "Keep a rebase or a merge that was left half done".to_owned()).await?;
        let mut saved = vec![half_done.unwrap_or(self.repository.head().await?)];
        let stashes = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];
        saved.extend(stashes.iter().filter_map(|file| fs::read_to_string(self.repository.git_folder.join(file)).ok()));
        let mut names = Vec::new();
        for commit in saved.iter().map(|commit| commit.trim()).filter(|commit| hex::decode(commit).is_ok()) {
            let name = format!("refs/saved/{commit}");
            git.run(&["update-ref", &name, commit]).await?;
            names.push(name);
        }
        // The reset takes back what `setup` has done to tracked files too.
        self.state.is_set_up &= self.repository.setup_record().changes.iter().all(|change| change.before.is_none());
        git.run(&["symbolic-ref", "HEAD", &self.branch_ref()]).await?;
        scan.index.git.run(&["read-tree", "--reset", "-u", "HEAD"]).await?;
        git.run(&["read-tree", "--reset", "HEAD"]).await?;
        self.forget_unfinished_operation();
        self.notes.push(format!(
            "a rebase or a merge was left half done, and is undone; its state is in {}",
            names.join(" and ")
        ));
        Ok(())
    }

    pub(crate) fn forget_unfinished_operation(&self) {
        for name in REBASING.iter().chain(&MERGING).chain(&["MERGE_AUTOSTASH", "MERGE_MSG", "MERGE_MODE"]) {
            let path = self.repository.git_folder.join(name);
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
    }

    /// The old branch stays in the repository, with anything that was not committed.
    async fn switch_branch(&mut self, spec: &Spec) -> Result<(), Error> {
        self.commit_leftovers(None).await?;
        let start = self.starting_point(spec, true).await;
        self.move_files(&start, &["checkout", "--quiet", "--no-track", "-B", &spec.branch, &start, "--"]).await??;
        self.notes.push(format!("the work goes on in {}; the workspace keeps {}", spec.branch, self.state.branch));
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
