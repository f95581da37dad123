//! One step of one run: its filled-in templates, and its files.

mod confinement;
mod files;
mod invocation;
mod log_file;
mod preview;
mod run_json;
mod shared_logs;
mod visible;
mod writes;

pub use self::confinement::Confinement;
pub(crate) use self::confinement::METER_FILE;
pub(crate) use self::files::{HISTORY_FILE, Part, REPORT_FILE, RunFiles, TASK_FILE, idle_logs};
pub(crate) use self::invocation::{Checkout, Invocation, Subject};
pub use self::log_file::LogFile;
pub use self::preview::{Outdated, Preview};
pub(crate) use self::visible::visible_nodes;
