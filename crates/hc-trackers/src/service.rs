//! What GitLab, Jira and Linear have in common on top of HTTP: their settings, their token and their refusals.

use std::num::NonZeroU32;
use std::time::Duration;

use hc_provider::http::{DEFAULT_TIMEOUT, HttpClient, HttpResponse, Method, Request, StatusCode};
use hc_provider::{Context, Error, HttpOptions, WriteError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::following::Following;

/// The settings of a [`GitLab`](crate::GitLab), a [`Jira`](crate::Jira) or a [`Linear`](crate::Linear).
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Its token, in place of the one in its usual variable.
    pub token: Option<String>,
    /// How long the server may stay silent: 30 seconds by default.
    pub timeout: Option<Duration>,
    /// The most requests to its server, from all processes that use the store.
    pub requests_per_minute: Option<NonZeroU32>,
    /// Whether to mirror comments too.
    pub comments: bool,
    /// Whether to ask what each open issue is blocked by.
    pub dependencies: bool,
}

/// This leaves out the token.
impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options").field("comments", &self.comments).finish_non_exhaustive()
    }
}

impl Options {
    pub(crate) fn token_from(&self, variable: &str) -> Option<String> {
        let token = self.token.clone().or_else(|| std::env::var(variable).ok())?;
        Some(token.trim().to_owned()).filter(|token| !token.is_empty())
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub(crate) fn following(&self) -> Following {
        Following { dependencies: self.dependencies, ..Following::default() }
    }

    pub(crate) fn http(&self, base: &Url) -> HttpOptions {
        HttpOptions::new(base.as_str()).timeout(self.timeout()).requests_per_minute(self.requests_per_minute)
    }
}

/// The URL that a source's `key` gives.
pub(crate) fn base_url(written: &str, key: &str) -> Result<Url, Error> {
    crate::forge::api_base(written)
        .ok_or_else(|| Error::Source(format!("`{key}` is no http or https URL, or has a login in it")))
}

/// A client that has signed in.
#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) client: HttpClient,
    base: Url,
    /// For messages.
    title: &'static str,
    variable: &'static str,
}

impl Service {
    pub(crate) async fn new(
        (title, variable): (&'static str, &'static str),
        base: &Url,
        http: HttpOptions,
        context: &Context,
    ) -> Result<Self, Error> {
        Ok(Self { client: context.http_client(http).await?, base: base.clone(), title, variable })
    }

    pub(crate) fn context(&self) -> &Context {
        self.client.context()
    }

    /// Each segment stays one, whatever it holds.
    pub(crate) fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, url: &Url) -> Result<HttpResponse<T>, Error> {
        self.client.send(Request::get(url)).await
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, Error> {
        self.value(self.ask(url).await?)
    }

    /// `None` if it is not there.
    pub(crate) async fn find<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>, Error> {
        let response = self.ask(url).await?;
        if response.status == StatusCode::NOT_FOUND { Ok(None) } else { self.value(response).map(Some) }
    }

    /// A read on the way to a write, for which a refusal is final.
    pub(crate) async fn get_for_write<T: DeserializeOwned>(&self, url: &Url) -> Result<T, WriteError> {
        self.value_for_write(self.ask(url).await?, "read access")
    }

    pub(crate) fn value<T>(&self, response: HttpResponse<T>) -> Result<T, Error> {
        let is_denied = response.status == StatusCode::UNAUTHORIZED;
        self.value_or_refusal(response, "read access").map_err(if is_denied { Error::Denied } else { Error::Source })
    }

    /// Sends a request that changes something, once.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &Url,
        body: &Value,
    ) -> Result<HttpResponse<Value>, WriteError> {
        let body = self.client.mask(&body.to_string());
        self.client.write(Request { method: &method, url, body: Some(&body), etag: None }, None).await
    }

    /// As [`send`](Self::send). A refusal says that the token `needs` something.
    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &Url,
        body: &Value,
        needs: &str,
    ) -> Result<T, WriteError> {
        self.parse(self.value_for_write(self.send(method, url, body).await?, needs)?)
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, answer: Value) -> Result<T, WriteError> {
        serde_json::from_value(answer)
            .map_err(|_| WriteError::InDoubt(format!("{}'s answer does not show the write", self.title)))
    }

    pub(crate) fn value_for_write<T>(&self, response: HttpResponse<T>, needs: &str) -> Result<T, WriteError> {
        let is_gone = response.status == StatusCode::NOT_FOUND;
        self.value_or_refusal(response, needs).map_err(if is_gone { WriteError::Gone } else { WriteError::Refused })
    }

    /// For an answer that is a success, and yet does not show the change.
    pub(crate) fn dropped(&self, what: &str, needs: &str) -> WriteError {
        WriteError::Refused(format!(
            "{} accepted the request but did not {what}; the token may lack {needs}",
            self.title
        ))
    }

    fn value_or_refusal<T>(&self, response: HttpResponse<T>, needs: &str) -> Result<T, String> {
        let advice = match response.status {
            StatusCode::UNAUTHORIZED => {
                format!("; the token in {} is missing, wrong or expired, or lacks {needs}", self.variable)
            }
            StatusCode::FORBIDDEN => format!("; the token needs {needs}"),
            StatusCode::NOT_FOUND => format!("; it is not there, or the token needs {needs}"),
            _ => String::new(),
        };
        let path = response.url.path().to_owned();
        response.value().map_err(|refusal| format!("{} answered {refusal} for {path}{advice}", self.title))
    }
}
