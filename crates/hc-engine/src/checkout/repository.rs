//! What git says of the repository that a project is in.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// One of these is in the git folder while git has brought changes that are in no commit yet.
const MERGE_MARKS: [&str; 5] = ["MERGE_HEAD", "SQUASH_MSG", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"];
const REMOTE_DEFAULT: &str = "refs/remotes/origin/HEAD";

pub(super) struct Repository {
    pub(super) work_tree: PathBuf,
    pub(super) git_folder: PathBuf,
}

impl Repository {
    /// This starts no process, since it is asked each time that the config is read.
    pub(super) fn around(path: &Path) -> Option<Self> {
        // Git passes over a `.git` with no HEAD, such as the empty one that Codex's sandbox makes in `/tmp`.
        let has_repository = |folder: &&Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
        let work_tree = path.ancestors().skip(1).find(has_repository)?;
        let dot_git = work_tree.join(".git");
        // In a linked worktree or a submodule, that is a file which names the folder.
        let git_folder = match std::fs::read_to_string(&dot_git) {
            Ok(link) => work_tree.join(link.strip_prefix("gitdir:")?.trim()),
            Err(_) => dot_git,
        };
        Some(Self { work_tree: work_tree.to_owned(), git_folder })
    }

    /// Whether git is writing files, or has merged something into this one that is in no commit yet.
    pub(super) fn is_changing(&self, file: &Path) -> bool {
        let has = |mark: &str| self.git_folder.join(mark).exists();
        let is_staged = || self.git(&["diff", "--cached", "--quiet", "--", &file.to_string_lossy()]).is_err();
        has("index.lock") || (MERGE_MARKS.into_iter().any(has) && is_staged())
    }

    /// The refs of the trusted branch. With no remote, the first call settles which that is.
    fn trusted_refs(&self) -> io::Result<Vec<String>> {
        if let Ok(remote) = self.git(&["symbolic-ref", "--quiet", REMOTE_DEFAULT]) {
            return Ok(vec![remote.replacen("refs/remotes/origin/", "refs/heads/", 1), remote]);
        }
        let note = self.work_tree.join(self.git(&["rev-parse", "--git-common-dir"])?).join("hardcopy/trusted-branch");
        if let Ok(branch) = std::fs::read_to_string(&note) {
            return Ok(vec![branch]);
        }
        let branch = self.git(&["symbolic-ref", "--quiet", "HEAD"]).or_else(|_| self.git(&["rev-parse", "HEAD"]))?;
        std::fs::create_dir_all(note.with_file_name("")).and_then(|()| std::fs::write(note, &branch)).ok();
        Ok(vec![branch])
    }

    /// Whether each commit that has changed the file since it left the `trusted` refs was made in this work tree.
    fn has_only_own_commits(&self, file: &Path, trusted: &[&str]) -> io::Result<bool> {
        let file = file.to_string_lossy();
        let commits = self
            .git(&[&["log", "--format=%H", "--ignore-missing", "HEAD", "--not"], trusted, &["--", &file]].concat())?;
        let reflog = self.git(&["log", "--walk-reflogs", "--format=%H %gs", "HEAD"]).unwrap_or_default();
        // An amended commit may have been anyone's.
        let entries = reflog.lines().filter_map(|entry| entry.split_once(' '));
        let own: HashSet<&str> = entries
            .filter(|(_, act)| act.starts_with("commit:") || act.starts_with("commit (initial)"))
            .map(|(id, _)| id)
            .collect();
        Ok(commits.lines().all(|commit| own.contains(commit)))
    }

    pub(super) fn tracked_in(&self, folder: &Path) -> io::Result<Vec<String>> {
        Ok(self.git(&["ls-files", "--", &folder.to_string_lossy()])?.lines().map(str::to_owned).collect())
    }

    /// The id of the file as it is on disk, and as it is staged if it is tracked.
    pub(super) fn blobs_of(&self, file: &Path) -> io::Result<Vec<String>> {
        let file = file.to_string_lossy();
        let staged = self.git(&["ls-files", "--stage", "--", &file])?;
        let staged = staged.lines().filter_map(|entry| entry.split(' ').nth(1)).map(str::to_owned);
        Ok([self.git(&["hash-object", "--", &file])?].into_iter().chain(staged).collect())
    }

    /// Whether the file, or the staged version that it is an edit of, comes from a commit on no trusted branch.
    /// The `accepted` blobs never do.
    pub(super) fn is_foreign(&self, file: &Path, accepted: &[String]) -> io::Result<bool> {
        let trusted = self.trusted_refs()?;
        let trusted: Vec<&str> = trusted.iter().map(String::as_str).collect();
        let blob_on =
            |branch: &&str| self.git(&["rev-parse", "--verify", &format!("{branch}:{}", file.display())]).ok();
        let own = self.has_only_own_commits(file, &trusted)?.then_some("HEAD");
        let on_trusted: Vec<String> = trusted.iter().chain(&own).filter_map(blob_on).collect();

        let mut searches: Vec<String> = self.blobs_of(file)?;
        searches.retain(|blob| !accepted.contains(blob) && !on_trusted.contains(blob));
        if searches.is_empty() {
            return Ok(false);
        }
        searches.iter_mut().for_each(|blob| blob.insert_str(0, "--find-object="));
        // With `-m`, a merge counts too, since it can bring a text that neither of its parents has.
        let mut log = vec!["log", "-m", "--max-count=1", "--format=%H", "--ignore-missing"];
        log.extend(searches.iter().map(String::as_str));
        log.extend(["--exclude=refs/stash", "--all", "FETCH_HEAD", "--not"]);
        log.extend(trusted);
        log.push("--");
        Ok(!self.git(&log)?.is_empty())
    }

    fn git(&self, arguments: &[&str]) -> io::Result<String> {
        let mut git = Command::new("git");
        for name in hc_exec::GIT_REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        let output = git
            .arg("--literal-pathspecs")
            .args(arguments)
            .current_dir(&self.work_tree)
            .stdin(Stdio::null())
            .output()?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(said.lines().next().unwrap_or_default().to_owned()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }
}
