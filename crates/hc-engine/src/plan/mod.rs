//! Which runs a change calls for, and which it ends.

mod approval;
mod condition;
mod planner;
mod waiting;

pub(crate) use self::condition::{Judged, NODE_GONE, TICKET_GONE, asks_about_ticket, while_violation, writes_of};
pub(crate) use self::planner::{HookPlanner, is_own_comment, request};
pub(crate) use self::waiting::review_waiting_runs;
