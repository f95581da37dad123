//! Git worktrees for agents: make, update, commit, push and remove. It calls the `git` program.
//!
//! It never discards work, never forces a push, and pushes only a workspace's own branch. An agent
//! may change anything in its worktree and in that worktree's git config; none of that config, and
//! no hook, runs or counts in this crate's own calls of git.
//!
//! ```
//! use hc_workspace::{Remote, Spec, Workspace};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let origin = folder.path().join("origin").display().to_string();
//! # let init = r#"git init -q "$0" && git -C "$0" -c user.name=a -c user.email=a@b.c commit -qm First --allow-empty"#;
//! # std::process::Command::new("sh").args(["-c", init, &origin]).status()?;
//! let spec = Spec::new(Remote::new(&origin), "issue-12", "hardcopy/issue-12");
//! let mut workspace = Workspace::prepare(&folder.path().join("workspaces"), &spec).await?;
//!
//! std::fs::write(workspace.path().join("hello.txt"), "hello")?;
//! workspace.commit("Greet").await?;
//! assert!(workspace.push(&spec, "run 1", &[]).await?.is_new);
//! # Ok(())
//! # }
//! ```

mod catch_up;
mod clone;
mod error;
mod git;
mod prepare;
mod publish;
mod spec;
mod workspace;

pub use error::{Error, ErrorKind};
pub use publish::{Pushed, check_glob};
pub use spec::{Remote, Spec, safe_name};
pub use workspace::Workspace;
