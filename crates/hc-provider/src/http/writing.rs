//! A request that changes something. It is sent once, and never goes through the retries of a read.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;
use url::Url;

use super::client::{Failure, MAX_REDIRECTS};
use super::{Body, HttpClient, HttpResponse, Request, millis};
use crate::{Error, WriteError};

const HOUR_MILLIS: i64 = 60 * 60 * 1000;
/// A longer wait for its turn postpones a write, so that its run holds no place meanwhile.
const MAX_WAIT_FOR_TURN: Duration = Duration::from_secs(10);

/// How fast a server lets one token write.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The least time between two writes.
    pub interval: Duration,
    /// The most writes in any hour.
    pub per_hour: usize,
}

impl HttpClient {
    /// Fails if the server has asked for a pause, which a write does not sit out.
    pub fn require_unpaused(&self) -> Result<(), WriteError> {
        match self.rate_limiter().paused_until() {
            Some(until) => Err(Error::RateLimited { server: self.origin(), until }.into()),
            None => Ok(()),
        }
    }

    /// Sends a request that changes something, once. Returns any answer that tells for certain whether the write was made. An empty body is `null`.
    pub async fn write(&self, request: Request<'_>, pace: Option<Pace>) -> Result<HttpResponse<Value>, WriteError> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            if url.origin() != self.base.origin() {
                return Err(WriteError::Refused(format!(
                    "{} pointed to another origin, which is never followed",
                    self.origin()
                )));
            }
            self.require_unpaused()?;
            if let Some(pace) = pace {
                self.wait_for_turn(pace).await?;
            }
            let response = self.write_once(Request { url: &url, ..request }).await?;
            match response.redirect() {
                // The repository was renamed or the issue moved, and the write was not made. It keeps its method.
                Some(target) if is_same_place_renamed(response.status, &url, &target) => url = target,
                Some(_) => return Err(WriteError::InDoubt(format!("{} answered {}", self.origin(), response.status))),
                None => return Ok(response),
            }
        }
        Err(WriteError::Refused(format!("{} redirects in a circle", self.origin())))
    }

    async fn write_once(&self, request: Request<'_>) -> Result<HttpResponse<Value>, WriteError> {
        let describe = |cause: &str| format!("{}: {}", self.origin(), self.sanitize(cause));
        self.wait_for_slot().await?;
        let permit = self.server.permits.acquire().await;
        let sent = self.send_once(request).await;
        drop(permit);
        let sent = sent.and_then(|response| response.try_map(|bytes| self.parse(&bytes)).map_err(Failure::Transient));
        let mut response = sent.map_err(|failure| match failure {
            Failure::Unsent(cause) => WriteError::NotNow { reason: describe(&cause), until: None },
            Failure::Transient(cause) => WriteError::InDoubt(describe(&cause)),
            Failure::Permanent(cause) => WriteError::Refused(describe(&cause)),
        })?;
        if response.is_rate_limit() {
            self.back_off(response.retry_after(), response.until_reset()).await?;
            let until = self.rate_limiter().paused_until();
            return Err(WriteError::NotNow { reason: describe("it is rate-limiting this client"), until });
        }
        if response.status.is_success() {
            self.context.note_write();
        }
        if response.status.is_success() && matches!(response.body, Body::Refusal(_)) {
            response.body = Body::Value(Value::Null);
        }
        Ok(response)
    }

    /// The times of the last hour's writes are remembered, so that all processes keep one pace.
    async fn wait_for_turn(&self, pace: Pace) -> Result<(), WriteError> {
        let take_turn = |turns: &mut Vec<i64>| {
            let now = self.context.now().as_millisecond();
            turns.retain(|at| now - at < HOUR_MILLIS);
            let after_last = turns.last().map_or(now, |last| last + millis(pace.interval));
            let oldest_that_counts = turns.iter().nth_back(pace.per_hour.saturating_sub(1));
            let turn = now.max(after_last).max(oldest_that_counts.map_or(now, |oldest| oldest + HOUR_MILLIS));
            let wait = Duration::from_millis((turn - now).unsigned_abs());
            turns.extend((wait <= MAX_WAIT_FOR_TURN).then_some(turn));
            (turn, wait)
        };
        let (turn, wait) = self.context.update(&format!("writes {}", self.identity()), take_turn).await?;
        if wait > MAX_WAIT_FOR_TURN {
            let reason = format!("hardcopy keeps within the limits of {} on writes", self.origin());
            return Err(WriteError::NotNow { reason, until: jiff::Timestamp::from_millisecond(turn).ok() });
        }
        tokio::time::sleep(wait).await;
        Ok(())
    }
}

/// A redirect to a sign-in page, or one that tells of a result, is no such thing.
fn is_same_place_renamed(status: StatusCode, asked: &Url, target: &Url) -> bool {
    let last_word =
        |url: &Url| url.path().rsplit('/').find(|segment| segment.parse::<u64>().is_err()).map(str::to_owned);
    matches!(status.as_u16(), 301 | 307 | 308) && last_word(asked) == last_word(target)
}
