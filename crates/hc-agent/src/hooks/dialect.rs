use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Host;
use crate::hooks::checkout::project_folders;

/// How a settings file is interpreted. The two dialects look alike, but differ in which exit code blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// Exit 1 blocks and exit 2 is feedback. Hooks run one by one, and a timeout, in milliseconds, blocks.
    #[default]
    CodePuppy,
    /// Exit 2 blocks and exit 1 is a warning. Hooks run in parallel, and a timeout, in seconds, only warns.
    Claude,
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &[Self] = &[Self::CodePuppy, Self::Claude];

    /// `code-puppy` or `claude`.
    pub fn name(self) -> &'static str {
        match self {
            Self::CodePuppy => "code-puppy",
            Self::Claude => "claude",
        }
    }

    /// The exit code with which a hook blocks.
    pub fn blocking_code(self) -> i32 {
        match self {
            Self::CodePuppy => 1,
            Self::Claude => 2,
        }
    }

    /// The dialect's usual settings files, whether they exist or not.
    pub fn files(self, project: &Path, home: Option<&Path>) -> Vec<PathBuf> {
        let own = |name| Some(project.join(name));
        let personal = |name| home.map(|home| home.join(name));
        let mut files: Vec<PathBuf> = match self {
            Self::CodePuppy => [own(".claude/settings.json"), personal(".code_puppy/hooks.json"), None],
            Self::Claude => [
                home.map(|home| Host::Claude.user_settings_file(home)),
                own(".claude/settings.json"),
                own(".claude/settings.local.json"),
            ],
        }
        .into_iter()
        .flatten()
        .collect();
        files.dedup();
        files
    }

    /// The usual [`files`](Self::files) that exist, for an agent that works in `folder`.
    ///
    /// A project's file may be above that folder in its git checkout, or in a worktree's main checkout.
    pub fn find_files(self, folder: &Path, home: Option<&Path>) -> Vec<PathBuf> {
        // Include a dangling symlink, so that reading it fails instead of silently dropping its guards.
        let is_there = |file: &PathBuf| file.symlink_metadata().is_ok();
        let projects = project_folders(folder);
        let own = self.files(folder, None);
        let nearest = |file: PathBuf| match file.strip_prefix(folder) {
            Ok(name) if own.contains(&file) => projects.iter().map(|project| project.join(name)).find(is_there),
            _ => Some(file).filter(is_there),
        };
        let mut files: Vec<PathBuf> = self.files(folder, home).into_iter().filter_map(nearest).collect();
        files.dedup();
        files
    }

    pub(crate) fn timeout_unit(self) -> Duration {
        match self {
            Self::CodePuppy => Duration::from_millis(1),
            Self::Claude => Duration::from_secs(1),
        }
    }

    pub(crate) fn default_timeout(self) -> Duration {
        match self {
            Self::CodePuppy => Duration::from_secs(5),
            Self::Claude => Duration::from_secs(600),
        }
    }
}
