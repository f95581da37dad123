//! Records from any JSON API.

mod reading;
mod request;
mod writing;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hc_provider::http::DEFAULT_TIMEOUT;
use hc_provider::{Context, Error, NodeType, Provider, Scope, Tracker};
use serde_json::Value;

use self::reading::HttpScope;
use self::request::RequestTemplate;
pub use self::writing::HttpWrites;
use crate::Mapping;

/// The `http` provider. It follows `Link`, or a cursor that it reads from each response.
///
/// In `url`, `headers` and `body`, `${NAME}` is that environment variable, which is kept out of
/// every message. In `url` and `body`, `{{cursor}}` is the next page's cursor, and `{{since}}` or
/// `{{since_ms}}` the time from which changes are wanted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Http {
    /// Where the first page is.
    pub url: String,
    /// `GET` by default, or `POST` if there is a body.
    pub method: Option<String>,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// JSON to send.
    pub body: Option<Value>,
    /// The dotted path of the next page's cursor in a response.
    pub cursor: Option<String>,
    /// The dotted path of a flag that is false on the last page, if that has a cursor too.
    pub more: Option<String>,
    /// The dotted path of the time at which a record was last changed.
    pub since: Option<String>,
    /// How long the server may stay silent.
    pub timeout: Duration,
    /// A cap on the requests to its server, from all processes that use the store.
    pub requests_per_minute: Option<NonZeroU32>,
    /// The requests by which it writes.
    pub writes: HttpWrites,
    source: String,
    mapping: Mapping,
    selectors: Vec<String>,
}

impl Http {
    /// The records at `url`. A node's id is `{source}:{id}`.
    pub fn new(source: &str, url: impl Into<String>, mapping: Mapping) -> Self {
        let url = url.into();
        let selectors = vec![format!("http:{source}/")];
        Self {
            url,
            method: None,
            headers: Vec::new(),
            body: None,
            cursor: None,
            more: None,
            since: None,
            timeout: DEFAULT_TIMEOUT,
            requests_per_minute: None,
            writes: HttpWrites::default(),
            source: source.to_owned(),
            mapping,
            selectors,
        }
    }

    /// Finds, without the network, what a sync would find wrong with the request.
    pub fn check(&self) -> Result<(), Error> {
        RequestTemplate::new(self)?;
        self.writes.check()
    }
}

#[async_trait]
impl Provider for Http {
    fn selectors(&self) -> &[String] {
        &self.selectors
    }

    fn node_types(&self) -> Vec<NodeType> {
        // These are the usual names. Jira's text is no Markdown, and is at `fields.description`.
        let markdown_attrs = ["body", "description"].map(str::to_owned).into();
        vec![NodeType { markdown_attrs, ..self.mapping.describe() }]
    }

    fn default_ignore(&self) -> Vec<String> {
        self.since.iter().cloned().collect()
    }

    fn tracker(&self) -> Option<&dyn Tracker> {
        Some(self)
    }

    fn listing_may_be_wrong(&self) -> bool {
        true
    }

    async fn scopes(&self, context: &Context) -> Vec<Result<Arc<dyn Scope>, Error>> {
        vec![HttpScope::new(self.clone(), context).await.map(|reading| Arc::new(reading) as Arc<dyn Scope>)]
    }
}
