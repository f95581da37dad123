//! What has happened to a repository's files since its last commit.
//!
//! `git add` and `git status` would run git inside any nested repository, under that repository's
//! config. So this finds the same paths with git's plumbing.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::changes::ScratchIndex;
use super::{Change, Entry, Repository};
use crate::Error;
use crate::error::AtPath;
use crate::git::Git;

/// The paths at which the files differ from the index. Finding them writes no object, and reads no new file.
pub(crate) struct Scan {
    /// A copy of the repository's index.
    pub(crate) index: ScratchIndex,
    pub(crate) removed: Vec<OsString>,
    /// New or changed, and not ignored.
    pub(crate) written: Vec<OsString>,
    /// How many of those, from the first, the index knows.
    tracked: usize,
    /// Folders that are repositories of their own, of which the index knows nothing.
    pub(crate) nested: Vec<OsString>,
}

impl Scan {
    /// The paths that the index knows, and whose files are changed or gone.
    pub(crate) fn of_the_index(&self) -> impl Iterator<Item = &OsString> {
        self.written.iter().take(self.tracked).chain(&self.removed)
    }

    /// Leaves out the new files, except where one of these `changes` is. Call it before [`leave_out`](Self::leave_out).
    pub(crate) fn keep_new_files_only_at(&mut self, changes: &[Change]) {
        let paths: HashSet<&OsString> = changes.iter().map(|change| &change.path).collect();
        let new_files = self.written.split_off(self.tracked);
        self.written.extend(new_files.into_iter().filter(|path| paths.contains(path)));
    }

    pub(crate) fn leave_out(&mut self, changes: &[Change]) {
        let paths: HashSet<&OsString> = changes.iter().map(|change| &change.path).collect();
        self.removed.retain(|path| !paths.contains(path));
        self.written.retain(|path| !paths.contains(path));
    }

    /// Has the index of `git` follow the files. With `--info-only` among the `flags`, no object is written.
    pub(crate) async fn stage(&self, git: &Git, flags: &[&str]) -> Result<(), Error> {
        if !self.removed.is_empty() {
            git.reading(&self.removed, 0).run(&["update-index", "--force-remove", "-z", "--stdin"]).await?;
        }
        if !self.written.is_empty() {
            let add = [&["update-index", "--add", "--remove", "--replace"], flags, &["-z", "--stdin"]].concat();
            git.reading(&self.written, 0).run(&add).await?;
        }
        Ok(())
    }
}

impl Repository {
    pub(crate) async fn scan(&self) -> Result<Scan, Error> {
        let own_index = self.git_folder.join("index");
        let index = if own_index.exists() { self.copy_index(&own_index)? } else { self.index_of("HEAD").await? };
        self.scan_against(index).await
    }

    pub(crate) async fn scan_against(&self, index: ScratchIndex) -> Result<Scan, Error> {
        index.git.test(&["update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh"]).await?;
        let tracked = Change::parse_all(&index.git.fields(&["diff-files", "-z", "--ignore-submodules=dirty"]).await?);
        let is_removed = |change: &Change| change.after.is_none();
        let (removed, mut written): (Vec<Change>, Vec<Change>) = tracked.into_iter().partition(is_removed);
        written.dedup_by(|a, b| a.path == b.path);
        for change in std::mem::take(&mut written) {
            // Git leaves a submodule's files behind when a merge moves its commit. To stage it would undo that move.
            if !(change.after.as_ref().is_some_and(Entry::is_gitlink) && self.is_unmoved(&change.path).await) {
                written.push(change);
            }
        }

        let mut scan = Scan {
            removed: removed.into_iter().map(|change| change.path).collect(),
            written: written.into_iter().map(|change| change.path).collect(),
            tracked: 0,
            nested: Vec::new(),
            index,
        };
        let unchanged = self.unchanged_behind_filters(&scan.written).await?;
        scan.written.retain(|path| !unchanged.contains(path));
        scan.tracked = scan.written.len();
        for path in self.untracked(&scan.index.git, &[]).await? {
            match path.as_bytes().strip_suffix(b"/") {
                Some(folder) => scan.nested.push(OsStr::from_bytes(folder).to_owned()),
                None => scan.written.push(path),
            }
        }
        Ok(scan)
    }

