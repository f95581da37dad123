//! Process supervision: commands that start once and outlive their supervisor.
//!
//! ```
//! use hc_exec::{Command, DedupMap, Job, Outcome};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let log = folder.path().join("greet.log");
//! let mut job = Job::new(folder.path().join("job"), &log);
//! job.start(&Command::new("echo hello, $NAME").env("NAME", "world"))?;
//!
//! let mut running = DedupMap::new();
//! running.spawn("greet", |_stop| async move { job.wait().await });
//! assert!(!running.spawn("greet", |_stop| async { unreachable!("the key is taken") }));
//!
//! let (_key, outcome) = running.next().await.expect("one task was spawned");
//! assert_eq!(outcome?, Outcome::Exited(0));
//! assert_eq!(std::fs::read_to_string(log)?, "hello, world\n");
//! # Ok(())
//! # }
//! ```

mod attached;
mod command;
mod dedup;
mod error;
mod job;
mod log;
mod process;
mod procfs;
mod sys;
mod tree;

pub use attached::Exit;
pub use command::{Command, GIT_REPOSITORY_VARIABLES, Shell};
pub use dedup::{DedupMap, StopRequest};
pub use error::{Error, ErrorKind};
pub use job::{Job, Leftovers, Outcome};
pub use log::trim_log;
pub use process::{Output, Process};
pub use sys::detach;
