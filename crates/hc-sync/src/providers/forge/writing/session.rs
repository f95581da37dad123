//! The requests of one write to one issue or pull request.

use std::time::Duration;

use hc_diff::Node;
use hc_provider::http::{HttpClient, HttpResponse, Method, Pace, Request, StatusCode, VisitedPages};
use hc_provider::{Context, WriteError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::WriteFlavor;
use crate::providers::forge::Forge;
use crate::providers::forge::api::Api;

/// GitHub allows 500. A line of progress stops sooner, and leaves the rest for the writes that matter.
const WRITES_PER_HOUR: usize = 480;
const OPTIONAL_WRITES_PER_HOUR: usize = 300;

pub(in crate::providers::forge) struct Session {
    pub(in crate::providers::forge) api: Api,
    pub(in crate::providers::forge) flavor: &'static WriteFlavor,
    /// `owner/name`.
    pub(in crate::providers::forge) repository: String,
    pub(in crate::providers::forge) number: String,
    pace: Option<Pace>,
}

impl Session {
    pub(in crate::providers::forge) async fn open(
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

    pub(in crate::providers::forge) async fn for_repository(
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
            flavor: &forge.site.flavor.writing,
            repository: repository.to_owned(),
            number: number.to_owned(),
            pace: (forge.write_interval > Duration::ZERO).then_some(Pace { interval: forge.write_interval, per_hour }),
        })
    }

    pub(in crate::providers::forge) fn url(&self, below: &[&str]) -> Url {
        self.api.url(["repos"].into_iter().chain(self.repository.split('/')).chain(below.iter().copied()))
    }

    pub(super) fn first_page(&self, mut listing: Url) -> Url {
        let flavor = self.api.site.flavor;
        listing.set_query(Some(&format!("page=1&{}={}", flavor.size_parameter, flavor.page_size)));
        listing
    }

    pub(in crate::providers::forge) async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, WriteError> {
        self.value(self.api.get(url, None).await?, "read access to the repository")
    }

    /// Every item of a listing. One that fails halfway is an error, and never a shorter list.
    pub(in crate::providers::forge) async fn get_all<T: DeserializeOwned>(
        &self,
        first: Url,
    ) -> Result<Vec<T>, WriteError> {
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

    pub(in crate::providers::forge) async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<Value>,
    ) -> Result<HttpResponse<Value>, WriteError> {
        self.send_by(&self.api.client, method, url, body).await
    }

    pub(super) async fn send_by(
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
    pub(in crate::providers::forge) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &Url,
        body: Value,
    ) -> Result<T, WriteError> {
        self.parse(self.value(self.send(method, url, Some(body)).await?, self.flavor.issue_permission)?)
    }

    pub(in crate::providers::forge) fn parse<T: DeserializeOwned>(&self, answer: Value) -> Result<T, WriteError> {
        let title = self.api.site.flavor.title;
        serde_json::from_value(answer)
            .map_err(|_| WriteError::InDoubt(format!("{title}'s answer does not show the write")))
    }

    /// A response's content, or its refusal with the `permission` that the token may lack.
    pub(in crate::providers::forge) fn value<T>(
        &self,
        response: HttpResponse<T>,
        permission: &str,
    ) -> Result<T, WriteError> {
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
            StatusCode::NOT_FOUND => format!("; it is gone, or {token} needs {}", self.api.client.sanitize(permission)),
            _ => String::new(),
        };
        response.value().map_err(|refusal| {
            let reason = format!("{} answered {refusal} for {path}{advice}", self.api.site.flavor.title);
            if matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE) {
                WriteError::Gone(reason)
            } else {
                WriteError::Refused(reason)
            }
        })
    }

    /// For an answer that is a success, and yet does not show the change.
    pub(in crate::providers::forge) fn dropped(&self, what: &str) -> WriteError {
        let title = self.api.site.flavor.title;
        WriteError::Refused(format!(
            "{title} accepted the request but did not {what}; the token may lack {}",
            self.flavor.issue_permission
        ))
    }
}
