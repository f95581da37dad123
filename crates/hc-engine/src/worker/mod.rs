//! From a queued run to a finished one. The `dispatcher` claims runs, `tasks` has a `supervisor` for
//! the current step of each, and `handover` leaves what remains to a detached worker.
//!
//! A step is a `process`, one of the `writes`, or making a `workspace` ready. `conclusion` records its end.

mod admission;
mod answers;
mod branch;
mod changes;
mod checks_section;
mod code;
mod conclusion;
mod conversation;
mod dispatcher;
mod feedback;
mod foreground;
mod handover;
mod images;
mod last_words;
mod postponing;
mod process;
mod prompt;
mod pull_request;
mod reports;
mod requested_writes;
mod sandbox;
mod spending;
mod status_comment;
mod step_error;
mod supervisor;
mod tasks;
mod ticket;
mod verify;
mod workspace;
mod writes;

pub(crate) use self::dispatcher::Dispatcher;
pub use self::foreground::Wait;
pub(crate) use self::foreground::{queue_and_wait, run_reserved, stop_abandoned};
pub(crate) use self::handover::work_detached;

#[cfg(any(test, fuzzing))]
pub use self::reports::fuzzing::check_reports;
