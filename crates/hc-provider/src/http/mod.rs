//! JSON over HTTP for providers: retries, size limits, paging and rate limits. A request only
//! ever goes to the configured origin, so no token can be led elsewhere.

mod client;
mod download;
mod error_body;
mod options;
mod rate_limiter;
mod response;
mod throttle;
mod visited_pages;
mod writing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use reqwest::{Method, StatusCode};
use tokio::sync::Semaphore;
use url::{Host, Url};

pub use self::client::{HttpClient, Request};
pub use self::error_body::error_message_in;
pub use self::options::HttpOptions;
use self::rate_limiter::RateLimiter;
pub use self::response::{Body, HttpResponse};
pub use self::throttle::Priority;
use self::throttle::Throttle;
pub use self::visited_pages::VisitedPages;
pub use self::writing::Pace;
use crate::{Context, Error, lock};

/// How long a server may stay silent, unless a client is told otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IN_FLIGHT: usize = 8;
/// A sync sits out a pause this long. A longer one is an error, and a later sync carries on.
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);

/// What all the clients of one origin and token share.
struct Server {
    identity: String,
    /// By timeout, since each source has its own.
    connections: Mutex<HashMap<Duration, reqwest::Client>>,
    permits: Semaphore,
    rate_limiter: RateLimiter,
    /// GraphQL has an allowance of its own.
    graphql_rate_limiter: RateLimiter,
}

impl Server {
    fn shared(context: &Context, identity: &str) -> Arc<Self> {
        let new = || Self {
            connections: Mutex::default(),
            permits: Semaphore::new(MAX_IN_FLIGHT),
            rate_limiter: RateLimiter::new(identity, MAX_RATE_LIMIT_WAIT),
            // Nothing waits for this one, since a listing can be stored without GraphQL's answers.
            graphql_rate_limiter: RateLimiter::new(&format!("graphql {identity}"), Duration::ZERO),
            identity: identity.to_owned(),
        };
        context.shared(identity.to_owned(), new)
    }

    fn connections(&self, base: &Url, timeout: Duration) -> Result<reqwest::Client, Error> {
        let mut by_timeout = lock(&self.connections);
        if let Some(connections) = by_timeout.get(&timeout) {
            return Ok(connections.clone());
        }
        Ok(by_timeout.entry(timeout).or_insert(connections(base, timeout)?).clone())
    }
}

fn connections(base: &Url, timeout: Duration) -> Result<reqwest::Client, Error> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("hardcopy/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(timeout)
        .read_timeout(timeout)
        .timeout(timeout.saturating_mul(10));
    if is_loopback(base) {
        builder = builder.no_proxy();
        if base.scheme() == "http" {
            // Spares reading the system's certificates.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(|error| Error::Source(format!("cannot set up HTTP: {}", root_cause(&error))))
}

/// Whether a URL leads to this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The innermost cause, which says what happened and, unlike the outer ones, holds no URL.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Small enough to add to any time.
fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(i64::MAX as u128 / 4) as i64
}
