//! Which runs a change calls for, and which it ends.

mod approval;
mod planner;

pub(crate) use self::planner::{HookPlanner, NODE_GONE, request, while_violation};
