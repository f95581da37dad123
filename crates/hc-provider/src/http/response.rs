use std::convert::Infallible;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LINK};
use url::Url;

use crate::Error;

/// What the headers of an allowance begin with, and how many units of its reset make a second: GitHub's, GitLab's, and Linear's two.
const ALLOWANCES: [(&str, i64); 4] =
    [("x-ratelimit", 1), ("ratelimit", 1), ("x-ratelimit-requests", 1000), ("x-ratelimit-complexity", 1000)];

/// A server's answer to an [`HttpClient`](super::HttpClient).
pub struct HttpResponse<T> {
    /// What was asked for.
    pub url: Url,
    /// Its status.
    pub status: StatusCode,
    pub(super) headers: HeaderMap,
    /// Its content, or why it has none.
    pub body: Body<T>,
    /// Whether it asks the client to slow down, though its status does not say so.
    pub(super) is_throttle: bool,
}

/// The content of a response.
pub enum Body<T> {
    /// What was asked for.
    Value(T),
    /// The ETag that was sent still holds.
    Unchanged,
    /// A redirect or a 4xx, with the server's message if it gave one.
    Refusal(String),
}

impl<T> HttpResponse<T> {
    /// The same response, with its content converted.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> HttpResponse<U> {
        let Ok(response) = self.try_map(|value| Ok::<_, Infallible>(convert(value)));
        response
    }

    pub(super) fn try_map<U, E>(self, convert: impl FnOnce(T) -> Result<U, E>) -> Result<HttpResponse<U>, E> {
        let Self { url, status, headers, body, is_throttle } = self;
        let body = match body {
            Body::Value(value) => Body::Value(convert(value)?),
            Body::Unchanged => Body::Unchanged,
            Body::Refusal(message) => Body::Refusal(message),
        };
        Ok(HttpResponse { url, status, headers, body, is_throttle })
    }

    /// A copy of it, with something small in place of its content.
    pub fn with_body<U>(&self, summarize: impl FnOnce(&T) -> U) -> HttpResponse<U> {
        let body = match &self.body {
            Body::Value(value) => Body::Value(summarize(value)),
            Body::Unchanged => Body::Unchanged,
            Body::Refusal(message) => Body::Refusal(message.clone()),
        };
        let Self { url, status, headers, is_throttle, .. } = self;
        HttpResponse { url: url.clone(), status: *status, headers: headers.clone(), body, is_throttle: *is_throttle }
    }

    /// Its content, or else an error with its origin, its status and the server's words.
    pub fn into_value(self) -> Result<T, Error> {
        let origin = self.url.origin().ascii_serialization();
        self.value().map_err(|refusal| Error::Source(format!("{origin} answered {refusal}")))
    }

    /// Its content, or else its status and the server's words.
    pub fn value(self) -> Result<T, String> {
        match self.body {
            Body::Value(value) => Ok(value),
            Body::Refusal(said)
                if !said.is_empty()
                    && !said.eq_ignore_ascii_case(self.status.canonical_reason().unwrap_or_default()) =>
            {
                Err(format!("{} ({said})", self.status))
            }
            _ => Err(self.status.to_string()),
        }
    }

    /// Whether this is a rate limit: a 429, or a 403 (from Linear, a 400) whose message or headers say so.
    pub(super) fn is_rate_limit(&self) -> bool {
        if self.is_throttle {
            return true;
        }
        let Body::Refusal(message) = &self.body else { return false };
        let says_so =
            ["rate limit", "ratelimit", "abuse detection"].iter().any(|words| message.to_lowercase().contains(words));
        let shows_it = self.retry_after().is_some() || self.header("x-ratelimit-remaining") == Some("0");
        self.status == StatusCode::TOO_MANY_REQUESTS
            || (matches!(self.status.as_u16(), 400 | 403) && (says_so || shows_it))
    }

    /// The seconds until the allowance is renewed, if it is used up.
    pub(super) fn until_reset(&self) -> Option<i64> {
        let until_reset = |(prefix, per_second): (&str, i64)| {
            let reset: i64 = self.header(&format!("{prefix}-reset"))?.parse().ok()?;
            let is_used_up = self.header(&format!("{prefix}-remaining"))? == "0";
            is_used_up.then(|| (reset / per_second).saturating_sub(self.date().as_second()))
        };
        ALLOWANCES.into_iter().filter_map(until_reset).max()
    }

    /// The first header with this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Its ETag.
    pub fn etag(&self) -> Option<String> {
        self.header("etag").map(str::to_owned)
    }

    /// The time by the server's clock, or by ours if it does not say.
    pub fn date(&self) -> Timestamp {
        self.header("date").and_then(http_date).unwrap_or_else(Timestamp::now)
    }

    /// The wait in seconds that `Retry-After` asks for, as a number or as a date.
    pub(super) fn retry_after(&self) -> Option<i64> {
        let value = self.header("retry-after")?;
        value.parse().ok().or_else(|| Some(http_date(value)?.as_second() - self.date().as_second()))
    }

    /// Where it redirects to, if it does.
    pub fn redirect(&self) -> Option<Url> {
        self.header("location")
            .filter(|_| self.status.is_redirection())
            .and_then(|location| self.url.join(location).ok())
    }

    /// The target of `Link: <…>; rel="next"`. A server can link in a circle, which [`VisitedPages`](super::VisitedPages) finds.
    pub fn next_page(&self) -> Result<Option<Url>, Error> {
        self.link("next")
    }

    /// The target of the `Link` with this relation.
    pub fn link(&self, wanted: &str) -> Result<Option<Url>, Error> {
        let is_wanted = |parameter: &str| {
            let relations = parameter.trim().strip_prefix("rel=").unwrap_or_default();
            relations.split(['"', ' ', ',']).any(|relation| relation.eq_ignore_ascii_case(wanted))
        };
        let headers = self.headers.get_all(LINK).iter().filter_map(|header| header.to_str().ok());
        let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
        let link = links.find(|(_, parameters)| parameters.split(';').any(is_wanted));
        link.map(|(target, _)| {
            self.url
                .join(target)
                .map_err(|error| Error::Source(format!("the link to the {wanted} page is no URL: {error}")))
        })
        .transpose()
    }
}

/// This leaves out the URL, the headers and the body, which may hold secrets.
impl<T> std::fmt::Debug for HttpResponse<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpResponse").field("status", &self.status).finish_non_exhaustive()
    }
}

fn http_date(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text).ok()
}
