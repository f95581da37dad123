use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::header::{CONTENT_TYPE, HeaderMap, IF_NONE_MATCH, RETRY_AFTER};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{Body, HttpOptions, HttpResponse, RateLimiter, Server, Throttle, error_body, error_message_in, root_cause};
use crate::{Context, Error};

const MAX_RESPONSE_BYTES: usize = 64 << 20;
const MAX_ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
pub(super) const MAX_REDIRECTS: usize = 5;
/// How many short rate-limit pauses one request waits through before it fails.
const MAX_PAUSES: usize = 3;
const MAX_QUOTE_CHARS: usize = 500;

/// Reads and writes JSON at one origin.
///
/// It retries after a network failure or a 5xx, keeps to rate limits, and limits a response's size.
/// A URL or a redirect to another origin is an error, so a token cannot be sent elsewhere.
///
/// ```
/// use hc_provider::{Context, Error, HttpOptions};
/// use serde_json::Value;
///
/// async fn tickets(context: &Context, token: &str) -> Result<Vec<Value>, Error> {
///     let options = HttpOptions::new("https://tickets.example/api/")
///         .header("authorization", format!("Bearer {token}"))
///         .secret(token);
///     let client = context.http_client(options).await?;
///     client.get("tickets?state=open").await?.into_value()
/// }
/// ```
#[derive(Clone)]
pub struct HttpClient {
    pub(super) context: Context,
    pub(super) server: Arc<Server>,
    /// Shared with every client of its origin, whatever the token.
    throttle: Arc<Throttle>,
    requests_per_minute: Option<NonZeroU32>,
    pub(super) connections: reqwest::Client,
    pub(super) base: Url,
    pub(super) headers: HeaderMap,
    /// Values to mask in every message.
    secrets: Vec<String>,
    is_graphql: bool,
    max_attempts: u32,
}

/// A request to a client's origin.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its method.
    pub method: &'a Method,
    /// Its whole URL.
    pub url: &'a Url,
    /// Its body, which is JSON unless the client's headers say otherwise.
    pub body: Option<&'a str>,
    /// The ETag of an earlier answer, which may then be [unchanged](Body::Unchanged).
    pub etag: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// A plain GET.
    pub fn get(url: &'a Url) -> Self {
        Self { method: &Method::GET, url, body: None, etag: None }
    }
}

/// A response whose content is not parsed yet.
type RawResponse = HttpResponse<Vec<u8>>;

#[derive(Clone, Copy, PartialEq)]
enum Redirects {
    Follow,
    Return,
}

pub(super) enum Failure {
    /// Worth another try.
    Transient(String),
    /// As `Transient`, and the server has certainly not seen the request.
    Unsent(String),
    Permanent(String),
}

impl Context {
    /// Makes an HTTP client. Clients with the same origin and secrets share their rate limits.
    pub async fn http_client(&self, options: HttpOptions) -> Result<HttpClient, Error> {
        let base = options.base()?;
        let headers = options.header_map()?;
        let identity = options.identity.map_or_else(|| options.secrets.clone(), |identity| vec![identity]);
        // Eight hex digits are enough to tell tokens apart, and too few to reveal one.
        let server = Server::shared(self, &crate::digest(&(base.origin(), &identity))[..8]);
        let connections = server.connections(&base, options.timeout)?;
        server.rate_limiter.load(self).await?;
        let origin = base.origin().ascii_serialization();
        let throttle = self.shared(origin.clone(), || Throttle::new(&origin));
        throttle.load(self).await?;
        Ok(HttpClient {
            context: self.clone(),
            server,
            throttle,
            requests_per_minute: options.requests_per_minute,
            connections,
            base,
            headers,
            secrets: options.secrets,
            is_graphql: false,
            max_attempts: MAX_ATTEMPTS,
        })
    }
}

impl HttpClient {
    /// This client, asking for another media type.
    #[must_use]
    pub fn accepting(mut self, media_type: &'static str) -> Self {
        self.headers.insert(reqwest::header::ACCEPT, reqwest::header::HeaderValue::from_static(media_type));
        self
    }

