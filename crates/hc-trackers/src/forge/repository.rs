//! One part of one repository, as a scope.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::http::{Body, HttpResponse, Request, StatusCode, VisitedPages};
use hc_provider::{Edge, Ending, Error, Fate, Follower, Mode, Pages, People, Record, Role, Scope};
use serde::de::DeserializeOwned;
use url::Url;

use super::api::{Api, page_after, page_number};
use super::comment::Comment;
use super::discovery::{Identity, look_up};
use super::flavor::Terms;
use super::issue::Issue;
use super::{Part, issue, listing};
use crate::edges;
use crate::events::Event;
use crate::following::review;

pub(crate) struct Repository {
    pub(crate) api: Arc<Api>,
    pub(crate) identity: Identity,
    pub(crate) part: Part,
    /// Whether its owner's listing has just said that it keeps no issues. Its listing is then a 404,
    /// unless it has pull requests, which an empty repository or a mirror has not, whatever its settings.
    pub(crate) lacks_issues: bool,
    /// The name that led here, as the config has it.
    configured_name: String,
    /// Whether this sync has seen that the name still means this repository.
    is_verified: AtomicBool,
    /// Who may write, for the length of one sync.
    pub(crate) writers: Mutex<HashMap<String, bool>>,
    /// The events that were last asked for, with the id and the `updated_at` of their issue.
    pub(crate) last_events: Mutex<(String, Vec<Event>)>,
    /// Why a request about many issues at once has failed in this sync.
    pub(crate) batch_failure: OnceLock<Error>,
}

impl Repository {
    pub(crate) fn named(api: &Arc<Api>, identity: Identity, name: &str, is_verified: bool) -> Self {
        if identity.full_name != name {
            let now = &identity.full_name;
            let forge = api.site.flavor.terms().title;
            api.client
                .context()
                .warn(format!("{name} is called {now} on {forge}; update the config, and any `match` on it"));
        }
        Self::new(api, identity, name.to_owned(), is_verified)
    }

    pub(crate) fn listed(api: &Arc<Api>, identity: Identity, owner: &str, is_verified: bool) -> Self {
        let name = format!("{owner}/{}", identity.full_name.rsplit('/').next().unwrap_or_default());
        let lacks_issues = identity.has_issues == Some(false) || identity.external_tracker.is_some();
        Self { lacks_issues, ..Self::new(api, identity, name, is_verified) }
    }

    pub(crate) fn part(&self, part: Part) -> Self {
        Self {
            part,
            lacks_issues: self.lacks_issues,
            ..Self::new(
                &self.api,
                self.identity.clone(),
                self.configured_name.clone(),
                self.is_verified.load(Ordering::Relaxed),
            )
        }
    }

    fn new(api: &Arc<Api>, identity: Identity, configured_name: String, is_verified: bool) -> Self {
        Self {
            api: api.clone(),
            identity,
            part: Part::Issues,
            lacks_issues: false,
            configured_name,
            is_verified: is_verified.into(),
            writers: Mutex::default(),
            last_events: Mutex::default(),
            batch_failure: OnceLock::new(),
        }
    }

    pub(crate) fn url(&self, below: &[&str]) -> Url {
        self.api.url(["repos"].into_iter().chain(self.identity.full_name.split('/')).chain(below.iter().copied()))
    }

    /// The scope's key for this part of the repository with this id.
    pub(crate) fn key_of(&self, repository_id: u64) -> String {
        format!("{}:{}", self.api.site.prefix(self.part), self.api.url(["repositories", &repository_id.to_string()]))
    }

    /// The path of this part's listing, below the repository's.
    pub(crate) fn path(&self) -> &'static [&'static str] {
        if self.part == Part::Issues { &["issues"] } else { &["issues", "comments"] }
    }

    pub(crate) async fn page(&self, url: &Url, etag: Option<&str>) -> Result<HttpResponse<Vec<Record>>, Error> {
        let api = &self.api;
        let name = &self.identity.full_name;
        Ok(match self.part {
            Part::Issues => api
                .get::<Vec<Issue>>(url, etag)
                .await?
                .map(|all| all.into_iter().map(|one| one.into_record(&self.api.site, name)).collect()),
            Part::Comments => api
                .get::<Vec<Comment>>(url, etag)
                .await?
                .map(|all| all.into_iter().map(|one| one.into_record(&self.api.site, name)).collect()),
        })
    }

    /// Every item of a listing that says nothing of its pages. What is gone, or is turned off, has none.
    pub(crate) async fn all<P: DeserializeOwned, T>(
        &self,
        mut url: Url,
        items: impl Fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let Terms { size_parameter, page_size, .. } = self.api.site.flavor.terms();
        url.set_query(Some(&format!("{size_parameter}={page_size}&page=1")));
        let mut all = Vec::new();
        let mut visited = VisitedPages::default();
        loop {
            visited.visit(&url)?;
            let response = self.api.get::<P>(&url, None).await?;
            if response.status == StatusCode::NOT_FOUND {
                return Ok(all);
            }
            let page = items(self.api.value(response)?);
            let is_last = page.len() != *page_size;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
            url = page_after(&url);
        }
    }

    /// The scope to read instead, if the repository was renamed or another has taken its name.
    pub(crate) async fn successor(&self) -> Result<Option<Self>, Error> {
        if self.is_verified.swap(true, Ordering::Relaxed) {
            return Ok(None);
        }
        let now = look_up(&self.api, &self.configured_name).await?;
        if now.id != self.identity.id {
            self.api.client.context().warn(format!(
                "{} is another repository than before, and begins with a new baseline",
                self.configured_name
            ));
        }
        let has_moved = (now.id, &now.full_name) != (self.identity.id, &self.identity.full_name);
        Ok(has_moved.then(|| Self::named(&self.api, now, &self.configured_name, true).part(self.part)))
    }

    /// It follows no redirect, since where that leads says what became of the item.
    async fn get_record(&self, url: &Url) -> Result<HttpResponse<Record>, Error> {
        let client = self.api.renewed_client().await?;
        let name = &self.identity.full_name;
        Ok(match self.part {
            Part::Issues => client
                .send_without_redirects::<Issue>(Request::get(url))
                .await?
                .map(|issue| issue.into_record(&self.api.site, name)),
            Part::Comments => client
                .send_without_redirects::<Comment>(Request::get(url))
                .await?
                .map(|comment| comment.into_record(&self.api.site, name)),
        })
    }

    /// Whether the token can list this type of node, so that a 404 for one means that it is gone.
    pub(crate) async fn can_list(&self, node_type: &str) -> Result<bool, Error> {
        let mut url = self.url(self.path());
        let described = issue::node_types(&self.api.site, self.api.following)
            .into_iter()
            .find(|it| it.sample.node_type == node_type);
        let is_pull_request = described.is_some_and(|described| described.role == Role::PullRequest);
        url.query_pairs_mut().append_pair("page", "1").append_pair(self.api.site.flavor.terms().size_parameter, "1");
        if self.part == Part::Issues {
            url.query_pairs_mut().append_pair("type", if is_pull_request { "pulls" } else { "issues" });
        }
        Ok(self.page(&url, None).await?.status.is_success())
    }
}

