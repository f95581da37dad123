//! The HTTP client as the providers of other crates see it.

use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{Client, DEFAULT_TIMEOUT, Request, Response};
use crate::{Context, Error};

/// The settings of an [`HttpClient`].
#[derive(Clone)]
pub struct HttpOptions {
    base_url: String,
    headers: Vec<(String, String)>,
    secrets: Vec<String>,
    timeout: Duration,
    requests_per_minute: Option<NonZeroU32>,
}

impl HttpOptions {
    /// Settings for the origin of `base_url`. Relative URLs are resolved against it as links are,
    /// so end it in `/` to keep its whole path.
    pub fn new(base_url: impl Into<String>) -> Self {
        Self {
            base_url: base_url.into(),
            headers: Vec::new(),
            secrets: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            requests_per_minute: None,
        }
    }

    /// Sets a header for every request. `Accept` is `application/json` by default.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Shows `secret` as `***` in errors and logs, if it has at least four bytes.
    #[must_use]
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.secrets.push(secret.into());
        self
    }

    /// Sets how long the server may stay silent: 30 seconds by default. One attempt may take ten times that.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Caps the requests to the server, from all processes that use the store. There is no cap by default.
    #[must_use]
    pub fn requests_per_minute(self, cap: NonZeroU32) -> Self {
        Self { requests_per_minute: Some(cap), ..self }
    }
}

impl Context {
    /// Makes an HTTP client. Clients with the same origin and secrets share their rate limits.
    pub async fn http_client(&self, options: HttpOptions) -> Result<HttpClient, Error> {
        let base = match Url::parse(&options.base_url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => return Err(Error::Source("the base URL is no http or https URL".to_owned())),
        };
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        for (name, value) in &options.headers {
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                return Err(Error::Source(format!("the header `{name}` has a character that a header cannot")));
            };
            headers.insert(name, value);
        }
        let client = Client::new(self, &base, headers, options.secrets, options.timeout).await?;
        Ok(HttpClient(client.capped_at(options.requests_per_minute)))
    }
}

/// Reads JSON from one origin, as the built-in providers do.
///
/// It retries after a network failure or a 5xx, keeps to rate limits, and limits a response's size.
/// A URL or a redirect to another origin is an error, so a token cannot be sent elsewhere.
///
/// ```
/// use hc_sync::{Context, Error, HttpOptions};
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
pub struct HttpClient(Client);

impl HttpClient {
    /// Sends a GET to an absolute or relative URL. A 4xx is a response, and not yet an error.
    pub async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<HttpResponse<T>, Error> {
        self.send(&Method::GET, url, None).await
    }

    /// Sends a POST that only reads, such as a search. It is retried, so it must be safe to repeat.
    pub async fn post_query<T: DeserializeOwned>(&self, url: &str, body: &Value) -> Result<HttpResponse<T>, Error> {
        self.send(&Method::POST, url, Some(&body.to_string())).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: &Method,
        url: &str,
        body: Option<&str>,
    ) -> Result<HttpResponse<T>, Error> {
        let url = self.0.base.join(url).map_err(|error| Error::Source(format!("invalid URL: {error}")))?;
        Ok(HttpResponse(self.0.send(Request { method, url: &url, body, etag: None }).await?))
    }
}

/// A server's answer to an [`HttpClient`].
pub struct HttpResponse<T>(Response<T>);

impl<T> HttpResponse<T> {
    /// The status code.
    pub fn status(&self) -> u16 {
        self.0.status.as_u16()
    }

    /// The first header with this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.header(name)
    }

    /// The absolute URL in `Link: <…>; rel="next"`. A server can link in a circle, so limit the pages that you follow.
    pub fn next_page(&self) -> Result<Option<String>, Error> {
        Ok(self.0.next_page()?.map(String::from))
    }

    /// The parsed body. For a 204 or a status outside 2xx, an error with the status and the server's message.
    pub fn into_value(self) -> Result<T, Error> {
        let origin = self.0.url.origin().ascii_serialization();
        self.0.value().map_err(|refusal| Error::Source(format!("{origin} answered {refusal}")))
    }
}

// These leave out URLs, headers and bodies, which may hold secrets.

impl fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpOptions").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpClient").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for HttpResponse<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpResponse").field("status", &self.status()).finish_non_exhaustive()
    }
}
