//! The runs in the store. [`lifecycle`] says what may become of one, [`transition`] stores that with the
//! event that reports it, and the other modules pick the runs that something happens to.

mod admit;
mod awaiting;
mod cancel;
mod cause;
mod claim;
mod finish;
mod lifecycle;
mod list;
mod pending;
mod prune;
mod report;
mod row;
mod run;
mod status;
mod steps;
mod transition;
mod worker;

pub(crate) use admit::{Admitted, Subject, admit};
pub use admit::{IfRunning, Limit, Request};
pub use cancel::Selection;
pub(crate) use cancel::cancel;
pub use cause::Cause;
pub use claim::Lane;
pub use finish::{Ended, Next};
pub use list::{RunCount, RunFilter};
pub use report::RunReport;
pub use run::{Outcome, Run, Starter, State, Stop};
pub use steps::{Position, Postponement};
pub use worker::Worker;

use crate::store::RunId;
