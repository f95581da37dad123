use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::DEFAULT_TIMEOUT;
use crate::Error;

/// The settings of an [`HttpClient`](super::HttpClient).
#[derive(Clone)]
pub struct HttpOptions {
    base_url: String,
    headers: Vec<(String, String)>,
    pub(super) secrets: Vec<String>,
    pub(super) identity: Option<String>,
    pub(super) timeout: Duration,
    pub(super) requests_per_minute: Option<NonZeroU32>,
}

impl HttpOptions {
    /// Settings for the origin of `base_url`. Relative URLs are resolved against it as links are,
    /// so end it in `/` to keep its whole path.
    pub fn new(base_url: impl Into<String>) -> Self {
        Self {
            base_url: base_url.into(),
            headers: Vec::new(),
            secrets: Vec::new(),
            identity: None,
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
    pub fn requests_per_minute(self, cap: impl Into<Option<NonZeroU32>>) -> Self {
        Self { requests_per_minute: cap.into(), ..self }
    }

    /// Has it share its rate limits with the clients of this identity, for a token that changes.
    #[must_use]
    pub fn identity(self, identity: impl Into<Option<String>>) -> Self {
        Self { identity: identity.into(), ..self }
    }

    /// Finds the mistakes in its URL and its headers.
    pub fn check(&self) -> Result<(), Error> {
        self.base().and(self.header_map()).map(drop)
    }

    pub(super) fn base(&self) -> Result<Url, Error> {
        let url = Url::parse(&self.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| Error::Source("the base URL is no http or https URL".to_owned()))
    }

    pub(super) fn header_map(&self) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        for (name, value) in &self.headers {
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                return Err(Error::Source(format!("the header `{name}` has a character that a header cannot")));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// This leaves out the URL and the headers, which may hold secrets.
impl fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpOptions").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
