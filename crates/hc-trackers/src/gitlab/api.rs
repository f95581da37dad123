//! The requests that reading and writing share. They name a project by its id, since an old path takes no writes.

use hc_provider::http::{StatusCode, VisitedPages};
use hc_provider::{Account, Context, Error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::nodes::{Item, Note, User};
use super::{GitLab, NAME, TOKEN_VARIABLE};
use crate::service::Service;

pub(super) const PAGE_SIZE: usize = 100;
/// The least access level that may push.
pub(super) const DEVELOPER: u64 = 30;

pub(super) struct Api {
    pub(super) service: Service,
    pub(super) has_token: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Project {
    pub(super) id: u64,
    pub(super) path_with_namespace: String,
    pub(super) web_url: String,
    pub(super) default_branch: Option<String>,
    pub(super) issues_enabled: Option<bool>,
    pub(super) merge_requests_enabled: Option<bool>,
    pub(super) merge_trains_enabled: Option<bool>,
}

#[derive(Deserialize)]
struct Profile {
    username: String,
    name: Option<String>,
    commit_email: Option<String>,
    id: u64,
}

impl Api {
    pub(super) async fn connect(gitlab: &GitLab, context: &Context) -> Result<Self, Error> {
        let token = gitlab.options.token_from(TOKEN_VARIABLE);
        let mut http = gitlab.options.http(&gitlab.base);
        if let Some(token) = &token {
            http = http.header("authorization", format!("Bearer {token}")).secret(token);
        }
        Ok(Self {
            service: Service::new(("GitLab", TOKEN_VARIABLE), &gitlab.base, http, context).await?,
            has_token: token.is_some(),
        })
    }

    pub(super) fn url(&self, project: u64, below: &[&str], query: &[(&str, &str)]) -> Url {
        self.service.url(&[&["projects", &project.to_string()], below].concat(), query)
    }

    pub(super) fn url_of(&self, project: u64, item: Item, below: &[&str]) -> Url {
        self.url(project, &[&[item.kind.path(), &item.iid.to_string()], below].concat(), &[])
    }

    /// What a path means now. An old one redirects.
    pub(super) async fn project(&self, path: &str) -> Result<Project, Error> {
        self.service.get(&self.service.url(&["projects", path], &[])).await
    }

    pub(super) async fn projects_of(&self, group: &str) -> Result<Vec<Project>, Error> {
        let query = [("include_subgroups", "true"), ("with_shared", "false"), ("order_by", "id"), ("sort", "asc")];
        let projects = self.all(self.service.url(&["groups", group, "projects"], &query)).await?;
        projects.ok_or_else(|| Error::Source("GitLab has no such group, or does not show it to the token".to_owned()))
    }

    /// Every item of a listing, or `None` if that is not there.
    pub(super) async fn all<T: DeserializeOwned>(&self, mut url: Url) -> Result<Option<Vec<T>>, Error> {
        url.query_pairs_mut().append_pair("per_page", &PAGE_SIZE.to_string());
        let (mut all, mut visited) = (Vec::new(), VisitedPages::default());
        loop {
            visited.visit(&url)?;
            let response = self.service.ask::<Vec<T>>(&url).await?;
            if response.status == StatusCode::NOT_FOUND && all.is_empty() {
                return Ok(None);
            }
            let next = response.next_page()?;
            all.extend(self.service.value(response)?);
            let Some(next) = next else { return Ok(Some(all)) };
            // A link has the host that the server knows itself by, which may be another.
            url.set_query(next.query());
        }
    }

    /// Oldest first, with GitLab's own.
    pub(super) async fn notes(&self, project: u64, item: Item) -> Result<Option<Vec<Note>>, Error> {
        let mut url = self.url_of(project, item, &["notes"]);
        url.set_query(Some("order_by=created_at&sort=asc"));
        self.all(url).await
    }

    pub(super) async fn user(&self, login: &str) -> Result<Option<User>, Error> {
        let users: Vec<User> = self.service.get(&self.service.url(&["users"], &[("username", login)])).await?;
        Ok(users.into_iter().find(|user| user.username.eq_ignore_ascii_case(login)))
    }

    /// With `all`, this counts what someone has through a group.
    pub(super) async fn access_level(&self, project: u64, login: &str) -> Result<u64, Error> {
        #[derive(Deserialize)]
        struct Member {
            access_level: u64,
            state: String,
        }
        let Some(user) = self.user(login).await? else { return Ok(0) };
        let member =
            self.service.find::<Member>(&self.url(project, &["members", "all", &user.id.to_string()], &[])).await?;
        Ok(member.filter(|member| member.state == "active").map_or(0, |member| member.access_level))
    }

    /// Whose token it is, which is asked once.
    pub(super) async fn account(&self) -> Result<Option<Account>, Error> {
        let (context, memo) = (self.service.context(), format!("{NAME} account {}", self.service.client.identity()));
        let known = context.recall(&memo).await?;
        if known.is_some() || !self.has_token {
            return Ok(known);
        }
        let url = self.service.url(&["user"], &[]);
        let Profile { username, name, commit_email, id } = self.service.get(&url).await?;
        let private_email = || format!("{id}-{username}@users.noreply.{}", url.host_str().unwrap_or_default());
        let email = commit_email.filter(|email| !email.is_empty()).unwrap_or_else(private_email);
        let account = Account { name: name.unwrap_or_else(|| username.clone()), login: username, email };
        context.remember(&memo, &account).await.map(|()| Some(account))
    }
}