#[async_trait]
impl Scope for Repository {
    fn key(&self) -> String {
        self.key_of(self.identity.id)
    }

    fn name(&self) -> String {
        self.api.site.name_in_ids(&self.identity.full_name).into_owned()
    }

    fn addresses(&self) -> Vec<String> {
        [&self.identity.full_name, &self.configured_name].map(|name| self.api.site.address(self.part, name)).into()
    }

    fn has_parents(&self) -> bool {
        self.part == Part::Comments
    }

    fn naming_attrs(&self) -> &[&str] {
        &["repository", "url"]
    }

    async fn read(&self, mode: Mode, cursor: Option<String>, pages: Pages) -> Result<Ending, Error> {
        listing::read(self, mode, cursor.as_deref(), &pages).await
    }

    async fn reread(&self, key: &str, stored_type: Option<&str>) -> Result<Fate, Error> {
        // No listing has reviews, and each is read with its pull request.
        if key.starts_with(review::KEY_PREFIX) {
            return Ok(Fate::Unknown);
        }
        let mut response = self.get_record(&self.url(&[self.path(), &[key]].concat())).await?;
        if let Some(target) = response.redirect() {
            if let Some(fate) = self.api.site.flavor.fate_after_redirect(self, &target) {
                return Ok(fate);
            }
            response = self.get_record(&target).await?;
        }
        let is_deleted = async |node_type| match self.part {
            Part::Issues => self.api.site.flavor.is_missing_issue_deleted(self, node_type).await,
            Part::Comments => self.can_list(node_type).await,
        };
        Ok(match (response.status, &response.body, stored_type) {
            (StatusCode::GONE, Body::Refusal(message), _) if message.contains("disabled") => Fate::Unknown,
            (StatusCode::GONE | StatusCode::MOVED_PERMANENTLY, ..) => Fate::Gone,
            (StatusCode::NOT_FOUND, _, Some(node_type)) if is_deleted(node_type).await? => Fate::Gone,
            (StatusCode::NOT_FOUND | StatusCode::NO_CONTENT, ..) => Fate::Unknown,
            _ => Fate::Present(Box::new(self.api.value(response)?)),
        })
    }

    async fn was_moved_from(&self, node: &Node, earlier: &Node) -> Result<bool, Error> {
        self.api.site.flavor.was_moved(self, node, earlier).await
    }

    async fn estimate_size(&self) -> Option<u64> {
        let mut url = self.url(self.path());
        let state = if self.part == Part::Issues { "state=all&" } else { "" };
        url.set_query(Some(&format!(
            "{state}sort=created&direction=desc&page=1&{}=1",
            self.api.site.flavor.terms().size_parameter
        )));
        let newest = self.page(&url, None).await.ok()?;
        let stated = newest.header("x-total-count").and_then(|total| total.parse().ok());
        let last_page = newest.link("last").ok()?.map(|last| page_number(&last) as u64);
        // GitHub's listing of issues has neither, but issues are numbered from 1.
        let is_numbered = self.part == Part::Issues;
        stated.or(last_page).or_else(|| newest.value().ok()?.first().filter(|_| is_numbered)?.key.parse().ok())
    }

    fn edges(&self, node: &Node) -> Vec<Edge> {
        let (site, name) = (&self.api.site, &self.identity.full_name);
        let mut edges = edges::of(node, site.flavor.terms().name, name, &site.name_in_ids(name));
        edges.extend(edges::references(node, site.flavor.terms().name, |other, number| site.issue_id(other, number)));
        edges
    }

    fn follower(&self) -> Option<&dyn Follower> {
        (self.part == Part::Issues).then_some(self)
    }

    fn people(&self) -> Option<&dyn People> {
        Some(self)
    }
}
