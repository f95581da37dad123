//! What git says of the repository that a project is in.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// One of these is in the git folder while git writes files, or has written some that are in no commit yet.
const BUSY_MARKS: [&str; 6] =
    ["index.lock", "MERGE_HEAD", "SQUASH_MSG", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"];
const REMOTE_DEFAULT: &str = "refs/remotes/origin/HEAD";

pub(super) struct Repository {
    pub(super) work_tree: PathBuf,
    pub(super) git_folder: PathBuf,
}

impl Repository {
    /// This starts no process, since it is asked each time that the config is read.
    pub(super) fn around(path: &Path) -> Option<Self> {
        let work_tree = path.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
        let dot_git = work_tree.join(".git");
        // In a linked worktree or a submodule, that is a file which names the folder.
        let git_folder = match std::fs::read_to_string(&dot_git) {
            Ok(link) => work_tree.join(link.strip_prefix("gitdir:")?.trim()),
            Err(_) => dot_git,
        };
        Some(Self { work_tree: work_tree.to_owned(), git_folder })
    }

    pub(super) fn is_busy(&self) -> bool {
        BUSY_MARKS.iter().any(|mark| self.git_folder.join(mark).exists())
    }

    pub(super) fn current_branch(&self) -> Option<String> {
        self.git(&["symbolic-ref", "--quiet", "HEAD"]).ok()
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
    pub(super) fn is_foreign(&self, file: &Path, accepted: &[String], first_branch: Option<&str>) -> io::Result<bool> {
        let remote_default = self.git(&["symbolic-ref", "--quiet", REMOTE_DEFAULT]).ok();
        let local_default = remote_default.map(|name| name.replacen("refs/remotes/origin/", "refs/heads/", 1));
        let trusted: Vec<&str> =
            [Some(REMOTE_DEFAULT), local_default.as_deref(), first_branch].into_iter().flatten().collect();
        let blob_on =
            |branch: &&str| self.git(&["rev-parse", "--verify", &format!("{branch}:{}", file.display())]).ok();
        let on_trusted: Vec<String> = trusted.iter().filter_map(blob_on).collect();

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