    /// The context that it was made in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Sends a GET to an absolute or relative URL. A 4xx is a response, and not yet an error.
    pub async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<HttpResponse<T>, Error> {
        self.send(Request::get(&self.resolve(url)?)).await
    }

    /// Sends a POST that only reads, such as a search. It is retried, so it must be safe to repeat.
    pub async fn post_query<T: DeserializeOwned>(&self, url: &str, body: &Value) -> Result<HttpResponse<T>, Error> {
        let body = body.to_string();
        self.send(Request { method: &Method::POST, url: &self.resolve(url)?, body: Some(&body), etag: None }).await
    }

    fn resolve(&self, url: &str) -> Result<Url, Error> {
        self.base.join(url).map_err(|error| Error::Source(format!("invalid URL: {error}")))
    }

    /// A client whose requests count against the server's allowance for GraphQL, and pause no others.
    pub async fn for_graphql(self) -> Result<Self, Error> {
        self.server.graphql_rate_limiter.load(&self.context).await?;
        Ok(Self { is_graphql: true, ..self })
    }

    /// A client for a caller that has a better answer to a failure than to send the same request again.
    #[must_use]
    pub fn without_retries(self) -> Self {
        Self { max_attempts: 1, ..self }
    }

    pub(super) fn rate_limiter(&self) -> &RateLimiter {
        if self.is_graphql { &self.server.graphql_rate_limiter } else { &self.server.rate_limiter }
    }

    /// Whether requests to its server have lately had to wait for the cap.
    pub fn is_throttled(&self) -> bool {
        self.throttle.is_reached()
    }

    pub(super) async fn wait_for_slot(&self) -> Result<(), Error> {
        // Boxed, since this would otherwise be a large part of every request's future.
        Box::pin(self.throttle.wait_for_slot(self.requests_per_minute, &self.context)).await
    }

    /// Pauses as a refusal asks. One that is not for a used-up allowance is a secondary limit: too much at once.
    pub(super) async fn back_off(&self, retry_after: Option<i64>, until_reset: Option<i64>) -> Result<(), Error> {
        // The other requests that were in flight meet the same limit.
        let is_news = self.rate_limiter().paused_until().is_none();
        self.rate_limiter().pause(retry_after.or(until_reset), &self.context).await?;
        if is_news && until_reset.is_none() {
            Box::pin(self.throttle.lower(self.requests_per_minute, &self.context)).await?;
        }
        Ok(())
    }

    /// What tells this server and token from others.
    pub fn identity(&self) -> &str {
        &self.server.identity
    }

    /// Text from the server or a URL, made fit for a message: short, and with no secret in it.
    pub fn sanitize(&self, text: &str) -> String {
        self.mask(text).chars().take(MAX_QUOTE_CHARS).collect()
    }

    /// `text` with `***` in place of each secret.
    pub fn mask(&self, text: &str) -> String {
        let encoded = |secret: &str| url::form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>();
        let secrets = self.secrets.iter().map(|secret| secret.trim()).filter(|secret| secret.len() > 3);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***").replace(&encoded(secret), "***"))
    }

    /// A request that follows redirects. The response's `url` is where it ended up.
    pub async fn send<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<HttpResponse<T>, Error> {
        self.send_and_parse(request, Redirects::Follow).await
    }