    /// Git reads a file anew if it is no older than the index, and without its filter that file then looks changed.
    /// So for these, the time and the size decide.
    async fn unchanged_behind_filters(&self, paths: &[OsString]) -> Result<HashSet<OsString>, Error> {
        let filtered = self.behind_filters_of_setup(&paths.iter().collect::<Vec<_>>()).await?;
        if filtered.is_empty() {
            return Ok(HashSet::new());
        }
        let index = self.copy_index(&self.git_folder.join("index"))?;
        let later = SystemTime::now() + Duration::from_secs(60);
        File::options().write(true).open(index.path()).and_then(|file| file.set_modified(later)).at(&index.path())?;
        let touched = index.git.fields(&["diff-files", "-z", "--name-only", "--ignore-submodules"]).await?;
        Ok(filtered.into_iter().map(|(path, _)| path.clone()).filter(|path| !touched.contains(path)).collect())
    }

    /// Each of these paths that needs a filter which `setup` has configured, with that filter's name.
    pub(crate) async fn behind_filters_of_setup<'a>(
        &self,
        paths: &[&'a OsString],
    ) -> Result<Vec<(&'a OsString, OsString)>, Error> {
        let of_setup = self.setup_record().filters;
        if of_setup.is_empty() {
            return Ok(Vec::new());
        }
        let with_filters = paths.iter().copied().zip(self.filters_of(paths).await?);
        Ok(with_filters.filter(|(_, filter)| of_setup.iter().any(|name| name.as_str() == filter)).collect())
    }

    /// A folder ends in `/`.
    pub(crate) async fn untracked(&self, git: &Git, flags: &[&str]) -> Result<Vec<OsString>, Error> {
        let fixed = ["ls-files", "-z", "--others", "--exclude-standard"];
        let mut arguments: Vec<&OsStr> = fixed.iter().chain(flags).map(OsStr::new).collect();
        // A file that the agent or `setup` has excluded there, such as `.env`, must not be committed behind its back.
        let configured = git
            .clone()
            .env("GIT_CONFIG", self.git_folder.join("config"))
            .config(&["--type=path", "--get-regexp", r"^core\.excludesfile$"])
            .await;
        let configured = configured.last().map(|(_, file)| self.files.join(file));
        let excludes: Vec<PathBuf> = configured.into_iter().chain([self.git_folder.join("info/exclude")]).collect();
        for file in excludes.iter().filter(|file| file.is_file()) {
            arguments.extend([OsStr::new("--exclude-from"), file.as_os_str()]);
        }
        git.fields(&arguments).await
    }

    /// How the files that `scan` has found, and what is staged, differ from HEAD. This writes no object.
    pub(crate) async fn uncommitted(&self, scan: &Scan) -> Result<Vec<Change>, Error> {
        let index = self.copy_index(&scan.index.path())?;
        scan.stage(&index.git, &["--info-only"]).await?;
        let diff = [
            "diff-index",
            "--cached",
            "-z",
            "--no-renames",
            "--ita-invisible-in-index",
            "--ignore-submodules=none",
            "HEAD",
            "--",
        ];
        Ok(Change::parse_all(&index.git.fields(&diff).await?))
    }

    /// The paths of what is uncommitted and is the agent's doing.
    pub(crate) async fn uncommitted_work(&self) -> Result<Vec<OsString>, Error> {
        let scan = self.scan().await?;
        let changes = self.uncommitted(&scan).await?;
        let mut foreign = self.setup_record().among(&changes);
        foreign.extend(self.only_renormalised("HEAD", &changes).await?);
        let foreign: HashSet<OsString> = foreign.into_iter().map(|change| change.path).collect();
        let own = changes.into_iter().map(|change| change.path).filter(|path| !foreign.contains(path));
        Ok(own.chain(scan.nested).collect())
    }

    /// The path and the commit of each repository that the index has within this one.
    pub(crate) async fn gitlinks(&self) -> Result<Vec<(OsString, String)>, Error> {
        let parse = |line: &OsString| {
            let (stage, path) = split_at_tab(line.as_bytes())?;
            let mut words = str::from_utf8(stage).ok()?.split(' ');
            let entry = Entry { mode: words.next()?.to_owned(), id: words.next()?.to_owned() };
            entry.is_gitlink().then(|| (OsStr::from_bytes(path).to_owned(), entry.id))
        };
        Ok(self.git().fields(&["ls-files", "-z", "--stage"]).await?.iter().filter_map(parse).collect())
    }

    /// The value that the attribute `filter` has for each of these paths.
    pub(crate) async fn filters_of(&self, paths: &[&OsString]) -> Result<Vec<OsString>, Error> {
        let fields = self.git().reading(paths, 0).fields(&["check-attr", "-z", "--stdin", "filter"]).await?;
        Ok(fields.into_iter().skip(2).step_by(3).collect())
    }
}

/// A line of `ls-files --stage` is `MODE ID STAGE`, a tab, and the path.
pub(crate) fn split_at_tab(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let tab = line.iter().position(|byte| *byte == b'\t')?;
    Some((&line[..tab], &line[tab + 1..]))
}
