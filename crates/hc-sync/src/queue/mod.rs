//! The runs in the store. [`lifecycle`] says what may become of one, [`transition`] stores that with the
//! event that reports it, and the other modules pick the runs that something happens to.

mod admit;
mod allowance;
mod approval;
mod awaiting;
mod budget_alert;
mod cancel;
mod cause;
mod claim;
mod finish;
mod handle;
mod hold;
mod lifecycle;
mod list;
mod obstacle;
mod pause;
mod pending;
mod prune;
mod report;
mod row;
mod run;
mod schedule;
mod status;
mod steps;
mod subscriber;
mod transition;
mod unanswered;
mod worker;

pub(crate) use admit::{Admitted, Subject, admit};
pub use admit::{IfRunning, Limit, Request};
pub use approval::Approval;
pub use cancel::Selection;
pub(crate) use cancel::cancel;
pub use cause::Cause;
pub use claim::Lane;
pub use finish::{Ended, Next};
pub use handle::Queue;
pub(crate) use handle::QueueTx;
pub use hold::HookHold;
pub use list::{RunCount, RunFilter, RunsInState};
pub use obstacle::Obstacle;
pub use pause::Pauses;
pub use report::RunReport;
pub use run::{Outcome, Run, Starter, State, Stop};
pub use steps::{Position, Postponement};
pub use subscriber::Subscriber;
pub(crate) use subscriber::{Occurrence, publish};
pub use worker::Worker;

use crate::store::RunId;
