//! The requests that reading and writing share.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hc_provider::http::{HttpResponse, StatusCode};
use hc_provider::{Context, Error};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::nodes::{Comment, FIELDS, Issue, Site, User};
use super::{Jira, TOKEN_VARIABLE};
use crate::service::Service;

const EMAIL_VARIABLE: &str = "JIRA_EMAIL";
pub(super) const PAGE_SIZE: usize = 100;
/// For the comments and the history of one issue.
const MAX_PAGES: usize = 200;

pub(super) struct Api {
    pub(super) service: Service,
    pub(super) site: Site,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Found<T> {
    pub(super) issues: Vec<T>,
    pub(super) next_page_token: Option<String>,
    #[serde(skip)]
    pub(super) now: Timestamp,
}

/// One page of a listing that goes by `startAt`.
#[derive(Deserialize)]
struct Slice<T> {
    #[serde(alias = "comments")]
    values: Vec<T>,
    total: usize,
}

impl Api {
    pub(super) async fn connect(jira: &Jira, context: &Context) -> Result<Self, Error> {
        let token = jira.options.token_from(TOKEN_VARIABLE).ok_or_else(|| Error::Unset(TOKEN_VARIABLE.to_owned()))?;
        let email = jira.email.clone().or_else(|| std::env::var(EMAIL_VARIABLE).ok());
        let email = email.ok_or_else(|| Error::Unset(EMAIL_VARIABLE.to_owned()))?;
        let login = BASE64_STANDARD.encode(format!("{}:{token}", email.trim()));
        let http = jira
            .options
            .http(&jira.api_base)
            .header("authorization", format!("Basic {login}"))
            // Otherwise a status has its name in the account's language, and the changelog another.
            .header("accept-language", "en")
            .header("x-force-accept-language", "true")
            .secret(token)
            .secret(login);
        Ok(Self {
            service: Service::new(("Jira", TOKEN_VARIABLE), &jira.api_base, http, context).await?,
            site: jira.site.clone(),
        })
    }

    pub(super) fn url(&self, below: &[&str], query: &[(&str, &str)]) -> Url {
        self.service.url(&[&["rest", "api", "3"], below].concat(), query)
    }

    /// A search with a bad token finds what anyone may see, so each sync asks this first.
    pub(super) async fn myself(&self) -> Result<User, Error> {
        let response = self.service.ask(&self.url(&["myself"], &[])).await?;
        let is_refused = matches!(response.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        match self.service.value(response) {
            Err(error) if is_refused => Err(Error::Denied(format!("{error}{}", self.advice_on_scopes().await))),
            myself => myself,
        }
    }

    async fn advice_on_scopes(&self) -> String {
        let tenant =
            self.service.get::<Value>(&self.service.url(&["_edge", "tenant_info"], &[])).await.unwrap_or_default();
        let advice = |id| {
            format!("; a token with scopes needs `api_url: https://api.atlassian.com/ex/jira/{id}`, and read:jira-user")
        };
        tenant["cloudId"].as_str().map(|id| advice(self.service.client.sanitize(id))).unwrap_or_default()
    }

    /// The token's account, which is asked for once.
    pub(super) async fn login(&self) -> Result<String, Error> {
        let (context, memo) = (self.service.context(), format!("login {}", self.service.client.identity()));
        if let Some(known) = context.recall(&memo).await? {
            return Ok(known);
        }
        let login = self.myself().await?.account_id.unwrap_or_default();
        context.remember(&memo, &login).await.map(|()| login)
    }

    /// A page may be short, and is the last only if it has no token.
    pub(super) async fn search<T: DeserializeOwned>(
        &self,
        jql: &str,
        fields: &[&str],
        after: Option<&str>,
    ) -> Result<Found<T>, Error> {
        let mut request = json!({ "jql": jql, "fields": fields, "maxResults": PAGE_SIZE });
        if let Some(token) = after {
            request["nextPageToken"] = token.into();
        }
        let response = self.post(&["search", "jql"], &[], &request).await?;
        Ok(Found { now: response.date(), ..self.service.value(response)? })
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        below: &[&str],
        query: &[(&str, &str)],
        request: &Value,
    ) -> Result<HttpResponse<T>, Error> {
        self.service.client.post_query(self.url(below, query).as_str(), request).await
    }

    /// By its id or its key. Unlike a search, this does not lag.
    pub(super) async fn issue(&self, issue: &str) -> Result<Option<Issue>, Error> {
        self.service.find(&self.url(&["issue", issue], &[("fields", &FIELDS.join(","))])).await
    }

    /// Oldest first, and `None` if the issue is gone.
    pub(super) async fn comments(&self, issue: &str) -> Result<Option<Vec<Comment>>, Error> {
        self.all(&["issue", issue, "comment"], &[("expand", "properties"), ("orderBy", "created")]).await
    }

    pub(super) async fn all<T: DeserializeOwned>(
        &self,
        below: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Option<Vec<T>>, Error> {
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            let (start, size) = (all.len().to_string(), PAGE_SIZE.to_string());
            let url = self.url(below, &[query, &[("startAt", &start), ("maxResults", &size)]].concat());
            let Some(Slice { values, total }) = self.service.find(&url).await? else { return Ok(None) };
            let is_last = values.is_empty() || all.len() + values.len() >= total;
            all.extend(values);
            if is_last {
                return Ok(Some(all));
            }
        }
        Err(Error::Source(format!("Jira has more than {MAX_PAGES} pages of {}", below.join("/"))))
    }
}