    /// A request that keeps to the rate limits, and follows no redirect.
    pub async fn send_without_redirects<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
    ) -> Result<HttpResponse<T>, Error> {
        self.send_and_parse(request, Redirects::Return).await
    }

    /// A body that is not the JSON expected counts as a failed attempt, since a proxy may have garbled it.
    async fn send_and_parse<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
        redirects: Redirects,
    ) -> Result<HttpResponse<T>, Error> {
        let mut failures = 0;
        loop {
            let response = self.fetch(request, redirects, &mut failures).await?;
            let pause = match response.try_map(|bytes| self.parse(&bytes)) {
                Ok(response) => return Ok(response),
                Err(cause) => self.pause_after_failure(&cause, &mut failures)?,
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// Boxed and not generic, so that all of this is compiled once, and not for each type of answer.
    fn fetch<'a>(
        &'a self,
        request: Request<'a>,
        redirects: Redirects,
        failures: &'a mut u32,
    ) -> BoxFuture<'a, Result<RawResponse, Error>> {
        Box::pin(async move {
            let mut url = request.url.clone();
            for _ in 0..=MAX_REDIRECTS {
                let response = self.send_within_limits(Request { url: &url, ..request }, failures).await?;
                match response.redirect() {
                    Some(target) if redirects == Redirects::Follow => url = target,
                    _ => return Ok(response),
                }
            }
            Err(self.error("redirects in a circle"))
        })
    }

    async fn send_within_limits(&self, request: Request<'_>, failures: &mut u32) -> Result<RawResponse, Error> {
        if request.url.origin() != self.base.origin() {
            let elsewhere = self.sanitize(&request.url.origin().ascii_serialization());
            return Err(self.error(&format!("pointed to another origin, {elsewhere}, which is never followed")));
        }
        let rate_limiter = self.rate_limiter();
        for _ in 0..=MAX_PAUSES {
            let response = self.send_with_retries(request, failures).await?;
            let remaining = response.header("x-ratelimit-remaining").and_then(|left| left.parse().ok());
            if let Some(left) = if response.is_rate_limit() { Some(0) } else { remaining } {
                self.note_requests_left(left);
            }
            match (response.is_rate_limit(), response.until_reset()) {
                (true, until_reset) => self.back_off(response.retry_after(), until_reset).await?,
                (false, None) => return rate_limiter.reset_backoff(&self.context).await.map(|()| response),
                (false, until_reset) => return rate_limiter.pause(until_reset, &self.context).await.map(|()| response),
            }
        }
        Err(self.error("keeps rate-limiting this client; the next sync tries again"))
    }

    /// One request, tried again after a fault of the network or the server.
    async fn send_with_retries(&self, request: Request<'_>, failures: &mut u32) -> Result<RawResponse, Error> {
        loop {
            self.sit_out_pause().await?;
            self.wait_for_slot().await?;
            let permit = self.server.permits.acquire().await;
            // A pause may have begun while waiting.
            self.sit_out_pause().await?;
            let pause = match self.send_once(request).await {
                Ok(response) => return Ok(response),
                Err(Failure::Transient(cause) | Failure::Unsent(cause)) => {
                    self.pause_after_failure(&cause, failures)?
                }
                Err(Failure::Permanent(predicate)) => return Err(self.error(&predicate)),
            };
            drop(permit);
            tokio::time::sleep(pause).await;
        }
    }

    /// Counts a failed attempt. Returns how long to wait before the next, or the error if that was the last.
    fn pause_after_failure(&self, cause: &str, failures: &mut u32) -> Result<Duration, Error> {
        *failures += 1;
        let cause = self.sanitize(cause);
        if *failures >= self.max_attempts {
            return Err(self.error(&format!("failed {failures} times: {cause}; the next sync tries again")));
        }
        tracing::debug!(cause, "trying again");
        Ok((FIRST_BACKOFF * (1 << (*failures - 1))).mul_f64(0.5 + fastrand::f64()))
    }

    async fn sit_out_pause(&self) -> Result<(), Error> {
        let server = if self.is_graphql { format!("GraphQL at {}", self.origin()) } else { self.origin() };
        self.rate_limiter().wait(&server).await.inspect_err(|_| self.note_requests_left(0))
    }

    /// GraphQL counts points, which say nothing of the requests that are left.
    fn note_requests_left(&self, left: u32) {
        if !self.is_graphql {
            self.context.note_requests_left(left);
        }
    }

    /// One attempt, with no retry, redirect or rate limiting.
    pub(super) async fn send_once(
        &self,
        Request { method, url, body, etag }: Request<'_>,
    ) -> Result<RawResponse, Failure> {
        let mut request = self.connections.request(method.clone(), url.clone()).headers(self.headers.clone());
        if let Some(etag) = etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        if let Some(body) = body {
            if !self.headers.contains_key(CONTENT_TYPE) {
                request = request.header(CONTENT_TYPE, "application/json");
            }
            request = request.body(body.to_owned());
        }
        let mut reply = request.send().await.map_err(transport)?;
        let status = reply.status();
        let headers = std::mem::take(reply.headers_mut());
        // The query is left out, since a server's link may spell a secret in any way.
        tracing::debug!(path = self.sanitize(url.path()), status = status.as_u16(), "{method}");
        if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
            return Err(Failure::Transient(format!("it answered {status}")));
        }
        if let Some(reason) = refused_login(&headers) {
            let reason = self.sanitize(reason);
            return Err(Failure::Permanent(format!(
                "refused the login (X-Seraph-LoginReason: {reason}); the token is wrong or has expired"
            )));
        }

        let mut bytes =
            Vec::with_capacity(reply.content_length().map_or(0, |length| (length as usize).min(MAX_RESPONSE_BYTES)));
        while let Some(chunk) = reply.chunk().await.map_err(transport)? {
            if bytes.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(Failure::Permanent(format!(
                    "sent a response over the limit of {} MiB",
                    MAX_RESPONSE_BYTES >> 20
                )));
            }
            bytes.extend_from_slice(&chunk);
        }
        // GraphQL answers with a 200 even when it refuses.
        let mut is_throttle = self.is_graphql && headers.contains_key(RETRY_AFTER);
        let body = match status {
            StatusCode::NOT_MODIFIED if etag.is_some() => Body::Unchanged,
            // So Gitea answers a merge.
            _ if bytes.is_empty() && method != Method::GET => Body::Refusal(String::new()),
            _ if status.is_success() && status != StatusCode::NO_CONTENT => Body::Value(bytes),
            _ => {
                let refusal: Value = hc_json::parse(&bytes).unwrap_or_default();
                is_throttle |= error_body::is_throttle(&refusal);
                Body::Refusal(self.sanitize(&error_message_in(&refusal).unwrap_or_default()))
            }
        };
        Ok(HttpResponse { url: url.clone(), status, headers, body, is_throttle })
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, String> {
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if json.trim_ascii_start().starts_with(b"<") {
            return Err("it answered with HTML and not JSON, as a proxy or a wrong URL would".to_owned());
        }
        hc_json::parse(json).map_err(|error| {
            // A quote could cut a secret in two, and half a secret would not be recognised.
            let masked = self.mask(&String::from_utf8_lossy(json));
            let cause = hc_json::parse::<T>(masked.as_bytes()).err().map_or(error.message, |error| error.to_string());
            format!("its answer is not the JSON expected ({cause})")
        })
    }

    pub(super) fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    fn error(&self, predicate: &str) -> Error {
        Error::Source(format!("{} {predicate}", self.origin()))
    }
}

/// This leaves out the URL and the headers, which may hold secrets.
impl std::fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpClient").finish_non_exhaustive()
    }
}

fn transport(error: reqwest::Error) -> Failure {
    let is_unsent = error.is_connect();
    let cause = if error.is_timeout() { "it timed out".to_owned() } else { root_cause(&error.without_url()) };
    if is_unsent { Failure::Unsent(cause) } else { Failure::Transient(cause) }
}

/// Jira answers a bad token with 200 and what a stranger may see. Only this header gives it away.
fn refused_login(headers: &HeaderMap) -> Option<&str> {
    let mut reasons = headers.get_all("x-seraph-loginreason").iter().filter_map(|reason| reason.to_str().ok());
    reasons.find(|reason| reason.contains("FAILED") || reason.contains("DENIED"))
}
