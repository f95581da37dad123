//! Reads a webhook's delivery, within limits, and gives it to the engine.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use hc_engine::Delivery;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::State;

/// GitHub sends no more.
const MAX_BYTES: usize = 25 << 20;
const BODY_READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A body has to be read before its signature can be checked, so this bounds what strangers cost.
static READERS: Semaphore = Semaphore::const_new(16);

pub(super) async fn deliver(
    site: State,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let no_webhook = (StatusCode::NOT_FOUND, "no source of this name has a webhook\n");
    if !site.engine.has_webhook(&name).await {
        return no_webhook;
    }
    let _permit = READERS.acquire().await;
    let body = match timeout(BODY_READ_TIMEOUT, to_bytes(body, MAX_BYTES)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return (StatusCode::PAYLOAD_TOO_LARGE, "the body is cut off, or over the limit of 25 MiB\n"),
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body took too long\n"),
    };
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.to_owned());
    match site.engine.deliver(&name, header, &body).await {
        Delivery::Accepted => (StatusCode::ACCEPTED, "accepted\n"),
        Delivery::BadSignature => (StatusCode::UNAUTHORIZED, "the signature is missing or wrong\n"),
        _ => no_webhook,
    }
}
