//! A forge's ways on top of HTTP: its token, its paging and its errors.

use std::sync::Arc;
use std::time::Duration;

use hc_provider::http::{HttpClient, HttpResponse, Request, StatusCode};
use hc_provider::{Context, Error, HttpOptions};
use serde::de::DeserializeOwned;
use url::Url;

use super::{Forge, Site, Token};
use crate::following::Following;

/// How often a request is repeated that an App's token was refused for.
const MAX_RENEWALS: usize = 8;

pub(crate) struct Api {
    pub(crate) site: Site,
    pub(crate) client: HttpClient,
    pub(crate) token: Arc<Token>,
    pub(crate) has_token: bool,
    pub(crate) following: Following,
    /// The owner or the repository that an App's token is for.
    name: String,
    timeout: Duration,
}

impl Site {
    /// The URL of a path, each of whose segments stays one segment whatever it holds.
    pub(crate) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// This follows from the config alone, so no answer can lead the token elsewhere.
    pub(crate) fn clone_url(&self, repository: &str) -> String {
        let api = self.base.as_str().trim_end_matches('/');
        match api.strip_suffix("/api/v1").or(api.strip_suffix("/api/v3")) {
            Some(site) => format!("{site}/{repository}.git"),
            None => format!("{}/{repository}.git", api.replacen("://api.", "://", 1)),
        }
    }

    /// `login` is a scheme and a token.
    pub(crate) async fn client(
        &self,
        context: &Context,
        login: Option<(&str, &str)>,
        identity: Option<&str>,
        timeout: Duration,
    ) -> Result<HttpClient, Error> {
        let mut options =
            HttpOptions::new(self.base.as_str()).timeout(timeout).requests_per_minute(self.requests_per_minute);
        for (name, value) in self.flavor.terms().headers {
            options = options.header(*name, *value);
        }
        if let Some((scheme, token)) = login {
            if token.contains(char::is_control) {
                return Err(Error::Denied("the token holds a control character".to_owned()));
            }
            options = options.header("authorization", format!("{scheme} {token}")).secret(token);
        }
        context.http_client(options.identity(identity.map(str::to_owned))).await
    }
}

impl Token {
    /// A client that signs in with this token, and whether there is one.
    async fn client(
        &self,
        site: &Site,
        name: &str,
        timeout: Duration,
        context: &Context,
    ) -> Result<(HttpClient, bool), Error> {
        let token = self.get(name, timeout, context).await?;
        let identity = self.app.as_ref().map(|app| app.identity(name));
        match site.client(context, token.as_deref().map(|token| ("token", token)), identity.as_deref(), timeout).await {
            Err(Error::Denied(fault)) => Err(Error::Denied(format!("{fault}; {}", self.advice))),
            client => Ok((client?, token.is_some())),
        }
    }
}

impl Api {
    /// `name` is the owner or the repository that it is for.
    pub(crate) async fn connect(
        forge: &Forge,
        token: &Arc<Token>,
        name: &str,
        context: &Context,
    ) -> Result<Self, Error> {
        let Forge { site, following, timeout, .. } = forge;
        let (client, has_token) = token.client(site, name, *timeout, context).await?;
        let name = name.to_owned();
        Ok(Self {
            site: site.clone(),
            client,
            token: token.clone(),
            has_token,
            following: *following,
            name,
            timeout: *timeout,
        })
    }

    pub(crate) async fn login_of(
        forge: &Forge,
        token: &Arc<Token>,
        context: &Context,
    ) -> Result<Option<String>, Error> {
        match &token.app {
            Some(app) => app.login(forge.timeout, context).await.map(Some),
            None => Self::connect(forge, token, "", context).await?.login().await,
        }
    }

    pub(crate) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        self.site.url(segments)
    }

    /// The first page of a listing.
    pub(crate) fn listing<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.url(segments);
        url.set_query(Some(self.site.flavor.terms().paging));
        url
    }

    /// A request that follows redirects. The response's `url` is where it ended up.
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        url: &Url,
        etag: Option<&str>,
    ) -> Result<HttpResponse<T>, Error> {
        self.send_with(|client| async move { client.send(Request { etag, ..Request::get(url) }).await }).await
    }

    /// Has `send` make a request that changes nothing, and repeats that if an App's token is refused.
    pub(crate) async fn send_with<T, F>(&self, send: impl Fn(HttpClient) -> F) -> Result<HttpResponse<T>, Error>
    where
        F: Future<Output = Result<HttpResponse<T>, Error>>,
    {
        for _ in 0..if self.token.is_app() { MAX_RENEWALS } else { 0 } {
            let response = send(self.renewed_client().await?).await?;
            if response.status != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
            if self.note_refusal().await {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        let response = send(self.client.clone()).await;
        match &response {
            Ok(response) if response.status == StatusCode::UNAUTHORIZED => self.token.forget().await,
            Err(Error::RateLimited { .. }) if !self.has_token => {
                self.client
                    .context()
                    .warn(format!("a token would be allowed far more requests; {}", self.token.advice));
            }
            _ => {}
        }
        response
    }

    /// A long pass can outlast the App's token that it began with.
    pub(crate) async fn renewed_client(&self) -> Result<HttpClient, Error> {
        if !self.token.is_app() {
            return Ok(self.client.clone());
        }
        Ok(self.token.client(&self.site, &self.name, self.timeout, self.client.context()).await?.0)
    }

    /// As [`Issuer::note_refusal`](super::token::Issuer::note_refusal).
    pub(crate) async fn note_refusal(&self) -> bool {
        match &self.token.app {
            Some(app) => app.note_refusal(&self.name).await,
            None => false,
        }
    }

    /// Whose token it is, which is asked once for each token.
    pub(crate) async fn login(&self) -> Result<Option<String>, Error> {
        let context = self.client.context();
        let memo = format!("login {}", self.client.identity());
        let known = context.recall(&memo).await?;
        if known.is_some() || !self.has_token || self.token.is_app() {
            return Ok(known);
        }
        let login = self.site.flavor.login(self).await?;
        context.remember(&memo, &login).await.map(|()| Some(login))
    }

    pub(crate) fn next_page<T>(&self, response: &HttpResponse<Vec<T>>) -> Result<Option<Url>, Error> {
        self.site.flavor.next_page(&response.with_body(Vec::len))
    }

    /// An ETag is of a page's items alone, so that of a full last page would hide a new page behind it.
    pub(crate) fn can_trust_etag(&self, items: usize, has_next: bool) -> bool {
        has_next || items < self.site.flavor.terms().page_size
    }

    /// The content of a response to a request without an ETag.
    pub(crate) fn value<T>(&self, response: HttpResponse<T>) -> Result<T, Error> {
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
            Error::Source(format!("{} answered {refusal} for {path}{advice}", self.site.flavor.terms().title))
        })
    }
}

pub(crate) fn page_number(url: &Url) -> usize {
    url.query_pairs().find(|(name, _)| name == "page").and_then(|(_, page)| page.parse().ok()).unwrap_or(1)
}

pub(crate) fn page_after(url: &Url) -> Url {
    with_parameter(url, "page", &(page_number(url) + 1).to_string())
}

pub(crate) fn with_parameter(url: &Url, name: &str, value: &str) -> Url {
    let others = url.query_pairs().filter(|(other, _)| other != name);
    let mut changed = url.clone();
    changed.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
    changed
}
