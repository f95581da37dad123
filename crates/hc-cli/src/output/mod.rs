//! All that is printed. Text reaches a stream only as [`Text`] or as JSON, and both escape control
//! characters, so that no title or log can steer a terminal.

pub(crate) mod change;
pub(crate) mod diagnostic;
pub(crate) mod edit;
pub(crate) mod figures;
mod narrator;
pub(crate) mod preview;
pub(crate) mod progress;
pub(crate) mod run;
pub(crate) mod sync;
mod table;
mod text;
pub(crate) mod time;
pub(crate) mod transcript;

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Serialize;

pub(crate) use self::narrator::Narrator;
pub(crate) use self::table::Table;
pub(crate) use self::text::{Text, bad, bold, caution, dim, good, is_unsafe_to_print, plural};

/// Why stdout takes no more. The command carries on, since a sync has more to do than to print.
static STDOUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

static HAS_TIMESTAMPS: AtomicBool = AtomicBool::new(false);

/// How the user wants to be answered.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Printer {
    pub(crate) json: bool,
    pub(crate) quiet: bool,
}

impl Printer {
    /// A line of the result.
    pub(crate) fn line(self, text: impl Into<Text>) {
        self.write(&format!("{}\n", text.into().painted()));
    }

    /// A line that tells what was done, which `--quiet` and `--json` leave out.
    pub(crate) fn remark(self, text: impl Into<Text>) {
        if !self.quiet && !self.json {
            self.line(text);
        }
    }

    /// One line of JSON.
    pub(crate) fn json(self, value: &impl Serialize) -> serde_json::Result<()> {
        let mut line = String::new();
        for c in serde_json::to_string(value)?.chars() {
            if text::is_unsafe_to_print(c) {
                line.push_str(&format!("\\u{:04x}", u32::from(c)));
            } else {
                line.push(c);
            }
        }
        self.write(&(line + "\n"));
        Ok(())
    }

    pub(crate) fn warn(self, message: impl std::fmt::Display) {
        if !self.quiet {
            warn_or_error(caution("warning: ").then(message.to_string()));
        }
    }

    pub(crate) fn error(self, message: impl std::fmt::Display) {
        warn_or_error(bad("error: ").then(format!("{message:#}")));
    }

    /// As [`error`](Self::error), with a caret under a mistake in the config.
    pub(crate) fn engine_error(self, error: &hc_engine::Error) {
        match error.diagnostic() {
            Some(mistake) => report(&diagnostic::as_error(mistake)),
            None => self.error(error),
        }
    }

    /// Whether anyone still reads stdout.
    pub(crate) fn has_reader(self) -> bool {
        STDOUT_FAILURE.get().is_none()
    }

    /// What kept output from being written. A closed pipe is no failure.
    pub(crate) fn failure(self) -> Option<&'static io::Error> {
        STDOUT_FAILURE.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
    }

    /// Writes what is already escaped and painted.
    pub(crate) fn write(self, painted: &str) {
        if self.has_reader()
            && let Err(error) = progress::suspend(|| anstream::stdout().lock().write_all(painted.as_bytes()))
        {
            let _ = STDOUT_FAILURE.set(error);
        }
    }
}

/// From now on each warning and error begins with its time, since it may be read days later.
pub(crate) fn timestamp_stderr() {
    HAS_TIMESTAMPS.store(true, Relaxed);
}

fn warn_or_error(words: Text) {
    report(&if HAS_TIMESTAMPS.load(Relaxed) { time::stamp().then(words) } else { words }.painted());
}

/// Writes a line that is already escaped and painted to stderr.
pub(crate) fn report(painted: &str) {
    let _ = progress::suspend(|| anstream::stderr().lock().write_all(format!("{painted}\n").as_bytes()));
}
