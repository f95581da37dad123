//! One step of one run: its filled-in templates, and its files.

mod files;
mod invocation;
mod log_file;
mod preview;
mod run_json;
mod shared_logs;
mod tracker_text;
mod writes;

pub(crate) use self::files::{Part, REPORT_FILE, RunFiles, idle_logs};
pub(crate) use self::invocation::{Invocation, Subject, Worktree};
pub use self::log_file::LogFile;
pub use self::preview::Preview;
pub(crate) use self::tracker_text::TrackerText;

/// `text` with each stretch of white space and control characters made one space, and cut if it is longer.
pub(crate) fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
