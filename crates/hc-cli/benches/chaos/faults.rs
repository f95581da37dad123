//! What goes wrong on the server.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;
use hc_testkit::{Reply, Request};
use serde_json::Value;

pub(crate) struct Faults {
    rng: Rng,
    /// How long a new comment or pull request may be missing from the listings.
    max_lag: Duration,
    /// The URL of each such thing, and when it will be listed.
    unlisted: Vec<(Value, Instant)>,
}

impl Faults {
    pub(crate) fn new(seed: u64, max_lag: Duration) -> Self {
        Self { rng: Rng::with_seed(seed), max_lag, unlisted: Vec::new() }
    }

    /// As an interceptor for the server.
    pub(crate) fn into_answers(self) -> impl Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync {
        let faults = Mutex::new(self);
        move |request, proper| match faults.lock() {
            Ok(mut faults) if request.is_read() => faults.answer_read(request, proper),
            Ok(mut faults) => faults.answer_write(proper),
            Err(_) => proper(),
        }
    }

    fn answer_read(&mut self, request: &Request, proper: &dyn Fn() -> Reply) -> Reply {
        let path = request.url.path();
        let is_search = path.ends_with("/comments") || path.ends_with("/pulls");
        match self.rng.u8(..60) {
            0 => Reply::error(502, "Server Error"),
            1 => Reply::reset(),
            2 => proper().cut_off(),
            3 => Reply::new(200, "<html>Sign in</html>"),
            4 => Reply::stall(),
            // To a step this would be a refusal for good, which rightly fails its run.
            5 if request.listing_page().is_some() => Reply::error(401, "Bad credentials"),
            _ if is_search => self.without_unlisted(proper()),
            _ => proper(),
        }
    }

    fn answer_write(&mut self, proper: &dyn Fn() -> Reply) -> Reply {
        let roll = self.rng.u8(..20);
        if roll == 0 {
            return Reply::error(502, "Server Error");
        }
        let reply = proper();
        if reply.status == 201 {
            let made: Value = serde_json::from_str(&reply.body).unwrap_or_default();
            self.unlisted.push((made["html_url"].clone(), Instant::now() + self.max_lag.mul_f32(self.rng.f32())));
        }
        // Each of these comes after the write is stored.
        match roll {
            1 | 2 => Reply::error(500, "Server Error"),
            3 => Reply::reset(),
            4 => reply.cut_off(),
            5 => Reply::stall(),
            _ => reply,
        }
    }

    fn without_unlisted(&mut self, mut listing: Reply) -> Reply {
        self.unlisted.retain(|(_, listed_at)| *listed_at > Instant::now());
        if let Ok(mut items) = serde_json::from_str::<Vec<Value>>(&listing.body) {
            items.retain(|item| self.unlisted.iter().all(|(url, _)| item["html_url"] != *url));
            listing.body = Value::from(items).to_string();
        }
        listing
    }
}
