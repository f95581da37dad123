//! From a queued run to a finished one. The `dispatcher` claims runs, `tasks` has a `supervisor` for
//! each, and `handover` leaves what remains to a detached worker.

mod dispatcher;
mod foreground;
mod handover;
mod supervisor;
mod tasks;

pub(crate) use self::dispatcher::Dispatcher;
pub use self::foreground::Wait;
pub(crate) use self::foreground::{queue_and_wait, run_reserved, stop_abandoned};
pub(crate) use self::handover::work_detached;
