//! The requests of one write to one issue or pull request.

use std::time::Duration;

use hc_diff::Node;
use hc_provider::http::{HttpClient, HttpResponse, Method, Pace, Request, StatusCode, VisitedPages};
use hc_provider::{Context, Outgoing, WriteError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::forge::Forge;
use crate::forge::api::Api;
use crate::forge::flavor::Terms;

/// GitHub allows 500. A line of progress stops sooner, and leaves the rest for the writes that matter.
const WRITES_PER_HOUR: usize = 480;
const OPTIONAL_WRITES_PER_HOUR: usize = 300;

pub(crate) struct Session {
    pub(crate) api: Api,
    pub(crate) terms: &'static Terms,
    /// `owner/name`.
    pub(crate) repository: String,
    pub(crate) number: String,
    pace: Option<Pace>,
}

impl Session {
    pub(crate) async fn open(
        forge: &Forge,
        context: &Context,
        node: &Node,
        is_optional: bool,
    ) -> Result<Self, WriteError> {
        let (Some(repository), Some(number)) = (node.attr("repository").as_str(), node.attr("number").as_u64()) else {
            return Err(WriteError::Refused(format!("{} is no issue or pull request", node.id)));
        };
        Self::for_repository(forge, context, repository, &number.to_string(), is_optional).await
    }

    pub(crate) async fn for_write(
        forge: &Forge,
        context: &Context,
        outgoing: Outgoing<'_>,
    ) -> Result<Self, WriteError> {
        match outgoing.repository {
            Some(repository) => Self::for_repository(forge, context, repository, "", outgoing.is_optional).await,
            None => Self::open(forge, context, outgoing.node, outgoing.is_optional).await,
        }
    }

    pub(crate) async fn for_repository(
        forge: &Forge,
        context: &Context,
        repository: &str,
        number: &str,
        is_optional: bool,
    ) -> Result<Self, WriteError> {
        let api = Api::connect(forge, forge.token_for_writes(), repository, context).await?;
        api.client.require_unpaused()?;
        let per_hour = if is_optional { OPTIONAL_WRITES_PER_HOUR } else { WRITES_PER_HOUR };
        Ok(Self {
            api,
            terms: forge.site.flavor.terms(),
            repository: repository.to_owned(),
            number: number.to_owned(),
            pace: (forge.write_interval > Duration::ZERO).then_some(Pace { interval: forge.write_interval, per_hour }),
        })
    }

    pub(crate) fn url(&self, below: &[&str]) -> Url {
        self.api.url(["repos"].into_iter().chain(self.repository.split('/')).chain(below.iter().copied()))
    }

    pub(crate) fn first_page(&self, mut listing: Url) -> Url {
        let flavor = self.api.site.flavor;
        listing.set_query(Some(&format!("page=1&{}={}", flavor.terms().size_parameter, flavor.terms().page_size)));
        listing
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, WriteError> {
        self.value(self.api.get(url, None).await?, "read access to the repository")
    }

    /// Every item of a listing. One that fails halfway is an error, and never a shorter list.
    pub(crate) async fn get_all<T: DeserializeOwned>(&self, first: Url) -> Result<Vec<T>, WriteError> {
        let mut items = Vec::new();
        let mut visited = VisitedPages::default();
        let mut next = Some(first);
        while let Some(url) = next {
            visited.visit(&url)?;
            let response = self.api.get::<Vec<T>>(&url, None).await?;
            next = self.api.next_page(&response)?;
            items.extend(self.value(response, "read access to the repository")?);
        }
        Ok(items)
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<Value>,
    ) -> Result<HttpResponse<Value>, WriteError> {
        self.send_by(&self.api.client, method, url, body).await
    }

    pub(crate) async fn send_by(
        &self,
        client: &HttpClient,
        method: Method,
        url: &Url,
        body: Option<Value>,
    ) -> Result<HttpResponse<Value>, WriteError> {
        if !self.api.has_token {
            return Err(WriteError::Refused(format!("writing needs a token: {}", self.api.token.advice)));
        }
        // The caller cannot mask a token that came from a helper program, since it has never seen it.
        let body = body.map(|body| self.api.client.mask(&body.to_string()));
        let request = Request { method: &method, url, body: body.as_deref(), etag: None };
        let response = client.write(request, self.pace).await?;
        if response.status == StatusCode::UNAUTHORIZED && self.api.token.is_app() {
            self.api.note_refusal().await;
            return Err(WriteError::NotNow {
                reason: "GitHub does not take the App's token yet".to_owned(),
                until: None,
            });
        }
        Ok(response)
    }

    /// The answer to a write to the issue.
    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &Url,
        body: Value,
    ) -> Result<T, WriteError> {
        self.parse(self.value(self.send(method, url, Some(body)).await?, self.terms.issue_permission)?)
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, answer: Value) -> Result<T, WriteError> {
        let title = self.terms.title;
        serde_json::from_value(answer)
            .map_err(|_| WriteError::InDoubt(format!("{title}'s answer does not show the write")))
    }

    /// A response's content, or its refusal with the `permission` that the token may lack.
    pub(crate) fn value<T>(&self, response: HttpResponse<T>, permission: &str) -> Result<T, WriteError> {
        let status = response.status;
        let path = response.url.path().to_owned();
        let permission = response.header("x-accepted-github-permissions").unwrap_or(permission);
        let token = match self.api.token.name() {
            Some(name) => format!("the token in {name}"),
            None if self.api.token.is_app() => "the App".to_owned(),
            None => "the token".to_owned(),
        };
        let advice = match status {
            StatusCode::UNAUTHORIZED => format!("; {token} is wrong or has expired"),
            StatusCode::FORBIDDEN => format!("; {token} needs {}", self.api.client.sanitize(permission)),
            StatusCode::NOT_FOUND => {
                format!("; it is gone, empty or turned off, or {token} needs {}", self.api.client.sanitize(permission))
            }
            _ => String::new(),
        };
        response.value().map_err(|refusal| {
            let reason = format!("{} answered {refusal} for {path}{advice}", self.terms.title);
            if matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE) {
                WriteError::Gone(reason)
            } else {
                WriteError::Refused(reason)
            }
        })
    }

    /// For an answer that is a success, and yet does not show the change.
    pub(crate) fn dropped(&self, what: &str) -> WriteError {
        let title = self.terms.title;
        WriteError::Refused(format!(
            "{title} accepted the request but did not {what}; the token may lack {}",
            self.terms.issue_permission
        ))
    }
}
