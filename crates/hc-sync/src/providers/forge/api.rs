//! A forge's ways on top of HTTP: its token, its paging and its errors.

use std::sync::Arc;

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::de::DeserializeOwned;
use url::Url;

use super::{Forge, Site, Token, User};
use crate::http::{Body, Client, Request, Response};
use crate::{Context, Error};

pub(super) struct Api {
    pub(super) site: Site,
    pub(super) client: Client,
    pub(super) token: Arc<Token>,
    pub(super) has_token: bool,
}

impl Api {
    pub(super) async fn connect(forge: &Forge, source_of_token: &Arc<Token>, context: &Context) -> Result<Self, Error> {
        let token = source_of_token.get().await;
        let fixed = forge.site.flavor.headers.iter();
        let mut headers: HeaderMap =
            fixed.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))).collect();
        if let Some(token) = &token {
            let bearer = HeaderValue::try_from(format!("token {token}"));
            headers.insert(
                AUTHORIZATION,
                bearer.map_err(|_| {
                    Error::Source(format!("the token holds a control character; {}", source_of_token.advice))
                })?,
            );
        }
        let has_token = token.is_some();
        let client =
            Client::new(context, &forge.site.base, headers, token.into_iter().collect(), forge.timeout).await?;
        Ok(Self { site: forge.site.clone(), client, token: source_of_token.clone(), has_token })
    }

    /// The URL of a path, each of whose segments stays one segment whatever it holds.
    pub(super) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.site.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// A request that follows redirects. The response's `url` is where it ended up.
    pub(super) async fn get<T: DeserializeOwned>(&self, url: &Url, etag: Option<&str>) -> Result<Response<T>, Error> {
        let response = self.client.send(Request { etag, ..Request::get(url) }).await;
        match &response {
            Ok(response) if response.status == StatusCode::UNAUTHORIZED => self.token.forget().await,
            Err(Error::RateLimited { .. }) if !self.has_token => {
                self.client.context.warn(format!("a token would be allowed far more requests; {}", self.token.advice));
            }
            _ => {}
        }
        response
    }

    /// Whose token it is, which is asked once for each token.
    pub(super) async fn login(&self) -> Result<Option<String>, Error> {
        let context = &self.client.context;
        let memo = format!("login {}", self.client.identity());
        let known = context.recall(&memo).await?;
        if known.is_some() || !self.has_token {
            return Ok(known);
        }
        let user: User = self.value(self.get(&self.url(["user"]), None).await?)?;
        context.remember(&memo, &user.login).await.map(|()| Some(user.login))
    }

    pub(super) fn next_page<T>(&self, response: &Response<Vec<T>>) -> Result<Option<Url>, Error> {
        let link = response.next_page()?;
        if !self.site.flavor.counts_pages {
            return Ok(link);
        }
        let page = page_number(&response.url);
        let total = response.header("x-total-count").filter(|_| response.header("link").is_none());
        let total: usize = total.and_then(|total| total.parse().ok()).unwrap_or_default();
        let has_more = link.is_some()
            || matches!(&response.body, Body::Value(items) if (1..total).contains(&(page * items.len())));
        Ok(has_more.then(|| page_after(&response.url)))
    }

    /// An ETag is of a page's items alone, so that of a full last page would hide a new page behind it.
    pub(super) fn can_trust_etag(&self, items: usize, has_next: bool) -> bool {
        has_next || items < self.site.flavor.page_size
    }

    /// The content of a response to a request without an ETag.
    pub(super) fn value<T>(&self, response: Response<T>) -> Result<T, Error> {
        let advice = match response.status {
            StatusCode::UNAUTHORIZED if self.has_token => {
                format!("; the token is wrong or has expired: {}", self.token.advice)
            }
            StatusCode::UNAUTHORIZED => format!("; this needs a token: {}", self.token.advice),
            StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if !self.has_token => {
                format!("; check the name and, if it is private, {}", self.token.advice)
            }
            StatusCode::FORBIDDEN => "; give the token access to it".to_owned(),
            StatusCode::NOT_FOUND => "; check the name, and that the token may read it".to_owned(),
            _ => String::new(),
        };
        let path = response.url.path().to_owned();
        response.value().map_err(|refusal| {
            Error::Source(format!("{} answered {refusal} for {path}{advice}", self.site.flavor.title))
        })
    }
}

pub(super) fn page_number(url: &Url) -> usize {
    url.query_pairs().find(|(name, _)| name == "page").and_then(|(_, page)| page.parse().ok()).unwrap_or(1)
}

pub(super) fn page_after(url: &Url) -> Url {
    with_parameter(url, "page", &(page_number(url) + 1).to_string())
}

pub(super) fn with_parameter(url: &Url, name: &str, value: &str) -> Url {
    let others = url.query_pairs().filter(|(other, _)| other != name);
    let mut changed = url.clone();
    changed.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
    changed
}
