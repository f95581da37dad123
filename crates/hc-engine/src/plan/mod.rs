//! Which runs a change, a time or an event calls for, and which it ends.

mod approval;
mod checks;
mod condition;
mod events;
mod feedback;
mod planner;
mod schedule;
mod starter;
mod waiting;

pub(crate) use self::approval::Gate;
pub(crate) use self::condition::{Judged, NODE_GONE, TICKET_GONE, asks_about_ticket, while_violation, writes_of};
pub(crate) use self::events::EventHooks;
pub(crate) use self::feedback::{Hearing, hear, news_in};
pub(crate) use self::planner::{HookPlanner, is_own_comment, request};
pub(crate) use self::schedule::{fire_schedules, matching_nodes, ticket_of};
pub(crate) use self::waiting::review_waiting_runs;
