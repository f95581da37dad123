#![doc = include_str!("../README.md")]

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
pub use sys::{detach, take_back_terminal};
