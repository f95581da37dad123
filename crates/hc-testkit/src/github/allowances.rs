//! The hourly limits. REST and GraphQL have one each, and a client with no token has a small one.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::GitHub;
use super::world::World;
use crate::Reply;

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const ANONYMOUS_REQUESTS: u32 = 60;

#[derive(Default)]
pub(super) struct Allowances {
    graphql_spent_until: Option<Timestamp>,
    /// When the present hour of clients with no token ends, and how many requests they have made in it.
    anonymous: (Timestamp, u32),
}

impl GitHub {
    /// Uses up the points for GraphQL, for so many minutes.
    pub fn spend_graphql_allowance(&self, minutes: i64) {
        let world = &mut *self.world();
        world.allowances.graphql_spent_until = Some(world.now + SignedDuration::from_mins(minutes));
    }
}

/// GraphQL refuses with a 200.
pub(super) fn graphql_refusal(world: &World) -> Option<Reply> {
    let reset = world.allowances.graphql_spent_until.filter(|until| *until > world.now)?;
    let errors = json!([{ "type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1." }]);
    Some(with_headers(Reply::new(200, json!({ "errors": errors })), "graphql", 5000, 0, reset))
}

/// Counts a request with no token, which a 304 is not spared.
pub(super) fn count_anonymous(world: &mut World, reply: Reply) -> Reply {
    let (reset, used) = &mut world.allowances.anonymous;
    if *reset <= world.now {
        *reset = world.now + HOUR;
        *used = 0;
    }
    *used += 1;
    let reply = if *used > ANONYMOUS_REQUESTS { Reply::error(403, "API rate limit exceeded") } else { reply };
    with_headers(reply, "core", ANONYMOUS_REQUESTS, ANONYMOUS_REQUESTS.saturating_sub(*used), *reset)
}

fn with_headers(reply: Reply, resource: &str, limit: u32, remaining: u32, reset: Timestamp) -> Reply {
    reply
        .header("x-ratelimit-resource", resource)
        .header("x-ratelimit-limit", limit)
        .header("x-ratelimit-remaining", remaining)
        .header("x-ratelimit-reset", reset.as_second())
}
