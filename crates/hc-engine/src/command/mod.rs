//! One command of one run: its filled-in templates, and its files.

mod files;
mod invocation;
mod log_file;
mod preview;
mod shared_logs;

pub(crate) use self::files::{Part, RunFiles, idle_logs};
pub(crate) use self::invocation::Invocation;
pub use self::log_file::LogFile;
pub use self::preview::Preview;
